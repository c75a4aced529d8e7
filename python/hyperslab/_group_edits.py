"""The methods of `Group` that change a file."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _paths
from hyperslab._dataset import Dataset
from hyperslab._formats.base import DatasetNode, GroupNode
from hyperslab._object import Object

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from hyperslab._group import Group


class GroupEdits(Object[GroupNode]):
    def _resolve(self, name: str | bytes) -> tuple[Object[GroupNode], str]:
        """The group at which a path starts, and the rest of it, normalised."""
        self.file._check_open()
        text = name if type(name) is str else _paths.as_text(name)
        from_root = text[:1] == "/" and self._name != "/"
        return self._root() if from_root else self, _paths.relative(text)

    def create_group(self, name: str | bytes, **options: Any) -> Group:
        """Make a group, and any that are missing above it. `options` are h5py's."""
        from hyperslab._group import Group

        base, path = self._resolve(name)
        node = base._node.create_group(path, **options)
        return Group(self.file, self._step, _paths.join(base._name, path), node)

    def require_group(self, name: str | bytes) -> Group:
        """The group of this name, made if there is none."""
        base, path = self._resolve(name)
        node = base._node.find(path) if path else base._node
        if node is None:
            return self.create_group(name)
        if not isinstance(node, GroupNode):
            raise TypeError(f"{base._label}: {path!r} exists, but is not a group")
        group: Group = self._root()[_paths.join(base._name, path)]
        return group

    declare_group = require_group

    def create_dataset(
        self,
        name: str | bytes,
        shape: Any = None,
        dtype: DTypeLike | None = None,
        data: Any = None,
        **options: Any,
    ) -> Dataset:
        """Make a dataset from a shape and a type, or from data. `options` are h5py's."""
        base, path = self._resolve(name)
        node = base._node.create_dataset(path, shape, dtype, data, **options)
        return Dataset(self.file, self._step, _paths.join(base._name, path), node)

    def require_dataset(
        self, name: str | bytes, shape: Any, dtype: DTypeLike, exact: bool = False, **options: Any
    ) -> Dataset:
        """The dataset of this name, made if there is none. TypeError if it does not fit."""
        base, path = self._resolve(name)
        node = base._node.find(path) if path else base._node
        if node is None:
            return self.create_dataset(name, shape, dtype, **options)
        if not isinstance(node, DatasetNode):
            raise TypeError(f"{base._label}: {path!r} exists, but is not a dataset")
        dataset = Dataset(self.file, self._step, _paths.join(base._name, path), node)
        shape = (shape,) if isinstance(shape, int) else tuple(shape)
        if shape != dataset.shape and options.get("maxshape", ()) != dataset.maxshape:
            raise TypeError(f"{dataset._label} has the shape {dataset.shape}, not {shape}")
        if dataset.dtype != dtype if exact else not np.can_cast(dtype, dataset.dtype):
            raise TypeError(f"{dataset._label} has the type {dataset.dtype}, not {np.dtype(dtype)}")
        return dataset

    def __setitem__(self, name: str | bytes, value: Any) -> None:
        base, path = self._resolve(name)
        base._node.assign(path, value._node if isinstance(value, Object) else value)

    def __delitem__(self, name: str | bytes) -> None:
        base, path = self._resolve(name)
        base._node.delete(path)
