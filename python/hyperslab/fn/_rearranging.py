"""Operators that keep all cells, and change their order or their axes."""

from __future__ import annotations

from hyperslab._core import pipeline as core
from hyperslab._pipeline.arguments import Argument, AxisNumbers, at_most_one, to_axes, whole_numbers
from hyperslab._pipeline.hints import ignoring_hints
from hyperslab._pipeline.node import DataNode, core_operator


@ignoring_hints
def flip(
    data: DataNode,
    /,
    *,
    axis: AxisNumbers | str | None = None,
    when: Argument | None = None,
    horizontal: Argument | None = None,
    vertical: Argument | None = None,
    depthwise: Argument | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """Reverse axes.

    Args:
        axis: One or more numbers, or letters of the layout.
        when: Flip only where this is not zero. One value for all of `axis`, or one for each.
        horizontal, vertical, depthwise: In place of `axis`, flags for the axes W, H and D. A sample
            without a layout counts as HW, HWC or DHWC. `horizontal` is then on by default.

    >>> fn.flip(x, axis=(0, 1), when=fn.random.coin_flip(shape=2))
    """

    def make() -> core.Operator:
        at_most_one(axis=axis, horizontal=horizontal)
        at_most_one(axis=axis, vertical=vertical)
        at_most_one(axis=axis, depthwise=depthwise)
        if axis is None and when is not None:
            raise ValueError("when needs an axis")
        return core.flip(to_axes(None, axis) if isinstance(axis, str) else to_axes(axis))

    flags: tuple[Argument | None, ...]
    if axis is None:
        flags = (None, depthwise, vertical, 1 if horizontal is None else horizontal)
    else:
        flags = (1 if when is None else when, None, None, None)
    return core_operator("fn.flip", make, data, *flags, name=name, device=device)


@ignoring_hints
def transpose(
    data: DataNode,
    /,
    *,
    perm: AxisNumbers | None = None,
    transpose_layout: bool = True,
    output_layout: str | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """Reorder the axes as `numpy.transpose` does, by default in reverse.

    The layout's letters move with their axes. `output_layout` replaces them, and
    ``transpose_layout=False`` leaves them where they were.

    >>> fn.transpose(x, perm=(2, 0, 1))
    """

    def make() -> core.Operator:
        order = [] if perm is None else whole_numbers("perm", perm)
        return core.transpose(order, transpose_layout, output_layout)

    return core_operator("fn.transpose", make, data, name=name, device=device)


@ignoring_hints
def reshape(
    data: DataNode,
    /,
    shape: Argument | None = None,
    *,
    rel_shape: Argument | None = None,
    layout: str | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """Give the same cells, in C order, another shape.

    Args:
        shape: One extent may be -1, for what the others leave.
        rel_shape: The same as multiples of the present extents.
        layout: By default it stays if the number of axes does.

    >>> fn.reshape(x, shape=(1, 28, -1), layout="CHW")
    """

    def make() -> core.Operator:
        if at_most_one(shape=shape, rel_shape=rel_shape) is None and layout is None:
            raise ValueError("it needs shape, rel_shape or layout")
        return core.reshape(layout)

    return core_operator("fn.reshape", make, data, shape, rel_shape, name=name, device=device)


@ignoring_hints
def set_layout(
    data: DataNode,
    /,
    layout: str | None = None,
    *,
    output_layout: str | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """Name the axes, with one letter each. An empty layout removes the names.

    Args:
        output_layout: rocAL's name for `layout`.

    >>> fn.set_layout(x, "HWC")
    """
    if at_most_one(layout=layout, output_layout=output_layout) is None:
        raise TypeError("fn.set_layout needs a layout")
    letters = output_layout if layout is None else layout
    return core_operator(
        "fn.set_layout", lambda: core.reshape(letters), data, None, None, name=name, device=device
    )
