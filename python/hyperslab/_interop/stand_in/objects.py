"""Files, groups and datasets with h5py's results.

They also derive from h5py's classes. So they pass `isinstance` with those, and have the private
helpers that libraries reach for, which work through `id`.
"""

from __future__ import annotations

from collections.abc import Iterator, KeysView
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hyperslab._base.axis_order import in_h5py_order, may_differ
from hyperslab._base.paths import as_text, h5py_name
from hyperslab._base.real_h5py import h5py
from hyperslab._base.text_cells import STRING
from hyperslab._interop.stand_in.views import AsStrView, AsTypeView, DimensionManager, FieldsView
from hyperslab._objects import attrs, dataset, file, group
from hyperslab._objects.object import Classes

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from hyperslab._engine.nodes import Node

_hl = h5py()._hl


class _Member:
    #: Where h5py defines the class. Libraries tell h5py's objects from h5pyd's by that.
    _home: str
    _node: Any
    id: Any

    def __new__(cls, *args: Any, **options: Any) -> Self:
        self = super().__new__(cls)
        # Not on the class, which pickle would then look for in the real h5py.
        self.__module__ = cls._home
        return self

    @property
    def _id(self) -> Any:
        return self.id

    @property
    def name(self) -> Any:
        return None if self._node.is_unlinked else super().name  # type: ignore[misc]


class AttributeManager(attrs.AttributeManager, _hl.attrs.AttributeManager):  # type: ignore[misc,name-defined]
    __doc__ = _hl.attrs.AttributeManager.__doc__
    __module__ = "hyperslab.h5py"
    __repr__ = _hl.attrs.AttributeManager.__repr__

    @property
    def _id(self) -> Any:
        return self._owner.id

    def _locate(self, name: str | bytes, *, create: bool = False) -> tuple[Node, str]:
        if create and not self._owner._format.has_attribute_paths:
            self._owner.file._check_open()
            return self._owner._node, as_text(name)
        return super()._locate(name, create=create)

    def __contains__(self, name: object) -> bool:
        if self._owner._format.has_attribute_paths:
            return super().__contains__(name)
        return as_text(name) in self._own()

    def __getitem__(self, name: str | bytes) -> Any:
        return self._as_written(name, super().__getitem__(name))

    def get(self, name: str | bytes, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def __iter__(self) -> Iterator[str]:
        return map(h5py_name, super().__iter__())

    def keys(self) -> KeysView[str]:
        return _hl.base.KeysViewHDF5(self)  # type: ignore[no-any-return]


class Dataset(_Member, dataset.Dataset, _hl.dataset.Dataset):  # type: ignore[misc,name-defined]
    __doc__ = _hl.dataset.Dataset.__doc__
    __module__ = "hyperslab.h5py"
    __repr__ = _hl.dataset.Dataset.__repr__
    _home = _hl.dataset.__name__

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self._node.dtype
        # A string of BP's own is UTF-8.
        is_own = dtype.kind == "O" and self._format.blurs_strings and self.shape == ()
        return STRING if is_own else dtype

    def _ordered(self, sel: Any, shape: tuple[int, ...] | None = None) -> Any:
        return in_h5py_order(sel, len(shape or self.shape or ())) if may_differ(sel) else sel

    def __getitem__(self, sel: Any) -> Any:
        values = dataset.Dataset.__getitem__(self, sel)
        # For ``[0, ...]``, NumPy gives an array without axes.
        if type(values) is np.ndarray and not values.ndim and self.shape:
            return values[()]
        return values

    def astype(self, dtype: DTypeLike) -> Any:
        if np.dtype(dtype) == self.dtype:
            return self
        if np.dtype(dtype).kind == "T":
            self.asstr()  # raises unless it holds strings
        return AsTypeView(self, np.dtype(dtype))

    def asstr(self, encoding: str | None = None, errors: str = "strict") -> AsStrView:
        return AsStrView(self, encoding, errors)

    def fields(self, names: Any) -> FieldsView:
        return FieldsView(self, names)

    @property
    def dims(self) -> Any:
        if self:
            dataset.Dataset.dims.fget(self)  # raises unless the format has them
        return DimensionManager(self)


class Group(_Member, group.Group, _hl.group.Group):  # type: ignore[misc,name-defined]
    __doc__ = _hl.group.Group.__doc__
    __module__ = "hyperslab.h5py"
    __repr__ = _hl.group.Group.__repr__
    _home = _hl.group.__name__

    def __iter__(self) -> Iterator[str]:
        return map(h5py_name, self._names())

    def keys(self) -> KeysView[str]:
        return _hl.base.KeysViewHDF5(self)  # type: ignore[no-any-return]

    def create_dataset(
        self, name: Any, shape: Any = None, dtype: Any = None, data: Any = None, **options: Any
    ) -> Any:
        if isinstance(data, h5py().Empty) and shape is None:
            dtype, data = data.dtype if dtype is None else dtype, None
        if shape is data is None and dtype is not None and self._format.has_steps:
            return self._create_empty(name, np.dtype(dtype))
        if options.get("compression") == "lzf" and not self._format.has_storage_options:
            options["compression"] = "lz4"  # BP's nearest: lossless, and chosen for its speed.
        return super().create_dataset(name, shape, dtype, data, **options)

    def __setitem__(self, name: str | bytes, value: Any) -> None:
        if isinstance(value, h5py().Empty):
            self.create_dataset(name, data=value)
        else:
            super().__setitem__(name, value)

    def create_dataset_like(self, name: Any, other: Any, **options: Any) -> Any:
        if not isinstance(other, dataset.Dataset):
            other = Dataset(other.id)
        if self._format.has_storage_options and (original := other._lent_object()) is not None:
            creation = original.id.get_create_plist()
            options.setdefault("track_times", creation.get_obj_track_times())
            options.setdefault("track_order", creation.get_attr_creation_order() > 0)
        return super().create_dataset_like(name, other, **options)


class File(Group, file.File, _hl.files.File):  # type: ignore[misc,name-defined]
    __doc__ = file.File.__doc__
    __module__ = "hyperslab.h5py"
    __repr__ = _hl.files.File.__repr__
    _home = _hl.files.__name__
    _modes_without_new_file_options = ("r", "r+")

    def __reduce__(self) -> tuple[Any, ...]:
        path, step, threads, options, _ = super().__reduce__()[1]
        return _reopen, (path, {"step": step, "threads": threads, **options})


def _reopen(path: str, options: dict[str, Any]) -> File:
    return File(path, **options)


Group._classes = Dataset._classes = Classes(File, Group, Dataset, AttributeManager)
