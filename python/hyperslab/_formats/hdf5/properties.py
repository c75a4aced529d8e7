"""What h5py's properties make of a dataset's type and filters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

_GZIP, _SHUFFLE, _FLETCHER32, _SZIP, _SCALEOFFSET, _LZF = 1, 2, 3, 4, 6, 32000
_COMPRESSORS = {_GZIP: "gzip", _LZF: "lzf", _SZIP: "szip"}
_SZIP_ENTROPY_CODING = 4


def filter_property(name: str, filters: Mapping[int, Sequence[int]]) -> Any:
    """`filters` has the settings of each by its number."""
    if name in ("shuffle", "fletcher32"):
        return (_SHUFFLE if name == "shuffle" else _FLETCHER32) in filters
    if name == "scaleoffset":
        return next(iter(filters.get(_SCALEOFFSET, ())[1:]), None)
    number = next((number for number in _COMPRESSORS if number in filters), None)
    if number is None:
        has_other = filters.keys() - {_SHUFFLE, _FLETCHER32, _SCALEOFFSET}
        return "unknown" if has_other and name == "compression" else None
    if name == "compression":
        return _COMPRESSORS[number]
    first, second, *_ = *filters[number], 0, 0
    if number == _SZIP:
        return "ec" if first & _SZIP_ENTROPY_CODING else "nn", second
    return first if number == _GZIP else None


def declared_encoding(dtype: np.dtype[Any]) -> str | None:
    """None unless it is a type of strings."""
    notes: Mapping[str, Any] = dtype.metadata or {}
    if dtype.kind == "S":
        return str(notes.get("h5py_encoding", "ascii"))
    base = notes.get("vlen")
    return "utf-8" if base is str else "ascii" if base is bytes else None
