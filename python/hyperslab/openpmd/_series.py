"""A series: the iterations of one simulation's output."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, Self

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.extras import require
from hyperslab.openpmd._attributable import Attributable, StandardAttribute
from hyperslab.openpmd._iteration import Iteration
from hyperslab.openpmd._run import Run


class Access(Enum):
    """How to open a series. `read_linear` waits for a running writer. Writing is refused."""

    read_only = "read_only"
    read_random_access = read_only
    read_linear = "read_linear"
    read_write = "read_write"
    create = "create"
    append = "append"


class Iterations(Mapping[int, Iteration]):
    """The iterations by number, in rising order."""

    def __init__(self, run: Run) -> None:
        self._layout = run

    def __getitem__(self, number: int) -> Iteration:
        if self._layout.step_of(number) is None:
            raise KeyError(f"there is no iteration {number!r} among {self._summary()}")
        return Iteration(self._layout, int(number))

    def __iter__(self) -> Iterator[int]:
        return iter(list(self._layout.numbers))

    def __len__(self) -> int:
        return len(self._layout.numbers)

    def _summary(self) -> str:
        numbers = self._layout.numbers
        if len(numbers) <= 6:
            return str(numbers)
        return f"[{numbers[0]}, {numbers[1]}, ..., {numbers[-1]}] ({len(numbers)} in all)"

    def __repr__(self) -> str:
        return f"<openPMD iterations {self._summary()}>"


class _Snapshots(Iterations):
    def __iter__(self) -> Iterator[int]:
        return self._layout.whole_iterations()


class Series(Attributable):
    """An openPMD series in BP or HDF5, open for reading.

    `filepath`, `on_gap`, `on_overlap`, `fill_value` and `threads` are those of `hyperslab.File`.
    With `comm`, opening the series, `read_iterations` and `Iteration.open` are collective. Under
    ``read_linear``, `timeout` is how many seconds to wait for an iteration. `options`, which
    configures openPMD-api's backends, is ignored::

        with Series("diags/sim_%T.bp", Access.read_only, on_gap="fill") as series:
            rho = series.iterations[100].meshes["rho"][:, :]
    """

    openPMD = StandardAttribute("openPMD")
    openPMD_extension = StandardAttribute("openPMDextension")
    author = StandardAttribute("author")
    base_path = StandardAttribute("basePath")
    date = StandardAttribute("date")
    iteration_encoding = StandardAttribute("iterationEncoding")
    iteration_format = StandardAttribute("iterationFormat")
    machine = StandardAttribute("machine")
    meshes_path = StandardAttribute("meshesPath")
    particles_path = StandardAttribute("particlesPath")
    software = StandardAttribute("software")
    software_version = StandardAttribute("softwareVersion")

    def __init__(
        self,
        filepath: str | os.PathLike[str],
        access: Access = Access.read_only,
        comm: Any = None,
        options: str | Mapping[str, Any] | None = None,
        *,
        on_gap: str | None = None,
        on_overlap: str = "warn",
        fill_value: Any = None,
        threads: int | None = None,
        timeout: float | None = None,
    ) -> None:
        # By name, so that openPMD-api's own enumeration serves too.
        name = getattr(access, "name", access)
        if name not in ("read_only", "read_random_access", "read_linear"):
            raise UnsupportedError(
                f"hyperslab.openpmd only reads: use Access.read_only, not {name}"
            )
        if isinstance(comm, str | Mapping):  # In a serial call, the options come third.
            comm = None
        self._filepath = os.fsdecode(filepath)
        choices = {"on_gap": on_gap, "on_overlap": on_overlap, "fill_value": fill_value}
        self._layout = Run(
            self._filepath,
            choices | {"comm": comm, "threads": threads},
            name == "read_linear",
            timeout,
        )
        self._root_attrs: dict[str, Any] | None = None
        #: A mapping from iteration numbers, in rising order, to `Iteration`.
        self.iterations: Mapping[int, Iteration] = Iterations(self._layout)

    @property
    def _attrs(self) -> Mapping[str, Any]:
        if not self._root_attrs:
            self._root_attrs = self._layout.root_attributes()
        return self._root_attrs

    def snapshots(self) -> Mapping[int, Iteration]:
        """`iterations`. Under ``read_linear``, a loop over them is as `read_iterations`."""
        return _Snapshots(self._layout) if self._layout.is_linear else self.iterations

    def read_iterations(self) -> Iterator[Iteration]:
        """Each iteration in turn. It goes past a damaged file with a warning.

        Under ``read_linear`` it waits for a running writer, and warns if it gives up.
        """
        for number in self._layout.whole_iterations():
            self._layout.locate(number)
            yield (iteration := Iteration(self._layout, number))
            iteration.close()

    def to_df(self, species_name: str, attributes: Sequence[str] | None = None) -> Any:
        """`ParticleSpecies.to_df` of all iterations, with their numbers in ``iteration``."""
        pandas = require("pandas", "pandas", "to_df")
        frames = [
            iteration.particles[species_name]
            .to_df(attributes=attributes)
            .assign(iteration=iteration.iteration_index)
            for iteration in self.read_iterations()
        ]
        return pandas.concat(frames, ignore_index=True)

    def flush(self, backend_config: Any = None) -> None:
        """Does nothing: data is valid at once."""

    def close(self) -> None:
        self._layout.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<openPMD Series {self._filepath!r} of {len(self.iterations)} iterations>"
