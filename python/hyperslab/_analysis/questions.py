"""Reductions over the rows of a table, by the reducers that datasets use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._analysis.scan import Scan
from hyperslab._objects.collective.axes import check_op, factors_along, reduce_groups, reduced_shape
from hyperslab._objects.collective.histograms import Bins, count_bins
from hyperslab._objects.collective.stream import require_numbers
from hyperslab._objects.collective.summaries import Stats, summarize

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _use_numbers(
    scan: Scan, same: dict[str, Any], names: Sequence[str], weights: str | None = None
) -> list[np.dtype[Any]]:
    used = [*names, *([] if weights is None else [weights])]
    for name, dtype in zip(used, scan.use(used), strict=True):
        require_numbers(f"the column {name!r}", dtype, same["call"])
    same.update(names=names, weights=weights)
    return [scan.dtypes[name] for name in names]


def count(scan: Scan) -> int:
    with scan.start("count") as same:
        _use_numbers(scan, same, [])
    if not scan.is_filtered:
        return scan.region.size
    counter = _core.reduce.BinCounter([], False)
    scan.feeding([])(counter)
    return int(counter.sums()[0])


def stats(scan: Scan, name: str) -> Stats:
    with scan.start("stats") as same:
        dtypes = _use_numbers(scan, same, [name])
    return summarize(dtypes, scan.feeding([name]))[0]


def _per_column(argument: str, value: Any, names: Sequence[str]) -> Sequence[Any]:
    if value is None or not hasattr(value, "__len__") or isinstance(value, str):
        return [value] * len(names)
    if len(value) != len(names):
        raise ValueError(f"{argument} must have one entry for each of the columns {list(names)}")
    return list(value)


def histogram(
    scan: Scan, names: str | Sequence[str], bins: Any, range: Any, weights: str | None
) -> tuple[NDArray[Any], Any]:
    with scan.start("histogram") as same:
        listed = [names] if isinstance(names, str) else list(names)
        if not listed:
            raise ValueError("a histogram needs a column")
        dtypes = _use_numbers(scan, same, listed, weights)
        if isinstance(names, str):
            axes = [Bins(dtypes[0], bins, range)]
        else:
            given = _per_column("bins", bins, listed), _per_column("range", range, listed)
            axes = [
                Bins(*axis, np.result_type(*dtypes)) for axis in zip(dtypes, *given, strict=True)
            ]
        same.update(bins=[axis.describe() for axis in axes])
    unweighted = scan.feeding(listed, also=[] if weights is None else [weights])
    sums = count_bins(
        scan.comm, axes, unweighted, None if weights is None else scan.feeding(listed, weights)
    )
    if not isinstance(names, str):
        return sums.astype(np.float64, copy=False), [axis.edges for axis in axes]
    if weights is not None:
        # NumPy gives the weights' type, even where that overflows.
        dtype = scan.dtypes[weights]
        sums = sums.astype(dtype if dtype.kind == "f" or dtype.itemsize == 8 else np.int64)
    return sums, axes[0].edges


def reduce(
    scan: Scan, op: str, name: str, axis: Any, weights: str | None, skipna: bool, keepdims: bool
) -> Any:
    shape, is_extreme = scan.region.count, op in ("min", "max")
    with scan.start("reduce") as same:
        check_op(op)
        [dtype] = _use_numbers(scan, same, [name], weights)
        factors = factors_along(
            f"the column {name!r}", axis, len(shape), is_flattened=scan.is_flattened
        )
        same.update(op=op, axis=factors, skipna=bool(skipna))
        if is_extreme and weights is not None:
            raise ValueError(f"{op} takes no weights")
    has_no_nan = is_extreme and dtype.kind != "f"
    result = reduce_groups(
        scan.comm,
        scan.feeding([name], weights),
        op,
        dtype,
        shape,
        factors,
        skipna=skipna,
        masks=scan.masks or has_no_nan,
        weighted=weights is not None,
    )
    if has_no_nan and not scan.masks and not np.ma.is_masked(result):
        result = np.asarray(result)
    return result.reshape(reduced_shape(shape, factors, keepdims))[()]
