"""Where cells wait until they are committed: in memory, or in a scratch file."""

from __future__ import annotations

import mmap
import os
import tempfile
import weakref
from typing import IO, TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ALIGNMENT = 16


def write_at(descriptor: int, data: Any, offset: int) -> None:
    """All of a buffer of bytes, of which one system call may take only a part."""
    rest = memoryview(data)
    while rest:
        done = os.pwrite(descriptor, rest, offset)
        rest, offset = rest[done:], offset + done


def bytes_of(cells: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(cells).reshape(-1).view(np.uint8)


class Held:
    """An array that `Scratch` may move to its file."""

    __slots__ = ("__weakref__", "_array", "_place")

    def __init__(self, array: NDArray[Any]) -> None:
        self._array: NDArray[Any] | None = array
        self._place: tuple[Scratch, int, tuple[int, ...], np.dtype[Any]]

    @property
    def array(self) -> NDArray[Any]:
        """Writable, wherever it is."""
        if self._array is not None:
            return self._array
        scratch, offset, shape, dtype = self._place
        return np.ndarray(shape, dtype, scratch.mapping(), offset)


class Scratch:
    """Holds the cells of one commit. Its file has no name, so a killed process leaves nothing."""

    def __init__(self, folder: str, budget_bytes: int) -> None:
        self._folder = folder
        self._budget_bytes = budget_bytes
        self._in_memory: list[weakref.ref[Held]] = []
        self._memory_bytes = 0
        self._file: IO[bytes] | None = None
        self._file_bytes = 0
        self._mapping: mmap.mmap | None = None

    @property
    def has_spilled(self) -> bool:
        return self._file is not None

    def hold(self, array: NDArray[Any]) -> Held:
        """Take over a contiguous array."""
        if self._memory_bytes > self._budget_bytes:
            self.spill()
        held = Held(array)
        if not array.dtype.hasobject:
            self._in_memory.append(weakref.ref(held))
            self._memory_bytes += array.nbytes
        return held

    def spill(self) -> None:
        """Move everything to the file. If that fails, nothing is lost."""
        for reference in self._in_memory:
            if (held := reference()) is None or (array := held._array) is None:
                continue
            if self._file is None:
                self._file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
            offset = -(-self._file_bytes // _ALIGNMENT) * _ALIGNMENT
            write_at(self._file.fileno(), bytes_of(array), offset)
            self._file_bytes = offset + array.nbytes
            held._array, held._place = None, (self, offset, array.shape, array.dtype)
        self._in_memory.clear()
        self._memory_bytes = 0
        self.drop_pages()

    def mapping(self) -> mmap.mmap:
        assert self._file is not None
        if self._mapping is None or len(self._mapping) < self._file_bytes:
            self._mapping = mmap.mmap(self._file.fileno(), self._file_bytes)
        return self._mapping

    def drop_pages(self) -> None:
        """Give back the memory through which spilled arrays were seen. They stay valid."""
        if self._mapping is not None:
            self._mapping.madvise(mmap.MADV_DONTNEED)

    def close(self) -> None:
        self._mapping = None
        if self._file is not None:
            self._file.close()
