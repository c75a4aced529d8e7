"""Reductions whose result is an array: along axes, and over runs of cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from hyperslab import _core
from hyperslab._base.selection import pick_count
from hyperslab._objects.collective.call import Call
from hyperslab._objects.collective.parts import integer, per_axis
from hyperslab._objects.collective.stream import Run, Stream, native, require_numbers
from hyperslab._ranks.agreement import together

if TYPE_CHECKING:
    from numpy.typing import NDArray

OPS = ("sum", "mean", "min", "max", "var", "std", "count")
#: The factor of an axis that is reduced. A negative one puts the short run first.
ALL = 0


def check_op(op: str) -> None:
    if not isinstance(op, str) or op not in OPS:
        raise ValueError(f"op must be one of {', '.join(map(repr, OPS))}, not {op!r}")


def factors_along(label: str, axis: Any, ndim: int, *, is_flattened: bool = False) -> list[int]:
    if axis is None:
        return [ALL] * ndim
    if is_flattened:
        raise ValueError(f"{label} has no axes to reduce along, since its blocks differ in shape")
    reduced = normalize_axis_tuple(axis, ndim, label)
    return [ALL if axis in reduced else 1 for axis in range(ndim)]


def reduced_shape(
    counts: Sequence[int], factors: Sequence[int], keepdims: bool = True
) -> list[int]:
    axes = zip(counts, factors, strict=True)
    return [-(-n // abs(factor)) if factor else 1 for n, factor in axes if factor or keepdims]


def _result_type(op: str, dtype: np.dtype[Any], weighted: bool) -> np.dtype[Any]:
    if weighted:
        return np.dtype(np.float64)
    if op == "count":
        return np.dtype(np.int64)
    if op in ("min", "max") or dtype.kind == "f":
        return native(dtype)
    return np.dtype(np.float64 if op != "sum" else np.uint64 if dtype.kind == "u" else np.int64)


def reduce_groups(
    comm: Any,
    run: Run,
    op: str,
    dtype: np.dtype[Any],
    counts: Sequence[int],
    factors: Sequence[int],
    *,
    skipna: bool,
    masks: bool,
    weighted: bool = False,
) -> NDArray[Any]:
    """Collective. The result keeps all axes. If `masks`, its cells without data are masked."""
    shape = reduced_shape(counts, factors)
    masks = masks and op != "count"
    with together(comm):
        result = np.empty(shape, _result_type(op, dtype, weighted))
        empty = np.empty(shape if masks else 0, bool)
        groups = list(zip(counts, factors, strict=True))
        reducer = _core.reduce.AxisReducer(op, dtype, groups, bool(skipna), weighted, result, empty)
    run(reducer)
    if overflows := reducer.overflows():
        result = result.astype(object)
        result.put(list(overflows), np.array(list(overflows.values()), object))
    return np.ma.MaskedArray(result, empty, shrink=False) if masks else result


def _reduce_complex(call: Call, stream: Stream, op: str, factors: list[int], skipna: bool) -> Any:
    """The real and the imaginary parts are two columns along one more axis."""
    stream.use_result_axes()
    real = np.empty(0, native(stream.dtype)).real.dtype
    run, counts = partial(stream.run, skip_nans=skipna), [*stream.counts, 2]
    pairs = reduce_groups(
        call.comm,
        run,
        "var" if op == "std" else op,
        real,
        counts,
        [*factors, 1],
        skipna=False,
        masks=call.masks,
    )
    first, second = np.moveaxis(np.asarray(pairs), -1, 0)
    if op in ("sum", "mean"):
        result = np.asarray(pairs).view(native(stream.dtype))[..., 0]
    else:
        result = first if op == "count" else (first + second) ** (0.5 if op == "std" else 1)
    return (
        np.ma.MaskedArray(result, np.ma.getmaskarray(pairs)[..., 0])
        if np.ma.isMA(pairs)
        else np.asarray(result)
    )


def _stored_factors(stream: Stream, factors: Sequence[int]) -> list[int] | None:
    """The same reduction on the dataset's own axes with their picks in rising order, if any is."""
    selection = stream.selection
    wanted = [(n, factor) for n, factor in zip(selection.shape, factors, strict=True) if n > 1]
    if stream.on_result_axes:
        return None
    if all(factor == ALL or factor >= n for n, factor in wanted):
        return [ALL] * len(stream.counts)
    varying = [axis for axis in selection.order if pick_count(selection.axes[axis]) > 1]
    if stream.is_mask or len(varying) != len(wanted):
        return None
    stored = [ALL] * len(selection.axes)
    for axis, (count, factor) in zip(varying, wanted, strict=True):
        picks = selection.axes[axis]
        if 1 < factor < count and not isinstance(picks, tuple) and (np.diff(picks) < 0).any():
            return None
        stored[axis] = -factor if axis in selection.reversed else factor
    return stored


def _reduce_stream(call: Call, stream: Stream, op: str, factors: list[int], skipna: bool) -> Any:
    """`factors` are for the axes of the index's result, all of which are kept."""
    if stream.dtype.kind == "c":
        return _reduce_complex(call, stream, op, factors, skipna)
    stored = _stored_factors(stream, factors)
    if stored is None:
        stream.use_result_axes()
    result = reduce_groups(
        call.comm,
        stream.run,
        op,
        stream.fed_dtype,
        stream.counts,
        factors if stored is None else stored,
        skipna=skipna,
        masks=call.masks,
    )
    selection = stream.selection
    if stored is not None and any(stored):
        for axis, picks in enumerate(selection.axes):
            if stored[axis] == 1 and not isinstance(picks, tuple) and (np.diff(picks) < 0).any():
                result = result.take(np.argsort(np.argsort(picks)), axis)
        result = np.flip(result, selection.reversed).transpose(selection.order)
    return result.reshape(reduced_shape(selection.shape, factors))


def _check_stream(
    call: Call, same: dict[str, Any], op: str, sel: Any, skipna: bool, progress: bool | None
) -> Stream:
    check_op(op)
    dataset = call.dataset
    require_numbers(dataset._label, dataset.dtype, op, "biuf" if op in ("min", "max") else "biufc")
    same.update(op=op, skipna=bool(skipna))
    return Stream(call, same, sel, progress)


def reduce(
    call: Call, op: str, axis: Any, sel: Any, skipna: bool, keepdims: bool, progress: bool | None
) -> Any:
    with call.start("reduce", sel, joins=True) as same:
        stream = _check_stream(call, same, op, sel, skipna, progress)
        shape, node, label = stream.selection.shape, call.dataset._node, call.dataset._label
        factors = factors_along(label, axis, len(shape), is_flattened=node.is_flattened)
        same.update(axis=factors)
        cells = math.prod(n for n, factor in zip(shape, factors, strict=True) if factor == ALL)
        if op in ("min", "max") and not cells and not call.masks:
            raise ValueError(f"{label}: an axis of length 0 has no {op}")
    result = _reduce_stream(call, stream, op, factors, skipna)
    return result.reshape(reduced_shape(shape, factors, keepdims))[()]


def coarsen(call: Call, factor: Any, op: str, sel: Any, skipna: bool, progress: bool | None) -> Any:
    with call.start("coarsen", sel) as same:
        stream = _check_stream(call, same, op, sel, skipna, progress)
        ndim = len(stream.selection.shape)
        factors = per_axis("factor", factor, ndim, integer)
        if len(factors) != ndim or min(factors, default=1) < 1:
            raise ValueError(
                f"{call.dataset._label}: factor must be a positive integer, or one for each of "
                f"{ndim} axes, not {factor!r}"
            )
        same.update(factor=factors)
    return _reduce_stream(call, stream, op, factors, skipna)[()]
