"""Going through a box in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hyperslab import _core
from hyperslab._base.box import Box

SLAB_BYTES = 16 << 20
#: What a cell of varying length is taken to need.
_OBJECT_BYTES = 1024


def cell_bytes(dtype: np.dtype[Any]) -> int:
    return _OBJECT_BYTES if dtype.hasobject else max(dtype.itemsize, 1)


def slab_cells(dtype: np.dtype[Any]) -> int:
    return SLAB_BYTES // cell_bytes(dtype)


def slabs(
    start: Sequence[int], count: Sequence[int], max_cells: int
) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """The starts and counts of boxes that follow each other in row-major order."""
    return iter(_core.Slabs(start, count, max_cells).next, None)


def slabs_of(shape: Sequence[int], max_cells: int) -> Iterator[Box]:
    """The same for a whole array."""
    return (Box(*slab) for slab in slabs((0,) * len(shape), shape, max_cells))
