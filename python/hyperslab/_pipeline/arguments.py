"""Checks and conversions of the arguments that several operators have."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from hyperslab._core import pipeline as core
from hyperslab._pipeline.node import DataNode

#: A constant, or a node that gives each sample its own value.
Argument: TypeAlias = "ArrayLike | DataNode | Sequence[float | DataNode]"
AxisNumbers: TypeAlias = int | Sequence[int]


def whole_number(name: str, value: Any, minimum: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not minimum <= number < 1 << 62:
        raise ValueError(f"{name} must be at least {minimum} and below 2**62, not {number}")
    return number


def whole_numbers(name: str, values: AxisNumbers) -> list[int]:
    array = np.atleast_1d(values)
    if array.ndim != 1 or (array.size > 0 and array.dtype.kind not in "iu"):
        raise TypeError(f"{name} must be an integer or a list of integers, not {values!r}")
    return [int(value) for value in array]


def one_of(name: str, value: Any, choices: Sequence[str]) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return str(value)


def at_most_one(**given: Any) -> str | None:
    """The name of the only argument that is not None."""
    names = [name for name, value in given.items() if value is not None]
    if len(names) > 1:
        raise ValueError(f"{' and '.join(names)} cannot be used together")
    return names[0] if names else None


def to_axes(
    numbers: AxisNumbers | None, letters: str | None = None, *, may_be_none: bool = False
) -> core.Axes:
    """Neither means all axes. So does an empty list, unless they `may_be_none`."""
    given = at_most_one(axes=numbers, axis_names=letters) is not None
    listed = [] if numbers is None else whole_numbers("axes", numbers)
    return core.Axes(listed, letters or "", given and may_be_none)


def to_policy(policy: str) -> core.OutOfBounds:
    return core.OutOfBounds[one_of("out_of_bounds_policy", policy, [*core.OutOfBounds.__members__])]


@dataclass(frozen=True)
class RegionArguments:
    """The ways to give a region's start and its end, by their names in the operator."""

    starts: dict[str, Argument | None]
    ends: dict[str, Argument | None]
    axes: AxisNumbers | None
    policy: str
    axis_names: str | None = None
    #: Names whose floats are relative, though their integers are absolute.
    by_type: Sequence[str] = ()

    def inputs(self) -> list[Argument | None]:
        """The start and the end."""
        return [
            next((value for value in choices.values() if value is not None), None)
            for choices in (self.starts, self.ends)
        ]

    def compile(self) -> core.Region:
        start = at_most_one(**self.starts) or ""
        end = at_most_one(**self.ends) or ""
        return core.Region(
            self._scale(start),
            self._scale(end),
            not end.endswith("end"),
            to_axes(self.axes, self.axis_names),
            to_policy(self.policy),
        )

    def _scale(self, name: str) -> core.Scale:
        if name in self.by_type:
            return core.Scale.by_type
        return core.Scale.relative if name.startswith("rel_") else core.Scale.absolute
