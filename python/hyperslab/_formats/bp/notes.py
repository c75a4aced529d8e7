"""What hyperslab records in BP attributes about things that BP lacks, and how it is read back.

Version 1 has, below ``__hyperslab__/``:

- ``version``: uint32.
- ``groups/<path>/exists``: uint8 1, for a group that nothing else implies.
- ``datasets/<path>``: JSON, ``{"type": "bool"}`` for a uint8 variable that holds bools.
- ``attributes/<path of owner>/<name>``: JSON, with ``"type": "bool"`` as above, and ``"shape"``
  where BP would give another. An attribute without elements is stored as one placeholder.

``{}`` cancels an earlier note. A file that needs no notes has no version either.
"""

from __future__ import annotations

import json
from bisect import bisect_left
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.paths import join
from hyperslab._engine.catalog import GROUP
from hyperslab._formats.bp.conventions import Conventions
from hyperslab._formats.bp.openpmd import openpmd_conventions

if TYPE_CHECKING:
    from hyperslab._core import Catalog

ROOT = "__hyperslab__"
VERSION = 1
GROUPS = f"{ROOT}/groups"
DATASETS = f"{ROOT}/datasets"
ATTRIBUTES = f"{ROOT}/attributes"


def note(dtype: np.dtype[Any], shape: tuple[int, ...] | None = None) -> str:
    fields: dict[str, Any] = {"type": "bool"} if dtype.kind == "b" else {}
    return json.dumps(fields if shape is None else {**fields, "shape": shape})


def _parse(text: Any) -> dict[str, Any]:
    """A note that makes no sense is passed over, so that the data shows as it is stored."""
    try:
        fields = json.loads(text)
    except (TypeError, ValueError):
        return {}
    return fields if isinstance(fields, dict) else {}


def _restore(value: Any, fields: dict[str, Any]) -> Any:
    array = np.asarray(value)
    if fields.get("type") == "bool" and array.dtype == np.uint8:
        array = array != 0
    shape = fields.get("shape")
    if isinstance(shape, list):
        with suppress(TypeError, ValueError):
            array = array.ravel()[: 0 if 0 in shape else None].reshape(shape)
    return array[()]


class WrittenConventions(Conventions):
    """The notes, on top of openPMD's conventions if the file follows those too."""

    def __init__(self, catalog: Catalog) -> None:
        super().__init__(catalog)
        self._steps = range(catalog.status()[1])
        version = self.attribute(f"{ROOT}/version", self._steps[-1] if self._steps else None)
        if version is not None and not np.array_equal(version, VERSION):
            raise UnsupportedError(
                f"the file's {ROOT} attributes have version {version}, but this release of "
                f"hyperslab knows only version {VERSION}: upgrade it"
            )
        self._base = openpmd_conventions(catalog) or Conventions(catalog)
        self.hidden = self._base.hidden | {ROOT}

    def has_group(self, path: str, step: int | None) -> bool:
        return (
            self._base.has_group(path, step) or self.catalog.kind(join(GROUPS, path), step) == GROUP
        )

    def members(self, path: str, step: int | None) -> list[str]:
        names = self._base.members(path, step)
        noted = self.catalog.members(join(GROUPS, path), step)
        return sorted({*names, *noted}) if noted else names

    def attributes(self, path: str, step: int | None) -> dict[str, Any]:
        values = self._base.attributes(path, step)
        notes = join(ATTRIBUTES, path)
        for name in self.catalog.attributes(notes, step).keys() & values.keys():
            # The union shows the first value, and a later note is about another.
            shown = self._first_step(path, name) if step is None else step
            values[name] = _restore(
                values[name], _parse(self.catalog.attribute(notes, name, shown))
            )
        return values

    def _first_step(self, path: str, name: str) -> int:
        def is_set(step: int) -> bool:
            return self.catalog.attribute(path, name, step) is not None

        return bisect_left(self._steps[:-1], True, key=is_set)

    def dtype(self, path: str, step: int | None, stored: np.dtype[Any]) -> np.dtype[Any]:
        if stored == np.uint8 and _parse(self.attribute(join(DATASETS, path), step)).get("type"):
            return np.dtype(bool)
        return self._base.dtype(path, step, stored)
