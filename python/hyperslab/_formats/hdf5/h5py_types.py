"""What an HDF5 datatype is in NumPy, and whether its bytes are NumPy's already."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from hyperslab._base.real_h5py import h5py


class CellType(NamedTuple):
    dtype: np.dtype[Any]
    #: The array that a read returns is one run of bytes, with a cell per cell of the dataset.
    plain: bool = False
    #: Those bytes are also the stored ones, bit for bit.
    unconverted: bool = False
    #: Why NumPy has no such type. `dtype` is then a stand-in, so that the dataset can be listed.
    fault: str | None = None


class CellTypes:
    """Remembers the last type: neighbouring datasets tend to share it, and comparing is quick."""

    def __init__(self) -> None:
        self._last: tuple[Any, CellType] | None = None

    def of(self, stored: Any) -> CellType:
        """For h5py's low-level type."""
        if (last := self._last) and stored.equal(last[0]):
            return last[1]
        try:
            dtype = stored.dtype
        except (TypeError, ValueError) as error:
            return CellType(np.dtype((np.void, stored.get_size())), fault=str(error))
        if dtype.hasobject or dtype.subdtype or not dtype.itemsize:
            return CellType(dtype)
        found = CellType(dtype, True, stored.equal(h5py().h5t.py_create(dtype, logical=True)))
        self._last = stored.copy(), found
        return found


def declared_encoding(dtype: np.dtype[Any]) -> str | None:
    """None unless it is a type of strings."""
    declared = h5py().check_string_dtype(dtype)
    return str(declared.encoding) if declared else None
