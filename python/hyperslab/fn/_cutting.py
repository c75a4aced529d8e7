"""Operators that cut a region out of a sample, or extend it."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from hyperslab._core import pipeline as core
from hyperslab._pipeline.arguments import (
    Argument,
    AxisNumbers,
    RegionArguments,
    at_most_one,
    one_of,
    to_axes,
    to_policy,
)
from hyperslab._pipeline.hints import ignoring_hints
from hyperslab._pipeline.node import DataNode, Operation, as_data, core_operator
from hyperslab.fn._numbers import cast


@ignoring_hints
def slice(
    data: DataNode,
    anchor: Argument | None = None,
    anchored_shape: Argument | None = None,
    /,
    *,
    start: Argument | None = None,
    rel_start: Argument | None = None,
    end: Argument | None = None,
    rel_end: Argument | None = None,
    shape: Argument | None = None,
    rel_shape: Argument | None = None,
    axes: AxisNumbers | None = None,
    axis_names: str | None = None,
    normalized_anchor: bool = True,
    normalized_shape: bool = True,
    out_of_bounds_policy: str = "error",
    fill_values: Argument | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """Cut out a box, given as for the regions of `fn.readers.numpy`.

    Args:
        anchor, anchored_shape: The start and the shape by position. Their floats are fractions of
            the extent, unless `normalized_anchor` or `normalized_shape` is false.
        start, rel_start: In cells, or as fractions of the extent. By default 0.
        end, rel_end, shape, rel_shape: At most one. By default the box ends with the sample.
        axes, axis_names: The axes that the values belong to. By default all, in their order.
        out_of_bounds_policy: ``"error"``, ``"pad"`` with `fill_values`, or ``"trim_to_shape"``.
        dtype: Converts the result, as `fn.cast` does.

    >>> fn.slice(x, start=[2], shape=[16], axes=[-1])
    """
    region = RegionArguments(
        {"anchor": anchor, "start": start, "rel_start": rel_start},
        {
            "anchored_shape": anchored_shape,
            "end": end,
            "rel_end": rel_end,
            "shape": shape,
            "rel_shape": rel_shape,
        },
        axes,
        out_of_bounds_policy,
        axis_names,
        by_type=["anchor"] * normalized_anchor + ["anchored_shape"] * normalized_shape,
    )
    arguments = (*region.inputs(), fill_values)
    result = core_operator(
        "fn.slice", lambda: core.slice(region.compile()), data, *arguments, name=name, device=device
    )
    return result if dtype is None else cast(result, dtype)


@ignoring_hints
def crop(
    data: DataNode,
    /,
    *,
    crop: Argument | None = None,
    crop_d: Argument | None = None,
    crop_h: Argument | None = None,
    crop_w: Argument | None = None,
    crop_pos_z: Argument = 0.5,
    crop_pos_y: Argument = 0.5,
    crop_pos_x: Argument = 0.5,
    rounding: str = "round",
    out_of_bounds_policy: str = "error",
    fill_values: Argument | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """Cut out a window of a given size, by default from the centre.

    A window with fewer axes than the sample lies along the axes D, H and W of the layout, or along
    the leading axes if there is no layout.

    Args:
        crop: The window's shape, such as (height, width). A plain number gives a square.
        crop_d, crop_h, crop_w: The same one by one.
        crop_pos_z, crop_pos_y, crop_pos_x: From 0 (at the start) to 1 (at the end), for the
            window's last three axes.
        rounding: ``"round"`` or ``"truncate"``, for the window's start.
        out_of_bounds_policy: ``"error"``, ``"pad"`` with `fill_values`, or ``"trim_to_shape"``.
        dtype: Converts the result, as `fn.cast` does.

    >>> fn.crop(x, crop=(16, 16), crop_pos_x=fn.random.uniform(range=(0, 1)))
    """
    extents = (crop_d, crop_h, crop_w)

    def make() -> core.Operator:
        at_most_one(crop=crop, crop_w=crop_w)
        given = [extent is not None for extent in extents]
        if given != sorted(given) or (crop is None and crop_w is None):
            raise ValueError("it needs crop, or crop_h and crop_w, and for a volume also crop_d")
        truncate = one_of("rounding", rounding, ("round", "truncate")) == "truncate"
        return core.crop(to_policy(out_of_bounds_policy), truncate)

    arguments = (crop, *extents, crop_pos_z, crop_pos_y, crop_pos_x, fill_values)
    result = core_operator("fn.crop", make, data, *arguments, name=name, device=device)
    return result if dtype is None else cast(result, dtype)


@ignoring_hints
def pad(
    data: DataNode,
    /,
    *,
    axes: AxisNumbers | None = None,
    axis_names: str | None = None,
    shape: Argument | None = None,
    align: Argument | None = None,
    fill_value: Argument = 0,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """Extend samples at their ends, by default to the largest of the batch. It never cuts.

    `Batch.extents` and the iterator's ``extents`` still give the shapes from before.

    Args:
        axes, axis_names: The axes to pad. By default all.
        shape: The least extent on each of them; -1 stands for the largest in the batch.
        align: Round the extents up to multiples of this.

    >>> fn.pad(x, axes=[0], align=16, fill_value=-1)
    """
    data = as_data(data)
    fixed = shape is not None and not isinstance(shape, DataNode) and _all_extents(shape)
    largest = None if fixed else _largest_shape(data)
    return core_operator(
        "fn.pad",
        lambda: core.pad(to_axes(axes, axis_names)),
        data,
        *(largest, shape, align, fill_value),
        name=name,
        device=device,
    )


def _largest_shape(data: DataNode) -> DataNode:
    """On the CPU, which knows the shapes of samples on the GPU too."""
    return DataNode(
        Operation(
            "fn.pad", [data], lambda compiler, v: [compiler.add("fn.pad", core.largest_shape(), v)]
        )
    )


def _all_extents(shape: Argument) -> bool:
    """Whether a shape is free of -1, so that no sample has to wait for the rest of its batch."""
    items = shape if isinstance(shape, list | tuple) else np.ravel(shape)  # type: ignore[arg-type]
    return all(isinstance(item, int | np.integer) and item >= 0 for item in items)
