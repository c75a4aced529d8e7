"""Chunks that the core filters, on all threads, and that h5py only records."""

from __future__ import annotations

import io
import itertools
import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.real_h5py import h5py
from hyperslab._writing.boxes import slices

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._writing.values import Shape

_BATCH_BYTES_PER_THREAD = 8 << 20
#: So that the cells that ranks trade for a batch fit one message of MPI.
_MAX_BATCH_BYTES = 512 << 20


def is_as_in_memory(dataset: Any, dtype: np.dtype[Any]) -> bool:
    """Whether NumPy's bytes for a cell are the stored ones."""
    if dtype.hasobject or dtype.subdtype:
        return False
    return bool(dataset.id.get_type() == h5py().h5t.py_create(dtype, logical=True))


@dataclass(frozen=True)
class Chunking:
    chunks: Shape
    filters: list[tuple[int, Sequence[int]]]
    #: One cell.
    fill: NDArray[Any]
    #: False if HDF5 is told to store the chunks that reach past the shape as they are.
    filters_edges: bool

    @classmethod
    def of(cls, dataset: Any, *, is_new: bool) -> Chunking | None:
        """None unless h5py's dataset has filters, and the core can apply them all.

        One that `is_new` was made by h5py's options.
        """
        creation = dataset.id.get_create_plist()
        filters = [creation.get_filter(i)[::2] for i in range(creation.get_nfilters())]
        if not filters or not _core.codec.can_encode_hdf5(filters):
            return None
        chunks, dtype = dataset.chunks, dataset.dtype
        if not is_as_in_memory(dataset, dtype) or _bytes(chunks, dtype) > _MAX_BATCH_BYTES:
            return None
        fill = np.zeros((), dtype)
        if creation.fill_value_defined() == h5py().h5d.FILL_VALUE_USER_DEFINED:
            fill[...] = dataset.fillvalue
        return cls(chunks, filters, fill, is_new or _filters_edges(dataset, creation))

    def batch_length(self, threads: int, bytes_per_thread: int = _BATCH_BYTES_PER_THREAD) -> int:
        """So many chunks keep all threads busy."""
        size, threads = _bytes(self.chunks, self.fill.dtype), threads or _core.default_threads(0)
        wanted = threads * max(bytes_per_thread // size, 2)
        return max(min(wanted, _MAX_BATCH_BYTES // size), 1)

    def blank(self) -> NDArray[Any]:
        chunk = np.zeros(self.chunks, self.fill.dtype)
        if any(self.fill.tobytes()):
            chunk[...] = self.fill
        return chunk

    def encode(self, cells: list[NDArray[Any]], threads: int) -> tuple[NDArray[Any], list[int]]:
        """The chunks' stored bytes back to back, and where each ends. Edge chunks may be short."""
        return _core.codec.encode_hdf5_chunks(self.filters, [*map(self._padded, cells)], threads)

    def _padded(self, cells: NDArray[Any]) -> NDArray[Any]:
        if cells.shape == self.chunks:
            return cells
        chunk = self.blank()
        chunk[slices((0,) * cells.ndim, cells.shape)] = cells
        return chunk

    def whole_part(self, dataset: Any, start: Shape, count: Shape) -> tuple[Shape, Shape] | None:
        """The box of the chunks that lie in a box with all the cells that they will ever have."""
        low, high = [], []
        for at, n, side, limit in zip(start, count, self.chunks, dataset.maxshape, strict=True):
            low.append(-(-at // side) * side)
            is_at_edge = at + n == limit and self.filters_edges
            high.append(at + n if is_at_edge else (at + n) // side * side)
            if high[-1] <= low[-1]:
                return None
        return tuple(low), tuple(map(int.__sub__, high, low))

    def write(self, dataset: Any, start: Shape, cells: NDArray[Any], threads: int) -> None:
        """A box that `whole_part` has given."""
        corners = itertools.product(*map(range, [0] * cells.ndim, cells.shape, self.chunks))
        length = self.batch_length(threads)
        batches = iter(lambda: list(itertools.islice(corners, length)), [])

        def encoded(batch: list[Shape]) -> tuple[list[Shape], NDArray[Any], list[int]]:
            starts = [tuple(map(int.__add__, start, at)) for at in batch]
            return starts, *self.encode([cells[slices(at, self.chunks)] for at in batch], threads)

        ready = encoded(next(batches))
        with ThreadPoolExecutor(1) as helper:  # It filters the next batch while h5py records one.
            for batch in batches:
                # No thread may start once the main one has ended, as it has for exit handlers.
                is_helped = threads != 1 and threading.main_thread().is_alive()
                coming = helper.submit(encoded, batch) if is_helped else None
                record(dataset, *ready)
                ready = coming.result() if coming else encoded(batch)
        record(dataset, *ready)


def record(dataset: Any, starts: Iterable[Shape], stored: NDArray[Any], ends: list[int]) -> None:
    write = dataset.id.write_direct_chunk
    for start, (first, end) in zip(starts, itertools.pairwise([0, *ends]), strict=True):
        write(start, stored[first:end])


def around(outer: tuple[Shape, Shape], inner: tuple[Shape, Shape]) -> Iterator[tuple[Shape, Shape]]:
    """Disjoint boxes for the cells of a box that are not in one within it."""
    for axis, (at, n, inner_at, inner_n) in enumerate(zip(*outer, *inner, strict=True)):
        for low, high in ((at, inner_at), (inner_at + inner_n, at + n)):
            if high > low:
                start = (*inner[0][:axis], low, *outer[0][axis + 1 :])
                yield start, (*inner[1][:axis], high - low, *outer[1][axis + 1 :])


def _bytes(chunks: Shape, dtype: np.dtype[Any]) -> int:
    return math.prod(chunks) * dtype.itemsize


def _filters_edges(dataset: Any, creation: Any) -> bool:
    """h5py cannot be asked, so one cell is written to a dataset of that kind."""
    library, ndim = h5py(), len(dataset.chunks)
    limits = zip(dataset.shape, dataset.maxshape, dataset.chunks, strict=True)
    if all(n == limit and n % side == 0 for n, limit, side in limits):
        return True
    with library.File(io.BytesIO(), "w", libver="latest") as file:
        space = library.h5s.create_simple((1,) * ndim, (library.h5s.UNLIMITED,) * ndim)
        made = library.h5d.create(file.id, None, dataset.id.get_type().copy(), space, creation)
        made.write(library.h5s.ALL, library.h5s.ALL, np.zeros((1,) * ndim, dataset.dtype))
        return bool(made.get_storage_size() != _bytes(dataset.chunks, dataset.dtype))
