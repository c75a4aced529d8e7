"""Reductions over the axes of each sample. Floats are summed in float64, and a NaN spreads.

All take ``axes`` or ``axis_names``, by default all, and ``keep_dims`` to leave them with extent 1.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from hyperslab._core import pipeline as core
from hyperslab._pipeline.arguments import Argument, AxisNumbers, to_axes, whole_number
from hyperslab._pipeline.hints import ignoring_hints
from hyperslab._pipeline.node import DataNode, core_operator
from hyperslab.fn._numbers import cast

__all__ = ["max", "mean", "min", "std_dev", "sum"]


def _reduce(
    op: str,
    data: DataNode,
    axes: AxisNumbers | None,
    axis_names: str | None,
    keep_dims: bool,
    dtype: DTypeLike | None,
    name: str | None,
    device: str,
) -> DataNode:
    wanted = None if dtype is None else np.dtype(dtype)
    is_whole = wanted is not None and wanted.kind != "f"

    def make() -> core.Operator:
        real = wanted if not is_whole else np.dtype("f8") if op == "mean" else None
        return core.reduction(op, to_axes(axes, axis_names, may_be_none=True), keep_dims, real)

    result = core_operator(f"fn.reductions.{op}", make, data, name=name, device=device)
    return cast(result, wanted) if wanted is not None and is_whole else result


@ignoring_hints
def sum(
    data: DataNode,
    /,
    *,
    axes: AxisNumbers | None = None,
    axis_names: str | None = None,
    keep_dims: bool = False,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """The sum. Without a `dtype`, that of integers has 64 bits.

    >>> mass = fn.reductions.sum(density)
    """
    return _reduce("sum", data, axes, axis_names, keep_dims, dtype, name, device)


@ignoring_hints
def mean(
    data: DataNode,
    /,
    *,
    axes: AxisNumbers | None = None,
    axis_names: str | None = None,
    keep_dims: bool = False,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """The mean. Without a `dtype`, that of integers is a float32.

    >>> x - fn.reductions.mean(x, axes=(-2, -1), keep_dims=True)
    """
    return _reduce("mean", data, axes, axis_names, keep_dims, dtype, name, device)


@ignoring_hints
def min(
    data: DataNode,
    /,
    *,
    axes: AxisNumbers | None = None,
    axis_names: str | None = None,
    keep_dims: bool = False,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """The least cell.

    >>> fn.reductions.min(x, axis_names="HW")
    """
    return _reduce("min", data, axes, axis_names, keep_dims, None, name, device)


@ignoring_hints
def max(
    data: DataNode,
    /,
    *,
    axes: AxisNumbers | None = None,
    axis_names: str | None = None,
    keep_dims: bool = False,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """The greatest cell.

    >>> x / fn.reductions.max(abs(x))
    """
    return _reduce("max", data, axes, axis_names, keep_dims, None, name, device)


@ignoring_hints
def std_dev(
    data: DataNode,
    /,
    mean: Argument | None = None,
    *,
    axes: AxisNumbers | None = None,
    axis_names: str | None = None,
    keep_dims: bool = False,
    ddof: int = 0,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """The standard deviation. That of integers is a float32.

    Args:
        mean: One value, or one for each cell of the result. By default it is computed.
        ddof: Subtracted from the number of cells that the variance is divided by.

    >>> fn.reductions.std_dev(x, axes=0, ddof=1)
    """

    def make() -> core.Operator:
        chosen = to_axes(axes, axis_names, may_be_none=True)
        return core.std_dev(chosen, keep_dims, whole_number("ddof", ddof, 0))

    kind = "fn.reductions.std_dev"
    return core_operator(kind, make, data, mean, operands=2, name=name, device=device)
