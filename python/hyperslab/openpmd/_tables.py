"""The records of a species or of an iteration's meshes, as the columns of a table."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._analysis.columns import Columns, common_shape
from hyperslab._analysis.definitions import Column, Constant, Formula, Stored
from hyperslab._objects.group import Group

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._objects.file import File
    from hyperslab.openpmd._component import Record_Component
    from hyperslab.openpmd._record import Record


@dataclass(frozen=True)
class _Scaled:
    """``values * unit + offset``, in doubles: SI units and offsets are beyond a float's reach."""

    unit: float
    offset: float = 0.0

    def __call__(self, values: NDArray[Any]) -> NDArray[Any]:
        scaled: NDArray[Any] = np.multiply(
            values, self.unit, dtype=np.result_type(values, np.float64)
        )
        return np.add(scaled, self.offset, out=scaled) if self.offset else scaled


def _add_offset(arrays: Mapping[str, NDArray[Any]]) -> Any:
    return np.add(arrays["position"], arrays["offset"], dtype=np.float64)


@dataclass(frozen=True)
class _PerParticle:
    power: float

    def __call__(self, arrays: Mapping[str, NDArray[Any]]) -> Any:
        weighting = arrays["weighting"].astype(np.float64, copy=False)
        return arrays["values"] / (weighting if self.power == 1 else weighting**self.power)


def components(records: Mapping[str, Record]) -> Iterator[tuple[str, Record, Record_Component]]:
    """With the names of their columns."""
    for name, record in records.items():
        for key, component in record.items():
            yield name if record.scalar else f"{name}_{key}", record, component


def _column(component: Record_Component, unit: float = 1.0, offset: float = 0.0) -> Column:
    convert = None if unit == 1 and not offset else _Scaled(unit, offset)
    if component.constant:
        value = component._value()
        return Constant(value if convert is None else convert(value[None])[0])
    if _was_only_declared(component):
        return Constant(np.zeros(()))
    assert component.dataset is not None
    return Stored(component.dataset, convert)


def _was_only_declared(component: Record_Component) -> bool:
    stored = component._stored
    return isinstance(stored, Group) and not component.constant and not len(stored)


def _shape(file: File, found: Mapping[str, Record_Component], advice: str = "") -> tuple[int, ...]:
    """A constant need not state one. In an empty species, some writers store no arrays at all."""
    sized = {
        name: tuple(c.shape) if c.dataset is None else c.dataset
        for name, c in found.items()
        if not _was_only_declared(c) and (not c.constant or c.contains_attribute("shape"))
    }
    shape = common_shape(file, sized, advice)
    for component in found.values() if math.prod(shape) else ():
        _ = component.dataset  # raises for one that was only declared
    return shape


def plain_table(
    file: File, found: Mapping[str, Record_Component], *, si: bool, advice: str = ""
) -> Columns:
    shape = _shape(file, found, advice)
    columns = {name: _column(c, c.unit_SI if si else 1.0) for name, c in found.items()}
    return Columns._of(columns, shape, [file])


def mesh_table(
    file: File, meshes: Mapping[str, Record], names: Sequence[str] | None, si: bool
) -> Columns:
    if names is not None:
        meshes = {name: meshes[name] for name in ([names] if isinstance(names, str) else names)}
    found = {name: component for name, _, component in components(meshes)}
    return plain_table(file, found, si=si, advice=". Choose meshes of one shape with meshes=[...]")


def species_table(file: File, records: Mapping[str, Record], si: bool) -> Columns:
    listed = list(components(records))
    found = {name: component for name, _, component in listed}
    table = plain_table(file, found, si=si)
    if not si:
        return table
    columns = dict(table._columns)
    for name, record, _ in listed:
        power = record._attrs.get("weightingPower", 0)
        if (
            name != "weighting"
            and "weighting" in columns
            and power
            and record._attrs.get("macroWeighted")
        ):
            used = {"values": columns[name], "weighting": columns["weighting"]}
            columns[name] = Formula(name, _PerParticle(float(np.ravel(power)[0])), used)
    for name in [name for name in columns if name.partition("_")[0] == "positionOffset"]:
        position = name.replace("Offset", "", 1)
        if position not in columns:
            continue
        offset = columns.pop(name)
        if isinstance(offset, Constant):
            # Still a stored column, whose recorded extremes can rule blocks out.
            columns[position] = _column(
                found[position], found[position].unit_SI, float(offset.value)
            )
        else:
            used = {"position": columns[position], "offset": offset}
            columns[position] = Formula(position, _add_offset, used)
    return Columns._of(columns, table.shape, [file])
