"""The folder of a BP4 or BP5 dataset: claiming it, and cutting off what a failed writer left."""

from __future__ import annotations

import errno
import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hyperslab._base.errors import CorruptFileError, UnsupportedError
from hyperslab._writing.claim import Claim

HEADER_BYTES = 64
_VERSION_AT = 37
#: By format, the byte of the index's header that says that a writer has the dataset open.
_ACTIVE_AT = {"bp4": 38, "bp5": 39}
#: The index comes first: without it, what is left cannot be mistaken for a dataset.
_METADATA = ("md.idx", "md.0", "mmd.0", "profiling.json")
#: Bounds the work for a damaged index.
_MAX_SUBFILES = 1 << 20
_PRIVATE_FOLDER = re.compile(r"\.writer-\d+")


class BpFolder:
    """A folder that is empty or a dataset, locked against other writers until `release`."""

    def __init__(self, name: str, path: str) -> None:
        self._name = name
        self.path = Path(path)
        self.index = self.path / "md.idx"
        self._claim = Claim(name, path)
        self._index_claim: Claim | None = None
        try:
            self._claim_index()
            self._check_is_dataset()
        except BaseException:
            self.release()
            raise

    @classmethod
    def for_writing(cls, name: str, path: str, mode: str) -> BpFolder:
        if mode == "w" and os.path.isfile(path):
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
            for part in folder.parts():
                if part.is_dir():
                    remove_private_folder(part)
                elif mode == "w":
                    part.unlink()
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

    def begin(self) -> None:
        """Make it read as a dataset, if need be one without steps."""
        for name in ("md.idx", "md.0"):
            (self.path / name).open("ab").close()
        self._claim_index()

    def parts(self) -> list[Path]:
        """What belongs to the dataset. A user may have put other things in its folder."""
        names = [*_METADATA, *(f"data.{number}" for number in range(self._subfile_count()))]
        present = set(os.listdir(self.path))
        files = [self.path / name for name in names if name in present]
        files = [part for part in files if not part.is_dir()]
        return files + [
            part
            for part in self.path.iterdir()
            if _PRIVATE_FOLDER.fullmatch(part.name) and part.is_dir() and not part.is_symlink()
        ]

    def _subfile_count(self) -> int:
        """Those that the index knows of, and those that follow, as a killed writer leaves them."""
        present = set(os.listdir(self.path))
        count = 0
        if self._header()[_VERSION_AT : _VERSION_AT + 1] == b"\5":
            for kind, body, _ in index_records(self.index.read_bytes(), HEADER_BYTES):
                if kind == b"w" and len(body) >= 24:
                    count = max(count, min(struct.unpack_from("=3Q", body)[2], _MAX_SUBFILES))
        while f"data.{count}" in present:
            count += 1
        return count

    def _check_is_dataset(self) -> None:
        names = os.listdir(self.path)
        if not names:
            return
        if self.index.is_file():
            header = self._header()
            if len(header) == HEADER_BYTES and header[_VERSION_AT] in (4, 5):
                return
            if len(header) < HEADER_BYTES and (header[:8] == b"ADIOS-BP" or "md.0" in names):
                return
        elif {"md.0", "data.0"} <= set(names) and len(self.parts()) == len(names):
            return
        raise _NotDatasetError(
            errno.EEXIST, "A folder that is not a BP dataset is never replaced", self._name
        )

    def _header(self) -> bytes:
        if not self.index.exists():
            return b""
        with self.index.open("rb") as index:
            return index.read(HEADER_BYTES)

    def stored_format(self) -> str | None:
        """None if no step was ever finished. Raises if this machine cannot append."""
        header = self._header()
        if len(header) < HEADER_BYTES:
            if not self.index.exists() and (self.path / "md.0").exists():
                raise CorruptFileError(f"{self._name} cannot be appended to: md.idx is missing")
            return None
        if header[36] != (struct.pack("=H", 1)[0] == 0):
            raise UnsupportedError(f"{self._name} has another byte order, so it is only read")
        if header[_VERSION_AT] == 5 and (header[40:41] == b"y" or header[41]):
            raise UnsupportedError(
                f"{self._name} is column-major or has flattened steps, so it is only read"
            )
        return f"bp{header[_VERSION_AT]}"

    def index_bytes(self) -> int:
        return self.index.stat().st_size if self.index.exists() else 0

    def cut_unfinished(self, format: str, index_bytes: int | None = None) -> None:
        """Drop the metadata of a step that was never finished, which would derail an append."""
        if not self.index.exists():
            return
        index = self.index.read_bytes()[:index_bytes]
        index_end, metadata_end = _bp5_ends(index) if format == "bp5" else _bp4_ends(index)
        ends = {"md.idx": index_end, "md.0": metadata_end}
        if (self.path / "mmd.0").exists():
            descriptors = (self.path / "mmd.0").read_bytes()
            ends["mmd.0"] = sum(map(len, descriptor_records(descriptors))) if index_end else 0
        for name, end in ends.items():
            if (self.path / name).exists() and (self.path / name).stat().st_size > end:
                os.truncate(self.path / name, end)

    def set_active(self, format: str, active: bool) -> None:
        if self.index_bytes() >= HEADER_BYTES:
            with self.index.open("r+b") as index:
                index.seek(_ACTIVE_AT[format])
                index.write(bytes([active]))

    def free_subfiles(self, count: int) -> int:
        """The first of so many subfile numbers in a row that are not in use."""
        first, present = self._subfile_count(), set(os.listdir(self.path))
        while taken := [n for n in range(first, first + count) if f"data.{n}" in present]:
            first = taken[-1] + 1
        return first

    def release(self) -> None:
        if self._index_claim is not None:
            self._index_claim.release()
        self._claim.release()


def remove_private_folder(folder: Path) -> None:
    """That of one rank's writer."""
    for name in (*_METADATA, "data.0"):
        (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


class _NotDatasetError(FileExistsError, IsADirectoryError):
    pass


def index_records(index: bytes, start: int) -> Iterator[tuple[bytes, bytes, int]]:
    """The kind, the body and the end of each complete record of a BP5 index."""
    while start + 9 <= len(index):
        end = start + 9 + struct.unpack_from("=Q", index, start + 1)[0]
        if end > len(index):
            return
        yield index[start : start + 1], index[start + 9 : end], end
        start = end


def descriptor_records(descriptors: bytes) -> Iterator[bytes]:
    """The complete records of a BP5 mmd.0."""
    start = 0
    while start + 16 <= len(descriptors):
        end = start + 16 + sum(struct.unpack_from("=2Q", descriptors, start))
        if end > len(descriptors):
            return
        yield descriptors[start:end]
        start = end


def _bp5_ends(index: bytes) -> tuple[int, int]:
    """Where the last finished step ends in md.idx and in md.0."""
    ends = 0, 0
    for kind, body, end in index_records(index, HEADER_BYTES):
        if kind == b"s":
            ends = end, sum(struct.unpack_from("=2Q", body))
    return ends


def _bp4_ends(index: bytes) -> tuple[int, int]:
    end = len(index) // HEADER_BYTES * HEADER_BYTES
    if end <= HEADER_BYTES:
        return 0, 0
    return end, struct.unpack_from("=8Q", index, end - HEADER_BYTES)[5]
