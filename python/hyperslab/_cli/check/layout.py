"""Faults that the metadata shows: gaps, overlaps, blocks past the edge and lost bytes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np

from hyperslab._base.box import Box
from hyperslab._base.netcdf import is_netcdf_dimension
from hyperslab._base.text import counted
from hyperslab._cli.check.findings import BlockName, Finding, Place, Severity
from hyperslab._engine.coverage import Coverage
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.records import is_refined_level

#: A shortened list of places ends once they name this many blocks.
_MAX_NAMED_BLOCKS = 20_000


class LayoutCheck:
    """Checks one dataset after another. `limit` bounds the places in a finding."""

    def __init__(self, limit: int | None, *, strict: bool, note_overlaps: bool) -> None:
        self._limit = limit
        self._strict = strict
        self._note_overlaps = note_overlaps
        self._last: tuple[Any, list[Finding]] = None, []

    def findings(
        self, dataset: Dataset, coverage: Coverage | None, *, is_allowed: bool
    ) -> list[Finding]:
        """`is_allowed` says that the user has allowed it gaps."""
        found = list(self._lost(dataset))
        if coverage is None:
            return found
        overlaps = self._note_overlaps and coverage.overlap_cells
        if coverage.missing_cells or coverage.outside_cells or overlaps:
            # Steps and components mostly share one decomposition.
            layout = [part.tobytes() for part in dataset.blocks.layout()]
            excuse = _excuse(dataset, is_allowed) if coverage.missing_cells else ""
            key = dataset.shape, excuse, coverage.exact, layout
            if key != self._last[0]:
                self._last = key, list(self._misplaced(dataset, coverage, excuse))
            found += self._last[1]
        return found

    def _misplaced(self, dataset: Dataset, coverage: Coverage, excuse: str) -> Iterator[Finding]:
        if (missing := coverage.missing_cells) and not is_netcdf_dimension(dataset.attrs):
            total = coverage.selected_cells
            severity: Severity = "note" if excuse and not self._strict else "fault"
            message = (
                f"{'' if coverage.exact or missing == total else 'at least '}{missing} of "
                f"{counted(total, 'cell')} never written ({_percent(missing, total)})" + excuse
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


def _excuse(dataset: Dataset, is_allowed: bool) -> str:
    """Why its gaps are meant, if they are."""
    if dataset.on_gap == "fill":
        return "; they read as the declared fill value"
    if is_refined_level(dataset):
        return "; it is a refined level, which is sparse by design"
    return "; --allow-gaps names it" if is_allowed else ""


def first(places: Iterable[Place], limit: int | None) -> tuple[tuple[Place, ...], bool]:
    """Up to `limit` places, and whether there are more."""
    found: list[Place] = []
    named = 0
    for place in places:
        if limit is not None and (len(found) == limit or named > _MAX_NAMED_BLOCKS):
            return tuple(found), True
        found.append(place)
        named += len(place.blocks)
    return tuple(found), False


def _percent(part: int, whole: int) -> str:
    share = 100 * part / whole
    return "<0.1%" if share < 0.1 else ">99.9%" if 99.9 < share < 100 else f"{share:.1f}%"


def _nearby(path: str) -> str:
    return min(path, os.path.relpath(path), key=len)


def _of_blocks(dataset: Dataset, numbers: Iterable[int]) -> Iterator[Place]:
    blocks = dataset.blocks
    return (Place.of(blocks[number]) for number in numbers)


def _namer(dataset: Dataset) -> Callable[[int], BlockName]:
    blocks = dataset.blocks
    return cache(lambda number: BlockName.of(blocks[number]))


def _gaps(dataset: Dataset) -> Iterator[Place]:
    name = _namer(dataset)
    for part, gaps in _listings(dataset, Coverage._some_gaps, lambda part: part.missing_cells):
        for gap in gaps:
            yield Place(gap, tuple(map(name, dict.fromkeys(part.blocks_beside(gap)))))


def overlaps(dataset: Dataset, count: Callable[[Coverage], int]) -> Iterator[Place]:
    """The overlaps in whose coverage `count` finds something."""
    name = _namer(dataset)
    for _, found in _listings(dataset, Coverage._some_overlaps, count):
        for box, numbers in found:
            if count(dataset.coverage(box)):
                yield Place(box, tuple(map(name, numbers)))


def _listings(
    dataset: Dataset,
    list_some: Callable[[Coverage], tuple[list[Any], bool]],
    count: Callable[[Coverage], int],
) -> Iterator[tuple[Coverage, list[Any]]]:
    """Halves the array until a part's boxes can all be listed, or `count` finds nothing in it."""
    pending = [Box([0] * dataset.ndim, dataset.shape)]
    while pending:
        start, extents = box = pending.pop()
        if not count(coverage := dataset.coverage(box)):
            continue
        found, is_whole = list_some(coverage)
        if is_whole or box.size == 1:
            yield coverage, found
            continue
        step = np.zeros(dataset.ndim, np.int64)
        step[np.argmax(extents)] = max(extents) // 2
        pending += [Box(start + step, extents - step), Box(start, np.where(step, step, extents))]
