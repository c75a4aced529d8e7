"""Statistics and histograms over all ranks."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hyperslab import _core
from hyperslab._base.selection import Axis, Selection, coordinates, select
from hyperslab._objects.collective.call import Call
from hyperslab._objects.collective.pieces import DEFAULT_PIECE_BYTES, find_pieces
from hyperslab._ranks.agreement import together
from hyperslab._ranks.progress import Progress

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclasses.dataclass(frozen=True)
class Stats:
    """A summary of a dataset's cells. `Dataset.stats` makes it.

    NaNs count in `nans` and nowhere else, and masked gaps nowhere at all. For integers and booleans
    `min`, `max` and `sum` are exact. If `count` is 0, `min`, `max`, `mean` and `std` are NaN.
    """

    count: int
    nans: int
    min: float
    max: float
    sum: float
    mean: float
    #: Of the population, as NumPy's default.
    std: float


Stats.__module__ = "hyperslab"


class _Source(NamedTuple):
    """The cells to reduce."""

    sel: Any
    selection: Selection
    progress: bool | None


def _check_source(call: Call, same: dict[str, Any], sel: Any, progress: bool | None) -> _Source:
    dataset = call.dataset
    if dataset.dtype.kind not in "biuf":
        raise TypeError(
            f"{dataset._label} has the type {dataset.dtype}, but {same['call']} needs real numbers"
        )
    if dataset.shape is None and sel is Ellipsis and dataset._node.core_reads:
        return _Source(sel, Selection.of_axes([]), progress)  # a local array: all its blocks
    selection = select(sel, dataset._require_shape())
    same.update(sel=selection.axes)
    return _Source(sel, selection, progress)


def _reduce(call: Call, source: _Source, reducer: _core.ranks.Reducer) -> None:
    dataset, selection = call.dataset, source.selection
    with Progress(dataset.name, call.comm, source.progress) as progress:
        if dataset.shape is not None and not selection.size:
            return
        if dataset._node.core_reads and not selection.paired:
            with together(call.comm):
                messages = reducer.reduce(
                    call.transport, call.table, selection.axes, call.options, call.masks, progress
                )
        else:
            messages = []
            batches = _points(call, source) if selection.paired else _pieces(call, source, progress)
            with together(call.comm):
                for cells in batches:
                    reducer.add(np.require(np.ma.compressed(cells), dataset.dtype, ["C", "W"]))
            reducer.combine(call.transport)
    call.warn(messages)


def _points(call: Call, source: _Source) -> Iterator[Any]:
    """They take less memory than their coordinates, so one rank reads them all."""
    if call.rank == 0:
        yield call.read(source.sel)


def _pieces(call: Call, source: _Source, progress: Progress) -> Iterator[Any]:
    """This rank's share of a dataset that the core cannot read. Collective to start."""
    selection = source.selection
    axes = [axis if isinstance(axis, tuple) else np.sort(axis) for axis in selection.axes]
    corners = find_pieces(call, axes, DEFAULT_PIECE_BYTES)
    piece_bytes = np.prod(corners[:, 1] - corners[:, 0], axis=1) * call.dataset.dtype.itemsize
    total_bytes = float(piece_bytes.sum())

    def read(low: NDArray[np.int64], high: NDArray[np.int64], done_bytes: float) -> Any:
        progress(float(done_bytes), total_bytes)
        return call.read(_index_of(axes, low, high))

    return map(read, corners[:, 0], corners[:, 1], np.cumsum(piece_bytes) - piece_bytes)


def _index_of(axes: list[Axis], low: NDArray[np.int64], high: NDArray[np.int64]) -> Any:
    picks = list(zip(axes, low, high, strict=True))
    if not all(isinstance(axis, tuple) for axis in axes):
        return np.ix_(*(coordinates(axis)[first:end] for axis, first, end in picks))
    return (*(slice(at + i * step, at + j * step, step) for (at, _, step), i, j in picks), ...)


def _summarize(call: Call, source: _Source) -> Stats:
    summarizer = _core.ranks.Summarizer(call.dataset.dtype)
    _reduce(call, source, summarizer)
    found = Stats(*summarizer.stats())
    if call.dataset.dtype.kind == "f":
        return found
    lowest, highest, total = summarizer.exact()
    if not found.count:
        return dataclasses.replace(found, sum=total)
    return dataclasses.replace(found, min=lowest, max=highest, sum=total)


def stats(call: Call, sel: Any, progress: bool | None) -> Stats:
    with call.start("stats") as same:
        source = _check_source(call, same, sel, progress)
    return _summarize(call, source)


def histogram(
    call: Call, bins: Any, range: Any, sel: Any, progress: bool | None
) -> tuple[NDArray[np.int64], NDArray[Any]]:
    with call.start("histogram") as same:
        source = _check_source(call, same, sel, progress)
        dtype = call.dataset.dtype
        if isinstance(bins, str):
            raise TypeError(f"bins must be a number or the edges; {bins!r} needs all data at once")
        # NumPy chooses the edges, and their type, from no more than the two extremes.
        edge_type = np.uint8 if dtype.kind == "b" else dtype
        edges = np.histogram_bin_edges(np.empty(0, edge_type), bins, range)
        needs_extremes = range is None and np.ndim(bins) == 0
        same.update(bins=operator.index(bins) if needs_extremes else edges)

    found = _summarize(call, source) if needs_extremes else None
    with together(call.comm):
        if found is not None and found.count:
            range = found.min, found.max
            edges = np.histogram_bin_edges(np.array(range, edge_type), bins)
        exact = edges.astype(np.longdouble)
        if dtype.kind in "iu" and np.ndim(bins) == 0 and range is not None and range[0] < range[1]:
            # As floats, the outer edges may have been rounded past the integers at them.
            low, high = map(np.longdouble, range)
            exact = np.hstack([low, exact[1:-1].clip(low, high), high])
        counter = _core.ranks.BinCounter(dtype, exact)
    if found is not None:
        call.mark_judged()
    _reduce(call, source, counter)
    return np.array(counter.counts(), np.int64), edges
