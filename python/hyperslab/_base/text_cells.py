"""Cells that hold strings of varying length, and their stored form: padded to one width."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: h5py's type for strings of varying length.
STRING = np.dtype(object, metadata={"vlen": str})


def text_fields(cells: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """The array itself if it holds objects, or else a view of each field that does."""
    if cells.dtype.kind == "O":
        yield cells
    elif cells.dtype.hasobject:
        for name in cells.dtype.names or ():
            yield from text_fields(cells[name])


def longest_text(cells: NDArray[Any]) -> int:
    return max((max(map(len, texts.flat), default=0) for texts in text_fields(cells)), default=0)


def padded_dtype(dtype: np.dtype[Any], width: int) -> np.dtype[Any]:
    """A record that holds strings loses the gaps between its fields."""
    if not dtype.hasobject:
        return dtype
    if dtype.subdtype:
        return np.dtype((padded_dtype(dtype.base, width), dtype.shape))
    if dtype.names:
        return np.dtype([(name, padded_dtype(dtype[name], width)) for name in dtype.names])
    return np.dtype(f"S{width}")


def padded_width(dtype: np.dtype[Any], cell_bytes: int) -> int | None:
    """The width at which a padded cell has this size, if there is one."""
    narrowest = padded_dtype(dtype, 1).itemsize
    more, rest = divmod(cell_bytes - narrowest, padded_dtype(dtype, 2).itemsize - narrowest or 1)
    return 1 + more if more >= 0 and not rest and (dtype.hasobject or not more) else None


def from_padded(stored: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """`stored` has a cell of any type for each cell."""
    width = padded_width(dtype, stored.itemsize)
    return (stored.view(padded_dtype(dtype, width)) if width else stored).astype(dtype)
