"""What a table is made of. None of this reads anything, and each equals only itself."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._objects.array import Array

Function: TypeAlias = "Callable[[Mapping[str, NDArray[Any]]], Any]"


@dataclass(frozen=True, eq=False)
class Stored:
    array: Array
    #: Applied to the cells. It must keep or reverse their order, so that extremes stay extremes.
    convert: Callable[[NDArray[Any]], NDArray[Any]] | None = None


@dataclass(frozen=True, eq=False)
class Constant:
    value: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Formula:
    #: For messages.
    label: str
    function: Function
    #: The table's columns when the formula was added, which a later one may replace.
    columns: Mapping[str, Column]


@dataclass(frozen=True, eq=False)
class Bounds:
    """``low <= value < high``, where None is no bound."""

    column: Column
    low: Any
    high: Any
    trusts_extremes: bool


Column: TypeAlias = "Stored | Constant | Formula"
Condition: TypeAlias = "Bounds | Formula"


def find_column(columns: Mapping[str, Column], name: str) -> Column:
    if not isinstance(name, str):
        raise TypeError(f"a column's name must be a str, not {name!r}")
    if name not in columns:
        raise KeyError(f"there is no column {name!r} among {list(columns)}")
    return columns[name]
