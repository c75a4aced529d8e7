"""Changing the type of cells. Data is clamped, as by HDF5; a fill value must fit as it is."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import Error

if TYPE_CHECKING:
    from numpy.typing import NDArray


class FillValueError(Error, ValueError, OverflowError, TypeError):
    """NumPy raises one of these, depending on the value."""


def cast_clipped(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """`array` in another type, perhaps without a copy.

    Numbers beyond an integer type's range are clipped, and the fields of records go by name.
    """
    if array.dtype != dtype and _shared_fields(array.dtype, dtype):
        records = np.zeros(array.shape, dtype)
        copy_clipped(records, array)
        return records
    if dtype.kind not in "iu" or array.dtype.kind not in "iuf" or np.can_cast(array.dtype, dtype):
        return array.astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    with np.errstate(invalid="ignore", over="ignore"):
        converted = array.astype(dtype)
        converted[array >= limits.max] = limits.max
        converted[array <= limits.min] = limits.min
    return converted


def copy_clipped(out: NDArray[Any], array: NDArray[Any]) -> None:
    """``out[...] = cast_clipped(array, out.dtype)``, but fields that `array` lacks stay."""
    if names := _shared_fields(array.dtype, out.dtype):
        for name in names:
            copy_clipped(out[name], array[name])
    else:
        out[...] = cast_clipped(array, out.dtype)


def _shared_fields(a: np.dtype[Any], b: np.dtype[Any]) -> set[str]:
    return set(a.names or ()) & set(b.names or ())


def fill_cell(value: Any, dtype: np.dtype[Any], label: str = "fill_value") -> NDArray[Any]:
    """`value` as one cell. Raises unless the type holds it; only a float may be rounded."""
    if dtype.base.kind == "O":
        cell = np.empty((), object)
        cell[()] = value
        return cell
    try:
        cell = _exactly(value, dtype.base)
    except (ValueError, OverflowError, TypeError):
        raise FillValueError(f"{label} is {value!r}, which {dtype.base} cannot hold") from None
    if cell.shape:
        raise FillValueError(f"{label} must be one value, not an array of shape {cell.shape}")
    return cell


def _exactly(value: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.names:
        is_record = isinstance(value, tuple) or np.asarray(value).dtype.names
        parts = np.asarray(value)[()] if is_record and not isinstance(value, tuple) else value
        record = np.zeros((), dtype)
        for place, name in enumerate(dtype.names):
            record[name] = _exactly(parts[place] if is_record else value, dtype[name].base)
        if is_record and len(parts) != len(dtype.names):
            raise ValueError
        return record

    given = np.asarray(value)
    if given.dtype.kind == "c" and dtype.kind != "c" and not given.imag.any():
        given = given.real
    if dtype.kind in "SUV" and given.dtype.kind in "biuf" and not given.any():
        return np.zeros(given.shape, dtype)
    if given.dtype.kind == "c" and dtype.kind != "c":
        raise ValueError
    with np.errstate(all="ignore"):
        cells = given.astype(dtype)
        if not _is_kept(given, cells):
            raise ValueError
    return cells


def _is_kept(given: NDArray[Any], cells: NDArray[Any]) -> bool:
    source, target = given.dtype.kind, cells.dtype.kind
    if target in "SUV":
        return source in "SUV" and np.array_equal(cells.astype(given.dtype), given)
    if source in "SU":  # NumPy has parsed it, though for a bool any text is true.
        return target != "b"
    if target in "mM":
        return np.array_equal(cells.astype(given.dtype), given, equal_nan=source != "O")
    if target in "fc" and source in "fc":
        finite = np.isfinite(cells) == np.isfinite(given)
        return bool((finite & ((cells == 0) == (given == 0))).all())
    # Python compares an integer with a float exactly, where NumPy would round it first.
    return bool(cells.tolist() == given.tolist())
