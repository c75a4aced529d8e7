"""What openPMD's attributes say about an array, as the scales and labels of a picture."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

from hyperslab._base.index_text import Axes
from hyperslab._base.text import printable
from hyperslab._base.units import quantity_text, unit_text, with_prefix
from hyperslab._display.slice import choose_slice
from hyperslab._engine.coverage import Coverage
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group import Group
from hyperslab._objects.mesh import MeshAxis, mesh_axes, record_attributes
from hyperslab._objects.records import Clock, is_refined_level, record_of

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def labelled(name: str, unit: str) -> str:
    unit = re.sub(r"\^(-?\d+)(?![\d.])", lambda power: power[1].translate(_RAISED), unit)
    return printable(name) + (f" ({unit})" if unit else "")


class Ruler(NamedTuple):
    """Where the cells of an axis are drawn."""

    label: str
    #: The middle of cell 0.
    first: float = 0.0
    spacing: float = 1.0
    is_index: bool = True

    @classmethod
    def of(cls, axis: MeshAxis, magnitude: float) -> Ruler:
        unit, size = with_prefix(axis.unit, magnitude)
        first, spacing = axis.points(0) / size, (axis.spacing or 1) / size
        return cls(labelled(axis.label, unit), first, spacing, False)

    def at(self, index: Any) -> Any:
        return self.first + index * self.spacing

    def index_at(self, place: float) -> float:
        return (place - self.first) / self.spacing


def grid_of(dataset: Dataset) -> list[MeshAxis] | None:
    """None unless it is a mesh with physical axes."""
    axes = mesh_axes(dataset, dataset.ndim) or []
    spaced = [axis for axis in axes if axis.spacing is not None]
    is_sound = all(axis.spacing and np.isfinite(axis.points(np.arange(2))).all() for axis in spaced)
    return axes if spaced and is_sound else None


def has_modes(grid: list[MeshAxis] | None) -> bool:
    return grid is not None and len(grid) == 3 and grid[0].spacing is None


def reach(axis: MeshAxis, run: range) -> float:
    return float(abs(axis.points(np.array([run[0], run[-1]]))).max())


def rulers_of(dataset: Dataset | None, axes: Axes, *, physical: bool) -> list[Ruler]:
    """For each axis that is a range. Those of one unit get one prefix."""
    grid = dataset and (grid_of(dataset) if physical else mesh_axes(dataset, dataset.ndim))
    runs = {place: run for place, run in enumerate(axes) if isinstance(run, range)}
    rulers = []
    for place in runs:
        if grid and physical and grid[place].spacing is not None:
            alike = [p for p in runs if grid[p].spacing and grid[p].unit == grid[place].unit]
            rulers.append(Ruler.of(grid[place], max(reach(grid[p], runs[p]) for p in alike)))
        else:
            name = f" ({printable(grid[place].label)})" if grid else ""
            rulers.append(Ruler(f"index on axis {place}{name}"))
    return rulers


class Quantity(NamedTuple):
    name: str
    unit: str
    #: One stored unit, in SI.
    factor: float

    @classmethod
    def of(cls, component: Dataset | Group) -> Quantity:
        attrs = record_attributes(component)
        parts = 1 if record_of(component) is component or "unitDimension" not in attrs else 2
        unit = unit_text(np.ravel(attrs.get("unitDimension", ())).astype(float).tolist())
        name = "_".join(component.name.split("/")[-parts:])
        return cls(name, unit, float(np.ravel(attrs.get("unitSI", 1))[0]))

    @property
    def label(self) -> str:
        return labelled(self.name, self.unit)


def when(item: Dataset | Group) -> list[str]:
    _, iteration, time = Clock.of(item)
    words = [] if time is None else [f"t = {quantity_text(time, 's')}"]
    return words if iteration is None else [*words, f"iteration {iteration}"]


def where(grid: list[MeshAxis], axes: Axes) -> list[str]:
    """The places on the axes that are not drawn."""
    return [
        f"{printable(axis.label)} = "
        + (str(at) if axis.spacing is None else quantity_text(axis.points(at), axis.unit))
        for axis, at in zip(grid, axes, strict=True)
        if not isinstance(at, range)
    ]


def usual_slice(dataset: Dataset, axes: Axes, coverage: Coverage) -> tuple[Axes, bool]:
    """As `choose_slice`, but a plane along z, which runs across. Says whether to transpose."""
    labels = [axis.label for axis in grid_of(dataset) or ()]
    is_volume = sorted(labels) == ["x", "y", "z"] and all(
        isinstance(axis, range) and len(axis) > 1 for axis in axes
    )
    is_refined = is_refined_level(dataset)
    if is_volume and (coverage.complete or is_refined):
        y = labels.index("y")
        run: Any = axes[y]
        middle = run[len(run) // 2]
        starts, counts, _ = dataset.blocks.layout()
        low, high = starts[:, y], starts[:, y] + counts[:, y]
        if len(low) and not ((low <= middle) & (middle < high)).any() and low[0] in run:
            middle = int(low[0])
        axes = (*axes[:y], middle, *axes[y + 1 :])
    axes = choose_slice(axes, None if is_refined else coverage)
    drawn = [label for label, axis in zip(labels, axes, strict=False) if isinstance(axis, range)]
    return axes, len(drawn) == 2 and drawn[0] == "z"
