"""An HDF5 file as h5py shows it."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

from hyperslab import _core
from hyperslab._formats.base import GroupNode, Node, OpenRequest, Store
from hyperslab._formats.hdf5.h5py_calls import decode, encode, explained
from hyperslab._formats.hdf5.h5py_dataset import H5pyDataset
from hyperslab._formats.hdf5.h5py_group import H5pyGroup
from hyperslab._formats.hdf5.h5py_node import H5pyNode
from hyperslab._formats.hdf5.h5py_types import CellTypes
from hyperslab._formats.hdf5.kept import Kept
from hyperslab._formats.hdf5.layouts import Layout
from hyperslab._h5py import h5py

if TYPE_CHECKING:
    from numpy.typing import NDArray


class H5pyStore(Store):
    format = "hdf5"
    group_class = H5pyGroup
    dataset_class = H5pyDataset
    #: The file may change while it is open, so nodes keep nothing and h5py reads all cells.
    live = False

    def __init__(self, request: OpenRequest) -> None:
        super().__init__(request)
        self.cell_types = CellTypes()
        self._closed = False
        # Nodes refer to the store, so keeping them would leave closing to the garbage collector.
        self.kept: Kept[tuple[_core.Table, Layout | None]] = Kept()
        self._unnamed: dict[str, Any] = {}

    @property
    @abstractmethod
    def file(self) -> Any:
        """The open h5py.File."""

    def check_usable(self) -> None:
        if self._closed:
            raise ValueError(f"{self.name} is closed")
        self.storage.check_unchanged()

    def root(self, step: int | None) -> GroupNode:
        root: GroupNode = self.node_at("")
        return root

    def wrap(self, identifier: Any, path: str) -> H5pyNode:
        """The node for one of h5py's low-level identifiers, at an absolute path."""
        library = h5py()
        if isinstance(identifier, library.h5d.DatasetID):
            return self.dataset_class(self, identifier, path)
        if isinstance(identifier, library.h5g.GroupID):
            return self.group_class(self, identifier, path)
        return H5pyNode(self, identifier, path)

    def node_at(self, path: str) -> Any:
        """The node at an absolute path that is known to exist."""
        file = self.file
        with explained(f"{self.name}: {path or '/'}"):
            if path in self._unnamed:
                return self.wrap(self._unnamed[path], path)
            return self.wrap(h5py().h5o.open(file.id, encode(path or "/")), path)

    def dereference(self, reference: Any) -> tuple[str, Node]:
        if not isinstance(reference, h5py().Reference):
            raise TypeError(f"a name must be str or bytes, not {type(reference).__name__}")
        target = self.file[reference]
        path = decode(target.name or f"<unnamed object {hash(target.id):x}>")
        if target.name is None:
            self._unnamed[path] = target.id
        return path, self.wrap(target.id, path)

    def decode_block(self, table: _core.Table, block: int) -> NDArray[Any] | None:
        node: H5pyDataset = self.node_at(table.name)
        return node.read_block(table, block)

    def close(self) -> None:
        self._closed = True
        super().close()
        self.kept.clear()
        self._unnamed.clear()
