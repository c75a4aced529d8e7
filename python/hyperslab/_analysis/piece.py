"""The rows of one box of a table, whose columns are read or computed when they are asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from hyperslab import _core
from hyperslab._analysis.definitions import (
    Bounds,
    Column,
    Condition,
    Constant,
    Formula,
    Stored,
    find_column,
)
from hyperslab._base.masks import masked_cells
from hyperslab._objects.collective.stream import native

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: Gives the marked cells of a column, or all, along one axis. Gaps may be masked.
Load: TypeAlias = "Callable[[Stored, _core.CellMask | None], NDArray[Any]]"


class _RowsLeft(BaseException):
    """A column has masked gaps, so a function that holds other columns has to start again. It is no
    `Exception`, which that function might catch."""


class Piece:
    def __init__(self, size: int, load: Load) -> None:
        #: The number of rows that are left.
        self.size = size
        #: Which of the box's cells those are, unless all.
        self.kept: _core.CellMask | None = None
        self._load = load
        #: Each narrows the rows that the one before left.
        self._narrowings: list[_core.CellMask] = []
        #: With the number of narrowings that they have been through.
        self._values: dict[Column, tuple[NDArray[Any], int]] = {}

    def keep(self, flags: NDArray[np.bool_]) -> None:
        marks = _core.CellMask(flags, 1)
        if marks.marked < self.size:
            self.size = marks.marked
            self.kept = marks if self.kept is None else self.kept.narrowed(marks)
            self._narrowings.append(marks)

    def apply(self, condition: Condition) -> None:
        if isinstance(condition, Bounds):
            [values] = self.gather([condition.column])
            if condition.low is not None and condition.high is not None:
                self.keep((values >= condition.low) & (values < condition.high))
            elif condition.low is not None:
                self.keep(values >= condition.low)
            elif condition.high is not None:
                self.keep(values < condition.high)
            return
        [flags] = self.gather([condition])
        if flags.dtype != bool:
            raise TypeError(f"{condition.label} must return booleans, not {flags.dtype}")
        self.keep(np.ascontiguousarray(flags))

    def gather(self, columns: Sequence[Column]) -> list[NDArray[Any]]:
        """Read-only arrays of the same rows."""
        while True:
            try:
                return [self.values(column) for column in columns]
            except _RowsLeft:
                continue

    def values(self, column: Column) -> NDArray[Any]:
        if isinstance(column, Constant):
            return np.broadcast_to(column.value, self.size)
        if column in self._values:
            values, done = self._values[column]
            for marks in self._narrowings[done:]:
                values = _pack(marks, values)
        else:
            values = self._compute(column) if isinstance(column, Formula) else self._read(column)
        values.flags.writeable = False
        self._values[column] = values, len(self._narrowings)
        return values

    def _read(self, column: Stored) -> NDArray[Any]:
        cells = self._load(column, self.kept)
        values = np.asarray(cells)
        if column.convert is not None:
            values = column.convert(values)
        if not values.dtype.isnative:
            values = values.astype(native(values.dtype))
        if cells is not values and np.ma.isMA(cells) and (gaps := masked_cells(cells)).any():
            self._values[column] = values, len(self._narrowings)
            self.keep(~gaps)
            raise _RowsLeft
        return values

    def _compute(self, formula: Formula) -> NDArray[Any]:
        result = formula.function(_Arrays(self, formula.columns))
        if np.ma.is_masked(result):
            raise TypeError(f"{formula.label} returned masked values: fill them, or use where")
        values = np.asarray(result)
        if values.shape not in ((), (self.size,)):
            raise ValueError(
                f"{formula.label} must return one value for each of {self.size} rows, not the "
                f"shape {values.shape}"
            )
        # A view, since the function may go on writing to an array of its own.
        return (
            values.astype(native(values.dtype), copy=False).view()
            if values.ndim
            else np.full(self.size, values)
        )


def _pack(marks: _core.CellMask, values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.hasobject:
        return values[marks.flags()]
    return marks.pack(np.require(values, requirements=["C", "A"]))


class _Arrays(Mapping[str, "NDArray[Any]"]):
    """What a user's function gets."""

    def __init__(self, piece: Piece, columns: Mapping[str, Column]) -> None:
        self._piece = piece
        self._columns = columns

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._piece.values(find_column(self._columns, name))

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)
