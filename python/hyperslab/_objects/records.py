"""openPMD's records: where they are, their constant components, and their units."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hyperslab._base.errors import CorruptFileError
from hyperslab._base.paths import relative
from hyperslab._base.text import decoded
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group import Group

PATCHES = "particlePatches"
_PATHS = "meshesPath", "particlesPath"
_REFINED = re.compile(r".+_lvl[1-9][0-9]*")


def records_group(root: Group, iteration: Group, attribute: str) -> tuple[Group | None, str | None]:
    """The group that `meshesPath` or `particlesPath` names, and a member that is the other's.

    An empty path names the iteration's own group.
    """
    paths = {name: relative(decoded(root.attrs[name])) for name in _PATHS if name in root.attrs}
    if (path := paths.pop(attribute, None)) is None:
        return None, None
    if path:
        return iteration.get(path), None
    return iteration, next(iter(paths.values()), "").partition("/")[0] or None


def is_mesh(item: Group | Dataset) -> bool:
    return "axisLabels" in item.attrs


def is_species(item: Any) -> bool:
    return isinstance(item, Group) and "position" in item


def is_constant(item: Any) -> bool:
    """A component that has one value everywhere is stored as a group."""
    return isinstance(item, Group) and "value" in item.attrs


def record_of(component: Group | Dataset) -> Group | Dataset:
    """A scalar record is its own only component."""
    attrs = component.attrs
    return component if "unitDimension" in attrs or "axisLabels" in attrs else component.parent


def is_refined_name(name: str) -> bool:
    return bool(_REFINED.fullmatch(name))


def is_refined_level(component: Group | Dataset) -> bool:
    """Such a mesh spans the whole domain, but is written only where the grid is that fine."""
    if not any(map(is_refined_name, component.name.split("/")[-2:])):
        return False
    record = record_of(component)
    return is_mesh(record) and is_refined_name(record.name.rpartition("/")[2])


def components_in(group: Group, depth: int) -> Iterator[Group | Dataset]:
    """Of a record at depth 1, and of a species, without its patches, at depth 2."""
    for name, item in group.items():
        if isinstance(item, Dataset) or is_constant(item):
            yield item
        elif isinstance(item, Group) and depth > 1 and name != PATCHES:
            yield from components_in(item, depth - 1)


def stated_shape(component: Group | Dataset) -> tuple[int, ...] | None:
    if isinstance(component, Dataset):
        shape: tuple[int, ...] | None = component.shape
        return shape
    if "shape" not in component.attrs:
        return None
    return tuple(np.atleast_1d(component.attrs["shape"]).astype(object).tolist())


def constant_shape(constant: Group | Dataset) -> tuple[int, ...]:
    """As an array in its place would have it. If it states none, the other components do."""
    record, shape = record_of(constant), stated_shape(constant)
    is_fortran = decoded(record.attrs.get("dataOrder", "C")) == "F"
    if shape is not None and not is_fortran:
        return shape
    holder, depth = (record, 1) if is_mesh(record) else (record.parent, 2)
    others = list(components_in(holder, depth)) if isinstance(holder, Group) else []
    arrays = [item.shape for item in others if isinstance(item, Dataset) and item.shape]
    if shape is None and arrays:
        return tuple(arrays[0])
    shape = shape or next(filter(None, map(stated_shape, others)), None)
    if shape is None:
        raise CorruptFileError(f"{constant._label} is a constant, but nothing gives its shape")
    # Fortran states its own order of axes. openPMD-api states the arrays', whatever the label.
    return shape[::-1] if is_fortran and shape not in arrays else shape


def iteration_of(item: Group | Dataset) -> Group | None:
    """The group of the iteration in which an item lies."""
    root = item.file._root_at(item._shown_step())
    if "openPMD" not in root.attrs:
        return None
    base = relative(decoded(root.attrs.get("basePath", "/data/%T/")).partition("%T")[0])
    below = relative(item.name).removeprefix(base).split("/")
    if not base or below[0]:
        return None
    group: Group = root[f"{base}/{below[1]}" if below[1:] and below[1].isdecimal() else base]
    return group


def _number_of(item: Group | Dataset) -> int | None:
    """Of the iteration in which an item lies, if it is in a series or in openPMD."""
    if item.file._store.is_series:
        return item.iteration
    if (group := iteration_of(item)) is None:
        return None
    name = group.name.rpartition("/")[2]
    number = name if name.isdecimal() else group.attrs.get("snapshot")
    return None if number is None else int(np.ravel(number)[-1])


def _time_of(iteration: Group | None) -> float | None:
    """In seconds."""
    if iteration is None or (time := iteration.attrs.get("time")) is None:
        return None
    return float(np.ravel(time)[0]) * float(np.ravel(iteration.attrs.get("timeUnitSI", 1))[0])


class Clock(NamedTuple):
    """When a step is. What its file does not tell is None."""

    step: int
    iteration: int | None
    #: In seconds.
    time: float | None

    @classmethod
    def of(cls, item: Group | Dataset) -> Clock:
        return cls(item._shown_step() or 0, _number_of(item), _time_of(iteration_of(item)))
