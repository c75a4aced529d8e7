"""The folder of a BP4 or BP5 dataset: claiming it, and cutting off what a failed writer left."""

from __future__ import annotations

import errno
import fcntl
import os
import re
import shutil
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hyperslab._errors import CorruptFileError, UnsupportedError

HEADER_BYTES = 64
_VERSION_AT = 37
#: By format, the byte of the index's header that says that a writer has the dataset open.
_ACTIVE_AT = {"bp4": 38, "bp5": 39}
_PART = re.compile(r"md\.idx|m?md\.\d+|data\.\d+|profiling\.json|\.writer-\d+")


class BpFolder:
    """Locked against other writers from when it is made until `release`."""

    def __init__(self, name: str, path: str, mode: str) -> None:
        self._name = name
        self.path = Path(path)
        self.index = self.path / "md.idx"
        if mode == "w" and self.path.is_file():
            self.path.unlink()
        try:
            self.path.mkdir()
        except OSError as error:
            if mode == "x" or not os.path.lexists(path):
                raise OSError(error.errno, error.strerror, name) from None
        if not self.path.is_dir():
            raise UnsupportedError(f"{name} is a single file, as in BP3, and cannot be appended to")
        self._lock = os.open(path, os.O_RDONLY)
        try:
            self._take_lock()
            self._check_is_dataset()
            for part in sorted(self.path.iterdir(), key=lambda part: part != self.index):
                if part.is_dir() and part.name.startswith(".writer-"):
                    shutil.rmtree(part)
                elif mode == "w" and _PART.fullmatch(part.name):
                    part.unlink()
        except BaseException:
            self.release()
            raise

    def _take_lock(self) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BlockingIOError(
                errno.EAGAIN, "Another writer has it open (ranks must pass comm=)", self._name
            ) from None
        except OSError:
            pass  # Some parallel file systems have no locks.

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
        elif {"md.0", "data.0"} <= set(names) and all(map(_PART.fullmatch, names)):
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

    def free_subfile(self) -> int:
        """A subfile number above all that are in use."""
        numbers = (re.fullmatch(r"data\.(\d+)", name) for name in os.listdir(self.path))
        return max((int(number[1]) + 1 for number in numbers if number), default=0)

    def release(self) -> None:
        with suppress(OSError):
            # A forked child shares the descriptor, so closing it would not be enough.
            fcntl.flock(self._lock, fcntl.LOCK_UN)
        os.close(self._lock)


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
