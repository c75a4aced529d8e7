"""Turning what a user assigns into cells, by h5py's rules."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.casts import cast_clipped
from hyperslab._base.paths import as_bytes
from hyperslab._base.text_cells import text_fields

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._base.selection import Selection

Shape = tuple[int, ...]


class BroadcastError(TypeError, ValueError):
    """h5py raises the one and NumPy the other."""


def as_shape(shape: Any) -> Shape:
    extents = tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))
    if min(extents, default=0) < 0:
        raise ValueError(f"the shape {extents} has a negative length")
    return extents


def wraps_around(values: Any, dtype: np.dtype[Any]) -> bool:
    """Whether NumPy would wrap these around. Python's own numbers it refuses if they do not fit."""
    while isinstance(values, list | tuple) and values:
        values = values[0]
    is_numpy = isinstance(values, np.generic | np.ndarray)
    return dtype.kind in "iu" and is_numpy and values.dtype.kind in "iuf"


def as_cells(values: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """`values` in a dataset's type, perhaps without a copy. Strings of any length are `bytes`."""
    if dtype.kind in "OS":
        texts = np.asarray(values, object)
        encoded = [as_bytes(text) for text in texts.flat]
        return np.array(encoded, dtype).reshape(texts.shape)
    if dtype.hasobject:
        has_fields = isinstance(values, np.ndarray) and values.dtype.names
        records = np.array(cast_clipped(values, dtype) if has_fields else values, dtype)
        for texts in text_fields(records):
            texts[...] = as_cells(texts, texts.dtype)
        return records
    if not isinstance(values, np.ndarray):
        if not wraps_around(values, dtype):
            return np.asarray(values, dtype)
        values = np.asarray(values)
    if values.dtype == dtype:
        return np.asarray(values)
    if dtype.names and values.dtype.names:
        return cast_clipped(np.asarray(values), dtype)
    if values.dtype.kind not in ("biufc" if dtype.kind == "c" else "biuf"):
        raise TypeError(f"values of type {values.dtype} cannot be converted to {dtype}")
    return cast_clipped(np.asarray(values), dtype)


def spread(cells: NDArray[Any], selection: Selection) -> NDArray[Any]:
    """`cells` broadcast to the shape of a selection."""
    if cells.shape == selection.shape:
        return cells
    spare_axes = max(cells.ndim - len(selection.shape), 0)
    try:
        return np.broadcast_to(cells.reshape(cells.shape[spare_axes:]), selection.shape)
    except ValueError:
        raise BroadcastError(f"cannot broadcast {cells.shape} to {selection.shape}") from None


def reshaped(cells: NDArray[Any], shape: Any) -> NDArray[Any]:
    """The data of a new dataset or attribute in its shape, if one was given."""
    if shape is None:
        return cells
    if math.prod(as_shape(shape)) != cells.size:
        raise ValueError(f"the shape {shape} does not fit data of shape {cells.shape}")
    return cells.reshape(shape)
