"""Selections of single points, as from a boolean mask or from several index arrays.

The core reads every combination of the picks on each axis. So points are split into groups of
neighbours whose combinations are few, and picked out of those.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.box import Box
from hyperslab._base.errors import CoverageError, warn
from hyperslab._base.policy import Policy
from hyperslab._base.selection import Axis, Selection, coordinates, pick_count

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_MAX_GROUP_BYTES = 8 << 20
#: A group may hold this many combinations per point, and always `_FREE_CELLS` cells.
_MAX_WASTE = 64
_FREE_CELLS = 1 << 14


class _Points:
    def __init__(self, selection: Selection, cell_bytes: int) -> None:
        self.selection = selection
        self.points = [coordinates(selection.axes[axis]) for axis in selection.paired]
        self.others = [a for a in range(len(selection.axes)) if a not in selection.paired]
        self.shape = (len(self.points[0]), *(pick_count(selection.axes[a]) for a in self.others))
        self.cell_bytes = cell_bytes

    def axes_with(self, picks: list[Axis]) -> list[Axis]:
        axes = list(self.selection.axes)
        for axis, picked in zip(self.selection.paired, picks, strict=True):
            axes[axis] = picked
        return axes

    def gather(
        self, out: NDArray[Any], dtype: DTypeLike, load: Callable[[list[Axis], Any], object]
    ) -> None:
        """Fill `out`, of `shape`, where ``load(axes, array)`` gives all combinations of axes."""
        paired = self.selection.paired
        for which, group in self._groups():
            picks, places = zip(*map(_compact, group), strict=True)
            axes = self.axes_with(list(picks))
            combinations = np.zeros([pick_count(axis) for axis in axes], dtype)
            load(axes, combinations)
            out[which] = np.moveaxis(combinations, paired, range(len(paired)))[places]

    def _groups(self) -> Iterator[tuple[NDArray[np.intp], list[NDArray[np.int64]]]]:
        cells_per_point = math.prod(self.shape[1:])
        pending = [(np.arange(self.shape[0]), self.points)]
        while pending:
            which, group = pending.pop()
            bounds = [(int(axis.min()), int(axis.max()) + 1) for axis in group]
            combinations = math.prod(min(len(which), hi - lo) for lo, hi in bounds)
            cells = combinations * cells_per_point
            widest = max(range(len(group)), key=lambda i: bounds[i][1] - bounds[i][0])
            waste = _MAX_WASTE if cells_per_point < _MAX_WASTE else 2
            if combinations == 1 or (
                cells * self.cell_bytes <= _MAX_GROUP_BYTES
                and (cells <= _FREE_CELLS or combinations <= waste * len(which))
            ):
                yield which, group
                continue
            upper = group[widest] >= sum(bounds[widest]) // 2
            pending += [(which[half], [axis[half] for axis in group]) for half in (upper, ~upper)]


def _compact(picks: NDArray[np.int64]) -> tuple[Axis, NDArray[np.int64]]:
    """No more picks than these that include them all, and the place of each among those."""
    lowest, highest = int(picks.min()), int(picks.max())
    if highest - lowest < len(picks):
        return (lowest, highest - lowest + 1, 1), picks - lowest
    return np.unique(picks, return_inverse=True)


class PointCoverage:
    """What `_core.Coverage` is to combinations of picks."""

    def __init__(self, table: _core.Table, selection: Selection) -> None:
        self.table = table
        self._points = _Points(selection, table.dtype.itemsize)
        bounds: list[Axis] = [(int(p.min()), int(np.ptp(p)) + 1, 1) for p in self._points.points]
        self._around = _core.Coverage(table, self._points.axes_with(bounds))
        self._mask = np.broadcast_to(np.uint8(1), self._points.shape)
        self.selected_cells = selection.size
        self.missing_cells = self.overlap_cells = 0
        if self._around.missing_cells or self._around.overlap_cells:
            self._mask = self._per_cell(lambda found, out: found.write_mask(out))
            self.missing_cells = int(np.count_nonzero(self._mask == 0))
            self.overlap_cells = int(np.count_nonzero(self._mask == 2))

    def _per_cell(self, ask: Callable[[_core.Coverage, Any], object]) -> NDArray[np.uint8]:
        cells = np.empty(self._points.shape, np.uint8)
        self._points.gather(
            cells, np.uint8, lambda axes, out: ask(_core.Coverage(self.table, axes), out)
        )
        return cells

    def _holds(self, value: int) -> Callable[[Box], bool]:
        """Tells whether a box of `_around` holds a point with this value in the mask."""
        wanted = (self._mask == value).reshape(len(self._mask), -1).any(axis=1)
        points = np.array([axis[wanted] for axis in self._points.points]).T
        paired = list(self._points.selection.paired)

        def holds(box: Box) -> bool:
            inside = (points >= np.take(box.start, paired)) & (points < np.take(box.stop, paired))
            return bool(inside.all(axis=1).any())

        return holds

    def gaps(self, brief: bool) -> tuple[list[Box], bool]:
        if not self.missing_cells:
            return [], True
        around, is_whole = self._around.gaps(brief)
        return list(filter(self._holds(0), around)), is_whole

    def overlaps(self, brief: bool) -> tuple[list[tuple[Box, tuple[int, ...]]], bool]:
        if not self.overlap_cells:
            return [], True
        (around, is_whole), holds = self._around.overlaps(brief), self._holds(2)
        return [overlap for overlap in around if holds(overlap[0])], is_whole

    def outside_cells(self) -> int:
        return self._around.outside_cells()

    def blocks_beside(self, box: Box) -> list[int]:
        return self._around.blocks_beside(box)

    def write_mask(self, out: NDArray[Any]) -> None:
        out[...] = self._mask

    def conflicts(self, threads: int) -> int:
        return int(np.count_nonzero(self._conflict_flags(threads))) if self.overlap_cells else 0

    def _conflict_flags(self, threads: int) -> NDArray[np.uint8]:
        return self._per_cell(lambda found, out: found.conflicts(threads, out))

    def first_conflict(self, threads: int) -> list[Axis] | None:
        """The picks of a point in which blocks disagree."""
        if not self.overlap_cells or not (flags := self._conflict_flags(threads)).any():
            return None
        point = np.unravel_index(flags.argmax(), flags.shape)[0]
        return self._points.axes_with([(int(axis[point]), 1, 1) for axis in self._points.points])

    def report(self) -> str:
        around = self._around.report().partition("\n")[2]
        return (
            f"{self.table.label()}: {self.missing_cells} of {self.selected_cells} cells selected "
            f"were never written; {self.overlap_cells} written more than once"
            + (f". Around the selected points:\n{around}" if around else "")
        )

    def judge_gaps(self, options: _core.ReadOptions) -> None:
        if self.missing_cells and options.on_gap != "fill":
            message = self.report() + options.gap_advice()
            if options.on_gap == "raise":
                raise CoverageError(message)
            warn(message)


class PointRead:
    """What `_core.StackedRead`, of one table, is to combinations of picks."""

    def __init__(
        self, table: _core.Table, selection: Selection, dtype: np.dtype[Any], policy: Policy
    ) -> None:
        self._table = table
        self._points = _Points(selection, dtype.itemsize)
        self._silent = replace(policy, on_gap="fill", on_overlap="last").options(dtype)
        self._coverage = PointCoverage(table, selection)
        self._coverage.judge_gaps(policy.options(dtype))
        if policy.on_overlap != "last" and (axes := self._coverage.first_conflict(policy.threads)):
            # Reading just that point raises or warns in the usual words.
            options = replace(policy, on_gap="fill").options(dtype)
            point = np.empty((1, *map(pick_count, axes)), dtype)
            _core.StackedRead([table], axes, options).into(point)

    def into(self, out: NDArray[Any]) -> None:
        self._points.gather(
            out[0],
            out.dtype,
            lambda axes, cells: _core.StackedRead([self._table], axes, self._silent).into(
                cells[None]
            ),
        )

    def write_mask(self, out: NDArray[Any]) -> None:
        self._coverage.write_mask(out[0])
