from collections.abc import Callable, Sequence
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
    def placement(self, rank: int, /) -> tuple[Box, tuple[int, ...], tuple[int, ...]]: ...

class CollectiveRead:
    @overload
    def __init__(self, table: Table, axes: Sequence[Axis], options: ReadOptions, /) -> None: ...
    @overload
    def __init__(
        self, table: Table, decomposition: Decomposition, rank: int, options: ReadOptions, /
    ) -> None: ...
    def into(self, transport: Transport | None, out: NDArray[Any], /) -> list[str]: ...
    def write_mask(self, out: NDArray[np.uint8], /) -> None: ...

class Reducer:
    def reduce(
        self,
        transport: Transport | None,
        table: Table,
        axes: Sequence[Axis],
        options: ReadOptions,
        skip_gaps: bool,
        progress: Callable[[float, float], None],
        /,
    ) -> list[str]: ...
    def add(self, cells: NDArray[Any], /) -> None: ...
    def combine(self, transport: Transport | None, /) -> None: ...

class Summarizer(Reducer):
    def __init__(self, dtype: np.dtype[Any], /) -> None: ...
    def stats(self) -> tuple[int, int, float, float, float, float, float]: ...
    def exact(self) -> tuple[int, int, int]: ...

class BinCounter(Reducer):
    def __init__(self, dtype: np.dtype[Any], edges: NDArray[np.longdouble], /) -> None: ...
    def counts(self) -> list[int]: ...

def pieces(
    transport: Transport | None,
    table: Table,
    axes: Sequence[Axis],
    max_cells: int,
    options: ReadOptions,
    readable: bool,
    /,
) -> tuple[NDArray[np.int64], list[str]]: ...
def block_edges(table: Table, /) -> list[list[int]]: ...
def largest_decoded_bytes(table: Table, /) -> int: ...
