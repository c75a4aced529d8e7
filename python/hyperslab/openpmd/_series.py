"""A series: the iterations of one simulation's output."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, Self

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.extras import require
from hyperslab.openpmd._attributable import Attributable, StandardAttribute
from hyperslab.openpmd._encodings import IterationEncoding, open_encoding
from hyperslab.openpmd._iteration import Iteration


class Access(Enum):
    """How to open a series. The ways to read are all alike here, and those to write are refused."""

    read_only = "read_only"
    read_random_access = read_only
    read_linear = "read_linear"
    read_write = "read_write"
    create = "create"
    append = "append"


class Iterations(Mapping[int, Iteration]):
    """The iterations by number, in rising order."""

    def __init__(self, layout: IterationEncoding) -> None:
        self._layout = layout
        self._numbers = dict.fromkeys(layout.numbers)

    def __getitem__(self, number: int) -> Iteration:
        if number not in self._numbers:
            raise KeyError(f"there is no iteration {number!r} among {self._summary()}")
        return Iteration(self._layout, int(number))

    def __iter__(self) -> Iterator[int]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def _summary(self) -> str:
        numbers = self._layout.numbers
        if len(numbers) <= 6:
            return str(numbers)
        return f"[{numbers[0]}, {numbers[1]}, ..., {numbers[-1]}] ({len(numbers)} in all)"

    def __repr__(self) -> str:
        return f"<openPMD iterations {self._summary()}>"


class Series(Attributable):
    """An openPMD series in BP or HDF5, open for reading.

    In `filepath`, ``%T`` or ``%06T`` stands for the iteration number of a file-based series, and
    ``%E`` for the suffix. With `comm`, opening the series and the first use of each iteration are
    collective. `on_gap`, `on_overlap` and `threads` are those of `hyperslab.File`. `options`,
    which configures openPMD-api's backends, is ignored::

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
        threads: int | None = None,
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
        self._layout = open_encoding(
            self._filepath,
            {"comm": comm, "on_gap": on_gap, "on_overlap": on_overlap, "threads": threads},
        )
        # Read now, so that one rank alone may ask for the attributes.
        self._root_attrs = None if comm is None else dict(self._layout.root().attrs)
        #: A mapping from iteration numbers, in rising order, to `Iteration`.
        self.iterations: Mapping[int, Iteration] = Iterations(self._layout)

    @property
    def _attrs(self) -> Mapping[str, Any]:
        if self._root_attrs is None:
            self._root_attrs = dict(self._layout.root().attrs)
        return self._root_attrs

    def snapshots(self) -> Mapping[int, Iteration]:
        """The same as `iterations`."""
        return self.iterations

    def read_iterations(self) -> Iterator[Iteration]:
        """Each iteration in turn, closing it after its turn."""
        for iteration in self.iterations.values():
            yield iteration.open()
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
        self._layout.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<openPMD Series {self._filepath!r} of {len(self.iterations)} iterations>"
