"""One output step of a simulation."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from hyperslab.openpmd._attributable import Attributable, Container, StandardAttribute, plain_value
from hyperslab.openpmd._record import Mesh, Record

if TYPE_CHECKING:
    from hyperslab._objects.group import Group
    from hyperslab.openpmd._encodings import IterationEncoding

_PATCHES = "particlePatches"


class ParticleSpecies(Container[Record], Attributable):
    """A mapping of records, such as ``position`` and ``weighting``."""

    def __init__(self, group: Group) -> None:
        super().__init__(group, Record, without=_PATCHES)
        self._group = group

    @property
    def _attrs(self) -> Mapping[str, Any]:
        return self._group.attrs

    @property
    def particle_patches(self) -> Mapping[str, Record]:
        """The records that say which particles lie in which part of space."""
        return Container(self._group.get(_PATCHES), Record)


class Iteration(Attributable):
    """The meshes and particles of one iteration. Its file is opened at the first use."""

    time = StandardAttribute("time")
    dt = StandardAttribute("dt")
    time_unit_SI = StandardAttribute("timeUnitSI")

    def __init__(self, layout: IterationEncoding, number: int) -> None:
        self._layout = layout
        self.iteration_index = number

    @property
    def _attrs(self) -> Mapping[str, Any]:
        return self._layout.locate(self.iteration_index).group.attrs

    def _container(self, path_attribute: str, wrap: Callable[[Any], Any]) -> Container[Any]:
        root, group = self._layout.locate(self.iteration_index)
        path = plain_value(root.attrs.get(path_attribute))
        return Container(None if path is None else group.get(path.strip("/")), wrap)

    @property
    def meshes(self) -> Mapping[str, Mesh]:
        return self._container("meshesPath", Mesh)

    @property
    def particles(self) -> Mapping[str, ParticleSpecies]:
        return self._container("particlesPath", ParticleSpecies)

    def open(self) -> Iteration:
        """Open the iteration's file now. With `comm`, all ranks call this together."""
        self._layout.locate(self.iteration_index)
        return self

    def close(self, flush: bool = True) -> Iteration:
        """Close the iteration's file, if it has one of its own. A later use opens it again."""
        self._layout.release(self.iteration_index)
        return self

    def __repr__(self) -> str:
        return f"<openPMD Iteration {self.iteration_index}>"
