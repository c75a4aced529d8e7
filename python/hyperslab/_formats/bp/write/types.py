"""Which values BP can hold, through adios2's Python interface."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._writing.values import as_bytes, as_cells, reshaped

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

STRING = np.dtype(object)
_NUMBERS = {
    (dtype.kind, dtype.itemsize): dtype
    for dtype in map(
        np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16"]
    )
}
#: BP4 records the length of a string, and of a name, in 16 bits.
MAX_BP4_TEXT_BYTES = 65535


def bp_dtype(label: str, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type in which BP holds values: in the machine's byte order, and `STRING` for text."""
    tags = dict(dtype.metadata or {})
    if dtype.kind in "SUT" or (dtype.kind == "O" and tags.get("vlen", str) in (str, bytes)):
        if "ref" not in tags:
            return STRING
    elif (dtype.kind, dtype.itemsize) in _NUMBERS and "enum" not in tags:
        return _NUMBERS[dtype.kind, dtype.itemsize]
    raise UnsupportedError(
        f"{label} has the type {dtype}{f' ({min(tags)})' if tags else ''}, which cannot be written "
        "to BP. It takes bools, integers, floats and complex numbers of single or double "
        "precision, and strings. Convert the values, or write HDF5"
    )


def bp_cells(label: str, data: Any, shape: Any, dtype: DTypeLike | None) -> NDArray[Any]:
    """The data of a new dataset or attribute, in its `bp_dtype`."""
    if type(data).__name__ == "Empty" and "h5py" in sys.modules:
        raise UnsupportedError(f"{label} has no shape (h5py.Empty), which BP cannot hold")
    if dtype is None:
        # NumPy's own string types would drop a trailing zero byte unseen.
        data = np.asarray(data, object if type(data) in (str, bytes) else None)
        dtype = data.dtype
    stored = bp_dtype(label, np.dtype(dtype))
    if stored == STRING:
        for item in np.asarray(data, object).flat:
            if not isinstance(item, str | bytes):
                raise _NoTextError(f"{label}: BP cannot hold this {type(item).__name__}")
    return reshaped(as_cells(data, stored), shape)


def check_text(label: str, text: str | bytes, format: str) -> None:
    encoded = as_bytes(text)
    if b"\0" in encoded:
        raise _NoTextError(f"{label}: a BP string cannot hold a zero byte")
    if format == "bp4" and len(encoded) > MAX_BP4_TEXT_BYTES:
        raise _NoTextError(f"{label}: a BP4 string has at most {MAX_BP4_TEXT_BYTES} bytes; use BP5")
    try:
        encoded.decode()
    except UnicodeDecodeError:
        raise _NoTextError(
            f"{label}: adios2 writes only strings that are UTF-8. Store other bytes as uint8"
        ) from None


def stored_kind(dtype: np.dtype[Any]) -> str:
    """Equal for types that ADIOS2 cannot tell apart."""
    return "string" if dtype.kind in "OS" else "uint8" if dtype.kind == "b" else dtype.name


class _NoTextError(UnsupportedError, TypeError, ValueError):
    """h5py raises TypeError for an object and ValueError for a zero byte."""
