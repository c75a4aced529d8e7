"""The arithmetic of HDF5's regular hyperslabs, which virtual datasets are made of."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

#: Half-open, as (first, end).
Interval = tuple[int, int]
#: An interval per axis.
Region = tuple[Interval, ...]


class Pattern(NamedTuple):
    """Along one axis: runs of `run` cells, `stride` apart, that end after `size` cells in all.

    A *place* counts selected cells, and a *coordinate* counts all cells.
    """

    start: int
    stride: int
    run: int
    size: int

    @classmethod
    def of(cls, start: int, stride: int, count: int, run: int) -> Pattern:
        size = count * run
        if count <= 1 or stride == run:
            return cls(start, max(size, 1), max(size, 1), size)
        return cls(start, stride, run, size)

    def places_before(self, coordinate: int) -> int:
        runs, rest = divmod(max(coordinate - self.start, 0), self.stride)
        return min(runs * self.run + min(rest, self.run), self.size)

    def first(self, size: int) -> Pattern:
        return self._replace(size=min(size, self.size))

    def bounds(self) -> Interval:
        runs, rest = divmod(self.size - 1, self.run)
        return self.start, self.start + runs * self.stride + rest + 1

    def coordinates(self, places: Interval) -> Iterator[Interval]:
        place, end = places
        while place < end:
            runs, rest = divmod(place, self.run)
            length = min(self.run - rest, end - place)
            first = self.start + runs * self.stride + rest
            yield first, first + length
            place += length


Patterns = tuple[Pattern, ...]


def all_places(patterns: Patterns) -> Region:
    return tuple((0, pattern.size) for pattern in patterns)


def run_count(patterns: Patterns) -> int:
    """How many boxes the selection consists of."""
    return math.prod(-(-pattern.size // pattern.run) for pattern in patterns)


def regions(patterns: Patterns, places: Region) -> Iterator[Region]:
    """The boxes of coordinates that a box of places consists of."""
    return itertools.product(*map(Pattern.coordinates, patterns, places))


def places_in(patterns: Patterns, region: Region) -> Region:
    return tuple(
        (pattern.places_before(first), pattern.places_before(end))
        for pattern, (first, end) in zip(patterns, region, strict=True)
    )


def same_shape(a: Patterns, b: Patterns) -> bool:
    """Whether the selections differ only in axes of one cell."""
    return [p.size for p in a if p.size != 1] == [p.size for p in b if p.size != 1]


def carry_over(places: Region, source: Patterns, target: Patterns) -> Region:
    """The same places in a selection of the `same_shape`."""
    long = (interval for interval, p in zip(places, source, strict=True) if p.size != 1)
    return tuple((0, 1) if p.size == 1 else next(long) for p in target)


def counts(region: Region) -> tuple[int, ...]:
    return tuple(end - first for first, end in region)


def starts(region: Region) -> tuple[int, ...]:
    return tuple(first for first, _ in region)


def region_at(start: Sequence[int], count: Sequence[int]) -> Region:
    return tuple((first, first + length) for first, length in zip(start, count, strict=True))
