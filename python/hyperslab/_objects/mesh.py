"""The axes that openPMD's attributes give to a mesh component."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hyperslab._base.text import decoded
from hyperslab._base.units import unit_text
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group import Group
from hyperslab._objects.records import record_of
from hyperslab._objects.tree import attributes_of


class MeshAxis(NamedTuple):
    label: str
    #: In SI units. There is no spacing where the axis is no grid, as for azimuthal modes.
    offset: float = 0.0
    spacing: float | None = None
    #: Where in its cell the component sits, from 0 to 1.
    position: float = 0.0
    unit: str = "m"

    def points(self, indices: Any) -> Any:
        return self.offset + (indices + self.position) * (self.spacing or 1)


def record_attributes(component: Group | Dataset) -> dict[str, Any]:
    """Those of its record, and its own."""
    record = record_of(component)
    return (
        attributes_of(component)
        if record is component
        else attributes_of(record) | attributes_of(component)
    )


def mesh_axes(
    component: Group | Dataset, ndim: int, attrs: Mapping[str, Any] | None = None
) -> list[MeshAxis] | None:
    """In the order of the array's axes. None if it is no mesh, or its attributes do not fit it.

    `attrs` are its `record_attributes`, if those are at hand.
    """
    attrs = record_attributes(component) if attrs is None else attrs
    if "axisLabels" not in attrs:
        return None
    labels = [decoded(label) for label in np.atleast_1d(attrs["axisLabels"])]
    has_modes = decoded(attrs.get("geometry", "")) == "thetaMode" and ndim == len(labels) + 1
    if len(labels) + has_modes != ndim or len(set(labels)) != len(labels):
        return None

    def per_axis(value: Any) -> list[float]:
        numbers = np.atleast_1d(np.asarray(value, float))[-len(labels) :]
        return list(map(float, np.broadcast_to(numbers, len(labels))))

    try:
        unit = np.array(per_axis(attrs.get("gridUnitSI", 1)))
        offsets = (unit * per_axis(attrs.get("gridGlobalOffset", 0))).tolist()
        spacings = (unit * per_axis(attrs["gridSpacing"])).tolist()
        positions = per_axis(attrs.get("position", 0))
        powers = np.asarray(attrs.get("gridUnitDimension", [1] * len(labels)), float)
        units = [unit_text(own.tolist()) for own in powers.reshape(len(labels), -1)]
        axes = list(map(MeshAxis, labels, offsets, spacings, positions, units))
    except (KeyError, TypeError, ValueError):
        axes = list(map(MeshAxis, labels))
    if decoded(attrs.get("dataOrder", "C")) == "F":
        axes.reverse()
    return [MeshAxis("mode"), *axes] if has_modes else axes
