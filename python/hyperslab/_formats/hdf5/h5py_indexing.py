"""NumPy's indexing on top of h5py's, which has rising slices and at most one rising list."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from hyperslab._base.real_h5py import h5py
from hyperslab._base.selection import Selection, pick_count, select
from hyperslab._engine.nodes import Node

#: HDF5 is slow with long lists, so picks that are closer than this are read with what is between.
_DENSE_CELLS = 16


def region_index(node: Node, key: Any) -> Any:
    """For a region reference, an index that gives what h5py does. Any other is left as it is."""
    if type(key) is tuple and len(key) == 1 and type(key[0]).__name__ == "RegionReference":
        (key,) = key
    if type(key).__name__ != "RegionReference":
        return key
    library, dataset = h5py(), node.h5py_object()
    if library.h5r.dereference(key, dataset.id) != dataset.id:
        raise ValueError("the region reference points to another dataset")
    space, shape = library.h5r.get_region(key, dataset.id), dataset.regionref.selection(key)
    kind = space.get_select_type()
    if kind == library.h5s.SEL_ALL:
        return ...
    if kind == library.h5s.SEL_NONE:
        return (slice(0),) * dataset.ndim or NotImplemented
    if kind == library.h5s.SEL_POINTS:
        return tuple(space.get_select_elem_pointlist().astype(np.int64).T)
    if space.is_regular_hyperslab():
        sides = zip(*space.get_regular_hyperslab(), strict=True)
        return tuple(
            library.MultiBlockSlice(at, max(step, run), n, run) for at, step, n, run in sides
        )
    boxes = space.get_select_hyper_blocklist().astype(np.int64)
    points = np.hstack(
        [np.indices(hi - lo + 1).reshape(len(lo), -1) + lo[:, None] for lo, hi in boxes]
    )
    return tuple(axis.reshape(shape) for axis in points[:, np.lexsort(points[::-1])])


def _is_basic(item: Any) -> bool:
    if isinstance(item, slice):
        return item.step is None or item.step > 0
    return item is Ellipsis or type(item) is int


def read_with_numpy_key(
    read: Callable[[Any], Any], shape: tuple[int, ...], dtype: np.dtype[Any], key: Any
) -> Any:
    """``array[key]``, where `read` takes those indices of the array that h5py does."""
    is_row = type(key) is int and shape and -shape[0] <= key < shape[0]
    if is_row or (type(key) is tuple and not key):
        return read(key)
    selection = select(key, shape)
    if selection.size == 0:
        return np.empty(selection.shape, dtype)
    # Where NumPy gives an array without axes, h5py gives a scalar.
    agreed = selection.shape or selection.scalar or not shape
    if agreed and all(map(_is_basic, key if isinstance(key, tuple) else (key,))):
        return read(key)

    simple, picks = _enclose(selection)
    enclosing = read((*simple, ...))
    counts = enclosing.shape[: len(shape)]
    # Each axis's picks, spread along that axis's own dimension of `Selection.view`.
    free = [axis for axis in range(len(shape)) if axis not in selection.paired]
    spread = [
        along.reshape(-1, *[1] * sum(axis in selection.paired or later > axis for later in free))
        for axis, along in enumerate(picks)
    ]
    places = np.zeros(selection.shape, np.intp)
    if shape:
        selection.view(places)[...] = np.ravel_multi_index(tuple(spread), counts)
    cells = enclosing.reshape(-1, *dtype.shape)
    return cells[places] if selection.scalar else cells[places, ...]


def _enclose(selection: Selection) -> tuple[list[Any], list[Any]]:
    """An index for h5py that holds the selection, and per axis the picks from its result."""
    simple: list[Any] = []
    picks = []
    has_list = False
    for axis in selection.axes:
        if isinstance(axis, tuple):
            start, count, step = axis
            simple.append(slice(start, start + (count - 1) * step + 1, step))
            picks.append(np.arange(count))
        elif has_list or np.ptp(axis) < _DENSE_CELLS * pick_count(axis):
            simple.append(slice(axis.min(), axis.max() + 1))
            picks.append(axis - axis.min())
        else:
            distinct, places = np.unique(axis, return_inverse=True)
            simple.append(distinct)
            picks.append(places)
            has_list = True
    return simple, picks
