"""Physical quantities: meshes, and the records of particles."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group import Group
from hyperslab.openpmd._attributable import StandardAttribute
from hyperslab.openpmd._component import Record_Component


class Record(Record_Component, Mapping[str, Record_Component]):
    """A mapping of components. A scalar record is also its own only component::

    momentum_x = species["momentum"]["x"][:]
    weights = species["weighting"][:]  # or species["weighting"][Record.SCALAR][:]
    """

    unit_dimension = StandardAttribute("unitDimension", is_list=True)
    time_offset = StandardAttribute("timeOffset")

    @property
    def scalar(self) -> bool:
        """Whether the record is one array, without named components."""
        return self._is_scalar

    @cached_property
    def _is_scalar(self) -> bool:
        return isinstance(self._stored, Dataset) or self.constant or not len(self._stored)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if not self.scalar and isinstance(self._stored, Group):
            return Record_Component(self._stored[key])
        if key != self.SCALAR:
            raise KeyError(f"{self._stored.name} is a scalar record, with no component {key!r}")
        return Record_Component(self._stored)

    def __iter__(self) -> Iterator[str]:
        return iter([self.SCALAR] if self.scalar else self._stored)

    def __len__(self) -> int:
        return 1 if self.scalar else len(self._stored)


class Mesh(Record):
    """A field on a grid. Lists per axis are in the order of the file, which `data_order` gives."""

    axis_labels = StandardAttribute("axisLabels", is_list=True)
    data_order = StandardAttribute("dataOrder", default="C")
    geometry = StandardAttribute("geometry")
    geometry_string = StandardAttribute("geometry")
    geometry_parameters = StandardAttribute("geometryParameters")
    grid_global_offset = StandardAttribute("gridGlobalOffset", is_list=True)
    grid_spacing = StandardAttribute("gridSpacing", is_list=True)
    grid_unit_SI = StandardAttribute("gridUnitSI")
