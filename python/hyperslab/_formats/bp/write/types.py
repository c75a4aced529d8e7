"""Which values BP can hold, by its own types or with a note."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.paths import as_bytes
from hyperslab._base.real_h5py import is_empty
from hyperslab._base.text_cells import STRING
from hyperslab._writing.values import as_cells, reshaped

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

#: BP4 records the length of a string, and of a name, in 16 bits.
MAX_BP4_TEXT_BYTES = 65535


def is_native(dtype: np.dtype[Any]) -> bool:
    """Whether a number of BP's holds each cell. Any other is stored as its bytes."""
    return dtype.kind in "biufc" and dtype.char != "G"


def _can_hold(dtype: np.dtype[Any]) -> bool:
    if dtype.names:
        return all(_can_hold(dtype[name].base) for name in dtype.names)
    tags = dict(dtype.metadata or {})
    if dtype.kind == "O":
        return "ref" not in tags and tags.get("vlen", str) in (str, bytes)
    return dtype.kind in "biufcSV" and dtype.itemsize > 0 and not dtype.subdtype


def bp_dtype(label: str, dtype: np.dtype[Any], *, has_axes: bool) -> np.dtype[Any]:
    """The type in which BP holds values. Numbers get the machine's byte order."""
    if dtype.kind in "UT" or (dtype.kind == "S" and not (has_axes and dtype.itemsize)):
        return STRING
    if not _can_hold(dtype):
        tag = f" ({min(dtype.metadata)})" if dtype.metadata else ""
        raise UnsupportedError(
            f"{label} has the type {dtype}{tag}, which cannot be written to BP. It takes "
            "numbers, enums, strings, and records of those. Convert the values, or write HDF5"
        )
    if dtype.kind in "biufc":
        tags = dict(dtype.metadata or {})
        plain = np.dtype(f"{dtype.kind}{dtype.itemsize}")
        return np.dtype(plain, metadata={"enum": tags["enum"]}) if "enum" in tags else plain
    return STRING if dtype.kind == "O" and not dtype.metadata else dtype


def no_shape(label: str) -> UnsupportedError:
    return UnsupportedError(
        f"{label} has no shape (h5py.Empty), which in BP would mean a local array. "
        "hyperslab.h5py stores it, as an array without cells and a note"
    )


def bp_cells(label: str, data: Any, shape: Any, dtype: DTypeLike | None) -> NDArray[Any]:
    """The data of a new dataset or attribute, in its `bp_dtype`."""
    if is_empty(data):
        raise no_shape(label)
    if dtype is None:
        # NumPy's own string types would drop a trailing zero byte unseen.
        cells = np.asarray(data)
        is_text = cells.dtype.kind in "SU" and not isinstance(data, np.ndarray | np.generic)
        data = np.asarray(data, object) if is_text else cells
        dtype = data.dtype
    has_axes = bool(np.ndim(data) if shape is None else np.size(shape))
    stored = bp_dtype(label, np.dtype(dtype), has_axes=has_axes)
    if stored == STRING:
        for item in np.asarray(data, object).flat:
            if not isinstance(item, str | bytes):
                raise _NoTextError(f"{label}: BP cannot hold this {type(item).__name__}")
    return reshaped(as_cells(data, stored), shape)


def is_bp_text(text: bytes) -> bool:
    """Whether adios2 reads it as a string."""
    return b"\0" not in text and text.decode(errors="replace").encode() == text


def check_text(label: str, text: str | bytes, format: str | None) -> None:
    """`format` is None for a string that is stored as bytes."""
    encoded = as_bytes(text)
    if b"\0" in encoded:
        raise _NoTextError(f"{label}: a BP string cannot hold a zero byte")
    if format == "bp4" and len(encoded) > MAX_BP4_TEXT_BYTES:
        raise _NoTextError(f"{label}: a BP4 string has at most {MAX_BP4_TEXT_BYTES} bytes; use BP5")
    if format is not None and not is_bp_text(encoded):
        raise _NoTextError(f"{label}: a BP string must be UTF-8. Store other bytes as uint8")


def with_fixed_length(texts: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """An attribute's strings as an array, whose type marks them as h5py's of a fixed length."""
    size = dtype.itemsize or np.asarray(texts).itemsize
    tags = {"h5py_encoding": "ascii", **dict(dtype.metadata or {})}
    return np.asarray(texts).astype(np.dtype(f"S{size}", metadata=tags))


def is_fixed(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "S" and bool(value.dtype.metadata)


def is_string_attribute(value: Any) -> bool:
    if is_empty(value):
        return value.dtype.kind in "OS"
    return value.dtype.kind in "OS" and all(map(is_bp_text, np.ravel(value).tolist()))


def stored_kind(value: Any) -> str:
    """Equal for attributes whose types ADIOS2 cannot tell apart."""
    if is_string_attribute(value):
        return "string"
    return value.dtype.name if value.dtype.kind in "iufc" else "uint8"


class _NoTextError(UnsupportedError, TypeError, ValueError):
    """h5py raises TypeError for an object and ValueError for a zero byte."""
