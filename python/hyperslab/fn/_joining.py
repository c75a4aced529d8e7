"""Operators that join samples, or add and remove axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from hyperslab._core import pipeline as core
from hyperslab._pipeline.arguments import AxisNumbers, to_axes, whole_number, whole_numbers
from hyperslab._pipeline.hints import ignoring_hints
from hyperslab._pipeline.node import DataNode, as_data, core_operator


def _join(
    kind: str,
    make: Callable[[], core.Operator],
    inputs: tuple[Any, ...],
    axis_name: str | None,
    name: str | None,
    device: str,
) -> DataNode:
    if len(inputs) == 1 and isinstance(inputs[0], list | tuple):
        inputs = tuple(inputs[0])
    if not inputs:
        raise ValueError(f"{kind} needs at least one input")
    if axis_name is not None and len(axis_name) != 1:
        raise ValueError(f"{kind}: axis_name must be one letter, not {axis_name!r}")
    nodes = map(as_data, inputs)
    return core_operator(kind, make, *nodes, operands=len(inputs), name=name, device=device)


@ignoring_hints
def stack(
    *inputs: Any,
    axis: int = 0,
    axis_name: str | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """Join samples of one shape along a new axis, as `numpy.stack` does.

    The inputs may also come as one list. Different types are promoted as in arithmetic.

    Args:
        axis_name: The new axis's letter. Without one, the result has no layout.

    >>> fields = fn.stack(u, p, axis=1)  # (time, channel, y, x)
    """

    def make() -> core.Operator:
        return core.stack(whole_number("axis", axis, -64), axis_name or "")

    return _join("fn.stack", make, inputs, axis_name, name, device)


@ignoring_hints
def cat(
    *inputs: Any,
    axis: int | None = None,
    axis_name: str | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """Join samples along an axis that they have, by default the first. Inputs are as for `stack`.

    >>> fn.cat(fields, mask[None], axis=0)
    """

    def make() -> core.Operator:
        number = 0 if axis is None and axis_name is None else axis
        return core.concatenate(
            to_axes(None if number is None else whole_number("axis", number, -64), axis_name)
        )

    return _join("fn.cat", make, inputs, axis_name, name, device)


@ignoring_hints
def expand_dims(
    data: DataNode,
    /,
    axes: AxisNumbers,
    *,
    new_axis_names: str = "",
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """Add axes of extent 1, at these places of the result.

    Args:
        new_axis_names: A letter for each. Without them, the result has no layout.

    >>> fn.expand_dims(x, axes=0, new_axis_names="C")
    """

    def make() -> core.Operator:
        return core.expand_dims(whole_numbers("axes", axes), new_axis_names)

    return core_operator("fn.expand_dims", make, data, name=name, device=device)


@ignoring_hints
def squeeze(
    data: DataNode,
    /,
    axes: AxisNumbers | None = None,
    *,
    axis_names: str | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """Remove axes of extent 1, by default all.

    >>> fn.squeeze(x, axis_names="C")
    """

    def make() -> core.Operator:
        return core.squeeze(to_axes(axes, axis_names, may_be_none=True))

    return core_operator("fn.squeeze", make, data, name=name, device=device)
