"""Groups."""

from __future__ import annotations

from collections.abc import (
    Callable,
    ItemsView,
    Iterable,
    Iterator,
    KeysView,
    MutableMapping,
    Sequence,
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
from hyperslab._objects import identifiers
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group_views import Items, Keys, Values
from hyperslab._objects.missing import describe_missing
from hyperslab._objects.object import Object
from hyperslab._objects.visiting import links_below

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_ACCESS_OPTIONS = {
    *("dapl", "efile_prefix", "virtual_prefix", "rdcc_nslots", "rdcc_nbytes", "rdcc_w0")
}


class Group(Object[GroupNode], MutableMapping[str, Any]):
    """A mapping from names to groups and datasets, as in h5py.

    Paths are `str` or `bytes`, and leading, trailing and doubled slashes do not matter, except that
    a leading one starts at the root. In BP, any prefix of a variable or attribute name is a group.
    ``Group(group.id)`` is that group again.

    >>> fields = f["data/0/fields"]
    >>> list(fields)
    ['B', 'E']
    >>> fields["E/y"].shape
    (64, 64)
    """

    __module__ = "hyperslab"

    def __init__(self, bind: Any) -> None:
        self._bind(bind, GroupNode, "group")

    def _wrap(self, name: str, node: Node) -> Any:
        file = self.file
        if node.store is not self._node.store:
            file, name = self._home_of(node, name)
        if isinstance(node, DatasetNode):
            return self._classes.dataset._of(file, self._step, name, node)
        if isinstance(node, GroupNode):
            return self._classes.group._of(file, self._step, name, node)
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
            return base._wrap(base._name, base._node) if name else None
        if (node := base._node.find(path)) is None:
            return None
        above = base._name
        return base._wrap(f"/{path}" if above == "/" else f"{above}/{path}", node)

    def _make(self, name: str | bytes | None, make: Callable[[Any, str | None], Node]) -> Any:
        """The member that `make` makes, given a group's node and a path below it, or None."""
        base, path = self._resolve("" if name is None else name)
        node = make(base._node, None if name is None else path)
        return base._wrap(paths.ANONYMOUS if name is None else paths.join(base._name, path), node)

    def _opened_by_h5py(self, found: Any) -> Any:
        """For a call with access options, which only h5py's own identifier holds."""
        file = self.file
        options = {"on_gap": file._given_on_gap, "on_overlap": file._on_overlap}
        return identifiers.object_of(found.id, self._classes.file, **options)

    def __getitem__(self, name: str | bytes) -> Any:
        found = self._find(name)
        if found is None:
            raise KeyError(describe_missing(self, name))
        return found

    def get(
        self,
        name: str | bytes,
        default: Any = None,
        getclass: bool = False,
        getlink: bool = False,
        elink_mode: str | None = None,
        elink_locking: bool | str | None = None,
        elink_swmr: bool | None = None,
    ) -> Any:
        """The member, or `default` if there is none.

        With `getlink`, h5py's `HardLink`, `SoftLink` or `ExternalLink` instead. With `getclass`,
        the class of either. The other arguments are h5py's, for files that external links lead to.
        """
        access = elink_mode, elink_locking, elink_swmr
        if getlink:
            base, path = self._resolve(name)
            found = (base._node.link(path) or h5py().HardLink()) if name in self else None
        elif access != (None, None, None) and (original := self._lent_object()) is not None:
            found = original.get(name, None, False, False, *access)
            found = None if found is None else self._opened_by_h5py(found)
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

    def _names(self) -> Sequence[str]:
        self.file._check_open()
        return self._node.names()

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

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
        self.file._check_open()
        for path, node in links_below(self._node):
            if node is not None:
                result = func(path, self._wrap(paths.join(self._name, path), node))
                if result is not None:
                    return result
        return None

    def visit_links(self, func: Callable[[str], Any]) -> Any:
        """Call ``func(path)`` for every name below, links included, until it returns something."""
        self.file._check_open()
        for path, _ in links_below(self._node):
            if (result := func(path)) is not None:
                return result
        return None

    def visititems_links(self, func: Callable[[str, Any], Any]) -> Any:
        """The same with ``func(path, link)``, where the link is as `get` gives it."""
        return self.visit_links(lambda path: func(path, self.get(path, getlink=True)))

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
        self, name: str | bytes | None, track_order: bool | None = None, **options: Any
    ) -> Group:
        """Make a group, and any that are missing above it. The options are h5py's.

        With None for a name it is anonymous, and is stored only if it is assigned to a name.

        >>> f.create_group("fields/E").name
        '/fields/E'
        """
        if track_order is not None:
            options["track_order"] = track_order
        group: Group = self._make(name, lambda node, path: node.create_group(path, **options))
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
        name: str | bytes | None,
        shape: Any = None,
        dtype: DTypeLike | None = None,
        data: Any = None,
        **options: Any,
    ) -> Dataset:
        """Make a dataset from a shape and a type, or from data. `options` are h5py's.

        In BP, a name of an earlier step can be made again, with another shape. None makes an
        anonymous dataset.

        >>> E = f.create_dataset("E", (64, 64), "f4")
        >>> E[:32] = 1
        """
        warn_if_masked(data, lambda: f"{self._label}: {name!s}")
        dataset: Dataset = self._make(
            name, lambda node, path: node.create_dataset(path, shape, dtype, data, **options)
        )
        return dataset

    def _create_empty(self, name: str | bytes | None, dtype: np.dtype[Any]) -> Any:
        return self._make(name, lambda node, path: node.create_empty(path, dtype))

    def append_block(self, name: str | bytes, data: Any, **options: Any) -> Dataset:
        """Add a block to a BP local array in this step, and make the array if there is none.

        The blocks stand alone, so each may have its own extents. The options are ``dtype``,
        ``compression``, ``compression_opts`` and ``shuffle``.

        >>> f.append_block("particles/x", np.random.rand(1000))
        """
        warn_if_masked(data, lambda: f"{self._label}: {name!s}")
        dataset: Dataset = self._make(
            paths.as_text(name), lambda node, path: node.append_block(path, data, **options)
        )
        return dataset

    def require_dataset(
        self, name: str | bytes, shape: Any, dtype: DTypeLike, exact: bool = False, **options: Any
    ) -> Dataset:
        """The dataset of this name, made if there is none. TypeError if it does not fit.

        h5py's options for the chunk cache and for prefixes also apply to one that exists.
        """
        if name is None or name not in self:
            return self.create_dataset(name, shape, dtype, **options)
        if options.keys() & _ACCESS_OPTIONS and (original := self._lent_object()) is not None:
            dataset = self._opened_by_h5py(original.require_dataset(name, shape, dtype, **options))
        else:
            dataset = self[name]
        if not isinstance(dataset, Dataset):
            raise TypeError(f"{self._label}: {name!r} exists, but is not a dataset")
        shape = None if shape is None else tuple(shape) if np.iterable(shape) else (shape,)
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
        self, name: str | bytes | None, layout: Any, fillvalue: Any = None
    ) -> Dataset:
        """Make an HDF5 dataset whose cells are those of others, as a `VirtualLayout` maps them.

        >>> layout = hs.VirtualLayout((2, 100), "f8")
        >>> layout[0] = hs.VirtualSource("run0.h5", "E", (100,))
        >>> f.create_virtual_dataset("E", layout)
        """
        if self._resolve_for_edit(name or "")[0].h5py_object() is None:
            raise UnsupportedError(f"{self._label}: virtual datasets need HDF5 and a single rank")
        dataset: Dataset = self._make(
            name, lambda node, path: node.create_virtual_dataset(path, layout, fillvalue)
        )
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
            expand_soft, expand_external, expand_refs: As in h5py. From HDF5 to another format, or
                into a file that ranks share, links are always followed.
            without_attrs: Leave out the attributes.
            exclude: Members and attributes to leave out, by their paths below the source. ``*``
                stands for any text.

        >>> with hs.File("sim.bp") as sim, hs.File("fields.h5", "w") as out:
        ...     sim.copy("fields", out)
        """
        from hyperslab._objects.copying import copy_member

        original: Any = source if hasattr(source, "attrs") else self[source]
        if isinstance(dest, Group):
            if name is None and original.name is None:
                raise ValueError(f"{self._label}: the copy of an anonymous object needs a name")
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
