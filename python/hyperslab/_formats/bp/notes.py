"""What hyperslab records in BP attributes about things that BP lacks, and how it is read back.

docs/format-bp.md describes them. The core reads those below ``cells/``.
"""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.paths import as_text, join
from hyperslab._base.real_h5py import h5py
from hyperslab._base.text_cells import padded_dtype, padded_width
from hyperslab._engine.catalog import GROUP
from hyperslab._formats.bp import type_notes
from hyperslab._formats.bp.conventions import Conventions
from hyperslab._formats.bp.openpmd import openpmd_conventions

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._core import Catalog

ROOT = "__hyperslab__"
VERSIONS = (1, 2)
GROUPS = f"{ROOT}/groups"
DATASETS = f"{ROOT}/datasets"
CELLS = f"{ROOT}/cells"
ATTRIBUTES = f"{ROOT}/attributes"
LINKS = f"{ROOT}/links"
#: What stands before an object's path in that of the notes' owner.
_NOTED = re.compile(f"^({GROUPS}|{ATTRIBUTES}|{LINKS})(/|$)")
#: A damaged note must not make a short string fill the memory.
_MAX_FIXED_BYTES = 1 << 24
#: What a note that makes no sense may raise.
_NONSENSE = (TypeError, ValueError, LookupError, OverflowError, RecursionError)


def _parse(text: Any) -> dict[str, Any]:
    """A note that makes no sense is passed over, so that the data shows as it is stored."""
    try:
        fields = json.loads(text)
    except _NONSENSE:
        return {}
    return fields if isinstance(fields, dict) else {}


def _restore(value: Any, fields: dict[str, Any]) -> Any:
    array = np.asarray(value)
    if fields.get("type") == "bool" and array.dtype == np.uint8:
        array = array != 0
    with suppress(*_NONSENSE):
        shape = fields.get("shape", array.shape)
        if "dtype" in fields:
            dtype = type_notes.parse(fields["dtype"])
            if shape is None:
                return h5py().Empty(dtype)
            array = _retyped(array, dtype, fields)
        array = array.ravel()[: 0 if 0 in shape else None].reshape(shape)
    return array[()]


def _retyped(stored: NDArray[Any], dtype: np.dtype[Any], fields: dict[str, Any]) -> NDArray[Any]:
    if "digits" in fields:
        numbers = np.array([*map(np.longdouble, fields["digits"])])
        return numbers.view(dtype).reshape(stored.shape)
    if "width" not in fields:
        return stored.astype(dtype)
    return stored.view(padded_dtype(dtype, fields["width"])).astype(dtype)


class WrittenConventions(Conventions):
    """The notes, on top of openPMD's conventions if the file follows those too."""

    def __init__(self, catalog: Catalog) -> None:
        super().__init__(catalog)
        self._steps = range(catalog.status()[1])
        version = self.attribute(f"{ROOT}/version", self._steps[-1] if self._steps else None)
        if version is not None and version.tolist() not in VERSIONS:
            raise UnsupportedError(
                f"the file's {ROOT} attributes have version {version}, but this release of "
                f"hyperslab knows only versions up to {VERSIONS[-1]}: upgrade it"
            )
        self._base = openpmd_conventions(catalog) or Conventions(catalog)
        self.hidden = self._base.hidden | {ROOT}
        self.has_links = catalog.kind(LINKS, None) == GROUP
        #: Below these, the notes repeat paths that the file may not have otherwise.
        self._trees = (GROUPS, LINKS) if self.has_links else (GROUPS,)

    def has_group(self, path: str, step: int | None) -> bool:
        return self._base.has_group(path, step) or any(
            self.catalog.kind(join(tree, path), step) == GROUP for tree in self._trees
        )

    def members(self, path: str, step: int | None) -> list[str]:
        names = self._base.members(path, step)
        noted = [n for tree in self._trees for n in self.catalog.members(join(tree, path), step)]
        return sorted({*names, *noted}) if noted else names

    def is_empty(self, path: str, step: int | None) -> bool:
        return _parse(self.attribute(join(DATASETS, path), step)).get("shape", ()) is None

    def link(self, path: str, step: int | None) -> str | None:
        target = self.catalog.attribute(join(LINKS, path), "target", step)
        return as_text(target) if isinstance(target, bytes) and target else None

    def attributes(self, path: str, step: int | None) -> dict[str, Any]:
        values = self._base.attributes(path, step)
        notes = join(ATTRIBUTES, path)
        for name in self.catalog.attributes(notes, step).keys() & values.keys():
            values[name] = _restore(values[name], self._attribute_note(path, name, step))
        return values

    def _attribute_note(self, path: str, name: str, step: int | None) -> dict[str, Any]:
        notes = join(ATTRIBUTES, path)
        note = self.catalog.attribute(notes, name, step)
        # The union shows the first value, and a later note is about another.
        if note is not None and step is None:
            note = self.catalog.attribute(notes, name, self._first_step(path, name))
        return _parse(note)

    def attribute_dtype(
        self, path: str, name: str, step: int | None, shown: np.dtype[Any]
    ) -> np.dtype[Any]:
        fields = self._attribute_note(path, name, step)
        with suppress(*_NONSENSE):
            dtype = type_notes.parse(fields.get("fixed") or fields["dtype"])
            if dtype.kind == shown.kind and dtype.itemsize <= _MAX_FIXED_BYTES:
                return dtype
        return self._base.attribute_dtype(path, name, step, shown)

    def _first_step(self, path: str, name: str) -> int:
        def is_set(step: int) -> bool:
            return self.catalog.attribute(path, name, step) is not None

        return bisect_left(self._steps[:-1], True, key=is_set)

    def spans(self) -> list[tuple[str, int, int]]:
        return [(_NOTED.sub("", path), first, last) for path, first, last in self._base.spans()]

    def dtype(self, path: str, step: int | None, stored: np.dtype[Any]) -> np.dtype[Any]:
        fields = _parse(self.attribute(join(DATASETS, path), step))
        if stored == np.uint8 and fields.get("type"):
            return np.dtype(bool)
        with suppress(*_NONSENSE):
            dtype = type_notes.parse(fields["dtype"])
            is_bytes = stored.kind == "V" and not stored.names and not dtype.subdtype
            if dtype == stored or (is_bytes and padded_width(dtype, stored.itemsize)):
                return dtype
        return self._base.dtype(path, step, stored)
