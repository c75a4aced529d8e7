"""A rank's share of a dataset, one bounded piece at a time."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from hyperslab import _core
from hyperslab._base.box import Box
from hyperslab._base.selection import Axis
from hyperslab._objects.collective.call import Call, region_of
from hyperslab._ranks.agreement import together

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_PIECE_BYTES = 32 << 20


def find_pieces(call: Call, axes: Sequence[Axis], max_bytes: int) -> NDArray[np.int64]:
    """The lower and upper corner of each piece, counted in picks. Collective."""
    node = call.dataset._node
    max_cells = max(1, max_bytes // max(1, node.dtype.itemsize))
    with together(call.comm):
        corners, messages = _core.ranks.pieces(
            call.transport, call.table, axes, max_cells, call.options, node.core_reads
        )
    call.warn(messages)
    call.mark_judged()
    return corners


def pieces(call: Call, sel: Any, max_bytes: int) -> Iterator[tuple[Box, NDArray[Any]]]:
    with call.start("pieces") as same:
        region = region_of(call.dataset, sel)
        if not max_bytes >= 1:
            raise ValueError(f"max_bytes must be positive, not {max_bytes}")
        same.update(sel=str(region), max_bytes=max_bytes)
    axes = [(start, count, 1) for start, count in zip(*region, strict=True)]
    corners = find_pieces(call, axes, int(min(max_bytes, 1 << 62)))
    boxes = (Box(map(operator.add, region.start, low), high - low) for low, high in corners)
    return ((box, call.read(box)) for box in boxes)
