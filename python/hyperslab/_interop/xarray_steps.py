"""What each array of a group is in each step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hyperslab._base.errors import warn
from hyperslab._base.netcdf import NO_COORDINATE, is_netcdf_dimension
from hyperslab._interop.xarray_attributes import shown_attributes
from hyperslab._interop.xarray_netcdf import Dimension, Dimensions, is_netcdf
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.group import Group
from hyperslab._objects.mesh import MeshAxis, mesh_axes
from hyperslab._objects.records import (
    Clock,
    constant_shape,
    is_constant,
    is_mesh,
    iteration_of,
)
from hyperslab._objects.tree import Member, member_of, names_in


class State(NamedTuple):
    """An array in one step."""

    step: int
    #: None for a constant, which has a `value` instead.
    dataset: Dataset | None
    value: Any
    shape: tuple[int, ...] | None
    dtype: np.dtype[Any]
    attributes: dict[str, Any]
    axes: list[MeshAxis] | None
    #: Only in a netCDF file.
    dimensions: list[Dimension] | None = None


@dataclass
class Survey:
    #: None unless it is a netCDF file.
    dimensions: Dimensions | None
    #: By the name of its variable, the path of an array and its states.
    arrays: dict[str, tuple[str, list[State]]] = field(default_factory=dict)
    #: These are by step.
    group_attributes: dict[int, dict[str, Any]] = field(default_factory=dict)
    clocks: dict[int, Clock] = field(default_factory=dict)

    def attributes_of(self, item: Group | Dataset) -> dict[str, Any]:
        return shown_attributes(item, is_netcdf=self.dimensions is not None)


def is_array(item: Any) -> bool:
    """Any group may have an attribute ``value``, so it takes more to make it a constant."""
    if isinstance(item, Dataset):
        return True
    return is_constant(item) and not len(item) and bool({"shape", "unitSI"} & item.attrs.keys())


def leave_out(file: File, name: str, reason: str) -> None:
    warn(f"{file.filename}: {name} is left out: {reason}", UserWarning)


def survey(file: File, top: Member, dropped: set[str]) -> Survey:
    """Step by step, so that each file of a series is opened once."""
    found = Survey(Dimensions() if is_netcdf(top.item) else None)
    members = {name: member for name, member in _arrays_in(top) if name not in dropped}
    found.arrays = {name: (member.path, []) for name, member in members.items()}
    is_series = file._store.is_series
    if file._step is not None or not (is_series or len(file.steps) > 1):
        step = file._step or 0
        for name, member in members.items():
            found.arrays[name][1].append(_state(found, step, member.item))
        _note_group(found, step, top.item)
        return found

    is_in_steps = is_series or not _is_in_numbered_group(top.item)
    names_by_step: dict[int | None, list[str]] = defaultdict(list)
    for name, (_, _, item, *_) in members.items():
        if is_in_steps and (is_series or isinstance(item, Group) or "unitSI" in item.attrs):
            names_by_step[None].append(name)  # It may be a constant in any step.
        elif isinstance(item, Group):
            found.arrays[name][1].append(_state(found, 0, item))
        else:
            for step in item.steps:
                names_by_step[step].append(name)
    for step in file._store.whole_steps() if is_in_steps else sorted(map(int, names_by_step)):  # type: ignore[arg-type]
        root = file._root_at(step)
        for name in names_by_step[None] + names_by_step[step]:
            path, states = found.arrays[name]
            if is_array(item := root.get(path)):
                states.append(_state(found, step, item))
        if isinstance(group := root.get(top.path), Group):
            _note_group(found, step, group)
    return found


def _is_in_numbered_group(group: Group) -> bool:
    iteration = iteration_of(group)
    return iteration is not None and iteration.name.rpartition("/")[2].isdecimal()


def _note_group(found: Survey, step: int, group: Group) -> None:
    found.group_attributes[step] = found.attributes_of(group)
    found.clocks[step] = Clock.of(group)


def _arrays_in(top: Member) -> Iterator[tuple[str, Member]]:
    # A bare component name, such as x, would clash with the axis.
    group = top.item
    prefix = f"{top.path.rpartition('/')[2]}_" if is_mesh(group) else ""
    for name in names_in(group):
        member = member_of(group, name, base=top.path)
        if member.error is not None:
            leave_out(group.file, name, str(member.error))
        elif is_array(member.item):
            if not is_netcdf_dimension(member.item.attrs):
                yield prefix + name.removeprefix(NO_COORDINATE), member
        elif isinstance(member.item, Group) and is_mesh(member.item) and not prefix:
            yield from _arrays_in(member)


def _state(found: Survey, step: int, item: Dataset | Group) -> State:
    attributes = found.attributes_of(item)
    if "axisLabels" not in attributes and is_mesh(parent := item.parent):
        attributes = found.attributes_of(parent) | attributes
    if isinstance(item, Dataset):
        dataset, value, shape, dtype = item, None, item.shape, item.dtype
    else:
        value = np.asarray(attributes.pop("value"))
        attributes.pop("shape", None)
        dataset, shape, dtype = None, constant_shape(item), value.dtype
    axes = mesh_axes(item, len(shape or ()), attributes) if "axisLabels" in attributes else None
    dimensions = None
    if found.dimensions is not None and dataset is not None and shape is not None:
        dimensions = found.dimensions.of(dataset)
        shape = tuple(dimension.size for dimension in dimensions)
    return State(step, dataset, value, shape, dtype, attributes, axes, dimensions)
