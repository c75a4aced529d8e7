"""An HDF5 file as h5py shows it."""

from __future__ import annotations

import os
from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hyperslab import _core
from hyperslab._base import paths
from hyperslab._base.errors import UnsupportedError
from hyperslab._base.real_h5py import h5py
from hyperslab._engine.nodes import GroupNode, Node, OpenRequest, Store
from hyperslab._formats.hdf5.h5py_calls import decode, encode, explained, leads_to, writers
from hyperslab._formats.hdf5.h5py_dataset import H5pyDataset
from hyperslab._formats.hdf5.h5py_group import H5pyGroup
from hyperslab._formats.hdf5.h5py_node import H5pyNode
from hyperslab._formats.hdf5.h5py_references import ObjectPaths
from hyperslab._formats.hdf5.linked import LinkedFiles
from hyperslab._sources import locate
from hyperslab._sources.files import FileObject, Files

if TYPE_CHECKING:
    from numpy.typing import NDArray


#: They store the bytes of one file as they are.
_PLAIN_DRIVERS = ("sec2", "stdio", "direct", "log", "fileobj")
_INHERITED_OPTIONS = ("libver", "locking", "swmr", "rdcc_nslots", "rdcc_nbytes", "rdcc_w0")


class H5pyStore(Store):
    """If it is `live`, nodes keep nothing, and h5py reads all cells."""

    group_class = H5pyGroup
    dataset_class = H5pyDataset

    def __init__(self, request: OpenRequest) -> None:
        super().__init__(request)
        self._unnamed: dict[str, Any] = {}
        self._request = request
        self._file_number: object = None

    @cached_property
    def linked(self) -> LinkedFiles:
        return LinkedFiles(self)

    @cached_property
    def _object_paths(self) -> ObjectPaths:
        return ObjectPaths()

    @property
    @abstractmethod
    def file(self) -> Any:
        """The open h5py.File."""

    def check_usable(self) -> None:
        if self.is_closed:
            raise ValueError(f"{self.name} is closed")
        self.storage.check_unchanged()

    def root(self, step: int | None) -> GroupNode:
        root: GroupNode = self.node_at("")
        return root

    def catalog_now(
        self, *, with_sources: bool = False, prefix: bytes = b""
    ) -> _core.Catalog | None:
        """The core's view of the file as it is now. None if its driver keeps it out of sight."""
        file = self.file
        if file.driver not in (*_PLAIN_DRIVERS, *(() if self.writable else ["core"])):
            return None
        if self._request.handle is not None and not self.has_path:
            return None
        if with_sources:
            self.flush_sources()
        self.flush_for_core()
        stream = self._request.file_object
        return self.open_catalog(None if stream is None else FileObject(self.name, stream), prefix)

    def flush_for_core(self) -> None:
        """Put into the file what HDF5 still holds in its caches."""
        raise NotImplementedError

    def open_catalog(self, files: Files | None, prefix: bytes = b"") -> _core.Catalog:
        """A new one, which takes no notice of a writer's mark. `prefix` is a dataset's."""
        path = self.path if files else os.path.realpath(self.path)
        storage = _core.Storage(self.name, files, prefix)
        catalog = _core.Catalog(storage, self.format.name, path, 1, True)
        catalog.refresh(catalog.load(False))
        return catalog

    @staticmethod
    def flush_sources() -> None:
        """A virtual dataset may take cells from files that this process is still writing."""
        for handle, _ in writers():
            h5py().h5f.flush(handle)

    def wrap(self, identifier: Any, path: str) -> Node:
        """The node for one of h5py's low-level identifiers, found at an absolute path.

        If that path passes an external link, the node is one of the linked file's own store.
        """
        library = h5py()
        if identifier.fileno != self._file_number:
            self._file_number = self.file.id.fileno
            if identifier.fileno != self._file_number:
                return self._linked_node(identifier)
        if isinstance(identifier, library.h5d.DatasetID):
            return self.dataset_class(self, identifier, path)
        if isinstance(identifier, library.h5g.GroupID):
            return self.group_class(self, identifier, path)
        return H5pyNode(self, identifier, path)

    def node_of(self, identifier: Any) -> tuple[str, Node]:
        if isinstance(identifier, h5py().h5f.FileID):
            return "/", self.root(None)
        path = decode(path_in_own_file(identifier) or paths.ANONYMOUS)
        if path == paths.ANONYMOUS:
            path += f"{identifier.id:x}"
            self._unnamed[path] = identifier
        return path, self.wrap(identifier, path)

    def _linked_node(self, identifier: Any) -> Node:
        name = os.fsdecode(h5py().h5f.get_name(identifier))
        if self.filesystem is not None:
            raise UnsupportedError(f"{self.name}: HDF5 follows this link to {name} only on a disk")
        store = self.linked_store(name)
        root = store.root(None)
        path = paths.relative(decode(path_in_own_file(identifier)))
        node = root.find(path) if path else root
        assert node is not None
        return node

    def linked_store(self, path: str) -> H5pyStore:
        """That of a file which an external link has led to."""
        return self.linked.store_of(path, self._open_linked)

    def _open_linked(self, name: str) -> H5pyStore:
        """By this rank alone, and as HDF5 has opened it."""
        from hyperslab._formats import open_store

        request = self._request
        options = {k: v for k, v in request.h5py_options.items() if k in _INHERITED_OPTIONS}
        mode = "r+" if self.writable else "r"
        choices = {key: getattr(request, key) for key in ("on_gap", "on_overlap", "threads")}
        store = open_store(
            name,
            *locate(name, self.filesystem),
            mode,
            self.format.name,
            comm=None,
            h5py_options=options,
            **choices,
        )
        assert isinstance(store, H5pyStore)
        return store

    def keep_while_linked(self) -> None:
        """Keep it open until the file that linked to it closes, even if no object uses it."""
        if self.is_linked:
            self.linked.keep(self)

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
        file = self.file.id
        if (target := h5py().h5r.dereference(reference, file)) is None:
            raise ValueError(f"{self.name}: a null reference points to no object")
        name = self._object_paths.of(target, file, may_change=self.live)
        path = decode(name or f"<unnamed object {hash(target):x}>")
        if name is None:
            self._unnamed[path] = target
        return path, self.wrap(target, path)

    def decode_block(self, table: _core.Table, block: int) -> NDArray[Any] | None:
        node: H5pyDataset = self.node_at(table.name)
        return node.read_block(table, block)

    def close(self) -> None:
        super().close()
        self._unnamed.clear()
        if "linked" in vars(self):
            self.linked.close(self)


def path_in_own_file(identifier: Any) -> Any:
    """After a soft link, HDF5 tells the path that was asked for, which is the linking file's."""
    library = h5py()
    path = library.h5i.get_name(identifier)
    if path is None or leads_to(identifier, path, identifier):
        return path
    reference = library.h5r.create(identifier, b".", library.h5r.OBJECT)
    return library.h5r.get_name(reference, identifier)
