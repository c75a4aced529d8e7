"""The methods of `Group` that change a file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from hyperslab import _paths
from hyperslab._dataset import Dataset
from hyperslab._errors import UnsupportedError
from hyperslab._formats.base import DatasetNode, GroupNode, Node, _read_only
from hyperslab._h5py import h5py
from hyperslab._masks import warn_if_masked
from hyperslab._object import Object

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from hyperslab._group import Group


class GroupEdits(Object[GroupNode]):
    _group_class: ClassVar[type[Group]]

    def _wrap(self, name: str, node: Node) -> Any:
        file, name = self._home_of(node, name)
        if isinstance(node, DatasetNode):
            return Dataset(file, self._step, name, node)
        if isinstance(node, GroupNode):
            return self._group_class(file, self._step, name, node)
        return node.h5py_object()

    def _resolve(self, name: str | bytes) -> tuple[GroupEdits, str]:
        """The group at which a path starts, and the rest of it, normalised."""
        self.file._check_open()
        text = name if type(name) is str else _paths.as_text(name)
        from_root = text[:1] == "/" and self._name != "/"
        return self._root() if from_root else self, _paths.relative(text)

    def _resolve_for_edit(self, name: str | bytes) -> tuple[Any, str]:
        """The same, with the group's node."""
        base, path = self._resolve(name)
        if not base._node.store.writable:
            _read_only(base._node.store)
        return base._node, path

    def create_group(
        self, name: str | bytes, track_order: bool | None = None, **options: Any
    ) -> Group:
        """Make a group, and any that are missing above it. The options are h5py's.

        >>> f.create_group("fields/E").name
        '/fields/E'
        """
        if track_order is not None:
            options["track_order"] = track_order
        base, path = self._resolve(name)
        node = base._node.create_group(path, **options)
        group: Group = base._wrap(_paths.join(base._name, path), node)
        return group

    def require_group(self, name: str | bytes) -> Group:
        """The group of this name, made if there is none."""
        base, path = self._resolve(name)
        node = base._node.find(path) if path else base._node
        if node is None:
            return self.create_group(name)
        if not isinstance(node, GroupNode):
            raise TypeError(f"{base._label}: {path!r} exists, but is not a group")
        group: Group = base._wrap(_paths.join(base._name, path), node)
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
        """Make a dataset from a shape and a type, or from data. `options` are h5py's.

        In BP, a name of an earlier step can be made again, with another shape.

        >>> E = f.create_dataset("E", (64, 64), "f4")
        >>> E[:32] = 1
        """
        base, path = self._resolve(name)
        warn_if_masked(data, lambda: f"{base._label}: {path}")
        node = base._node.create_dataset(path, shape, dtype, data, **options)
        dataset: Dataset = base._wrap(_paths.join(base._name, path), node)
        return dataset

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
        dataset: Dataset = base._wrap(_paths.join(base._name, path), node)
        shape = tuple(shape) if np.iterable(shape) else (shape,)
        if shape != dataset.shape and options.get("maxshape", ()) != dataset.maxshape:
            raise TypeError(f"{dataset._label} has the shape {dataset.shape}, not {shape}")
        if dataset.dtype != dtype if exact else not np.can_cast(dtype, dataset.dtype):
            raise TypeError(f"{dataset._label} has the type {dataset.dtype}, not {np.dtype(dtype)}")
        return dataset

    def create_dataset_like(self, name: str | bytes, other: Dataset, **options: Any) -> Dataset:
        """Make a dataset with the shape, type and storage of another, unless `options` differ.

        >>> f.create_dataset_like("B", f["E"], dtype="f8")
        """
        from hyperslab._copying import options_like

        return self.create_dataset(name, **options_like(other, self.file.format) | options)

    def create_virtual_dataset(
        self, name: str | bytes, layout: Any, fillvalue: Any = None
    ) -> Dataset:
        """Make an HDF5 dataset whose cells are those of others, as a `VirtualLayout` maps them.

        >>> layout = hs.VirtualLayout((2, 100), "f8")
        >>> layout[0] = hs.VirtualSource("run0.h5", "E", (100,))
        >>> f.create_virtual_dataset("E", layout)
        """
        node, path = self._resolve_for_edit(name)
        if node.h5py_object() is None:
            raise UnsupportedError(f"{self._label}: virtual datasets need HDF5 and a single rank")
        made = node.create_virtual_dataset(path, layout, fillvalue)
        dataset: Dataset = self._wrap(made.path, made)
        return dataset

    @contextmanager
    def build_virtual_dataset(
        self,
        name: str | bytes,
        shape: Any,
        dtype: DTypeLike,
        maxshape: Any = None,
        fillvalue: Any = None,
    ) -> Iterator[Any]:
        """Give a `VirtualLayout` to fill in, and make the dataset when the block ends."""
        layout = h5py().VirtualLayout(shape, dtype, maxshape, self.file.filename)
        yield layout
        self.create_virtual_dataset(name, layout, fillvalue)

    def move(self, source: str | bytes, dest: str | bytes) -> None:
        """Rename a member. In BP it must not be part of a finished step."""
        node, path = self._resolve_for_edit(source)
        new_node, new_path = self._resolve_for_edit(dest)
        if (node.identity(), path) != (new_node.identity(), new_path):
            node.move(path, new_node, new_path)

    def copy(
        self,
        source: str | bytes | Group | Dataset,
        dest: str | bytes | Group,
        name: str | bytes | None = None,
        shallow: bool = False,
        expand_soft: bool = False,
        expand_external: bool = False,
        expand_refs: bool = False,
        without_attrs: bool = False,
    ) -> None:
        """Copy a dataset, or a group with all below it, even into a file of another format.

        Gaps stay gaps. Where the copy's format cannot record them this raises `CoverageError`,
        unless the source was opened with ``on_gap="fill"`` or ``"warn"``. It also does where
        reading them would, except from HDF5 to HDF5. A member without a counterpart, such as a
        named type, gets a warning.

        Args:
            source: A path, or an object of any open file.
            dest: The path of the copy, or the group that is to hold it.
            name: The copy's name in that group. By default the source's.
            shallow: Copy a group's members, but not theirs.
            expand_soft, expand_external, expand_refs: As in h5py, from HDF5 to HDF5. Between other
                files, links are always followed.
            without_attrs: Leave out the attributes.

        >>> with hs.File("sim.bp") as sim, hs.File("fields.h5", "w") as out:
        ...     sim.copy("fields", out)
        """
        from hyperslab._copying import copy_member

        this: Any = self
        original = source if isinstance(source, Object) else this[source]
        if isinstance(dest, GroupEdits):
            group, name = dest, original.name.rpartition("/")[2] if name is None else name
        elif isinstance(dest, Object):
            raise TypeError(f"{dest._label} is no group, so nothing can be copied into it")
        else:
            group, name = this, dest
        node, path = group._resolve_for_edit(name)
        h5py_source = original._node.h5py_object() if isinstance(original, Object) else original
        if h5py_source is not None and (h5py_group := node.h5py_object()) is not None:
            node.store.note_change()
            options = shallow, expand_soft, expand_external, expand_refs, without_attrs
            h5py_group.copy(h5py_source, h5py_group, path, *options)
            return
        if not isinstance(original, Object):
            raise UnsupportedError(f"{group._label}: named types need HDF5 and a single rank")
        inside = _paths.join(group._resolve(name)[0]._name, path).startswith(
            original.name.rstrip("/") + "/"
        )
        if inside and original.file is group.file:
            raise UnsupportedError(f"{original._label} cannot be copied into itself")
        copy_member(
            cast("Any", original),
            group,
            _paths.as_text(name),
            shallow=shallow,
            with_attrs=not without_attrs,
        )

    def __setitem__(self, name: str | bytes, value: Any) -> None:
        base, path = self._resolve(name)
        warn_if_masked(value, lambda: f"{base._label}: {path}")
        base._node.assign(path, value._node if isinstance(value, Object) else value)

    def __delitem__(self, name: str | bytes) -> None:
        base, path = self._resolve(name)
        base._node.delete(path)
