"""What becomes of the mask that ``on_gap="mask"`` puts over gaps, on each way out."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.casts import cast_clipped
from hyperslab._base.errors import CoverageError, warn

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


@contextmanager
def without_mask(on_gap: str) -> Iterator[Any]:
    """Gives the `on_gap` for cells that go where no mask can follow: there, a masked gap raises."""
    try:
        yield "raise" if on_gap == "mask" else on_gap
    except CoverageError as error:
        if on_gap == "mask" and error.coverage is not None and not error.coverage.complete:
            error.add_note('on_gap="mask" cannot help here, since a plain array has no mask.')
        raise


def plain_array(
    read: Callable[..., Any], on_gap: str, dtype: DTypeLike | None, copy: bool | None
) -> NDArray[Any]:
    """The `__array__` of anything whose cells ``read(on_gap=)`` gives."""
    if copy is False:
        raise ValueError(
            "the cells are in a file, so memory allocation cannot be avoided by copy=False"
        )
    with without_mask(on_gap) as choice:
        array = np.asarray(read(on_gap=choice))
    return array if dtype is None else cast_clipped(array, np.dtype(dtype))


def masked_cells(values: Any) -> NDArray[np.bool_]:
    """One flag per cell, where NumPy keeps one per field of a record."""
    mask: Any = np.ma.getmaskarray(values)
    cell_axes = mask.ndim
    while mask.dtype.names:
        mask = mask[mask.dtype.names[0]]
    return np.asarray(mask.any(axis=tuple(range(cell_axes, mask.ndim))))


def hides_cells(values: Any) -> bool:
    return isinstance(values, np.ma.MaskedArray) and bool(masked_cells(values).any())


def warn_if_masked(values: Any, label: Callable[[], str]) -> None:
    """Before a write. As in h5py it ignores the mask, which may be the user's own."""
    if hides_cells(values):
        warn(
            f"{label()}: masked cells are stored as the values beneath the mask. Write "
            "values.filled(...) to choose them, or use Group.copy, which keeps gaps"
        )


def keeping_mask(convert: Callable[[NDArray[Any]], NDArray[Any]], values: Any) -> Any:
    """Convert the result of a read, be it an array or one cell, masked or not."""
    if values is np.ma.masked:
        return values
    is_cell = isinstance(values, np.ma.mvoid) or not isinstance(values, np.ndarray)
    converted = convert(np.asarray(values))
    if isinstance(values, np.ma.MaskedArray):
        mask = np.zeros(converted.shape, bool)
        mask[masked_cells(values)] = True
        converted = np.ma.MaskedArray(converted, mask, shrink=False)
    return converted[()] if is_cell else converted
