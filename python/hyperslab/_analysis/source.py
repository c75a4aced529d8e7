"""A stored column, for the length of one call."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._analysis.definitions import Bounds, Stored
from hyperslab._base.box import Box
from hyperslab._base.selection import axes_of
from hyperslab._engine.reading import judge_gaps, read_marked
from hyperslab._writing.boxes import outline_rows

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Source:
    """Any thread may read from it, once its gaps are judged."""

    def __init__(self, column: Stored, choices: tuple[Any, Any, Any]) -> None:
        self.dataset = column.array._whole()
        self._convert = column.convert
        given = self.dataset._policy(*choices)
        self._given_options = given.options(self.dataset.dtype)
        self.policy = given.judged(overlaps=False)
        self._candidates: dict[Bounds, _core.Table | None] = {}

    @cached_property
    def table(self) -> _core.Table:
        return self.dataset._node.readable_table().whole()

    def judge_gaps(self, region: Box) -> None:
        """All of the column counts, so that no cut decides whether a fault is noticed."""
        judge_gaps(self.table, self.dataset, region, self._given_options)

    def read(self, box: Box, kept: _core.CellMask | None, threads: int) -> NDArray[Any]:
        dataset, policy = self.dataset, self.policy
        dataset._file._check_open()
        if policy.threads != threads:
            policy = self.policy = replace(policy, threads=threads)
        if kept is not None and not kept.marked:
            return np.empty(0, dataset.dtype)
        if not dataset._node.core_reads or not box.count:
            cells = dataset._read(box, None, policy)
            cells = cells if kept is None else np.ravel(cells)[kept.flags()]
        elif kept is not None:
            cells = read_marked(self.table, dataset.dtype, box, kept, policy)
        elif policy.on_gap == "mask":
            cells = dataset._read(box, None, policy)
        else:
            options = policy.options(dataset.dtype)
            cells = _core.read_basic(self.table, dataset.dtype, options, box.slices)
        return np.ravel(cells)

    def may_pass(self, bounds: Bounds, box: Box) -> NDArray[np.bool_] | bool:
        """Which cells of a box the blocks' recorded extremes do not rule out, or all or none."""
        if bounds not in self._candidates:
            self._candidates[bounds] = self._find_candidates(bounds)
        candidates = self._candidates[bounds]
        if candidates is None:
            return True
        found = _core.Coverage(candidates, axes_of(box))
        if found.missing_cells in (0, box.size):
            return not found.missing_cells
        flags = np.empty(box.count, np.uint8)
        found.write_mask(flags)
        return flags.reshape(-1).astype(bool)

    def _find_candidates(self, bounds: Bounds) -> _core.Table | None:
        """The blocks in which a value may lie within the bounds, and the gaps."""
        table, dtype = self.table, self.dataset.dtype
        recorded = table.all_min_max()
        if recorded is None or dtype.kind not in "biuf":
            return None
        extremes = np.frombuffer(recorded[0], dtype)
        pairs = (extremes if self._convert is None else self._convert(extremes)).reshape(-1, 2)
        if pairs.dtype.kind not in "iuf":  # Other types do not keep the numbers' order.
            return None
        # A NaN among them spreads to both, and then rules nothing out.
        out = np.zeros(len(pairs), bool)
        if bounds.low is not None:
            out |= pairs.max(axis=1) < bounds.low
        if bounds.high is not None:
            out |= pairs.min(axis=1) >= bounds.high
        gaps = _core.Coverage(table, [(0, extent, 1) for extent in table.shape]).gaps(False)[0]
        blocks = table.outline()[~(out & recorded[1])]
        unwritten = outline_rows([(gap.start, gap.count) for gap in gaps], len(table.shape), -1)
        return _core.Table.from_outline("", "", table.shape, np.concatenate([blocks, unwritten]))
