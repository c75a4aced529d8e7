from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperslab._base.selection import Axis
from hyperslab._core import CellMask, ReadOptions, Table
from hyperslab._ranks.transport import Transport

class Reducer:
    def reduce(
        self,
        transport: Transport | None,
        table: Table,
        axes: Sequence[Axis],
        options: ReadOptions,
        skip_gaps: bool,
        progress: Callable[[float, float], None],
        feed: Callable[[int, tuple[int, ...], tuple[int, ...], int], None] | None = None,
        cell_bytes: int = ...,
        tile_bytes: int = ...,
    ) -> list[str]:
        """`feed` gets a slot, a box's start and count, and its threads, and calls `add`."""
    def add(
        self,
        slot: int,
        start: Sequence[int],
        count: Sequence[int],
        columns: Sequence[NDArray[Any]],
        kept: CellMask | None,
        weights: NDArray[np.float64] | None,
        /,
    ) -> None: ...

class Summarizer(Reducer):
    def __init__(self, dtypes: Sequence[np.dtype[Any]], /) -> None: ...
    def stats(self, column: int, /) -> tuple[int, int, float, float, float, float, float]: ...
    def exact(self, column: int, /) -> tuple[int, int, int]: ...

class BinCounter(Reducer):
    def __init__(
        self, axes: Sequence[tuple[np.dtype[Any], NDArray[np.longdouble]]], weighted: bool, /
    ) -> None: ...
    def sums(self) -> NDArray[Any]: ...

class AxisReducer(Reducer):
    def __init__(
        self,
        op: str,
        dtype: np.dtype[Any],
        groups: Sequence[tuple[int, int]],
        skip_nans: bool,
        weighted: bool,
        result: NDArray[Any],
        empty: NDArray[np.bool_],
        /,
    ) -> None: ...
    def overflows(self) -> dict[int, int]: ...
