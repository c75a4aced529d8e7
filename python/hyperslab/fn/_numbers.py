"""Operators that compute new values."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from hyperslab._core import pipeline as core
from hyperslab._pipeline.arguments import Argument, AxisNumbers, to_axes, whole_number
from hyperslab._pipeline.hints import ignoring_hints
from hyperslab._pipeline.node import DataNode, as_data, core_operator, placed


@ignoring_hints
def cast(
    data: DataNode, /, dtype: DTypeLike, *, name: str | None = None, device: str = "cpu"
) -> DataNode:
    """Convert among booleans, integers and floats of up to 64 bits.

    Unlike NumPy's ``astype``, a cast to an integer rounds (halves away from zero) and clamps to the
    type's range. NaN gives 0.

    >>> fn.cast(x * 255, dtype="uint8")
    """
    return core_operator(
        "fn.cast", lambda: core.cast(np.dtype(dtype)), data, name=name, device=device
    )


@ignoring_hints
def normalize(
    data: DataNode,
    /,
    *,
    axes: AxisNumbers | None = None,
    axis_names: str | None = None,
    mean: Argument | None = None,
    stddev: Argument | None = None,
    scale: Argument = 1.0,
    shift: Argument = 0.0,
    epsilon: float = 0.0,
    ddof: int = 0,
    batch: bool = False,
    dtype: DTypeLike = np.float32,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """``scale * (data - mean) / sqrt(stddev**2 + epsilon) + shift``, computed in float64.

    Where that divisor is zero, the result is `shift`.

    Args:
        axes, axis_names: The axes to average over. By default, all along which neither `mean` nor
            `stddev` varies.
        mean, stddev: They broadcast to the other axes. By default they are computed.
        ddof: Subtracted from the number of cells that the variance is divided by.
        batch: Average over all samples of the batch, and not over each alone.

    >>> fn.normalize(x, axis_names="HW", epsilon=1e-6)
    """
    # The statistics of a batch are made where they are used.
    given = (mean, stddev, scale, shift)
    on_gpu = any(isinstance(node, DataNode) and node.device == "gpu" for node in given)
    data = placed(as_data(data), "gpu" if on_gpu else device)

    def chosen() -> core.Axes:
        return to_axes(axes, axis_names)

    def make() -> core.Operator:
        if not epsilon >= 0:
            raise ValueError(f"epsilon cannot be negative, but is {epsilon}")
        return core.normalize(chosen(), epsilon, whole_number("ddof", ddof, 0), np.dtype(dtype))

    if batch and mean is None:
        mean = core_operator(
            "fn.normalize", lambda: core.batch_mean(chosen()), data, stddev, operands=2
        )
    if batch and stddev is None:
        stddev = core_operator(
            "fn.normalize", lambda: core.batch_stddev(chosen(), ddof), data, mean, operands=2
        )
    statistics = (mean, stddev, scale, shift)
    return core_operator("fn.normalize", make, data, *statistics, operands=5, name=name)
