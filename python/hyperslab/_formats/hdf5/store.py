"""An HDF5 file that is open for reading."""

from __future__ import annotations

import os
import sys
from typing import Any
from weakref import WeakSet, WeakValueDictionary, finalize

from hyperslab import _core
from hyperslab._base.real_h5py import h5py
from hyperslab._engine.catalog import GROUP, CatalogStore
from hyperslab._engine.nodes import GroupNode, Node, OpenRequest, Store
from hyperslab._formats.hdf5.h5py_calls import explained, open_file
from hyperslab._formats.hdf5.h5py_node import H5pyNode
from hyperslab._formats.hdf5.h5py_store import H5pyStore
from hyperslab._formats.hdf5.live import LiveStore, find_writer
from hyperslab._formats.hdf5.nodes import Hdf5Dataset, Hdf5Group
from hyperslab._sources.stream import SourceStream

_readers: WeakSet[ReadStore] = WeakSet()
#: Those for which h5py holds a descriptor, the oldest first.
_holders: WeakValueDictionary[int, ReadStore] = WeakValueDictionary()


def _has_own_type_names() -> bool:
    """Then only h5py knows which records are complex numbers, and which enums are booleans."""
    if sys.modules.get("h5py") is None:
        return False
    config = h5py().get_config()
    return (config.complex_names, config.bool_names) != (("r", "i"), (b"FALSE", b"TRUE"))


class ReadStore(CatalogStore, H5pyStore):
    """Opens the file with h5py only once something needs it."""

    group_node = Hdf5Group
    dataset_node = Hdf5Dataset
    _h5py_nodes: WeakSet[H5pyNode] | None = None

    def __init__(self, request: OpenRequest) -> None:
        super().__init__(request)
        self._opened: dict[str, Any] = {}
        if self.files is None:
            _readers.add(self)

    def root(self, step: int | None) -> GroupNode:
        entry = self.catalog.find("", step)
        if entry is None or entry[0] != GROUP or self.live or _has_own_type_names():
            return H5pyStore.root(self, step)
        return Hdf5Group(self, "", step, entry)

    def catalog_now(
        self, *, with_sources: bool = False, prefix: bytes = b""
    ) -> _core.Catalog | None:
        if with_sources:
            self.flush_sources()
        return self.open_catalog(self.files, prefix) if self.live or prefix else self.catalog

    @property
    def file(self) -> Any:
        self.check_usable()
        if (file := self._opened.get("file")) is None:
            # Of two threads that get here, one file is kept; a lock would not survive a fork.
            file = self._opened.setdefault("file", self._open_file())
        return file

    def _open_file(self) -> Any:
        options = {**self._request.h5py_options, **({"swmr": True} if self.live else {})}
        with explained(self.name):
            if self.files is not None:
                file = open_file(SourceStream(self.storage, self.path), **options)
                finalize(self, file.close)  # HDF5 crashes if it meets a stream after Python's end.
                return file
            others = list(_holders.values())
            for other in others[: len(others) + 1 - _core.lend_descriptors(len(others) + 1)]:
                other.rest()
            _holders[id(self)] = self
            return open_file(self.path, **options)

    def wrap(self, identifier: Any, path: str) -> Node:
        node = super().wrap(identifier, path)
        if isinstance(node, H5pyNode) and node.store is self:
            if self._h5py_nodes is None:
                self._h5py_nodes = WeakSet()
            self._h5py_nodes.add(node)
        return node

    def refresh(self) -> None:
        """Show what a SWMR writer has added. HDF5's own refresh fails on what is open twice."""
        if self.live:
            # The mark first: once it is gone, the file has all that its writer stored.
            self.writer_active = self.writer_active and self.open_catalog(self.files).status()[2]
            self._let_go(closes=True)
        if not self.is_linked:
            for store in self.linked.stores():
                store.refresh()

    def rest(self) -> None:
        self._let_go(closes=False)

    def _let_go(self, *, closes: bool) -> None:
        """Unless it `closes`, the file stays open for as long as a user holds an object of h5py."""
        if (file := self._opened.pop("file", None)) is None:
            return
        for node in list(self._h5py_nodes or ()):
            node.release()
        if _holders.pop(id(self), None):
            _core.lend_descriptors(len(_holders))
        if closes:
            file.close()

    def close(self) -> None:
        try:
            self._let_go(closes=True)
        finally:
            super().close()


def outdate_readers(path: str) -> None:
    """This process is changing a file, so what its earlier readers know of it no longer holds."""
    real_path = os.path.realpath(path)
    for reader in list(_readers):
        if reader.path == real_path:
            reader.storage.mark_changed()


def open_store(request: OpenRequest) -> Store:
    """Open for reading. Collective if the request has a communicator."""
    # Ranks read the same bytes, and cannot see into each other's caches.
    is_alone = request.comm is None or request.comm.Get_size() == 1
    if is_alone and request.files is None and (writer := find_writer(request.path)) is not None:
        return LiveStore(request, writer)
    return ReadStore(request)
