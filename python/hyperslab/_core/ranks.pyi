from collections.abc import Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from hyperslab._base.box import Box
from hyperslab._base.selection import Axis
from hyperslab._core import ReadOptions, Table
from hyperslab._ranks.transport import Transport

class Decomposition:
    def __init__(
        self,
        table: Table,
        region: Box,
        ranks: int,
        grid: Sequence[int],
        halo: Sequence[int],
        periodic: Sequence[bool],
        /,
    ) -> None: ...
    def grid(self) -> tuple[int, ...]: ...
    def picks_of(self, rank: int, /) -> Box: ...
    def surround(self, picks: Box, /) -> tuple[Box, tuple[int, ...], tuple[int, ...]]: ...

class CollectiveRead:
    @overload
    def __init__(self, table: Table, axes: Sequence[Axis], options: ReadOptions, /) -> None: ...
    @overload
    def __init__(
        self, table: Table, decomposition: Decomposition, picks: Box, options: ReadOptions, /
    ) -> None: ...
    def into(self, transport: Transport | None, out: NDArray[Any], /) -> list[str]: ...
    def write_mask(self, out: NDArray[np.uint8], /) -> None: ...

def pieces(
    transport: Transport | None,
    table: Table,
    axes: Sequence[Axis],
    max_cells: int,
    halo: Sequence[int],
    options: ReadOptions,
    readable: bool,
    /,
) -> tuple[NDArray[np.int64], list[str]]: ...
def cache_tiles(
    table: Table,
    axes: Sequence[Axis],
    rank: int,
    ranks: int,
    cell_bytes: int,
    tile_bytes: int,
    threads: int,
    /,
) -> tuple[NDArray[np.int64], int]:
    """The corners of a rank's tiles, and how many threads may work on them."""

def block_edges(table: Table, /) -> list[list[int]]: ...
def largest_decoded_bytes(table: Table, /) -> int: ...
