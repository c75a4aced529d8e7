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
from hyperslab._base.text_cells import from_padded
from hyperslab._engine.nodes import DatasetNode, GroupNode, Node, OpenRequest, Store
from hyperslab._engine.reading import read_table
from hyperslab._ranks.agreement import on_root, on_root_if_needed

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._core import Description, Entry

GROUP, DATASET, DECLINED, ELSEWHERE = range(4)


class Names(Protocol):
    """The part of a catalogue that a format may show in its own way."""

    def find(self, path: str, step: int | None, /) -> Entry | None: ...
    def kind(self, path: str, step: int | None, /) -> int | None: ...
    def members(self, path: str, step: int | None, /) -> list[str]: ...
    def attributes(self, path: str, step: int | None, /) -> dict[str, Any]: ...


class CatalogStore(Store):
    """A file that is open for reading. A subclass adds what only the format's library knows."""

    group_node: type[CatalogGroup]
    dataset_node: type[CatalogDataset]

    def __init__(self, request: OpenRequest) -> None:
        super().__init__(request)
        self._comm = request.comm
        self._refreshing = threading.RLock()
        self._steps: dict[int, list[int]] = {}
        self.threads = request.threads
        # As in HDF5, only a local file is refused for a writer's mark.
        self.catalog = request.catalog or _core.Catalog(
            self.storage, self.format.name, self.path, request.threads, self.files is not None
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
        return self.group_node(self, "", step, entry)

    def steps_of(self, number: int) -> Sequence[int]:
        """Those of a dataset. They are kept, since loops ask again for each of them."""
        with self._refreshing:
            steps = self._steps.setdefault(number, [])
            steps += self.catalog.later_steps(number, len(steps))
        return steps

    def close(self) -> None:
        super().close()
        self.catalog.close()

    def shown_dtype(self, node: CatalogDataset, stored: np.dtype[Any]) -> np.dtype[Any]:
        """The type of a dataset that is described at its first use, given the catalogue's."""
        return stored

    def is_empty(self, node: CatalogDataset) -> bool:
        """Whether an array without cells stands for h5py's `Empty`."""
        return False

    def attribute_dtype(self, node: CatalogNode, name: str) -> np.dtype[Any]:
        """As `Node.attribute_dtype`."""
        return Node.attribute_dtype(node, name)

    def storage_property(self, node: CatalogDataset, name: str) -> Any:
        """As `DatasetNode.storage_property`."""
        if name in ("chunks", "compression"):
            return getattr(node, name) or None
        return DatasetNode.storage_property(node, name)


class CatalogNode(Node):
    __slots__ = ("_attributes", "_entry", "_own", "path", "store", "view")

    store: CatalogStore

    def __init__(self, store: CatalogStore, path: str, view: int | None, entry: Entry) -> None:
        self.store = store
        #: Relative, and empty for the root.
        self.path = path
        #: A step, or None for the union of all.
        self.view = view
        self._entry = entry
        # For a format's own nodes to keep.
        self._own: Any = None
        self._attributes: Mapping[str, Any] | None = None

    def attributes(self) -> Mapping[str, Any]:
        return self.store.names.attributes(self.path, self.view)

    def attribute_dtype(self, name: str) -> np.dtype[Any]:
        return self.store.attribute_dtype(self, name)

    def identity(self) -> object:
        return self.view, self.path

    def own_path(self) -> str:
        return f"/{self.path}"


class CatalogGroup(CatalogNode, GroupNode):
    __slots__ = ()

    def names(self) -> Sequence[str]:
        return self.store.names.members(self.path, self.view)

    def find(self, path: str) -> Node | None:
        store, full = self.store, f"{self.path}/{path}" if self.path else path
        entry = store.names.find(full, self.view)
        if entry is None:
            return None
        if entry[0] == GROUP:
            return store.group_node(store, full, self.view, entry)
        if entry[0] != DATASET:
            return self.beyond(path, entry)
        if entry[4] is None:
            return _UndescribedDataset(store, full, self.view, entry)
        node = store.dataset_node(store, full, self.view, entry)
        node.adopt(entry[4])
        return node

    def beyond(self, path: str, entry: Entry) -> Node | None:
        """What the catalogue declines or finds elsewhere, in a format where it may."""
        raise NotImplementedError

    def contains(self, path: str) -> bool:
        return self.store.names.kind(join(self.path, path), self.view) is not None


#: What a catalogue says about a dataset.
_DESCRIBED = (
    "shape",
    "dtype",
    "chunks",
    "compression",
    "has_storage",
    "declares_fill",
    "has_index",
    "core_reads",
)


class CatalogDataset(CatalogNode, DatasetNode):
    __slots__ = ("_table", *_DESCRIBED)

    chunks: tuple[int, ...]
    compression: str
    has_storage: bool
    declares_fill: bool
    has_index: bool
    _table: _core.Table | None

    def adopt(self, description: Description) -> None:
        (
            self.shape,
            self.dtype,
            self.chunks,
            self.compression,
            self.has_storage,
            self.declares_fill,
            self.has_index,
            self.core_reads,
            self._table,
        ) = description

    @property
    def step(self) -> int | None:  # type: ignore[override]
        return self._entry[2]

    @property
    def is_local(self) -> bool:  # type: ignore[override]
        return self.shape is None and not self.store.is_empty(self)

    def lazy_table(self) -> _core.Table:
        if (table := self._table) is None:
            table = self._table = self.load_table(b"")
        return table

    def table(self) -> _core.Table:
        return self.lazy_table().whole()

    def load_table(self, index: bytes) -> _core.Table:
        """`index` is what another rank has read of the file's index, if any."""
        store, (_, number, step, _, _) = self.store, self._entry
        if step is None and not self.has_index:
            return store.catalog.table(number, step, self.path, index)
        table: _core.Table | None = None if index else store.tables.get((self.path, step))
        if table is None:
            table = store.catalog.table(number, step, self.path, index)
            store.tables.put((self.path, step), table)
        return table

    def shared_table(self, comm: Any) -> _core.Table:
        if comm is None or self._entry[4] is None or not self.has_index:
            return self.table()
        store, (_, number, step, _, _) = self.store, self._entry
        known = store.tables.get((self.path, step)) if self._table is None else self._table
        lacks = known is None or not known.has_whole
        index = on_root_if_needed(comm, lacks, lambda: store.catalog.read_index(number))
        if lacks:
            self._table = self.load_table(index or b"")
        return self.table()

    def tables(self, steps: Iterable[int]) -> list[_core.Table]:
        if self.step is None:
            return super().tables(steps)
        return self.store.catalog.tables(self._entry[1], list(steps), self.path)

    def listed_blocks(self) -> _core.Table:
        if self.step is None or self.shape != ():
            return self.table()
        return self.store.catalog.all_blocks(self._entry[1], self.step, self.path)

    def steps(self) -> Sequence[int]:
        return (0,) if self.step is None else self.store.steps_of(self._entry[1])

    def at_step(self, step: int) -> DatasetNode:
        if self.step is None:
            return self
        kind, number, _, _, _ = self._entry
        return _UndescribedDataset(self.store, self.path, step, (kind, number, step, None, None))

    def read_fallback(self, key: Any) -> Any:
        return self._cells(self.lazy_table(), key)

    def read_fallback_block(self, block: int) -> NDArray[Any]:
        cells: NDArray[Any] = self._cells(self.listed_blocks().single_block(block), ...)
        return cells

    def _cells(self, table: _core.Table, key: Any) -> Any:
        """The engine reads the stored bytes of any index, and the format converts them."""
        selection, dtype = select(key, table.shape), table.dtype
        if not self.dtype.itemsize:
            return selection.finish(np.empty(selection.shape, self.dtype))
        stored = np.empty(selection.shape, dtype)
        policy = Policy("fill", "last", None, self.store.threads)
        cells = self.converted(read_table(table, dtype, selection, stored, policy))
        return cells[()] if selection.scalar else cells

    def converted(self, stored: NDArray[Any]) -> NDArray[Any]:
        """A table has strings padded to one length."""
        return from_padded(stored, self.dtype)

    def storage_property(self, name: str) -> Any:
        return self.store.storage_property(self, name)


CatalogStore.group_node, CatalogStore.dataset_node = CatalogGroup, CatalogDataset


class _UndescribedDataset(CatalogDataset):
    """Describing it takes a look at its blocks, which waits until that is needed."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name == "_table":
            return None
        if name not in _DESCRIBED:
            raise AttributeError(name)
        shape, stored, *rest, core_reads, table = self.store.catalog.describe(
            self._entry[1], self._entry[2] or 0, self.path
        )
        dtype = self.store.shown_dtype(self, stored)
        shape = None if shape == (0,) and self.store.is_empty(self) else shape
        self.adopt((shape, dtype, *rest, core_reads and not dtype.hasobject, table))  # type: ignore[arg-type]
        return getattr(self, name)
