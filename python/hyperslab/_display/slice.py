"""Choosing the line or plane of an array that a picture shows, and finding what lies in it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.box import Box
from hyperslab._base.index_text import Axes, as_index
from hyperslab._objects.fill_values import FillValues

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._engine.coverage import Coverage
    from hyperslab._objects.dataset import Dataset

_MAX_SAMPLES = 1 << 20
_MAX_SAMPLES_PER_AXIS = 8000
# Beyond this many boxes, a raster is quicker to draw and shows as much.
_MAX_BOXES = 20_000


def choose_slice(axes: Axes, coverage: Coverage | None = None) -> Axes:
    """Keep the last two axes that have a length. Fix others in the largest gap or in the middle."""
    runs = [a for a, axis in enumerate(axes) if isinstance(axis, range)]
    drawn = [a for a in runs if len(_run(axes[a])) > 1][-2:] or runs[-1:]
    gap = None
    if coverage is not None and any(len(_run(axes[a])) > 1 for a in runs if a not in drawn):
        gap = max(coverage._some_gaps()[0], key=lambda box: box.size, default=None)
    if gap is not None:
        # A plane that lies wholly in the gap would show nothing else, so cut across it.
        ends = {a: sorted(_run(axes[a])[i] for i in (0, -1)) for a in runs}
        partial = [a for a in runs if ends[a][0] < gap.start[a] or ends[a][1] >= gap.stop[a]]
        if partial and set(partial).isdisjoint(drawn):
            drawn[0] = partial[-1]

    def choose(place: int, run: range) -> int | range:
        run = run if run.step > 0 else run[::-1]
        if place in drawn:
            return run
        first = -1 if gap is None else len(range(run.start, gap.start[place], run.step))
        return run[first if 0 <= first < len(run) else len(run) // 2]

    return tuple(choose(place, _run(axis)) for place, axis in enumerate(axes))


def _run(axis: int | range) -> range:
    return axis if isinstance(axis, range) else range(axis, axis + 1)


@dataclass
class Marks:
    """Cells to highlight: as boxes (rows of low and high corners), or else as a sampled mask."""

    cells: int
    boxes: NDArray[np.int64] | None = None
    mask: NDArray[np.bool_] | None = None


class Slice:
    """A line or a plane. Without a dataset, all that is known is what `coverage` says."""

    #: Set by `values` if it has masked cells that were written.
    fill_label: str | None = None

    def __init__(self, axes: Axes, dataset: Dataset | None, coverage: Coverage | None) -> None:
        self.axes = axes
        self.drawn = [place for place, axis in enumerate(axes) if isinstance(axis, range)]
        self.runs = [_run(axes[place]) for place in self.drawn]
        shortest = min(*map(len, self.runs), math.isqrt(_MAX_SAMPLES)) if self.runs[1:] else 1
        limit = min(_MAX_SAMPLES // shortest, _MAX_SAMPLES_PER_AXIS)
        #: The cells that are read.
        self.sampled: Axes = tuple(
            axis[:: -(-len(axis) // limit)] if isinstance(axis, range) else axis for axis in axes
        )
        self.samples = [_run(self.sampled[place]) for place in self.drawn]
        self._dataset = dataset
        self._low = np.array([_run(axis)[0] for axis in axes], np.int64)
        self._high = np.array([_run(axis)[-1] + 1 for axis in axes], np.int64)
        if dataset is None:
            assert coverage is not None
            self._coverage = coverage
            self.blocks = self._cut([])
        else:
            # Without strides, so that no thin gap slips between two samples.
            self._coverage = dataset.coverage(Box(self._low, self._high - self._low))
            starts, counts, _ = dataset.blocks.layout()
            self.blocks = self._cut_corners(starts, starts + counts)

    @property
    def shows_outlines(self) -> bool:
        return 0 < len(self.blocks) <= _MAX_BOXES

    def values(self) -> Any:
        assert self._dataset is not None
        values = self._dataset.read(as_index(self.sampled), on_gap="mask", on_overlap="last")
        fills = FillValues.of(self._dataset)
        if fills is None or (masked := fills.masked(values)).count() == values.count():
            return values
        self.fill_label = f"missing: {fills.origin}"
        return masked

    def gaps(self) -> Marks:
        gaps, is_whole = self._coverage._some_gaps()
        if is_whole or self._dataset is None:
            return self._as_boxes(gaps)
        return Marks(self._coverage.missing_cells, mask=self._sampled_mask() == 0)

    def overlaps(self) -> Marks:
        overlaps, is_whole = self._coverage._some_overlaps()
        if is_whole or self._dataset is None:
            return self._as_boxes([overlap.box for overlap in overlaps])
        return Marks(self._coverage.overlap_cells, mask=self._sampled_mask() == 2)

    def _sampled_mask(self) -> NDArray[np.uint8]:
        assert self._dataset is not None
        return self._dataset.coverage(as_index(self.sampled)).mask()

    def _as_boxes(self, boxes: Sequence[Box]) -> Marks:
        cut = self._cut(boxes)
        return Marks(sum((cut[:, 1] - cut[:, 0]).astype(object).prod(axis=1)), boxes=cut)

    def _cut(self, boxes: Sequence[Box]) -> NDArray[np.int64]:
        corners = np.array([(box.start, box.stop) for box in boxes], np.int64)
        corners = corners.reshape(len(boxes), 2, len(self.axes))
        return self._cut_corners(corners[:, 0], corners[:, 1])

    def _cut_corners(self, low: NDArray[np.int64], high: NDArray[np.int64]) -> NDArray[np.int64]:
        low, high = np.maximum(low, self._low), np.minimum(high, self._high)
        inside = (low < high).all(axis=1)
        return np.stack([low[inside][:, self.drawn], high[inside][:, self.drawn]], axis=1)
