"""Histograms over all ranks, with NumPy's edges."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._objects.collective.call import Call
from hyperslab._objects.collective.stream import Run, Stream, require_numbers
from hyperslab._objects.collective.summaries import summarize
from hyperslab._ranks.agreement import together

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Bins:
    """One axis of a histogram. If it is one of several, `joint` is their columns' common type."""

    def __init__(
        self, dtype: np.dtype[Any], bins: Any, range: Any, joint: np.dtype[Any] | None = None
    ) -> None:
        if isinstance(bins, str):
            raise TypeError(f"bins must be a number or the edges; {bins!r} needs all data at once")
        self.dtype, self._bins, self._range, self._joint = dtype, bins, range, joint
        self.needs_extremes = range is None and np.ndim(bins) == 0
        self.edges = self._choose_edges([])

    def _choose_edges(self, extremes: Sequence[Any]) -> NDArray[Any]:
        """NumPy chooses them, and their type, from no more than the two extremes."""
        dtype = self.dtype if self._joint is None else self._joint
        sample = np.array(extremes, np.uint8 if dtype.kind == "b" else dtype)
        if self._joint is None:
            return np.histogram_bin_edges(sample, self._bins, self._range)
        return np.histogramdd(sample[:, None], [self._bins], [self._range])[1][0]

    def describe(self) -> Any:
        return operator.index(self._bins) if self.needs_extremes else self.edges

    def fit(self, lowest: Any, highest: Any) -> None:
        self.edges = self._choose_edges([lowest, highest])
        self._range = lowest, highest

    def exact_edges(self) -> NDArray[np.longdouble]:
        exact, range = self.edges.astype(np.longdouble), self._range
        is_even = np.ndim(self._bins) == 0 and range is not None and range[0] < range[1]
        if self.dtype.kind in "iu" and is_even:
            # As floats, the outer edges may have been rounded past the integers at them.
            low, high = map(np.longdouble, range)
            exact = np.hstack([low, exact[1:-1].clip(low, high), high])
        return exact


def count_bins(
    comm: Any, axes: Sequence[Bins], run: Run, run_weighted: Run | None = None
) -> NDArray[Any]:
    """Collective. Axes without a range get that of their column first."""
    wants_extremes = any(axis.needs_extremes for axis in axes)
    summaries = summarize([axis.dtype for axis in axes], run) if wants_extremes else []
    with together(comm):
        for axis, found in zip(axes, summaries, strict=False):
            if axis.needs_extremes and found.count:
                axis.fit(found.min, found.max)
        edges = [(axis.dtype, axis.exact_edges()) for axis in axes]
        counter = _core.reduce.BinCounter(edges, run_weighted is not None)
    (run_weighted or run)(counter)
    return counter.sums().reshape([len(axis.edges) - 1 for axis in axes])


def histogram(
    call: Call, bins: Any, range: Any, sel: Any, progress: bool | None
) -> tuple[NDArray[np.int64], NDArray[Any]]:
    with call.start("histogram", sel, joins=True) as same:
        require_numbers(call.dataset._label, call.dataset.dtype, "histogram")
        stream = Stream(call, same, sel, progress)
        axis = Bins(stream.fed_dtype, bins, range)
        same.update(bins=axis.describe())
    return count_bins(call.comm, [axis], stream.run), axis.edges
