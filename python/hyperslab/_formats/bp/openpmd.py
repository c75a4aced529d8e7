"""openPMD-api's bookkeeping in BP, undone so that a series looks as it does in HDF5."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.paths import join
from hyperslab._engine.catalog import DATASET, GROUP
from hyperslab._formats.bp.conventions import Conventions

if TYPE_CHECKING:
    from hyperslab._core import Catalog

INTERNAL = "__openPMD_internal"
GROUP_TABLE = "__openPMD_groups"
BOOLEANS = "__is_boolean__"
_RETIRED_SCHEMA = 20210209
_ITERATION = re.compile(r"data/\d+")

# BP4 cannot tell an array of one number from a single value. The standard makes these arrays.
_ARRAYS = frozenset({"shape", "position", "gridSpacing", "gridGlobalOffset"})


class OpenPmdConventions(Conventions):
    hidden = frozenset({INTERNAL, GROUP_TABLE, BOOLEANS})

    def __init__(self, catalog: Catalog) -> None:
        super().__init__(catalog)
        self._has_group_table = catalog.kind(GROUP_TABLE, None) == GROUP
        self._arrays_are_marked = catalog.status()[0] == "bp5"

    def has_group(self, path: str, step: int | None) -> bool:
        # The table has the latest step that wrote the group; attributes linger after that.
        written = self.attribute(join(GROUP_TABLE, path), step) if self._has_group_table else None
        if written is None:
            parent, _, name = path.rpartition("/")
            return super().has_group(path, step) or name in self._implied_groups(parent, step)
        return step is None or bool(np.all(written == step))

    def _implied_groups(self, path: str, step: int | None) -> list[str]:
        """Each iteration has a group for meshes and for particles, which may be empty."""
        if self._has_group_table or not _ITERATION.fullmatch(path):
            return []
        if not super().has_group(path, step):
            return []
        declared = (self.attribute(name, step) for name in ("meshesPath", "particlesPath"))
        names = [v.decode(errors="replace").strip("/") for v in declared if isinstance(v, bytes)]
        return [name for name in names if name not in ("", ".") and "/" not in name]

    def members(self, path: str, step: int | None) -> list[str]:
        names = super().members(path, step)
        if not self._has_group_table:
            return sorted({*names, *self._implied_groups(path, step)})
        return [
            name
            for name in sorted({*names, *super().attributes(join(GROUP_TABLE, path), step)})
            if self.catalog.kind(join(path, name), step) == DATASET
            or self.has_group(join(path, name), step)
        ]

    def attribute_dtype(
        self, path: str, name: str, step: int | None, shown: np.dtype[Any]
    ) -> np.dtype[Any]:
        # The standard asks for strings of a fixed length, and its readers for bytes.
        return np.dtype("S") if shown.kind == "S" else shown

    def spans(self) -> list[tuple[str, int, int]]:
        return []  # Groups come and go without a trace under their own names.

    def attributes(self, path: str, step: int | None) -> dict[str, Any]:
        values = super().attributes(path, step)
        if path == "data" and self.attribute("iterationEncoding", None) != b"variableBased":
            values.pop("snapshot", None)
        for name in super().attributes(join(BOOLEANS, path), step):
            if name in values and values[name].dtype == np.uint8:
                values[name] = values[name] != 0
        for name, value in values.items():
            if value.dtype.kind == "S":
                if value.ndim:  # HDF5 has room for the terminator.
                    values[name] = value.astype(f"S{np.strings.str_len(value).max(initial=0) + 1}")
            elif name in _ARRAYS and not self._arrays_are_marked:
                values[name] = np.atleast_1d(value)
        return values


def openpmd_conventions(catalog: Catalog) -> Conventions | None:
    """The conventions of a dataset that openPMD-api wrote, else None."""
    # The retired layout keeps attributes in variables, and is shown as it is stored.
    schema = catalog.attribute(INTERNAL, "openPMD2_adios2_schema", None)
    if schema is not None and schema.tolist() == _RETIRED_SCHEMA:
        return None
    if catalog.kind(INTERNAL, None) == GROUP or catalog.attribute("", "openPMD", None) is not None:
        return OpenPmdConventions(catalog)
    return None
