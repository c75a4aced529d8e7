"""The groups and datasets of the core's catalogue, in any format.

Files may hold millions of these, so finding one costs one call of the core and one small object.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from hyperslab import _core
from hyperslab._base.paths import join
from hyperslab._base.policy import Policy
from hyperslab._base.selection import select
from hyperslab._engine.nodes import DatasetNode, GroupNode, Node, OpenRequest, Store
from hyperslab._engine.reading import read_table
from hyperslab._engine.table_cache import FEW_BLOCKS
from hyperslab._ranks.agreement import on_root, on_root_if_needed

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._core import Description, Entry

GROUP, DATASET, DECLINED = range(3)


class Names(Protocol):
    """The part of a catalogue that a format may show in its own way."""

    def find(self, path: str, step: int | None, /) -> Entry | None: ...
    def kind(self, path: str, step: int | None, /) -> int | None: ...
    def members(self, path: str, step: int | None, /) -> list[str]: ...
    def attributes(self, path: str, step: int | None, /) -> dict[str, Any]: ...


class CatalogStore(Store):
    """A file that is open for reading. A subclass adds what only the format's library knows."""

    def __init__(self, request: OpenRequest) -> None:
        super().__init__(request)
        self._comm = request.comm
        self._refreshing = threading.RLock()
        self.catalog = request.catalog or _core.Catalog(
            self.storage, self.format.name, self.path, request.threads
        )
        self.names: Names = self.catalog
        if request.catalog is None:
            self._load()
        self._take_up()
        if self.format.holds_one_array:  # A file whose array cannot be had is not opened.
            self.names.find(self.names.members("", None)[0], None)

    def _load(self) -> None:
        for_others = self._comm is not None and self._comm.Get_size() > 1
        self.catalog.refresh(on_root(self._comm, lambda: self.catalog.load(for_others)))

    def _take_up(self) -> None:
        """What the catalogue has loaded."""
        self.format_name, self.step_count, self.writer_active, self.live, damage = (
            self.catalog.status()
        )
        self.damage = damage or None

    def refresh(self) -> None:
        if self.format.has_steps:
            with self._refreshing:
                self._load()
                self._take_up()
                self.tables.clear()

    def root(self, step: int | None) -> GroupNode:
        entry = self.names.find("", step)
        assert entry is not None
        root: GroupNode = (
            CatalogGroup(self, "", step, entry) if entry[0] == GROUP else self.fallback_node("")
        )
        return root

    def close(self) -> None:
        super().close()
        self.catalog.close()

    def fallback_node(self, path: str) -> Any:
        """The node of the format's own library at a path that exists, if it has such nodes."""
        return None

    def shown_dtype(self, node: CatalogDataset, stored: Any) -> np.dtype[Any] | None:
        """The type of a dataset, given the catalogue's. None declines the dataset."""
        dtype: np.dtype[Any] = stored
        return dtype

    # The rest answers the methods of `DatasetNode` that have these names.

    def default_on_gap(self, node: CatalogDataset) -> str:
        return "raise"

    def plain_index(self, node: CatalogDataset, key: Any) -> Any:
        return key

    def storage_property(self, node: CatalogDataset, name: str) -> Any:
        if name in ("chunks", "compression"):
            return getattr(node, name) or None
        return DatasetNode.storage_property(node, name)


class CatalogNode(Node):
    __slots__ = ("_entry", "_fallback", "path", "store", "view")

    store: CatalogStore

    def __init__(self, store: CatalogStore, path: str, view: int | None, entry: Entry) -> None:
        self.store = store
        #: Relative, and empty for the root.
        self.path = path
        #: A step, or None for the union of all.
        self.view = view
        self._entry = entry
        self._fallback: Any = None

    def fallback(self) -> Any:
        """The same object as the format's own library finds it, or None."""
        if self._fallback is None:
            self._fallback = self.store.fallback_node(self.path)
        return self._fallback

    def attributes(self) -> Mapping[str, Any]:
        if self._entry[3]:
            declined: Mapping[str, Any] = self.fallback().attributes()
            return declined
        return self.store.names.attributes(self.path, self.view)

    def identity(self) -> object:
        return (self.store.path, self._entry[1]) if self.store.format.has_links else None

    def own_path(self) -> str:
        return f"/{self.path}"

    def h5py_object(self) -> Any:
        fallback = self.fallback()
        return None if fallback is None else fallback.h5py_object()


class CatalogGroup(CatalogNode, GroupNode):
    __slots__ = ()

    def names(self) -> Sequence[str]:
        return self.store.names.members(self.path, self.view)

    def find(self, path: str) -> Node | None:
        store, full = self.store, join(self.path, path)
        entry = store.names.find(full, self.view)
        if entry is None:
            return None
        if entry[0] == GROUP:
            return CatalogGroup(store, full, self.view, entry)
        if entry[0] == DATASET:
            if entry[4] is None:
                return _UndescribedDataset(store, full, self.view, entry)
            node = CatalogDataset(store, full, self.view, entry)
            return node if node.adopt(entry[4]) else node.fallback()
        declined: Node | None = self.fallback().find(path)
        return declined

    def _kind(self, path: str) -> int | None:
        return self.store.names.kind(join(self.path, path), self.view)

    def contains(self, path: str) -> bool:
        kind = self._kind(path)
        return bool(self.fallback().contains(path)) if kind == DECLINED else kind is not None

    def link(self, path: str) -> Any:
        may_be_link = self.store.format.has_links and self._kind(path) == DECLINED
        return self.fallback().link(path) if may_be_link else None

    def dereference(self, reference: Any) -> tuple[str, Node]:
        fallback: GroupNode | None = self.fallback()
        return fallback.dereference(reference) if fallback else super().dereference(reference)


#: What a catalogue says about a dataset.
_DESCRIBED = (
    "shape",
    "dtype",
    "chunks",
    "compression",
    "has_storage",
    "declares_fill",
    "core_reads",
)


class CatalogDataset(CatalogNode, DatasetNode):
    __slots__ = ("_table", *_DESCRIBED)

    chunks: tuple[int, ...]
    compression: str
    has_storage: bool
    declares_fill: bool
    _table: _core.Table | None

    def adopt(self, description: Description) -> bool:
        """False if its type is one that only the format's own library reads."""
        self._table = None
        self.shape, stored, self.chunks, self.compression, self.has_storage, self.declares_fill = (
            description
        )
        if (dtype := self.store.shown_dtype(self, stored)) is None:
            return False
        self.dtype, self.core_reads = dtype, dtype.itemsize > 0 and not dtype.hasobject
        return True

    @property
    def step(self) -> int | None:  # type: ignore[override]
        return self._entry[2]

    @property
    def is_local(self) -> bool:  # type: ignore[override]
        return self.shape is None

    def table(self, index: bytes = b"") -> _core.Table:
        """`index` is the file's index of the chunks, if another rank has read it."""
        if (table := self._table) is None:
            store, (_, number, step, _, description) = self.store, self._entry
            may_be_kept = step is not None or self.chunks
            if not may_be_kept or (table := store.tables.get((self.path, step))) is None:
                is_declined = description is not None and type(description[1]) is bytes
                dtype = self.dtype if is_declined else None
                table = store.catalog.table(number, step, self.path, index, dtype)
                if step is not None or (self.chunks and len(table) > FEW_BLOCKS):
                    store.tables.put((self.path, step), table, len(table))
            self._table = table
        return table

    def shared_table(self, comm: Any) -> _core.Table:
        store, (_, number, step, _, description) = self.store, self._entry
        if comm is None or description is None or not self.chunks:
            return self.table()
        lacks = self._table is None and store.tables.get((self.path, step)) is None
        index = on_root_if_needed(comm, lacks, lambda: store.catalog.read_index(number))
        return self.table(index or b"")

    def tables(self, steps: Iterable[int]) -> list[_core.Table]:
        if self.step is None:
            return super().tables(steps)
        return self.store.catalog.tables(self._entry[1], list(steps), self.path)

    def listed_blocks(self) -> _core.Table:
        if self.step is None or self.shape != ():
            return self.table()
        return self.store.catalog.all_blocks(self._entry[1], self.step, self.path)

    def steps(self) -> tuple[int, ...]:
        return tuple(self.store.catalog.steps(self._entry[1]))

    def at_step(self, step: int) -> DatasetNode:
        if self.step is None:
            return self
        kind, number, _, declines_attributes, _ = self._entry
        return _UndescribedDataset(
            self.store, self.path, step, (kind, number, step, declines_attributes, None)
        )

    def read_fallback(self, key: Any) -> Any:
        return self._cells(self.table())[key]

    def read_fallback_block(self, block: int) -> NDArray[Any]:
        return self._cells(self.listed_blocks().single_block(block))

    def _cells(self, table: _core.Table) -> NDArray[Any]:
        """A table has strings padded to one length, and cells of no bytes need no reading."""
        if not self.dtype.itemsize:
            return np.empty(table.shape, self.dtype)
        policy = Policy("raise", "last", None, 1)
        padded = read_table(table, table.dtype, select(..., table.shape), None, policy)
        return np.asarray(padded).astype(self.dtype)

    def text_encoding(self) -> str | None:
        fallback: DatasetNode | None = self.fallback()
        return fallback.text_encoding() if fallback else super().text_encoding()

    def default_on_gap(self) -> str:
        return self.store.default_on_gap(self)

    def plain_index(self, key: Any) -> Any:
        return self.store.plain_index(self, key)

    def storage_property(self, name: str) -> Any:
        return self.store.storage_property(self, name)


class _UndescribedDataset(CatalogDataset):
    """Describing it takes a look at its blocks, which waits until that is needed."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name == "_table":
            return None
        if name not in _DESCRIBED:
            raise AttributeError(name)
        self.adopt(self.store.catalog.describe(self._entry[1], self._entry[2] or 0, self.path))
        return getattr(self, name)
