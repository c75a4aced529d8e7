"""Faults that the metadata shows: gaps, overlaps, blocks past the edge and lost bytes."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._box import Box
from hyperslab._cli.check.findings import BlockName, Finding, Place, Severity
from hyperslab._coverage import Coverage
from hyperslab._dataset import Dataset
from hyperslab._text import counted
from hyperslab._tree import is_netcdf_dimension

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Boxes are listed for this many blocks at a time. Ghost cells give each block dozens of overlaps.
_GAP_REGION_BLOCKS = 100_000
_OVERLAP_REGION_BLOCKS = 5_000


class LayoutCheck:
    """Checks one dataset after another. `limit` bounds the places in a finding."""

    def __init__(self, limit: int | None, *, strict: bool, note_overlaps: bool) -> None:
        self._limit = limit
        self._strict = strict
        self._note_overlaps = note_overlaps
        self._last: tuple[Any, list[Finding]] = None, []

    def findings(self, dataset: Dataset, coverage: Coverage | None) -> list[Finding]:
        found = list(self._lost(dataset))
        if coverage is None:
            return found
        overlaps = self._note_overlaps and coverage.overlap_cells
        if coverage.missing_cells or coverage.outside_cells or overlaps:
            # Steps and components mostly share one decomposition.
            layout = [part.tobytes() for part in dataset.blocks.layout()]
            key = dataset.shape, dataset.on_gap, coverage.exact, layout
            if key != self._last[0]:
                self._last = key, list(self._misplaced(dataset, coverage))
            found += self._last[1]
        return found

    def _misplaced(self, dataset: Dataset, coverage: Coverage) -> Iterator[Finding]:
        if (missing := coverage.missing_cells) and not is_netcdf_dimension(dataset):
            declared, total = dataset.on_gap == "fill", coverage.selected_cells
            severity: Severity = "note" if declared and not self._strict else "fault"
            message = (
                f"{'' if coverage.exact or missing == total else 'at least '}{missing} of "
                f"{counted(total, 'cell')} never written ({_percent(missing, total)})"
                + ("; they read as the declared fill value" if declared else "")
            )
            yield Finding(severity, "gap", message, missing, *first(_gaps(dataset), self._limit))
        if self._note_overlaps and (cells := coverage.overlap_cells):
            message = f"{counted(cells, 'cell')} written more than once; --deep compares them"
            places = overlaps(dataset, lambda part: part.overlap_cells)
            yield Finding("note", "overlap", message, cells, *first(places, self._limit))
        if cells := coverage.outside_cells:
            message = f"{counted(cells, 'cell')} written outside the shape {dataset.shape}"
            starts, counts, _ = dataset.blocks.layout()
            outside = ((starts < 0) | (counts > dataset.shape - starts)).any(1) & counts.all(1)
            places = _of_blocks(dataset, np.flatnonzero(outside).tolist())
            yield Finding("fault", "outside", message, cells, *first(places, self._limit))

    def _lost(self, dataset: Dataset) -> Iterator[Finding]:
        blocks = dataset.blocks
        for source, numbers in blocks.lost().items():
            if source not in blocks.files():
                kind, cause = "missing-file", source
            elif os.path.exists(source):
                size = counted(os.path.getsize(source), "byte")
                kind, cause = "short-file", f"{_nearby(source)} is truncated at {size}"
            else:
                kind, cause = "missing-file", f"{_nearby(source)} is missing"
            cells = sum(blocks[number].box.size for number in numbers)
            message = f"{counted(len(numbers), 'block')} lost: {cause}"
            places = first(_of_blocks(dataset, numbers), self._limit)
            yield Finding("fault", kind, message, cells, *places)


def first(places: Iterable[Place], limit: int | None) -> tuple[tuple[Place, ...], bool]:
    """Up to `limit` places, and whether there are more."""
    found = tuple(itertools.islice(places, None if limit is None else limit + 1))
    return found[:limit], limit is not None and len(found) > limit


def _percent(part: int, whole: int) -> str:
    share = 100 * part / whole
    return "<0.1%" if share < 0.1 else ">99.9%" if 99.9 < share < 100 else f"{share:.1f}%"


def _nearby(path: str) -> str:
    return min(path, os.path.relpath(path), key=len)


def _of_blocks(dataset: Dataset, numbers: Iterable[int]) -> Iterator[Place]:
    blocks = dataset.blocks
    return (Place.of(blocks[number]) for number in numbers)


def _named(dataset: Dataset, numbers: Iterable[int]) -> tuple[BlockName, ...]:
    blocks = dataset.blocks
    return tuple(BlockName.of(blocks[number]) for number in numbers)


def _gaps(dataset: Dataset) -> Iterator[Place]:
    for part in _regions(dataset, _GAP_REGION_BLOCKS, lambda part: part.missing_cells):
        for gap in part.gaps:
            yield Place(gap, _named(dataset, dict.fromkeys(part.blocks_beside(gap))))


def overlaps(dataset: Dataset, count: Callable[[Coverage], int]) -> Iterator[Place]:
    """The overlaps in whose coverage `count` finds something."""
    for part in _regions(dataset, _OVERLAP_REGION_BLOCKS, count):
        for box, numbers in part.overlaps:
            if count(dataset.coverage(box)):
                yield Place(box, _named(dataset, numbers))


def _regions(
    dataset: Dataset, max_blocks: int, count: Callable[[Coverage], int]
) -> Iterator[Coverage]:
    """The coverages of parts with few blocks, leaving out those where `count` finds nothing."""

    def within(
        low: NDArray[np.int64], high: NDArray[np.int64], rows: NDArray[np.intp]
    ) -> Iterator[Coverage]:
        rows = rows[((starts[rows] < high) & (stops[rows] > low)).all(axis=1)]
        extents = high - low
        coverage = dataset.coverage(Box(low, extents))
        if len(rows) <= max_blocks or (extents == 1).all():
            yield coverage
        elif count(coverage):
            blocks_across = extents / np.minimum(counts[rows], extents).mean(axis=0).clip(1)
            axis = np.where(extents > 1, blocks_across, 0).argmax()
            on_axis = np.arange(len(low)) == axis
            middle = np.clip(int(np.median(starts[rows, axis])), low + 1, high - 1)
            if middle[axis] <= low[axis] + 1:
                middle = low + extents // 2
            yield from within(low, np.where(on_axis, middle, high), rows)
            yield from within(np.where(on_axis, middle, low), high, rows)

    starts, counts, _ = dataset.blocks.layout()
    stops, shape = starts + counts, np.array(dataset.shape, np.int64)
    return within(np.zeros_like(shape), shape, np.arange(len(starts)))
