"""The groups and datasets that the core finds in an HDF5 file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import CorruptFileError, Error
from hyperslab._base.paths import MAX_LINKS, join, relative
from hyperslab._base.real_h5py import h5py
from hyperslab._engine.catalog import DECLINED, CatalogDataset, CatalogGroup, CatalogNode
from hyperslab._engine.nodes import GroupNode, Node
from hyperslab._formats.hdf5.gaps import on_gap_default
from hyperslab._formats.hdf5.h5py_group import BrokenLinkError
from hyperslab._formats.hdf5.h5py_indexing import region_index
from hyperslab._formats.hdf5.properties import declared_encoding, filter_property

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._core import Entry, Link
    from hyperslab._formats.hdf5.store import ReadStore

_HARD, _SOFT, _EXTERNAL = range(3)
_UNLIMITED = 2**64 - 1


class _Hdf5Node(CatalogNode):
    __slots__ = ()

    store: ReadStore

    def fallback(self) -> Any:
        """The same object as h5py finds it."""
        if self._own is None:
            self._own = self.store.node_at(f"/{self.path}" if self.path else "")
        return self._own

    def h5py_object(self) -> Any:
        return self.fallback().h5py_object()

    def attributes(self) -> Mapping[str, Any]:
        if self._attributes is None:
            self._attributes = _Attributes(self.store, self.path)
        return self._attributes

    def attribute_dtype(self, name: str) -> Any:
        return self.fallback().attribute_dtype(name)

    @property
    def is_closed(self) -> bool:  # type: ignore[override]
        return self._own is not None and self._own.is_closed

    def identity(self) -> object:
        return self.store.path, self._entry[1]


class _Attributes(Mapping[str, Any]):
    """Looks up single names until all are asked for. One unreadable value spoils no other."""

    __slots__ = ("_has_all", "_path", "_store", "_values")

    def __init__(self, store: ReadStore, path: str) -> None:
        self._store, self._path = store, path
        self._values: dict[str, Any] = {}
        self._has_all = False

    def _all(self) -> dict[str, Any]:
        if not self._has_all:
            self._values = self._store.catalog.attributes(self._path, None)
            self._has_all = True
        return self._values

    def _stored(self, name: str) -> Any:
        value = self._values.get(name)
        if value is None and not self._has_all:
            value = self._store.catalog.attribute(self._path, name, None)
            if value is not None:
                self._values[name] = value
        return value

    def __getitem__(self, name: str) -> Any:
        value = self._stored(name)
        if value is NotImplemented:
            self._store.catalog.attribute(self._path, name, None)  # raises if it is damaged
            return self._store.node_at(f"/{self._path}").attributes()[name]
        if value is None:
            raise KeyError(name)
        return h5py().Empty(value) if isinstance(value, np.dtype) else value

    def __contains__(self, name: object) -> bool:
        try:
            return isinstance(name, str) and self._stored(name) is not None
        except Error:
            return name in self._all()

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._values) if self._has_all else self._store.catalog.count(self._path, True)


class Hdf5Group(_Hdf5Node, CatalogGroup):
    __slots__ = ()

    def count(self) -> int:
        return self.store.catalog.count(self.path, False)

    def beyond(self, path: str, entry: Entry, links_left: int = MAX_LINKS) -> Node | None:
        if entry[0] == DECLINED:
            declined: Node | None = self.fallback().find(path)
            return declined
        assert entry[3] is not None
        _, file, target, rest, found = entry[3]
        node, cause = None, ""
        try:
            if found is not None and links_left:
                node = _from_root(self.store.linked_store(found), relative(target), links_left - 1)
        except (CorruptFileError, OSError) as error:
            cause = f": {error}"
        if node is None:
            raise BrokenLinkError(
                f"{self.store.name}: /{join(self.path, path)} links to {target} in the file "
                f"{file}, which is missing, unreadable or has no such object{cause}"
            )
        return node if not rest else node.find(rest) if isinstance(node, GroupNode) else None

    def _last_link(self, path: str) -> Link | tuple[GroupNode, str] | None:
        """Or else the group of another kind that is to say, and the name in it."""
        parent, _, name = path.rpartition("/")
        try:
            holder = self.find(parent) if parent else self
        except BrokenLinkError:
            return None
        if isinstance(holder, Hdf5Group):
            return holder.store.catalog.link(join(holder.path, name), None)
        return (holder, name) if isinstance(holder, GroupNode) else None

    def contains(self, path: str) -> bool:
        link = self._last_link(path)
        return link is not None and (len(link) > 2 or link[0].contains(link[1]))

    def is_link(self, path: str) -> bool:
        link = self._last_link(path)
        return link is not None and (
            link[0] != _HARD if len(link) > 2 else link[0].is_link(link[1])
        )

    def link(self, path: str) -> Any:
        link = self._last_link(path)
        if link is None or len(link) == 2:
            return link and link[0].link(link[1])
        if link[0] == _SOFT:
            return h5py().SoftLink(link[2])
        return h5py().ExternalLink(link[1], link[2]) if link[0] == _EXTERNAL else None

    def dereference(self, reference: Any) -> tuple[str, Node]:
        path, node = self.store.dereference(reference)
        if path.startswith("/"):
            node = _from_root(self.store, relative(path), MAX_LINKS) or node
        return path, node


def _from_root(store: Any, path: str, links_left: int) -> Node | None:
    root: GroupNode = store.root(None)
    if path and isinstance(root, Hdf5Group):
        entry = store.catalog.find(path, None)
        if entry is not None and entry[3] is not None:
            return root.beyond(path, entry, links_left)
    return root.find(path) if path else root


class Hdf5Dataset(_Hdf5Node, CatalogDataset):
    __slots__ = ()

    def converted(self, stored: NDArray[Any]) -> NDArray[Any]:
        return self.store.catalog.convert(self._entry[1], stored)

    def load_table(self, index: bytes) -> Any:
        if self.has_index and not self.chunks:
            self.store.flush_sources()
        return super().load_table(index)

    def dimension_scales(self) -> list[list[str]]:
        return self.store.catalog.scales(self.path)

    def default_on_gap(self) -> str:
        return on_gap_default(self, self.declares_fill, self.has_storage)

    def text_encoding(self) -> str | None:
        return declared_encoding(self.dtype)

    def plain_index(self, key: Any) -> Any:
        return region_index(self, key)

    def storage_property(self, name: str) -> Any:
        if name == "chunks":
            return self.chunks or None
        limits, filters, fill, external, is_virtual = self.store.catalog.storage_options(
            self._entry[1]
        )
        if name == "maxshape":
            return tuple(None if n == _UNLIMITED else n for n in limits) or self.shape
        if name == "fillvalue":
            cell = fill or bytes(self.lazy_table().dtype.itemsize)
            return self.converted(np.frombuffer(bytearray(cell), (np.void, len(cell))))[0]
        if name == "external":
            return external or None
        return is_virtual if name == "is_virtual" else filter_property(name, dict(filters))
