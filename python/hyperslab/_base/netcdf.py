"""What netCDF-4 means by its attributes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

#: Before the name of a variable that is named like a dimension, but is not its coordinate.
NO_COORDINATE = "_nc4_non_coord_"

_DEFAULT_FILLS = {
    "i1": -127,
    "i2": -32767,
    "i4": -2147483647,
    "i8": -9223372036854775806,
    "u1": 255,
    "u2": 65535,
    "u4": 4294967295,
    "u8": 18446744073709551614,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}


def is_netcdf_dimension(attributes: Mapping[str, Any]) -> bool:
    """Such a dataset only names an axis, and never has values."""
    name = attributes.get("NAME")
    return isinstance(name, bytes) and name.startswith(b"This is a netCDF dimension")


def is_scale(attributes: Mapping[str, Any]) -> bool:
    kind = attributes.get("CLASS")
    return isinstance(kind, bytes | str) and kind in (b"DIMENSION_SCALE", "DIMENSION_SCALE")


def default_fill(dtype: np.dtype[Any]) -> Any:
    """What netCDF puts in the unwritten cells of a variable without ``_FillValue``."""
    if dtype.kind == "O":
        return b""
    return np.array(_DEFAULT_FILLS.get(dtype.str[1:], np.zeros((), dtype)), dtype)[()]
