"""What a format provides to `File`, `Group` and `Dataset`.

A `Store` is one open file, and its nodes are the groups and datasets in it. Paths here are
normalised: relative ones look like ``a/b``, absolute ones like ``/a/b``. The defaults are those of
a file that is only read. `catalog` has the nodes of every format that the core reads.
"""

from __future__ import annotations

import io
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import UnsupportedError
from hyperslab._base.text_cells import STRING
from hyperslab._engine import fallback
from hyperslab._engine.table_cache import TableCache

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from hyperslab._base.selection import Selection
    from hyperslab._engine.format import Format
    from hyperslab._sources.files import Files


@dataclass(frozen=True)
class WriteOptions:
    """As `File` documents them."""

    subfiles: int | None = None
    sync: bool = False
    keep_steps: int | None = None


@dataclass(frozen=True)
class OpenRequest:
    """The arguments of `File`, checked."""

    name: str  # as the user gave it, for messages
    path: str  # absolute if local; the dataset itself where the user named one of its parts
    mode: str  # "r", "r+", "w", "x" or "a"
    format: Format
    format_name: str  # may add a version to the format's own
    storage: _core.Storage
    files: Files | None = None  # where `path` is, unless it is local
    comm: Any = None  # an mpi4py communicator: opening is then collective
    on_gap: str | None = None
    on_overlap: str = "warn"
    h5py_options: Mapping[str, Any] = field(default_factory=dict)
    write_options: WriteOptions = field(default_factory=WriteOptions)
    threads: int = 0  # 0 leaves it to the core
    catalog: _core.Catalog | None = None  # if it has been loaded already
    handle: Any = None  # h5py's identifier of the file, if someone else has opened it

    @property
    def file_object(self) -> Any:
        return self.files and self.files.file_object


class _UndeletableError(io.UnsupportedOperation, KeyError):
    """h5py raises KeyError for any `del` that fails."""


def read_only(store: Store, error: type[Exception] = io.UnsupportedOperation) -> NoReturn:
    raise error(f"{store.name} is open read-only (no write intent on file)")


class Store(ABC):
    #: Its steps are the iterations of a run.
    is_series = False
    #: Its writer marks the end of the run.
    has_end = True
    #: Finished steps. A format without steps has one.
    step_count = 1
    writable = False
    #: The file is marked as unfinished: its writer is still running, was killed or failed.
    writer_active = False
    #: Metadata that is damaged in a way that leaves earlier steps readable, as a message.
    damage: str | None = None
    #: The file may change while it is open.
    live = False
    #: An external link of another file led to it.
    is_linked = False
    #: Set before `close` if a ``with`` block is ending, to the exception that ends it, if any.
    block_ending: tuple[BaseException | None] | None = None
    #: `close` could not store everything, and may be called again.
    stays_open = False
    is_closed = False

    def __init__(self, request: OpenRequest) -> None:
        self.name = request.name
        self.path = request.path
        #: `path` opens the same file again.
        self.has_path = request.file_object is None
        self.files = request.files
        #: fsspec's, if `path` is in one.
        self.filesystem = request.files and request.files.filesystem
        self.storage = request.storage
        #: They differ in a series, which has steps even if its files have none.
        self.format = self.file_format = request.format
        #: `File.format`.
        self.format_name = request.format_name
        # A walk through many steps uses each table once, and must not pile them up.
        self.tables = TableCache(200_000 if self.format.has_steps else 2_000_000)
        fallback.register(self)

    @abstractmethod
    def root(self, step: int | None) -> GroupNode:
        """The root group of one step, which is in range, or of the union of all steps."""

    def iterations(self) -> Sequence[int]:
        """The number of each step."""
        return range(self.step_count)

    def whole_steps(
        self, steps: Sequence[int] | None = None, *, together: bool = False
    ) -> Iterator[int]:
        """Those of `steps`, or of all, that can be read. A warning tells of each other one.

        If `together`, this is collective, and one rank reads the metadata for all.
        """
        if steps is not None:
            return iter(steps)
        return itertools.takewhile(lambda step: step < self.step_count, itertools.count())

    def version(self) -> object:
        """Differs for each state of the file."""
        return self.storage.version()

    def stored_attribute(self, path: str, name: str, step: int | None) -> Any:
        """Even if conventions hide it. None if it is absent, or if the format hides none."""
        return None

    def node_of(self, identifier: Any) -> tuple[str, Node]:
        """The absolute path and the node of an identifier, in a file that h5py has open."""
        raise NotImplementedError

    def spans(self) -> list[tuple[str, int, int]]:
        """Paths, each with a first and a last step, outside which the object has no cells and no
        new attributes. A path may come more than once. Empty if that is not known.
        """
        return []

    def decode_block(self, table: _core.Table, block: int) -> NDArray[Any] | None:
        """A block whose codec the core lacks, from the format's own library. Any thread may ask."""
        return None

    def refresh(self) -> None:  # noqa: B027
        """Pick up steps that were finished since. Collective if opening was."""

    def rest(self) -> None:  # noqa: B027
        """Let go of descriptors that the core's budget does not cover, until they are needed."""

    def flush(self) -> None:  # noqa: B027
        """Hand what was written to the operating system."""

    def release_memory(self) -> None:  # noqa: B027
        """Move the cells that this rank holds back, if any, to a scratch file. Not collective."""

    def note_copy(self) -> None:  # noqa: B027
        """The groups that are made in this step come from a copy, which makes all that it means."""

    def end_step(self) -> None:
        read_only(self)

    def close(self) -> None:
        self.is_closed = True
        self.storage.close()
        self.tables.clear()
        if self.files is not None:
            self.files.close()


class Node:
    """No `ABC`, which would make each `isinstance` several times slower."""

    __slots__ = ()
    store: Store
    #: Its absolute path, if it was moved or given a name since it was found.
    new_path: str | None = None
    #: Its name was deleted since it was found.
    is_unlinked = False
    #: Its identifier was closed through h5py's low-level interface.
    is_closed = False

    def attributes(self) -> Mapping[str, Any]:
        """Values as h5py returns them. Arrays may be shared: callers copy them."""
        return {}

    def attribute_dtype(self, name: str) -> np.dtype[Any]:
        """The type that an attribute was made with. ``"S"`` is bytes of no particular length."""
        return dtype_of(self.attributes()[name])

    def identity(self) -> object:
        """Equal for two paths to one object. None: the path is the identity."""
        return None

    def own_path(self) -> str:
        """Its absolute path in its own store, in a format whose links can lead to another."""
        raise NotImplementedError

    def h5py_object(self) -> Any:
        """h5py's own object, for what only HDF5 has (dimension scales, references). Else None."""
        return None

    def set_attribute(
        self, name: str, value: Any, shape: Any = None, dtype: DTypeLike | None = None
    ) -> None:
        read_only(self.store)

    def modify_attribute(self, name: str, value: NDArray[Any]) -> None:
        """Give it a value of its shape, and keep its type."""
        self.set_attribute(name, value, None, self.attribute_dtype(name).base)

    def delete_attribute(self, name: str) -> None:
        read_only(self.store, _UndeletableError)


def dtype_of(value: Any) -> np.dtype[Any]:
    """That of an attribute's value."""
    if type(value) is str:
        return STRING
    dtype: np.dtype[Any] = value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype
    return dtype


class GroupNode(Node):
    __slots__ = ()

    @abstractmethod
    def names(self) -> Sequence[str]:
        """The members, in the order in which h5py would list them."""

    def count(self) -> int:
        return len(self.names())

    @abstractmethod
    def find(self, path: str) -> Node | None:
        """The node at a relative path of one or more parts, or None."""

    def contains(self, path: str) -> bool:
        """Whether the path names a link, even one that leads nowhere."""
        return self.find(path) is not None

    def link(self, path: str) -> Any:
        """h5py's `SoftLink` or `ExternalLink` if the path names one, else None."""
        return None

    def is_link(self, path: str) -> bool:
        return self.link(path) is not None

    def dereference(self, reference: Any) -> tuple[str, Node]:
        """The absolute path and the node that an HDF5 reference points to."""
        raise TypeError(f"a name must be str or bytes, not {type(reference).__name__}")

    def create_group(self, path: str | None, **options: Any) -> GroupNode:
        """Without a path, it has no name until it is assigned to one. So has a dataset."""
        read_only(self.store)

    def create_dataset(
        self, path: str | None, shape: Any, dtype: DTypeLike | None, data: Any, **options: Any
    ) -> DatasetNode:
        read_only(self.store)

    def create_empty(self, path: str | None, dtype: np.dtype[Any]) -> DatasetNode:
        """h5py's dataset without a shape, even in a format that has to note that."""
        return self.create_dataset(path, None, dtype, None)

    def append_block(self, path: str, data: Any, **options: Any) -> DatasetNode:
        if not self.store.writable:
            read_only(self.store)
        raise UnsupportedError(f"{self.store.name}: only BP has local arrays")

    def assign(self, path: str, value: Any) -> None:
        """``group[path] = value``, where the value is data, a link or another `Node`."""
        read_only(self.store)

    def delete(self, path: str) -> None:
        read_only(self.store, _UndeletableError)


class DatasetNode(Node):
    __slots__ = ()

    #: None for a BP local array and for h5py's `Empty`.
    shape: tuple[int, ...] | None
    dtype: np.dtype[Any]
    #: If false, the table does not hold the cells as they are, and `read_fallback` gives them.
    core_reads = True
    #: The shape and the table never change, so a `Dataset` may keep them.
    immutable = True
    #: It has no shape since its blocks stand alone, and not since it has no cells.
    is_local = False
    #: It joins the blocks of a local array along a single axis, since they differ in several.
    is_flattened = False
    #: The step that this node shows, where the format has steps.
    step: int | None = None

    @abstractmethod
    def table(self) -> _core.Table:
        """The blocks. Built at the first call, and kept."""

    def lazy_table(self) -> _core.Table:
        """The same for a read or a coverage, which looks up only the blocks that it touches."""
        return self.table()

    def readable_table(self, selection: Selection | None = None) -> _core.Table:
        """What a read judges gaps by, where it also shows cells that `lazy_table` does not hold.

        It may lack the blocks that are far from `selection`.
        """
        return self.lazy_table()

    def listed_blocks(self) -> _core.Table:
        """What `Dataset.blocks` shows, where a file has blocks that reading ignores."""
        return self.table()

    def shared_table(self, comm: Any) -> _core.Table:
        """All of `readable_table`. Collective, so that one rank can read the index for all."""
        return self.readable_table().whole()

    def dimension_scales(self) -> list[list[str]]:
        """For each axis, the relative paths of its scales. Empty if it has none at all."""
        return []

    def default_on_gap(self) -> str:
        """It is "fill" if the file says that gaps are meant."""
        return "raise"

    def text_encoding(self) -> str | None:
        """None unless its cells are strings."""
        return "utf-8" if self.dtype.kind in "SOU" else None

    def plain_index(self, key: Any) -> Any:
        """NumPy's index for the same cells, where the format has indices of its own.

        NotImplemented for one that selects nothing of a scalar, to which h5py answers `Empty`.
        """
        return key

    def read_fallback(self, key: Any) -> Any:
        """``dataset[key]`` for a node without `core_reads`, with NumPy's indexing."""
        raise NotImplementedError

    def read_fallback_block(self, block: int) -> NDArray[Any]:
        """One block of a node without `core_reads`."""
        cells: NDArray[Any] = self.read_fallback((*self.table().box(block).slices, ...))
        return cells

    def storage_property(self, name: str) -> Any:
        """One of h5py's `chunks`, `compression`, `compression_opts`, `shuffle`, `fletcher32`,
        `scaleoffset`, `maxshape`, `fillvalue`, `external` and `is_virtual`."""
        if name == "maxshape":
            return self.shape
        if name == "fillvalue":
            return b"" if self.dtype.kind == "O" else np.zeros((), self.dtype)[()]
        return False if name in ("shuffle", "fletcher32", "is_virtual") else None

    def steps(self) -> Sequence[int]:
        """The steps that hold this dataset, rising. The sequence may be shared, and may grow."""
        return (0,)

    def at_step(self, step: int) -> DatasetNode:
        """The same dataset in one of its `steps`."""
        return self

    def tables(self, steps: Iterable[int]) -> list[_core.Table]:
        """The `lazy_table` of several of its `steps`. A format may have a faster way."""
        return [self.at_step(step).lazy_table() for step in steps]

    def write(self, key: Any, values: Any) -> None:
        read_only(self.store)

    def resize(self, shape: tuple[int, ...]) -> None:
        read_only(self.store)
