"""Selections of single points, as from a boolean mask or from several index arrays.

The core gathers their cells out of boxes around them. Only the points' own cells count as gaps or
overlaps, which is judged here.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.box import Box
from hyperslab._base.errors import CoverageError, warn
from hyperslab._base.policy import Policy
from hyperslab._base.selection import Axis, Selection, pick_count

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: More lie in so many blocks that looking each up does not pay.
_FEW_POINTS = 4096


def list_points(selection: Selection) -> _core.Points:
    return _core.PointList(selection.axes, sorted(selection.paired))


def around_points(table: _core.Table, selection: Selection) -> _core.Table:
    """With the blocks that a read of these points needs."""
    if pick_count(selection.axes[selection.paired[0]]) > _FEW_POINTS:
        return table.whole()
    return table.narrowed(selection.axes, to_bounds=False)


def core_coverage(table: _core.Table, selection: Selection) -> _core.Coverage | PointCoverage:
    if selection.paired:
        return PointCoverage(table, selection)
    return _core.Coverage(table, selection.axes)


def _flags(
    write: Callable[[_core.Table, Any, int], None],
    points: _core.Points,
    table: _core.Table,
    threads: int,
) -> NDArray[np.uint8]:
    flags = np.empty(points.shape, np.uint8)
    write(table, flags, threads)
    return flags


class PointCoverage:
    """What `_core.Coverage` is to combinations of picks."""

    def __init__(self, table: _core.Table, selection: Selection) -> None:
        self.table = table = table.narrowed(selection.axes)
        self._selection = selection
        self._points = points = list_points(selection)
        self._around = points.around(table)
        if self._around.overlap_cells:  # Overlaps name their blocks by number.
            self.table = table = table.whole()
            self._around = points.around(table)
        self._mask = np.broadcast_to(np.uint8(1), points.shape)
        self.selected_cells = selection.size
        self.missing_cells = self.overlap_cells = 0
        if self._around.missing_cells or self._around.overlap_cells:
            self._mask = _flags(points.write_mask, points, table, 1)
            self.missing_cells = int(np.count_nonzero(self._mask == 0))
            self.overlap_cells = int(np.count_nonzero(self._mask == 2))

    def _holds(self, value: int) -> Callable[[Box], bool]:
        """Tells whether a box of `_around` holds a point with this value in the mask."""
        wanted = (self._mask == value).reshape(len(self._mask), -1).any(axis=1)
        paired = list(self._selection.paired)
        points = np.array([np.asarray(self._selection.axes[axis])[wanted] for axis in paired]).T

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
        if not self.overlap_cells:
            return 0
        points = self._points
        return int(np.count_nonzero(_flags(points.write_conflicts, points, self.table, threads)))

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
    """What `_core.StackedRead`, of one table, is to combinations of picks.

    `locate` gives the points' coordinates, which only a message needs.
    """

    def __init__(
        self,
        table: _core.Table,
        points: _core.Points,
        locate: Callable[[], Selection],
        dtype: np.dtype[Any],
        policy: Policy,
    ) -> None:
        self._table, self._points, self._locate, self._policy = table, points, locate, policy
        self._options = policy.options(dtype)
        self._mask: Any = 1
        if policy.on_gap != "fill" and points.around(table).missing_cells:
            self._mask = _flags(points.write_mask, points, table, policy.threads)
            if policy.on_gap != "mask" and not self._mask.all():
                core_coverage(table, locate()).judge_gaps(self._options)

    def into(self, out: NDArray[Any]) -> None:
        if self._points.read(self._table, out[0], self._options):
            self._judge_overlaps(out.dtype)

    def write_mask(self, out: NDArray[Any]) -> None:
        out[0] = self._mask

    def _judge_overlaps(self, dtype: np.dtype[Any]) -> None:
        points, policy = self._points, self._policy
        conflicts = _flags(points.write_conflicts, points, self._table, policy.threads)
        if not conflicts.any():
            return
        # Reading just the first such point raises or warns in the usual words.
        point = np.unravel_index(conflicts.argmax(), conflicts.shape)[0]
        selection = self._locate()
        axes: list[Axis] = list(selection.axes)
        for axis, picks in enumerate(axes):
            if axis in selection.paired or (not selection.paired and not isinstance(picks, tuple)):
                axes[axis] = (int(picks[point % len(picks)]), 1, 1)
        options = replace(policy, on_gap="fill").options(dtype)
        cells = np.empty((1, *map(pick_count, axes)), dtype)
        _core.StackedRead([self._table], axes, options).into(cells)
