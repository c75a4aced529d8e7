"""The .npy format, written piece by piece."""

from __future__ import annotations

import io
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._errors import UnsupportedError

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ALIGNMENT = 64


def npy_header(shape: Sequence[int], dtype: np.dtype[Any]) -> bytes:
    with warnings.catch_warnings():
        # h5py notes encodings and enumerations in a type's metadata, which NumPy drops.
        warnings.simplefilter("ignore", UserWarning)
        descr = np.lib.format.dtype_to_descr(dtype)
    fields = {"descr": descr, "fortran_order": False, "shape": tuple(shape)}
    try:
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(header, fields)
        return header.getvalue()
    except ValueError:
        # Long or non-Latin field names need version 3, for which NumPy has no public writer.
        magic, text = np.lib.format.magic(3, 0), repr(fields).encode()
        text += b" " * (-(len(magic) + 4 + len(text) + 1) % _ALIGNMENT) + b"\n"
        return magic + len(text).to_bytes(4, "little") + text


def without_objects(values: Any) -> NDArray[Any]:
    """Strings of varying length get a fixed one, since .npy would have to pickle them."""
    array = np.asarray(values)
    if not array.dtype.hasobject:
        return array
    if array.dtype.kind == "O" and all(isinstance(cell, bytes) for cell in array.flat):
        return array.astype(bytes)
    raise UnsupportedError(".npy cannot hold references, ragged arrays or empty dataspaces")


def raw_bytes(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
