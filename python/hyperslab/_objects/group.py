"""Groups."""

from __future__ import annotations

from collections.abc import (
    Callable,
    ItemsView,
    Iterable,
    Iterator,
    KeysView,
    MutableMapping,
    ValuesView,
)
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base import paths
from hyperslab._base.errors import UnsupportedError
from hyperslab._base.masks import warn_if_masked
from hyperslab._base.policy import OnGap, OnOverlap
from hyperslab._base.real_h5py import h5py
from hyperslab._engine.nodes import DatasetNode, GroupNode, Node, read_only
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group_views import Items, Keys, Values
from hyperslab._objects.missing import describe_missing
from hyperslab._objects.object import Object, from_h5py

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


class Group(Object[GroupNode], MutableMapping[str, Any]):
    """A mapping from names to groups and datasets, as in h5py.

    Paths are `str` or `bytes`, and leading, trailing and doubled slashes do not matter, except that
    a leading one starts at the root. In BP, any prefix of a variable or attribute name is a group.

    >>> fields = f["data/0/fields"]
    >>> list(fields)
    ['B', 'E']
    >>> fields["E/y"].shape
    (64, 64)
    """

    __module__ = "hyperslab"
    visit_links = from_h5py("visit_links")
    visititems_links = from_h5py("visititems_links")

    def _wrap(self, name: str, node: Node) -> Any:
        file = self.file
        if node.store is not self._node.store:
            file, name = self._home_of(node, name)
        if isinstance(node, DatasetNode):
            return Dataset(file, self._step, name, node)
        if isinstance(node, GroupNode):
            return Group(file, self._step, name, node)
        return node.h5py_object()

    def _resolve(self, name: str | bytes) -> tuple[Group, str]:
        """The group at which a path starts, and the rest of it, normalised."""
        self.file._check_open()
        text = name if type(name) is str else paths.as_text(name)
        from_root = text[:1] == "/" and self._name != "/"
        return self._root() if from_root else self, paths.relative(text)

    def _resolve_for_edit(self, name: str | bytes) -> tuple[Any, str]:
        """The same, with the group's node."""
        base, path = self._resolve(name)
        if not base._node.store.writable:
            read_only(base._node.store)
        return base._node, path

    def _find(self, name: Any) -> Any:
        if type(name) is not str and not isinstance(name, str | bytes):
            self.file._check_open()
            return self._wrap(*self._node.dereference(name))
        base, path = self._resolve(name)
        if not path:
            return Group(self.file, self._step, base._name, base._node) if name else None
        if (node := base._node.find(path)) is None:
            return None
        return base._wrap(f"/{path}" if base._name == "/" else f"{base._name}/{path}", node)

    def __getitem__(self, name: str | bytes) -> Any:
        found = self._find(name)
        if found is None:
            raise KeyError(describe_missing(self, name))
        return found

    def get(
        self, name: str | bytes, default: Any = None, getclass: bool = False, getlink: bool = False
    ) -> Any:
        """The member, or `default` if there is none.

        With `getlink`, h5py's `HardLink`, `SoftLink` or `ExternalLink` instead. With `getclass`,
        the class of either.
        """
        if getlink:
            base, path = self._resolve(name)
            found = (base._node.link(path) or h5py().HardLink()) if name in self else None
        else:
            try:
                found = self._find(name)
            except KeyError:  # a link into a missing file
                found = None
        if found is None:
            return default
        return type(found) if getclass else found

    def __contains__(self, name: object) -> bool:
        if not self:
            return False
        base, path = self._resolve(paths.as_text(name))
        return base._node.contains(path) if path else bool(name)

    def __iter__(self) -> Iterator[str]:
        self.file._check_open()
        return iter(self._node.names())

    def __reversed__(self) -> Iterator[str]:
        return reversed(list(self))

    def __len__(self) -> int:
        self.file._check_open()
        return self._node.count()

    def keys(self) -> KeysView[str]:
        """The members' names."""
        return Keys(self)

    def values(self) -> ValuesView[Any]:
        """The members; None for a link that leads nowhere."""
        return Values(self)

    def items(self) -> ItemsView[str, Any]:
        """Pairs of name and member."""
        return Items(self)

    def visit(self, func: Callable[[str], Any]) -> Any:
        """Call ``func(path)`` for every group and dataset below, until it returns something."""
        return self.visititems(lambda path, _: func(path))

    def visititems(self, func: Callable[[str, Any], Any]) -> Any:
        """Call ``func(path, member)`` for everything below, once, until it returns something.

        >>> f.visititems(lambda path, member: print(path, member))
        """
        seen = {self._node.identity()}
        pending = [("", self._node, iter(sorted(self)))]
        while pending:
            prefix, group, names = pending[-1]
            if (name := next(names, None)) is None:
                pending.pop()
                continue
            if group.is_link(name) or (node := group.find(name)) is None:
                continue
            if (identity := node.identity()) is not None and identity in seen:
                continue
            seen.add(identity)
            path = prefix + name
            if (result := func(path, self._wrap(paths.join(self._name, path), node))) is not None:
                return result
            if isinstance(node, GroupNode):
                pending.append((f"{path}/", node, iter(sorted(node.names()))))
        return None

    def read_many(
        self,
        names: Iterable[str | bytes],
        *,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
    ) -> list[Any]:
        """``[self[name][()] for name in names]`` in one threaded call, for many small datasets.

        >>> samples = f["train"].read_many(f"sample{i}/x" for i in range(1000))
        """
        if isinstance(names, str | bytes):
            raise TypeError("names must be a sequence of names, not one name")
        results: list[Any] = []
        requests = {}
        for name in names:
            dataset = self[name]
            if not isinstance(dataset, Dataset):
                raise TypeError(f"{self.file.filename}: {dataset.name} is not a dataset")
            if request := dataset._plain_request(on_gap, on_overlap, fill_value):
                requests[len(results)] = request
                results.append(None)
            else:
                results.append(
                    dataset.read((), on_gap=on_gap, on_overlap=on_overlap, fill_value=fill_value)
                )
        arrays = _core.read_whole(list(requests.values()), self.file._threads)
        for place, array in zip(requests, arrays, strict=True):
            results[place] = array if array.ndim else array[()]
        return results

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
        group: Group = base._wrap(paths.join(base._name, path), node)
        return group

    def require_group(self, name: str | bytes) -> Group:
        """The group of this name, made if there is none."""
        base, path = self._resolve(name)
        node = base._node.find(path) if path else base._node
        if node is None:
            return self.create_group(name)
        if not isinstance(node, GroupNode):
            raise TypeError(f"{base._label}: {path!r} exists, but is not a group")
        group: Group = base._wrap(paths.join(base._name, path), node)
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
        dataset: Dataset = base._wrap(paths.join(base._name, path), node)
        return dataset

    def append_block(self, name: str | bytes, data: Any, **options: Any) -> Dataset:
        """Add a block to a BP local array in this step, and make the array if there is none.

        The blocks stand alone, so each may have its own extents. The options are ``dtype``,
        ``compression``, ``compression_opts`` and ``shuffle``.

        >>> f.append_block("particles/x", np.random.rand(1000))
        """
        base, path = self._resolve(name)
        warn_if_masked(data, lambda: f"{base._label}: {path}")
        node = base._node.append_block(path, data, **options)
        dataset: Dataset = base._wrap(paths.join(base._name, path), node)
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
        dataset: Dataset = base._wrap(paths.join(base._name, path), node)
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
        from hyperslab._objects.copying import options_like

        return self.create_dataset(name, **options_like(other, self._format) | options)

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
        *,
        exclude: str | Iterable[str] = (),
    ) -> None:
        """Copy a dataset, or a group with all below it, even into a file of another format.

        Gaps stay gaps. Where the copy's format cannot record them this raises `CoverageError`,
        unless the source was opened with ``on_gap="fill"`` or ``"warn"``. It also does where
        reading them would, except from HDF5 to HDF5. A member or an attribute that the copy cannot
        hold, such as a named type in BP, raises `UnsupportedError`.

        Args:
            source: A path, or an object of any open file.
            dest: The path of the copy, or the group that is to hold it.
            name: The copy's name in that group. By default the source's.
            shallow: Copy a group's members, but not theirs.
            expand_soft, expand_external, expand_refs: As in h5py, from HDF5 to HDF5. Between other
                files, links are always followed.
            without_attrs: Leave out the attributes.
            exclude: Members and attributes to leave out, by their paths below the source. ``*``
                stands for any text.

        >>> with hs.File("sim.bp") as sim, hs.File("fields.h5", "w") as out:
        ...     sim.copy("fields", out)
        """
        from hyperslab._objects.copying import copy_member

        original = source if isinstance(source, Object) else self[source]
        if isinstance(dest, Group):
            group, name = dest, original.name.rpartition("/")[2] if name is None else name
        elif isinstance(dest, Object):
            raise TypeError(f"{dest._label} is no group, so nothing can be copied into it")
        else:
            group, name = self, dest
        expansions = expand_soft, expand_external, expand_refs
        excluded = [exclude] if isinstance(exclude, str) else list(exclude)
        copy_member(
            original, group, paths.as_text(name), shallow, expansions, without_attrs, excluded
        )

    def __setitem__(self, name: str | bytes, value: Any) -> None:
        base, path = self._resolve(name)
        warn_if_masked(value, lambda: f"{base._label}: {path}")
        base._node.assign(path, value._node if isinstance(value, Object) else value)

    def __delitem__(self, name: str | bytes) -> None:
        base, path = self._resolve(name)
        base._node.delete(path)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def _describe_step(self) -> str:
        count = self.file._store.step_count
        if self._step is not None and self._format.has_steps:
            return f", step {self._step} of {count}"
        return f", union of {count} steps" if count > 1 else ""

    def __repr__(self) -> str:
        if not self:
            return "<closed hyperslab.Group>"
        return f"<hyperslab.Group {self._name!r} ({len(self)} members{self._describe_step()})>"

    def _repr_html_(self) -> str:
        from hyperslab._display.html import group_html

        return group_html(self)
