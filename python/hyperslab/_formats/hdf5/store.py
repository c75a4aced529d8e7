"""An HDF5 file that is open for reading."""

from __future__ import annotations

import os
from typing import Any
from weakref import WeakSet

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import CorruptFileError
from hyperslab._engine.nodes import GroupNode, Node, OpenRequest, Store
from hyperslab._formats.hdf5.h5py_calls import explained, open_file
from hyperslab._formats.hdf5.h5py_node import H5pyNode
from hyperslab._formats.hdf5.h5py_store import H5pyStore
from hyperslab._formats.hdf5.live import LiveStore, find_writer
from hyperslab._formats.hdf5.walked import WalkedGroup
from hyperslab._ranks import on_root

#: How much metadata rank 0 reads for the other ranks when they open a file together: 1 MiB.
SHARED_PAGES = 256
_readers: WeakSet[ReadStore] = WeakSet()


class ReadStore(H5pyStore):
    """Opens the file with h5py only once something needs it."""

    def __init__(self, request: OpenRequest) -> None:
        super().__init__(request)
        self._options = dict(request.h5py_options)
        self._opened: dict[str, Any] = {}
        self._live_nodes: WeakSet[H5pyNode] = WeakSet()
        #: NumPy's types by the datatype messages that mean the same bytes.
        self.unconverted_types: dict[bytes, np.dtype[Any]] = {}
        self.walker = self._open_walker(request.comm)
        root, self.writer_active, swmr = self.walker.superblock()
        if swmr:
            self.live = self._options["swmr"] = True
        self._root = None if root is None else self.walker.find(root, "")
        _readers.add(self)

    def _open_walker(self, comm: Any) -> _core.hdf5.Walker:
        def walker(pages: dict[int, bytes]) -> _core.hdf5.Walker:
            return _core.hdf5.Walker(self.storage, self.path, pages)

        if comm is None:
            return walker({})
        return walker(on_root(comm, lambda: walker({}).read_ahead(SHARED_PAGES)))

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
                return open_file(self.path, **self._options)
        except CorruptFileError as error:
            if not self.writer_active:
                raise
            raise CorruptFileError(
                f"{self.name} is marked as open for writing: its writer is still running, or the "
                f"file was not closed. If no writer is running, `h5clear -s` on a copy removes "
                f"the mark. HDF5 says: {error.__cause__}"
            ) from error

    def root(self, step: int | None) -> GroupNode:
        if self._root and len(self._root) == 2:
            return WalkedGroup(self, "", *self._root)
        return super().root(step)

    def wrap(self, identifier: Any, path: str) -> Node:
        node = super().wrap(identifier, path)
        if self.live and isinstance(node, H5pyNode) and node.store is self:
            self._live_nodes.add(node)
        return node

    def refresh(self) -> None:
        """Show what a SWMR writer has added. HDF5's own refresh fails on what is open twice."""
        if self.live:
            self._close_file()
            for node in list(self._live_nodes):
                node.reopen()
        if not self.is_linked:
            for store in self.linked.stores():
                store.refresh()

    def _close_file(self) -> None:
        if file := self._opened.pop("file", None):
            file.close()

    def close(self) -> None:
        super().close()
        self._close_file()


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
    if is_alone and (writer := find_writer(request.path)) is not None:
        return LiveStore(request, writer)
    return ReadStore(request)
