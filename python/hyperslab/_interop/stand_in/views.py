"""What a dataset of the stand-in leads to: its views, and its dimension scales."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from hyperslab._base.real_h5py import h5py
from hyperslab._objects import dataset_views

_dataset = h5py()._hl.dataset
_dims = import_module("h5py._hl.dims")


def _h5py_view(*names: str) -> Any:
    """h5py has renamed its classes of views."""
    return next(getattr(_dataset, name) for name in names if hasattr(_dataset, name))


class _View:
    dtype: Any = None  # h5py's is a property, which could not be set.

    @property
    def _dset(self) -> Any:
        return self._dataset  # type: ignore[attr-defined]


class AsTypeView(_View, dataset_views.TypeView, _h5py_view("AsTypeView", "AstypeWrapper")):  # type: ignore[misc]
    pass


class AsStrView(dataset_views.StringView, _View, _h5py_view("AsStrView", "AsStrWrapper")):  # type: ignore[misc]
    pass


class FieldsView(_View, dataset_views.FieldsView, _h5py_view("FieldsView", "FieldsWrapper")):  # type: ignore[misc]
    pass


class DimensionProxy(_dims.DimensionProxy):  # type: ignore[misc,name-defined]
    """Its scales are the stand-in's datasets, so that their coverage is checked too."""

    def __init__(self, dataset: Any, dimension: int) -> None:
        super().__init__(dataset.id, dimension)
        self._dataset = dataset

    def __getitem__(self, item: int | str) -> Any:
        return self._dataset._classes.dataset(super().__getitem__(item).id)

    def items(self) -> list[tuple[str, Any]]:
        return [(name, self._dataset._classes.dataset(scale.id)) for name, scale in super().items()]


class DimensionManager(_dims.DimensionManager):  # type: ignore[misc,name-defined]
    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset)
        self._dataset = dataset

    def __getitem__(self, index: int) -> DimensionProxy:
        return DimensionProxy(self._dataset, super().__getitem__(index)._dimension)
