"""A rank's share of a dataset, one bounded piece at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.box import Box, part_of
from hyperslab._base.selection import axes_of
from hyperslab._objects.collective.call import Call, region_of
from hyperslab._ranks.agreement import together
from hyperslab._ranks.progress import Progress

if TYPE_CHECKING:
    from numpy.typing import NDArray

DEFAULT_PIECE_BYTES = 32 << 20


def check_max_bytes(max_bytes: int) -> int:
    if not max_bytes >= 1:
        raise ValueError(f"max_bytes must be positive, not {max_bytes}")
    return int(min(max_bytes, 1 << 61))


def find_pieces(
    call: Call, region: Box, max_bytes: int, halo: Sequence[int], progress: bool | None
) -> Iterator[Box]:
    """This rank's pieces, counted in the region's cells. The call is collective."""
    node = call.dataset._node
    max_cells = max(1, max_bytes // max(1, node.dtype.itemsize))
    with together(call.comm):
        corners, messages = _core.ranks.pieces(
            call.transport,
            call.table,
            axes_of(region),
            max_cells,
            halo,
            call.options,
            node.core_reads,
        )
    call.warn(messages)
    call.mark_judged()
    counts = corners[:, 1] - corners[:, 0]
    done_bytes = np.cumsum(counts.prod(axis=1, dtype=float)) * node.dtype.itemsize

    def boxes() -> Iterator[Box]:
        # The loop is the user's, who may print: no bar unless it is asked for.
        with Progress(call.dataset._name, call.comm, bool(progress)) as bar:
            for start, count, done in zip(corners[:, 0], counts, done_bytes, strict=True):
                yield Box(start, count)
                bar(done, done_bytes[-1])

    return boxes()


def pieces(
    call: Call, sel: Any, max_bytes: int, progress: bool | None = None
) -> Iterator[tuple[Box, NDArray[Any]]]:
    with call.start("pieces", sel, joins=True) as same:
        region = region_of(call.dataset, sel)
        max_bytes = check_max_bytes(max_bytes)
        same.update(sel=str(region), max_bytes=max_bytes)
    found = find_pieces(call, region, max_bytes, (), progress)
    boxes = (part_of(region, picks.start, picks.count) for picks in found)
    return ((box, call.read(box)) for box in boxes)
