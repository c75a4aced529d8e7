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
        return "[" + (", ".join(f"{s.start}:{s.stop}" for s in self.slices) or "()") + "]"


Box.__module__ = "hyperslab"
