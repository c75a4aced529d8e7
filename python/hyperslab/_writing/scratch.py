"""Where cells wait until they are committed: in memory, or in a scratch file."""

from __future__ import annotations

import math
import mmap
import os
import tempfile
import weakref
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.slabs import slab_cells, slabs
from hyperslab._writing.boxes import slices

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._writing.values import Shape

_ALIGNMENT = 16
#: Small arrays share allocations of up to this size, which NumPy backs with huge pages. The page
#: faults of separate allocations would cost more than the copy.
_POOL_BYTES = 32 << 20


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def write_at(descriptor: int, data: Any, offset: int) -> None:
    """All of a buffer of bytes, of which one system call may take only a part."""
    rest = memoryview(data)
    while rest:
        done = os.pwrite(descriptor, rest, offset)
        rest, offset = rest[done:], offset + done


def bytes_of(cells: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(cells).reshape(-1).view(np.uint8)


def write_box(
    descriptor: int, offset: int, shape: Shape, start: Shape, cells: NDArray[Any]
) -> None:
    """Put cells into a row-major array that is at `offset` in a file, one run at a time."""
    outer = max((axis for axis, n in enumerate(shape) if cells.shape[axis] != n), default=0)
    strides = [math.prod(shape[axis + 1 :]) * cells.itemsize for axis in range(len(shape))]
    offsets = np.array(offset + sum(map(int.__mul__, start, strides)))
    for axis in range(outer):
        offsets = np.add.outer(offsets, np.arange(cells.shape[axis]) * strides[axis])
    for run, at in zip(bytes_of(cells).reshape(offsets.size, -1), offsets.flat, strict=True):
        write_at(descriptor, run, at)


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
        self._pool = np.empty(0, np.uint8)
        self._pool_used = 0
        self._file: IO[bytes] | None = None
        self._file_bytes = 0
        self._mapping: mmap.mmap | None = None

    @property
    def has_spilled(self) -> bool:
        return self._file is not None

    def hold(self, cells: NDArray[Any]) -> Held:
        """A contiguous copy."""
        if cells.dtype.hasobject:
            return Held(cells.copy())
        size = cells.nbytes
        if self._memory_bytes + size > self._budget_bytes:
            self.spill()
        if size > self._budget_bytes:
            held = Held(cells)
            self._move_to_file(held, cells)
            return held
        if size > _POOL_BYTES // 8:
            copy = cells.copy()
        else:
            if self._pool_used + size > len(self._pool):
                pool_bytes = min(8 * max(self._memory_bytes, size), _POOL_BYTES)
                self._pool, self._pool_used = np.empty(pool_bytes, np.uint8), 0
            copy = np.ndarray(cells.shape, cells.dtype, self._pool, self._pool_used)
            copy[...] = cells
            self._pool_used += _aligned(size)
        held = Held(copy)
        self._in_memory.append(weakref.ref(held))
        self._memory_bytes += size
        return held

    def spill(self) -> None:
        """Move everything to the file. If that fails, nothing is lost."""
        for reference in self._in_memory:
            if (held := reference()) is not None and held._array is not None:
                self._move_to_file(held, held._array)
        self._in_memory.clear()
        self._memory_bytes = 0
        self.drop_pages()

    def _move_to_file(self, held: Held, array: NDArray[Any]) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
        end = offset = _aligned(self._file_bytes)
        for slab in slabs((0,) * array.ndim, array.shape, slab_cells(array.dtype)):
            data = bytes_of(array[slices(*slab)])
            write_at(self._file.fileno(), data, end)
            end += len(data)
        self._file_bytes = end
        held._array, held._place = None, (self, offset, array.shape, array.dtype)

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
