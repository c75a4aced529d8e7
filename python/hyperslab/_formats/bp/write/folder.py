"""Claiming the folder of a BP4 or BP5 dataset. The core knows what is in it."""

from __future__ import annotations

import errno
import os
from pathlib import Path

from hyperslab import _core
from hyperslab._base.errors import UnsupportedError
from hyperslab._sources import is_file
from hyperslab._writing.claim import Claim


class BpFolder:
    """A folder that is empty or a dataset, locked against other writers until `release`."""

    def __init__(self, name: str, path: str) -> None:
        self._name = name
        self.path = Path(path)
        self.index = self.path / "md.idx"
        self.files = _core.bp.Folder(name, path)
        self._claim = Claim(name, path)
        self._index_claim: Claim | None = None
        try:
            self._claim_index()
            if not self.files.is_dataset():
                cause = "A folder that is not a BP dataset is never replaced"
                raise _NotDatasetError(errno.EEXIST, cause, name)
        except BaseException:
            self.release()
            raise

    @classmethod
    def for_writing(cls, name: str, path: str, mode: str) -> BpFolder:
        if mode == "w" and is_file(path):
            with Claim(name, path):
                os.remove(path)
        try:
            os.mkdir(path)
        except OSError as error:
            if mode == "x" or not os.path.lexists(path):
                raise OSError(error.errno, error.strerror, name) from None
        if not os.path.isdir(path):
            raise UnsupportedError(f"{name} is a single file, as in BP3, and cannot be appended to")
        folder = cls(name, path)
        try:
            if mode == "w":
                folder.files.clear()
        except BaseException:
            folder.release()
            raise
        return folder

    def _claim_index(self) -> None:
        """On network file systems the lock of a folder holds only within one machine."""
        held = self._index_claim
        if self.index.is_file() and not (held and os.path.samestat(held.status, self.index.stat())):
            self._index_claim = Claim(self._name, str(self.index))
            if held is not None:
                held.release()

    def resume(self, steps: int, damage: str, kept: int | None) -> bool:
        """Make it end with the last sound step, or with so many. Returns whether any were cut."""
        is_cut = self.files.resume(steps, damage, kept)
        self._claim_index()
        return is_cut

    def parts(self) -> list[Path]:
        """What belongs to the dataset. A user may have put other things in its folder."""
        return [self.path / name for name in self.files.parts()]

    def release(self) -> None:
        if self._index_claim is not None:
            self._index_claim.release()
        self._claim.release()


class _NotDatasetError(FileExistsError, IsADirectoryError):
    pass
