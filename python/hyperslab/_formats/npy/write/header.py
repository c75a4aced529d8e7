"""The .npy format, written piece by piece."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import UnsupportedError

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


def fixed_dtype(dtype: np.dtype[Any], pieces: Iterable[NDArray[Any]]) -> np.dtype[Any]:
    """Strings of varying length get that of the longest, since .npy would have to pickle them.

    The `pieces` of the array are looked at only for those.
    """
    if not dtype.hasobject:
        return dtype
    longest = 1
    for cells in pieces:
        if cells.dtype.kind != "O" or not all(isinstance(cell, bytes) for cell in cells.flat):
            raise UnsupportedError(".npy cannot hold references or ragged arrays")
        longest = max(longest, *map(len, cells.flat))
    return np.dtype((f"S{longest}", dtype.shape))


def raw_bytes(cells: NDArray[Any], dtype: np.dtype[Any]) -> memoryview:
    return np.ascontiguousarray(cells, dtype).reshape(-1).view(np.uint8).data
