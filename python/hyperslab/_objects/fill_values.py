"""Cells that were written, but whose value means "no data", as in netCDF."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hyperslab._base.netcdf import default_fill
from hyperslab._objects.dataset import Dataset

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._base.policy import Policy


class FillValues(NamedTuple):
    #: Where they are declared, for messages.
    origin: str
    values: NDArray[Any]

    @classmethod
    def of(cls, dataset: Dataset) -> FillValues | None:
        if dataset.dtype.kind not in "iuf":
            return None
        attrs, found = dataset.attrs, {}
        for name in ("_FillValue", "missing_value"):
            with suppress(KeyError, ValueError, TypeError), np.errstate(all="ignore"):
                given = np.ravel(attrs.get(name, ()))
                cells = given.astype(dataset.dtype)
                # A float is often declared in double precision.
                fits = (cells == given) | (dataset.dtype.kind == "f")
                if given.dtype.kind in "iuf" and fits.any():
                    found[name] = cells[fits]
        # netCDF takes all values of a byte for data.
        may_default = "_FillValue" not in found and dataset.dtype.itemsize > 1
        is_variable = may_default and "DIMENSION_LIST" in attrs
        if is_variable and dataset.fillvalue == default_fill(dataset.dtype):
            found["netCDF's default fill value"] = np.ravel(dataset.fillvalue)
        return cls(" or ".join(found), np.unique(np.hstack([*found.values()]))) if found else None

    @property
    def is_nan(self) -> bool:
        return bool(np.isnan(self.values).all())

    def marks(self, cells: Any) -> Any:
        marked = np.zeros(np.shape(cells), bool)
        for value in self.values:
            marked |= np.isnan(cells) if np.isnan(value) else np.equal(cells, value)
        return marked

    def masked(self, cells: Any) -> Any:
        stored = np.ma.getdata(cells)
        return np.ma.MaskedArray(stored, np.ma.getmaskarray(cells) | self.marks(stored))

    def __str__(self) -> str:
        return f"{self.origin} ({', '.join(map(str, self.values))})"


class WithoutFillValues(Dataset):
    """Its reads mask those cells, and its reductions leave them out."""

    _masks_values = True

    def __init__(self, dataset: Dataset, fills: FillValues) -> None:
        self._show(dataset.file, dataset._step, dataset._name, dataset._joined()._node)
        self._fills = fills

    def _plain_request(self, *choices: Any, **named: Any) -> None:
        return None

    def _read(self, sel: Any, out: NDArray[Any] | None, policy: Policy) -> Any:
        return self._fills.masked(super()._read(sel, out, policy))
