"""An HDF5 file that is open for reading."""

from __future__ import annotations

import os
from typing import Any
from weakref import WeakSet, finalize

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import CorruptFileError, UnfinishedError
from hyperslab._engine.catalog import CatalogDataset, CatalogStore
from hyperslab._engine.nodes import Node, OpenRequest, Store
from hyperslab._formats.hdf5.gaps import on_gap_default
from hyperslab._formats.hdf5.h5py_calls import explained, open_file
from hyperslab._formats.hdf5.h5py_indexing import region_index
from hyperslab._formats.hdf5.h5py_node import H5pyNode
from hyperslab._formats.hdf5.h5py_store import H5pyStore
from hyperslab._formats.hdf5.live import LiveStore, find_writer
from hyperslab._sources.stream import SourceStream

_readers: WeakSet[ReadStore] = WeakSet()


class ReadStore(CatalogStore, H5pyStore):
    """Opens the file with h5py only once something needs it."""

    def __init__(self, request: OpenRequest) -> None:
        super().__init__(request)
        self._options = {**request.h5py_options, **({"swmr": True} if self.live else {})}
        self._opened: dict[str, Any] = {}
        self._live_nodes: WeakSet[H5pyNode] = WeakSet()
        #: NumPy's types by the datatype messages that mean the same bytes.
        self._unconverted_types: dict[bytes, np.dtype[Any]] = {}
        if self.files is None:
            _readers.add(self)

    @property
    def file(self) -> Any:
        self.check_usable()
        if not self._opened:
            # Of two threads that get here, one file is kept; a lock would not survive a fork.
            self._opened.setdefault("file", self._open_file())
        return self._opened["file"]

    def _open_file(self) -> Any:
        try:
            with explained(self.name):
                if self.files is None:
                    return open_file(self.path, **self._options)
                file = open_file(SourceStream(self.storage, self.path), **self._options)
                finalize(self, file.close)  # HDF5 crashes if it meets a stream after Python's end.
                return file
        except CorruptFileError as error:
            if not self.writer_active:
                raise
            raise UnfinishedError(
                f"{self.name} is marked as open for writing: its writer is still running, or the "
                f"file was not closed. If no writer is running, `h5clear -s` on a copy removes "
                f"the mark. HDF5 says: {error.__cause__}"
            ) from error

    def fallback_node(self, path: str) -> Any:
        return self.node_at(f"/{path}" if path else "")

    def shown_dtype(self, node: CatalogDataset, stored: Any) -> np.dtype[Any] | None:
        """h5py is asked once per file what a datatype message means."""
        if type(stored) is not bytes:
            return stored  # type: ignore[no-any-return]
        if stored not in self._unconverted_types and node.fallback().cell_type.unconverted:
            self._unconverted_types[stored] = node.fallback().dtype
        return self._unconverted_types.get(stored)

    def default_on_gap(self, node: CatalogDataset) -> str:
        return on_gap_default(node, node.declares_fill, node.has_storage)

    def plain_index(self, node: CatalogDataset, key: Any) -> Any:
        return region_index(node, key)

    def storage_property(self, node: CatalogDataset, name: str) -> Any:
        """Only chunks can have filters or grow."""
        may_differ = node.declares_fill if name == "fillvalue" else bool(node.chunks)
        if may_differ and name not in ("chunks", "external", "is_virtual"):
            return node.fallback().storage_property(name)
        return super().storage_property(node, name)

    def wrap(self, identifier: Any, path: str) -> Node:
        node = super().wrap(identifier, path)
        if self.live and isinstance(node, H5pyNode) and node.store is self:
            self._live_nodes.add(node)
        return node

    def refresh(self) -> None:
        """Show what a SWMR writer has added. HDF5's own refresh fails on what is open twice."""
        if self.live:
            # The mark first: once it is gone, the file has all that its writer stored.
            self.writer_active = self.writer_active and self._is_still_marked()
            self._close_file()
            for node in list(self._live_nodes):
                node.reopen()
        if not self.is_linked:
            for store in self.linked.stores():
                store.refresh()

    def _is_still_marked(self) -> bool:
        anew = _core.Catalog(_core.Storage(self.name, self.files), self.format.name, self.path, 1)
        anew.refresh(anew.load(False))
        return anew.status()[2]

    def rest(self) -> None:
        # h5py closes the file once no node has an identifier in it.
        self._opened.clear()
        self.tables.clear()

    def _close_file(self) -> None:
        if file := self._opened.pop("file", None):
            file.close()

    def close(self) -> None:
        try:
            self._close_file()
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
