"""The attributes of a step: the user's as BP takes them, and the notes on what it lacks."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.paths import join
from hyperslab._base.real_h5py import is_empty
from hyperslab._base.text_cells import longest_text, padded_dtype
from hyperslab._formats.bp import notes, type_notes
from hyperslab._formats.bp.write.types import is_fixed, is_native, is_string_attribute

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._writing.target import Changes, DatasetSpec

#: By the type's letter, the one in which other readers see an attribute.
_STAND_INS = {"?": "u1", "e": "f4", "g": "f8", "G": "c16"}


class AttributeWriter:
    """`stored` gives an attribute by its path, as it was when the writer began, or None."""

    def __init__(self, format: str, stored: Callable[[str], Any]) -> None:
        self._format = format
        self._stored = stored
        #: The notes that this writer has set.
        self._notes: dict[str, Any] = {}

    def of_step(
        self, changes: Changes, prefix: str, *, lists_groups: bool, is_openpmd: bool
    ) -> dict[str, Any]:
        """Each is `bytes`, a list of them, or an array with at most one axis."""
        attributes: dict[str, Any] = {}
        noted: dict[str, Any] = {}
        version = 1
        for owner, values in changes.attributes.items():
            for name, value in values.items():
                path = join(owner, name)
                stored, fields = self._stored_form(path, value, is_openpmd=bool(prefix))
                attributes[prefix + path] = stored
                if is_fixed(value) and "dtype" not in fields and not is_openpmd:
                    fields["fixed"] = type_notes.describe(value.dtype)
                if fields or self._note(join(notes.ATTRIBUTES, path)) is not None:
                    noted[join(notes.ATTRIBUTES, path)] = json.dumps(fields).encode()
                version = 2 if "dtype" in fields else version
        for path, spec in changes.datasets.items():
            if spec.dtype.kind == "b" and not spec.is_empty:
                noted[join(notes.DATASETS, path)] = b'{"type": "bool"}'
            elif type_note := _type_notes(path, spec):
                noted, version = noted | type_note, 2
        for path, link in changes.links.items():
            noted[f"{notes.LINKS}/{path}/target"], version = link.path.encode(), 2

        implied = {path.rpartition("/")[0] for path in (*changes.groups, *changes.datasets)}
        for path in () if lists_groups else changes.groups:
            if path not in implied and path not in changes.attributes:
                noted[f"{notes.GROUPS}/{path}/exists"] = np.array(1, np.uint8)
        # The lowest version that serves, so that earlier releases read all that they can.
        if noted and (self._note(f"{notes.ROOT}/version") or 0) < version:
            noted[f"{notes.ROOT}/version"] = np.array(version, np.uint32)
        return attributes | {name: note for name, note in noted.items() if self._note(name) != note}

    def _note(self, name: str) -> Any:
        return self._notes[name] if name in self._notes else self._stored(name)

    def settle(self, attributes: dict[str, Any]) -> None:
        """The step with these is stored."""
        self._notes.update((n, v) for n, v in attributes.items() if n.startswith(f"{notes.ROOT}/"))

    def _stored_form(
        self, path: str, value: Any, *, is_openpmd: bool
    ) -> tuple[Any, dict[str, Any]]:
        """The value, and the fields of its note."""
        fields: dict[str, Any] = {}
        if is_empty(value):
            fields = {"dtype": type_notes.describe(value.dtype), "shape": None}
            array = np.zeros((), "S1" if is_string_attribute(value) else value.dtype)
        else:
            array = np.asarray(value)
        shape, dtype = array.shape, array.dtype
        flat = array.ravel() if array.size else np.zeros(1, dtype)
        if len(shape) > 1 or not array.size or (self._format == "bp4" and shape == (1,)):
            fields["shape"] = shape
        if is_string_attribute(value):
            return flat.tolist() if shape else flat.item(), fields

        if dtype.kind not in "biufc":
            width = longest_text(flat) or 1 if array.size and not is_empty(value) else 1
            stored = np.zeros(len(flat), padded_dtype(dtype, width))
            stored[...] = flat
            described = {"dtype": type_notes.describe(dtype), "shape": shape, "width": width}
            return stored.view(np.uint8), described | fields
        stand_in = _STAND_INS.get(dtype.char, dtype.newbyteorder("="))
        if dtype.char == "g" and self._keeps_long_double(path, is_openpmd):
            stand_in = dtype
        elif dtype.char in "gG":
            parts = flat.view(np.longdouble)
            fields["digits"] = [np.format_float_scientific(part, unique=True) for part in parts]
        if dtype.kind == "b":
            fields["type"] = "bool"
        elif dtype != stand_in or dtype.metadata:
            fields["dtype"] = type_notes.describe(dtype)
        return _converted(flat, np.dtype(stand_in)).reshape(-1 if shape else ()), fields

    def _keeps_long_double(self, path: str, is_openpmd: bool) -> bool:
        """openPMD-api reads BP's own long doubles, but adios2's Python interface does not."""
        stored = self._stored(path)
        return self._format == "bp5" and (
            is_openpmd if stored is None else stored.dtype.char == "g"
        )


def _converted(numbers: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    converted = np.zeros(numbers.shape, dtype)  # A long double has padding, which is stored.
    with np.errstate(over="ignore"):
        converted[...] = numbers
    return converted


def _type_notes(path: str, spec: DatasetSpec) -> dict[str, bytes]:
    dtype = spec.dtype
    if dtype.kind == "O" and not spec.shape:
        return {}
    noted = {}
    if dtype.char == "e" or not is_native(dtype):
        noted[join(notes.CELLS, path)] = b"float16" if dtype.char == "e" else b"bytes"
    if not is_native(dtype) or dtype.metadata or spec.is_empty:
        fields: dict[str, Any] = {"dtype": type_notes.describe(dtype)}
        if spec.is_empty:
            fields |= {"shape": None, "type": "bool" if dtype.kind == "b" else None}
        noted[join(notes.DATASETS, path)] = json.dumps(fields).encode()
    return noted
