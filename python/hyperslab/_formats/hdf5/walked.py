"""The groups and datasets that the core's walker understands.

Files may hold millions of these, so finding one costs one call of the core and one small object.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._engine.nodes import DatasetNode, GroupNode, Node
from hyperslab._formats.hdf5.gaps import on_gap_default
from hyperslab._formats.hdf5.h5py_dataset import H5pyDataset
from hyperslab._formats.hdf5.h5py_indexing import region_index
from hyperslab._formats.hdf5.kept import FEW_BLOCKS
from hyperslab._ranks.agreement import on_root_if_needed

if TYPE_CHECKING:
    from hyperslab._formats.hdf5.store import ReadStore


class WalkedNode(Node):
    __slots__ = ("_h5py_node", "address", "has_attributes", "path", "store")
    store: ReadStore
    #: Absolute, and empty for the root.
    path: str
    address: int
    has_attributes: bool
    _h5py_node: Any

    def h5py_node(self) -> Any:
        """The same object as a node of h5py's, for what the walker does not read."""
        if self._h5py_node is None:
            self._h5py_node = self.store.node_at(self.path)
        return self._h5py_node

    def attributes(self) -> Mapping[str, Any]:
        return self.h5py_node().attributes() if self.has_attributes else {}

    def own_path(self) -> str:
        return self.path or "/"

    def identity(self) -> object:
        return self.store.path, self.address

    def h5py_object(self) -> Any:
        return self.h5py_node().h5py_object()


class WalkedGroup(WalkedNode, GroupNode):
    __slots__ = ()

    def __init__(self, store: ReadStore, path: str, address: int, has_attributes: bool) -> None:
        self.store = store
        self.path = path
        self.address = address
        self.has_attributes = has_attributes
        self._h5py_node = None

    def names(self) -> Sequence[str]:
        return self.store.walker.names(self.address)

    def find(self, path: str) -> Node | None:
        store = self.store
        found = store.walker.find(self.address, path)
        if not found:
            return None if found is None else self.h5py_node().find(path)
        if len(found) == 2:
            return WalkedGroup(store, f"{self.path}/{path}", *found)
        if type(found[3]) is bytes:
            return self._dataset_of_other_type(path, found)
        return WalkedDataset(store, f"{self.path}/{path}", found)

    def _dataset_of_other_type(self, path: str, found: tuple[Any, ...]) -> Node | None:
        """h5py is asked once per file what a datatype message means."""
        types, message = self.store.unconverted_types, found[3]
        dtype = types.get(message)
        if dtype is None:
            h5py_node: Node | None = self.h5py_node().find(path)
            if not isinstance(h5py_node, H5pyDataset) or not h5py_node.cell_type.unconverted:
                return h5py_node
            dtype = types[message] = h5py_node.dtype
        return WalkedDataset(self.store, f"{self.path}/{path}", (*found[:3], dtype, *found[4:]))

    def contains(self, path: str) -> bool:
        found = self.store.walker.find(self.address, path)
        return found is not None and bool(found or self.h5py_node().contains(path))

    def link(self, path: str) -> Any:
        declined = self.store.walker.find(self.address, path) == ()
        return self.h5py_node().link(path) if declined else None

    def dereference(self, reference: Any) -> tuple[str, Node]:
        return self.store.dereference(reference)


class WalkedDataset(WalkedNode, DatasetNode):
    __slots__ = ("_chunks", "_declares_fill", "_has_storage", "_table", "dtype", "shape")

    def __init__(self, store: ReadStore, path: str, found: tuple[Any, ...]) -> None:
        self.store = store
        self.path = path
        (
            self.address,
            self.has_attributes,
            self.shape,
            self.dtype,
            self._chunks,
            self._has_storage,
            self._declares_fill,
        ) = found
        self._h5py_node = None
        kept = store.kept.get(path) if self._chunks else None
        self._table: _core.Table | None = kept[0] if kept else None

    def table(self) -> _core.Table:
        return self._build_table(None) if self._table is None else self._table

    def shared_table(self, comm: Any) -> _core.Table:
        index = None
        if self._chunks:
            walker = self.store.walker
            index = on_root_if_needed(
                comm, self._table is None, lambda: walker.chunk_index(self.address)
            )
        return self._build_table(index) if self._table is None else self._table

    def _build_table(self, index: Any) -> _core.Table:
        table = self._table = self.store.walker.table(self.address, self.path, self.dtype, index)
        if self._chunks and len(table) > FEW_BLOCKS:
            self.store.kept.put(self.path, (table, None), len(table))
        return table

    def default_on_gap(self) -> str:
        return on_gap_default(self, self._declares_fill, self._has_storage)

    def plain_index(self, key: Any) -> Any:
        return region_index(self, key)

    def storage_property(self, name: str) -> Any:
        if name == "chunks":
            return self._chunks or None
        if name == "fillvalue" and not self._declares_fill:
            return np.zeros((), self.dtype)[()]
        if name in ("external", "is_virtual") or not (self._chunks or name == "fillvalue"):
            return super().storage_property(name)
        return self.h5py_node().storage_property(name)
