"""Where cells wait until they are committed: in memory, or in a scratch file."""

from __future__ import annotations

import math
import mmap
import os
import tempfile
import weakref
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hyperslab import _core
from hyperslab._base.slabs import slab_cells, slabs
from hyperslab._writing.boxes import slices

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._writing.values import Shape

_ALIGNMENT = 16
#: Small arrays share allocations of up to this size, which NumPy backs with huge pages. The page
#: faults of separate allocations would cost more than the copy.
_POOL_BYTES = 32 << 20
_MIN_POOLED_BYTES = 4096
#: NumPy asks for huge pages from here on.
_MIN_HUGE_PAGED_BYTES = 4 << 20
_MIN_THREADED_BYTES = 128 << 10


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


class _Place(NamedTuple):
    """In the scratch file."""

    offset: int
    shape: tuple[int, ...]


class Held:
    """A list of contiguous copies of arrays, which `Scratch` may move to its file."""

    __slots__ = ("__weakref__", "_huge_pages", "_items", "_spilled", "dtype", "scratch")

    def __init__(self, scratch: Scratch, dtype: np.dtype[Any], *, huge_pages: bool) -> None:
        self._huge_pages = huge_pages
        self.scratch = scratch
        self.dtype = dtype
        self._items: list[NDArray[Any] | _Place] = []
        #: So many first items are known to be in the file.
        self._spilled = 0

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, number: int) -> NDArray[Any]:
        """Writable, wherever it is."""
        item = self._items[number]
        if isinstance(item, _Place):
            return np.ndarray(item.shape, self.dtype, self.scratch.mapping(), item.offset)
        return item

    def arrays(self) -> list[Any]:
        return [self[i] for i in range(len(self))] if self.scratch.has_spilled else self._items

    def append(self, cells: NDArray[Any]) -> None:
        self._items.append(self.scratch.copy(cells, self._huge_pages))
        if len(self._items) == self._spilled + 1:
            self.scratch.in_memory.append(weakref.ref(self))

    def keep(self, numbers: list[int]) -> None:
        self._items, self._spilled = [self._items[number] for number in numbers], 0
        self.scratch.in_memory.append(weakref.ref(self))

    def spill(self) -> None:
        while self._spilled < len(self._items):
            item = self._items[self._spilled]
            if not isinstance(item, _Place) and not self.dtype.hasobject:
                self._items[self._spilled] = self.scratch.write(item)
            self._spilled += 1


class Scratch:
    """Holds the cells of one commit. Its file has no name, so a killed process leaves nothing."""

    def __init__(self, folder: str, budget_bytes: int, threads: int = 1) -> None:
        self._threads = threads
        self._folder = folder
        self._budget_bytes = budget_bytes
        #: The lists that have an array which is not in the file.
        self.in_memory: list[weakref.ref[Held]] = []
        self._memory_bytes = 0
        self._pool = np.empty(0, np.uint8)
        self._pool_used = 0
        self._file: IO[bytes] | None = None
        self._file_bytes = 0
        self._mapping: mmap.mmap | None = None

    @property
    def has_spilled(self) -> bool:
        return self._file is not None

    def copy(self, cells: NDArray[Any], huge_pages: bool) -> NDArray[Any] | _Place:
        size, dtype = cells.nbytes, cells.dtype
        if self._memory_bytes + size > self._budget_bytes and not dtype.hasobject:
            self.spill()
            if size > self._budget_bytes:
                return self.write(cells)
        self._memory_bytes += size
        if dtype.names:
            # What lies between the fields is stored too, and so must be set.
            copy = np.zeros(cells.shape, dtype)
        elif size < _MIN_POOLED_BYTES or dtype.hasobject:
            return cells.copy()
        else:
            copy = self._room(cells) if huge_pages else _in_small_pages(cells)
        if dtype.names or size < _MIN_THREADED_BYTES:
            copy[...] = cells
        else:
            _core.copy_dense(cells, copy, self._threads)
        return copy

    def _room(self, like: NDArray[Any]) -> NDArray[Any]:
        if like.nbytes > _POOL_BYTES // 8:
            return np.empty(like.shape, like.dtype)
        if self._pool_used + like.nbytes > len(self._pool):
            pool_bytes = min(8 * max(self._memory_bytes, like.nbytes), _POOL_BYTES)
            self._pool, self._pool_used = np.empty(pool_bytes, np.uint8), 0
        room: NDArray[Any] = np.ndarray(like.shape, like.dtype, self._pool, self._pool_used)
        self._pool_used += _aligned(like.nbytes)
        return room

    def spill(self) -> None:
        """Move everything to the file. If that fails, nothing is lost."""
        for reference in self.in_memory:
            if (held := reference()) is not None:
                held.spill()
        self.in_memory.clear()
        self._memory_bytes = 0
        self.drop_pages()

    def write(self, array: NDArray[Any]) -> _Place:
        if self._file is None:
            self._file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
        end = offset = _aligned(self._file_bytes)
        for slab in slabs((0,) * array.ndim, array.shape, slab_cells(array.dtype)):
            data = bytes_of(array[slices(*slab)])
            write_at(self._file.fileno(), data, end)
            end += len(data)
        self._file_bytes = end
        return _Place(offset, array.shape)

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


def _in_small_pages(like: NDArray[Any]) -> NDArray[Any]:
    """Huge pages are mostly quicker to fill, but now and then they take several times as long."""
    if like.nbytes < _MIN_HUGE_PAGED_BYTES:
        return np.empty(like.shape, like.dtype)
    try:
        return np.ndarray(like.shape, like.dtype, mmap.mmap(-1, like.nbytes, mmap.MAP_PRIVATE))
    except OSError as error:
        raise MemoryError(f"no room for {like.nbytes} bytes") from error
