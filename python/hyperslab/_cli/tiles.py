"""Cutting an array into boxes of bounded size."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from hyperslab._base.box import Box
from hyperslab._objects.copying.copier import cell_bytes
from hyperslab._objects.dataset import Dataset

TILE_BYTES = 32 << 20


def tiles(shape: Sequence[int], max_cells: int) -> Iterator[Box]:
    """Boxes that follow each other in C order, each of which is contiguous in that order."""
    if math.prod(shape) == 0:
        return
    if not shape:
        yield Box((), ())
        return
    max_cells = max(max_cells, 1)
    axis = next(a for a in range(len(shape)) if math.prod(shape[a + 1 :]) <= max_cells)
    inner = tuple(shape[axis + 1 :])
    rows = max_cells // math.prod(inner)
    for number in range(math.prod(shape[:axis])):
        outer = [number // math.prod(shape[a + 1 : axis]) % shape[a] for a in range(axis)]
        for row in range(0, shape[axis], rows):
            count = min(rows, shape[axis] - row)
            yield Box((*outer, row, *[0] * len(inner)), (*[1] * axis, count, *inner))


def cells_per_tile(dataset: Dataset) -> int:
    return TILE_BYTES // cell_bytes(dataset)
