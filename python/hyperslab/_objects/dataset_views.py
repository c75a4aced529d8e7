"""Views that convert what a dataset reads."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.casts import cast_clipped
from hyperslab._base.masks import keeping_mask, plain_array
from hyperslab._engine.reading import copy_out

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from hyperslab._objects.dataset import Dataset


class _View(ABC):
    dtype: np.dtype[Any]

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    @abstractmethod
    def _convert(self, cells: NDArray[Any]) -> NDArray[Any]: ...

    def convert(self, values: Any, out: NDArray[Any] | None = None) -> Any:
        """What the view makes of values that were read from its dataset."""
        if isinstance(values, bytes | str):  # NumPy would guess another type for it.
            return self._convert(np.array(values, self._dataset.dtype))[()]
        converted = keeping_mask(self._convert, values)
        if out is None:
            return converted
        copy_out(out, converted)
        return out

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
        def read(on_gap: Any) -> NDArray[Any]:
            return self._convert(np.asarray(self._dataset.read(on_gap=on_gap)))

        self._dataset._require_shape()
        return plain_array(read, self._dataset.on_gap, dtype, copy)


class TypeView(_View):
    """Reads in another type."""

    def __init__(self, dataset: Dataset, dtype: np.dtype[Any]) -> None:
        super().__init__(dataset)
        self.dtype = dtype

    def _convert(self, cells: NDArray[Any]) -> NDArray[Any]:
        if self.dtype.kind == "T" and cells.dtype.kind == "O":
            return np.asarray(StringView(self._dataset, None, "strict")._convert(cells), "T")
        return cast_clipped(cells, self.dtype)


class StringView(_View):
    """Reads strings as `str`."""

    dtype = np.dtype(object)

    def __init__(self, dataset: Dataset, encoding: str | None, errors: str) -> None:
        super().__init__(dataset)
        default = dataset._node.text_encoding()
        if not default:
            raise TypeError(f"{dataset._label} holds {dataset.dtype}, not strings")
        self._encoding = encoding or default
        self._errors = errors

    def _convert(self, cells: NDArray[Any]) -> NDArray[Any]:
        texts = [
            str(cell) if isinstance(cell, str) else cell.decode(self._encoding, self._errors)
            for cell in cells.flat
        ]
        return np.array(texts, object).reshape(cells.shape)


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

    def _convert(self, cells: NDArray[Any]) -> NDArray[Any]:
        return cells[self._names].astype(self.dtype.base, order="C")
