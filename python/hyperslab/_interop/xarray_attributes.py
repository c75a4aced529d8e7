"""Attributes as xarray has them, and those that change between steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from hyperslab._base.netcdf import is_scale
from hyperslab._base.text import decoded, value_text
from hyperslab._interop.xarray_netcdf import netcdf_value
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group import Group
from hyperslab._objects.tree import attributes_of

# Those of HDF5's dimension scales and of netCDF-4, which the dimensions replace.
_BOOKKEEPING = frozenset(
    {
        "DIMENSION_LABELS",
        "DIMENSION_LIST",
        "REFERENCE_LIST",
        "_NCProperties",
        "_Netcdf4Coordinates",
        "_Netcdf4Dimid",
        "_nc3_strict",
    }
)


#: With these, xarray turns stored values into others.
DECODING = frozenset(
    {"scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned", "units", "calendar"}
)


def shown_attributes(item: Group | Dataset, *, is_netcdf: bool) -> dict[str, Any]:
    hidden = _BOOKKEEPING | {"CLASS", "NAME"} if is_scale(item.attrs) else _BOOKKEEPING
    return {
        name: netcdf_value(name, value) if is_netcdf else _with_text(value)
        for name, value in attributes_of(item, without=hidden).items()
        if not isinstance(value, Exception)
    }


def _with_text(value: Any) -> Any:
    if isinstance(value, bytes):
        return decoded(value)
    if isinstance(value, np.ndarray) and value.dtype.kind == "S" and value.ndim == 1:
        return [decoded(text) for text in value]
    return value


def is_same(a: Any, b: Any) -> bool:
    """NaN is the same as NaN."""
    a, b = np.asarray(a), np.asarray(b)
    if a.dtype == b.dtype and not a.dtype.hasobject and a.tobytes() == b.tobytes():
        return bool(a.shape == b.shape)
    return np.array_equal(a, b, equal_nan=a.dtype.kind == b.dtype.kind == "f")


def split_by_change(steps: Sequence[dict[str, Any]]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The attributes that have one value, and for the others an array with a row for each step."""
    fixed, varying = {}, {}
    for name in {name: None for attributes in steps for name in attributes}:
        values = [attributes.get(name) for attributes in steps]
        first, *others = (value for value in values if value is not None)
        # A remark may come late, but a unit that some steps lack is not theirs.
        must_be_in_all = name in DECODING or name == "unitSI"
        is_whole = len(others) + 1 == len(steps) or not must_be_in_all
        if is_whole and all(is_same(first, other) for other in others):
            fixed[name] = first
        else:
            varying[name] = _column(values, first)
    return fixed, varying


def _column(values: list[Any], first: Any) -> Any:
    """A step without the attribute has NaN or an empty text."""
    model = np.asarray(first)
    is_text = model.dtype.kind == "U"
    absent = np.full(model.shape, "" if is_text else np.nan)
    rows = [absent if value is None else np.asarray(value) for value in values]
    kinds = "U" if is_text else "biufc"
    if model.ndim < 2 and all(row.shape == model.shape and row.dtype.kind in kinds for row in rows):
        return np.array(rows)
    return np.array(["" if value is None else value_text(value, None) for value in values])
