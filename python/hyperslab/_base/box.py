"""Boxes of cells."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import index
from typing import SupportsIndex


@dataclass(frozen=True, init=False, slots=True, order=True)
class Box:
    """The cells from `start` up to, not including, ``start + count`` on every axis.

    A box can be used as an index:

    >>> box = hs.Box(start=(0, 8), count=(4, 4))
    >>> box.slices
    (slice(0, 4, None), slice(8, 12, None))
    >>> dataset[box].shape
    (4, 4)
    """

    start: tuple[int, ...]
    count: tuple[int, ...]

    def __init__(self, start: Iterable[SupportsIndex], count: Iterable[SupportsIndex]) -> None:
        object.__setattr__(self, "start", tuple(map(index, start)))
        object.__setattr__(self, "count", tuple(map(index, count)))
        if len(self.start) != len(self.count):
            raise ValueError(f"start {self.start} and count {self.count} differ in length")
        if min(self.count, default=0) < 0:
            raise ValueError(f"count {self.count} is negative")

    @property
    def step(self) -> tuple[int, ...]:
        """The distance between its cells on every axis: 1, unless it is part of a strided index."""
        return (1,) * len(self.start)

    @property
    def stop(self) -> tuple[int, ...]:
        """``start + count`` on every axis."""
        return tuple(map(int.__add__, self.start, self.count))

    @property
    def slices(self) -> tuple[slice, ...]:
        """The box as an index for NumPy arrays."""
        return tuple(map(slice, self.start, self.stop))

    @property
    def size(self) -> int:
        """The number of cells."""
        return math.prod(self.count)

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        return iter((self.start, self.count))

    def __str__(self) -> str:
        axes = (f"{s.start}:{s.stop}" + (f":{s.step}" if s.step else "") for s in self.slices)
        return "[" + (", ".join(axes) or "()") + "]"


@dataclass(frozen=True, slots=True, order=True, repr=False)
class StridedBox(Box):
    """`count` cells that lie `step` apart. `strided_box` makes it."""

    strides: tuple[int, ...]

    @property
    def step(self) -> tuple[int, ...]:
        return self.strides

    @property
    def stop(self) -> tuple[int, ...]:
        axes = zip(self.start, self.count, self.step, strict=True)
        return tuple(start + max(0, (count - 1) * step + 1) for start, count, step in axes)

    @property
    def slices(self) -> tuple[slice, ...]:
        steps = (None if step == 1 else step for step in self.step)
        return tuple(map(slice, self.start, self.stop, steps))

    def __repr__(self) -> str:
        return f"Box(start={self.start}, count={self.count}, step={self.step})"


def strided_box(
    start: Iterable[SupportsIndex], count: Iterable[SupportsIndex], step: tuple[int, ...]
) -> Box:
    box = Box(start, count)
    return box if step == box.step else StridedBox(box.start, box.count, step)


def part_of(region: Box, start: Iterable[int], count: Iterable[int]) -> Box:
    """Some cells of a box, counted from its start and in its steps."""
    axes = zip(region.start, start, region.step, strict=True)
    return strided_box((origin + at * step for origin, at, step in axes), count, region.step)


Box.__module__ = "hyperslab"
