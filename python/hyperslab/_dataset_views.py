"""Views that convert what a dataset reads."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._h5py import h5py

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from hyperslab._dataset import Dataset


class _View(ABC):
    dtype: np.dtype[Any]

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    @abstractmethod
    def convert(self, values: Any) -> Any: ...

    @property
    def shape(self) -> Any:
        return self._dataset.shape

    @property
    def ndim(self) -> int:
        return self._dataset.ndim

    @property
    def size(self) -> Any:
        return self._dataset.size

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, sel: Any) -> Any:
        return self.convert(self._dataset[sel])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.convert(self._dataset.__array__(copy=copy)), dtype)


def cast_clipped(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """`array` in another type. As in HDF5, numbers beyond an integer type's range are clipped."""
    if dtype.kind not in "iu" or array.dtype.kind not in "iuf" or np.can_cast(array.dtype, dtype):
        return array.astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    with np.errstate(invalid="ignore", over="ignore"):
        converted = array.astype(dtype)
        converted[array >= limits.max] = limits.max
        converted[array <= limits.min] = limits.min
    return converted


class TypeView(_View):
    """Reads in another type."""

    def __init__(self, dataset: Dataset, dtype: np.dtype[Any]) -> None:
        super().__init__(dataset)
        self.dtype = dtype

    def convert(self, values: Any) -> Any:
        array = np.asanyarray(values)
        if self.dtype.names and array.dtype.names:
            converted = np.zeros_like(array, self.dtype)
            for name in set(self.dtype.names) & set(array.dtype.names):
                converted[name] = array[name]
        elif self.dtype.kind == "T" and array.dtype.kind == "O":
            converted = np.asarray(StringView(self._dataset, None, "strict").convert(array), "T")
        else:
            converted = cast_clipped(array, self.dtype)
        return converted if isinstance(values, np.ndarray) else converted[()]


class StringView(_View):
    """Reads strings as `str`."""

    dtype = np.dtype(object)

    def __init__(self, dataset: Dataset, encoding: str | None, errors: str) -> None:
        super().__init__(dataset)
        if dataset.file.format == "hdf5":
            declared = h5py().check_string_dtype(dataset.dtype)
            default = declared and declared.encoding
        else:
            default = dataset.dtype.kind in "SOU" and "utf-8"
        if not default:
            raise TypeError(f"{dataset._label} holds {dataset.dtype}, not strings")
        self._encoding = encoding or default
        self._errors = errors

    def convert(self, values: Any) -> Any:
        if not isinstance(values, np.ndarray):
            is_text = isinstance(values, str)
            return str(values) if is_text else values.decode(self._encoding, self._errors)
        texts = [self.convert(value) for value in values.flat]
        return np.array(texts, object).reshape(values.shape)


class FieldsView(_View):
    """Reads one field of a record type, or several as a narrower record."""

    def __init__(self, dataset: Dataset, names: str | Sequence[str]) -> None:
        super().__init__(dataset)
        self._names = names if isinstance(names, str) else list(names)
        listed = [names] if isinstance(names, str) else list(names)
        for name in listed:
            if name not in (dataset.dtype.names or ()):
                raise ValueError(f"{dataset._label} has no field {name!r} in {dataset.dtype}")
        record = np.dtype([(name, dataset.dtype[name]) for name in listed])
        self.dtype = record[0] if isinstance(names, str) else record

    def convert(self, values: Any, out: NDArray[Any] | None = None) -> Any:
        picked = np.asanyarray(values)[self._names]
        if out is not None:
            out[...] = picked
            return out
        packed = picked.astype(self.dtype.base, order="C")
        return packed if isinstance(values, np.ndarray) else packed[()]


def split_fields(sel: Any, dtype: np.dtype[Any]) -> tuple[Any, list[str]]:
    """An index without the field names that h5py allows in it, and those names."""
    items = sel if isinstance(sel, tuple) else (sel,)
    names = [item for item in items if isinstance(item, str)]
    if not names:
        return sel, names
    if not dtype.names:
        raise ValueError(f"{names[0]!r} is no index: only record types have fields, not {dtype}")
    return tuple(item for item in items if not isinstance(item, str)), names
