"""One output step of a simulation."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._analysis.columns import Columns
from hyperslab._analysis.scan import Scan
from hyperslab._base.box import Box
from hyperslab._base.extras import require
from hyperslab._objects.records import PATCHES, records_group
from hyperslab.openpmd._attributable import Attributable, Container, StandardAttribute
from hyperslab.openpmd._record import Mesh, Record
from hyperslab.openpmd._tables import components, mesh_table, plain_table, species_table

if TYPE_CHECKING:
    from hyperslab._objects.group import Group
    from hyperslab.openpmd._run import Run


class ParticleSpecies(Container[Record], Attributable):
    """A mapping of records, such as ``position`` and ``weighting``."""

    def __init__(self, group: Group) -> None:
        super().__init__(group, Record, without=PATCHES)
        self._group = group

    @property
    def _attrs(self) -> Mapping[str, Any]:
        return self._group.attrs

    @property
    def particle_patches(self) -> Mapping[str, Record]:
        """The records that say which particles lie in which part of space."""
        return Container(self._group.get(PATCHES), Record)

    def columns(self, si: bool = True) -> Columns:
        """The particles as a `hyperslab.Columns`, with names such as ``position_x`` and ``id``.

        Values are in SI units and those of one real particle, and positions include
        ``positionOffset``. With ``si=False`` all are as stored::

            beam = iteration.particles["beam"].columns()
            counts, edges = beam.histogram("momentum_z", 100, weights="weighting")
        """
        return species_table(self._group.file, self, si)

    def _frame_table(self, attributes: Sequence[str] | None) -> Columns:
        found = {name: component for name, _, component in components(self)}
        table = plain_table(self._group.file, found, si=True)
        return table.assign(
            **{name: np.array(self.get_attribute(name)) for name in attributes or ()}
        )

    def to_df(self, slice: Any = None, *, attributes: Sequence[str] | None = None) -> Any:
        """A pandas DataFrame as openPMD-api's: scaled by `unit_SI`, and nothing else.

        `slice` picks rows, and each of the species' `attributes` becomes a column. Needs the extra
        ``pandas``. Not collective.
        """
        pandas = require("pandas", "pandas", "to_df")
        table = self._frame_table(attributes)
        rows: Any = range(table.shape[0])
        picks = slice[0] if isinstance(slice, tuple) and slice else slice
        if isinstance(picks, builtins.slice):
            rows, picks = rows[picks], builtins.slice(None, None, picks.step)
        first, last = (min(rows[0], rows[-1]), max(rows[0], rows[-1])) if rows else (0, -1)
        scan = Scan(table, (None, None, None), False, Box([first], [last + 1 - first]))
        arrays = table._read(scan, None) if table.names else {}
        kept = ... if picks is None else picks
        frame = pandas.DataFrame({name: array[kept] for name, array in arrays.items()}, copy=False)
        frame.index.name = "row"
        return frame

    def to_dask(self, attributes: Sequence[str] | None = None) -> Any:
        """`to_df` as a Dask DataFrame. Needs the extra ``dask``."""
        from hyperslab._interop.dask_frames import to_dask

        return to_dask(self._frame_table(attributes), None, (None, None, None), "row")


class Iteration(Attributable):
    """The meshes and particles of one iteration. Its file is opened at the first use."""

    time = StandardAttribute("time")
    dt = StandardAttribute("dt")
    time_unit_SI = StandardAttribute("timeUnitSI")

    def __init__(self, run: Run, number: int) -> None:
        self._layout = run
        self.iteration_index = number

    @property
    def _attrs(self) -> Mapping[str, Any]:
        return self._layout.attributes(self.iteration_index)

    def _container(self, path_attribute: str, wrap: Callable[[Any], Any]) -> Container[Any]:
        root, group = self._layout.locate(self.iteration_index)
        holder, others = records_group(root, group, path_attribute)
        return Container(holder, wrap, without=others)

    @property
    def meshes(self) -> Mapping[str, Mesh]:
        return self._container("meshesPath", Mesh)

    @property
    def particles(self) -> Mapping[str, ParticleSpecies]:
        return self._container("particlesPath", ParticleSpecies)

    def columns(self, meshes: Sequence[str] | None = None, si: bool = True) -> Columns:
        """Meshes of one shape as a `hyperslab.Columns`, with names such as ``E_x`` and ``rho``.

        By default it takes all `meshes`. Values are in SI units, unless ``si=False``. Staggered
        components are not interpolated::

            fields = iteration.columns(["E"]).assign(E2=lambda c: c["E_x"] ** 2 + c["E_y"] ** 2)
            profile = fields.reduce("mean", "E2", axis=(1, 2))
        """
        return mesh_table(
            self._layout.locate(self.iteration_index).group.file, self.meshes, meshes, si
        )

    def open(self) -> Iteration:
        """Open the iteration's file now. With `comm`, all ranks call this together."""
        self._layout.open(self.iteration_index)
        return self

    def close(self, flush: bool = True) -> Iteration:
        """Close the iteration's file, if it has one of its own. A later use opens it again."""
        self._layout.release(self.iteration_index)
        return self

    def __repr__(self) -> str:
        return f"<openPMD Iteration {self.iteration_index}>"
