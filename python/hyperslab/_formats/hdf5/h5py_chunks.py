"""A dataset's chunk index, from h5py."""

from __future__ import annotations

from array import array
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.real_h5py import h5py

if TYPE_CHECKING:
    from numpy.typing import NDArray


def chunk_index(dataset: Any, chunk_shape: tuple[int, ...]) -> NDArray[np.uint64]:
    """A row per chunk of a low-level dataset: its first cell, offset, size and filter mask."""
    numbers = array("Q")

    def note(chunk: Any) -> None:
        numbers.extend((*chunk.chunk_offset, chunk.byte_offset, chunk.size, chunk.filter_mask))

    dataset.chunk_iter(note)
    index = np.frombuffer(numbers, np.uint64).reshape(-1, len(chunk_shape) + 3)
    if len(index) > 1 or any(numbers[:-3]):
        _mend_extensible_array(dataset, chunk_shape, index[:, :-3])
    return index


def _mend_extensible_array(
    dataset: Any, chunk_shape: tuple[int, ...], corners: NDArray[np.uint64]
) -> None:
    """Undo a fault of HDF5's iteration, seen in release 2.0.0.

    An extensible array numbers its chunks with the one unlimited axis slowest, but HDF5 reports
    them as if the axes were in their usual order: the axes before the unlimited one are all 0, and
    the unlimited one counts for them too. h5py cannot say which kind of index a dataset has, so a
    chunk is looked up by its coordinates, which HDF5 does rightly.
    """
    limits = dataset.get_space().get_simple_extent_dims(True)
    if limits.count(h5py().h5s.UNLIMITED) != 1:
        return
    axis = limits.index(h5py().h5s.UNLIMITED)
    if axis == 0 or corners[:, :axis].any():
        return
    mended = corners.copy()
    number = corners[:, axis] // chunk_shape[axis]
    for earlier in reversed(range(axis)):
        number, place = np.divmod(number, -(-limits[earlier] // chunk_shape[earlier]))
        mended[:, earlier] = place * chunk_shape[earlier]
    mended[:, axis] = number * chunk_shape[axis]
    last = corners[:, axis].argmax()
    if not _has_chunk(dataset, corners[last]) and _has_chunk(dataset, mended[last]):
        corners[:] = mended


def _has_chunk(dataset: Any, corner: NDArray[np.uint64]) -> bool:
    try:
        return len(dataset.read_direct_chunk(tuple(corner.tolist()))[1]) > 0
    except (OSError, RuntimeError, ValueError):
        return False
