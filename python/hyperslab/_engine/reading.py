"""Reading any index of a dataset under a policy."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.box import Box
from hyperslab._base.casts import copy_clipped
from hyperslab._base.errors import CoverageError
from hyperslab._base.masks import hides_cells, masked_cells
from hyperslab._base.policy import Policy
from hyperslab._base.selection import Selection, axes_of, box_slices, pick_count, select, split_mask
from hyperslab._engine.coverage import find_coverage
from hyperslab._engine.points import PointRead, around_points, core_coverage, list_points

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._engine.nodes import DatasetNode

#: A mask with more cells than this for each marked one is better read as a list of points.
_SPARSE_MASK = 4096
#: So is a long list of short rows, since sorting it would take longer than reading them.
_LONG_LIST, _SHORT_ROW_BYTES = 16384, 128


def read_node(node: DatasetNode, key: Any, out: NDArray[Any] | None, policy: Policy) -> Any:
    ignores_gaps = out is None and policy.on_gap == "fill" and policy.fill_value is None
    if ignores_gaps and not node.core_reads and not isinstance(key, Box):
        return node.read_fallback(key)
    shape = node.shape
    assert shape is not None
    if out is None and node.core_reads and (split := split_mask(key, shape)):
        box, mask = split
        marks = _core.CellMask(np.ascontiguousarray(mask), policy.threads)
        if marks.marked * _SPARSE_MASK >= mask.size:
            return read_marked(node.lazy_table(), node.dtype, box, marks, policy)
    selection = select(key, shape)
    if out is not None:
        cells = _destination(out, (*selection.shape, *node.dtype.shape), node.dtype.base)
        if cells.dtype != node.dtype.base:
            return _read_converted(node, key, selection, out, policy)
    if node.core_reads:
        return read_table(node.lazy_table(), node.dtype, selection, out, policy)

    key = box_slices(key, shape) if isinstance(key, Box) else key
    coverage = find_coverage(node.readable_table(selection), selection)
    coverage._found.judge_gaps(policy.options(node.dtype))
    values = node.read_fallback(key)
    refill = policy.fill_value is not None and not coverage.complete
    if out is None and not refill and policy.on_gap != "mask":
        return values

    result = _destination(out, (*selection.shape, *node.dtype.shape), node.dtype.base)
    result[() if selection.scalar else ...] = values
    missing = np.zeros(result.shape, bool)
    missing[coverage.mask() == 0] = True
    if refill:
        result[missing] = policy.fill_cell(node.dtype)
    if policy.on_gap == "mask":
        return _masked(result, missing, selection, out)
    return selection.finish(result) if out is None else out


def _read_converted(
    node: DatasetNode, key: Any, selection: Selection, out: NDArray[Any], policy: Policy
) -> NDArray[Any]:
    """The fill value goes in last, so that it need not pass through the stored type."""
    fill = None if policy.fill_value is None else policy.fill_cell(out.dtype)
    stored = _destination(None, out.shape, node.dtype.base)
    copy_out(out, read_node(node, key, stored, replace(policy, fill_value=None)), stored)
    if fill is not None:
        np.asarray(out)[find_coverage(node.readable_table(selection), selection).mask() == 0] = fill
    return out


def copy_out(out: NDArray[Any], values: Any, cells: NDArray[Any] | None = None) -> None:
    """Put the result of a read, whose `cells` may be at hand, into an array of any type."""
    if not isinstance(out, np.ma.MaskedArray) and hides_cells(values):
        raise CoverageError("some cells are masked, but out is a plain array, which has no mask")
    copy_clipped(np.asarray(out), np.asarray(values) if cells is None else cells)
    if isinstance(values, np.ma.MaskedArray) and isinstance(out, np.ma.MaskedArray):
        out.mask = masked_cells(values)


def read_table(
    table: _core.Table,
    dtype: np.dtype[Any],
    selection: Selection,
    out: NDArray[Any] | None,
    policy: Policy,
) -> Any:
    lists = [axis for axis, picks in enumerate(selection.axes) if not isinstance(picks, tuple)]
    count = pick_count(selection.axes[lists[0]]) if len(lists) == 1 else 0
    if count >= _LONG_LIST and 0 < selection.size * dtype.itemsize <= count * _SHORT_ROW_BYTES:
        selection = replace(selection, paired=(lists[0],))
    read: PointRead | _core.StackedRead
    if selection.paired:
        table = around_points(table, selection)
        read = PointRead(table, list_points(selection), lambda: selection, dtype, policy)
    else:
        read = _core.StackedRead([table], selection.axes, policy.options(dtype))
    return deliver(read, dtype, selection, out, policy, stacked=False)


def read_marked(
    table: _core.Table, dtype: np.dtype[Any], box: Box, marks: _core.CellMask, policy: Policy
) -> Any:
    """The marked cells of a box with at least one axis. Blocks without any are not read."""

    def locate() -> Selection:
        places = np.unravel_index(np.flatnonzero(marks.flags()), box.count)
        return select(tuple(map(np.add, box.start, places)), table.shape)

    axes = axes_of(box)
    read = PointRead(table.narrowed(axes), _core.PointMask(axes, marks), locate, dtype, policy)
    result = Selection.of_axes([(0, marks.marked, 1)])
    return deliver(read, dtype, result, None, policy, stacked=False)


def deliver(
    read: PointRead | _core.StackedRead,
    dtype: np.dtype[Any],
    selection: Selection,
    out: NDArray[Any] | None,
    policy: Policy,
    *,
    stacked: bool,
) -> Any:
    """Run a planned read. If `stacked`, the selection's first axis runs over the read's tables."""

    def layers(array: NDArray[Any]) -> NDArray[Any]:
        view = selection.view(np.asarray(array))
        return view if stacked else view[None]

    result = _destination(out, selection.shape, dtype)
    if result.size:
        if result.flags.c_contiguous or not selection.has_lists:
            read.into(layers(result))
        else:
            stored = np.empty(selection.shape, dtype)
            read.into(layers(stored))
            result[...] = stored
    if policy.on_gap == "mask":
        written = np.empty(selection.shape, np.uint8)
        if written.size:
            read.write_mask(layers(written))
        return _masked(result, np.logical_not(written, out=written.view(bool)), selection, out)
    return selection.finish(result) if out is None else out


def _destination(
    out: NDArray[Any] | None, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> NDArray[Any]:
    if out is None:
        return np.empty(shape, dtype)
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.shape != shape or not out.flags.writeable:
        raise ValueError(
            f"out must be writable and of the selection's shape {shape}; its shape is {out.shape}"
        )
    return np.asarray(out)


def _masked(
    result: NDArray[Any], missing: NDArray[np.bool_], selection: Selection, out: NDArray[Any] | None
) -> Any:
    if isinstance(out, np.ma.MaskedArray):
        out.mask = missing
        return out
    masked: Any = np.ma.MaskedArray(result, missing, shrink=False)
    return selection.finish(masked)


def judge_gaps(table: _core.Table, dataset: Any, key: Any, options: _core.ReadOptions) -> None:
    """Raise or warn as a read of this index would, without reading."""
    if options.on_gap == "fill":
        return
    try:
        core_coverage(table, select(key, dataset.shape)).judge_gaps(options)
    except CoverageError as error:
        explain(error, dataset, key)
        raise


def explain(error: CoverageError, dataset: Any, key: Any) -> None:
    """Give an error the coverage of the caller's own index, in the shape of its result."""
    selection = select(key, dataset.shape)
    if error.coverage is None or selection.paired:
        error.coverage = find_coverage(dataset._node.readable_table(), selection)
    error.coverage._selection = selection
    error.coverage._dataset = dataset
