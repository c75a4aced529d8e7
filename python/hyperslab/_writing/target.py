"""What a draft is committed to, and the form in which its changes get there."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import UnsupportedError
from hyperslab._base.text_cells import text_fields
from hyperslab._engine.nodes import DatasetNode, dtype_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from hyperslab._engine.coverage import Coverage
    from hyperslab._engine.nodes import Node, OpenRequest, Store
    from hyperslab._ranks.meeting import Ranks
    from hyperslab._writing.patches import Patches
    from hyperslab._writing.scratch import Scratch
    from hyperslab._writing.values import Shape

FILTER_PROPERTIES = (
    "chunks",
    "compression",
    "compression_opts",
    "shuffle",
    "fletcher32",
    "scaleoffset",
)


@dataclass(frozen=True)
class DatasetSpec:
    """How a dataset was declared."""

    shape: Shape
    dtype: np.dtype[Any]
    #: Values of `DatasetNode.storage_property` that are not the default. With `maxshape`, it can
    #: be resized.
    properties: Mapping[str, Any] = field(default_factory=dict)
    #: What else the target needs to make the dataset.
    options: Mapping[str, Any] = field(default_factory=dict)
    #: How much of an HDF5 dataset's stored cells its resizing has left. None: it is not stored yet.
    stored_shape: Shape | None = None
    #: Its blocks stand alone, and `shape` has a 0 for each of their axes.
    is_local: bool = False
    #: It is h5py's `Empty`, and `shape` is ``(0,)``.
    is_empty: bool = False

    def blank(self, count: Shape) -> NDArray[Any]:
        """Cells that were never written."""
        cells = np.zeros(count, self.dtype)
        for texts in text_fields(cells):
            texts[...] = b""
        if "fillvalue" in self.properties:
            cells[...] = self.properties["fillvalue"]
        return cells


@dataclass
class Changes:
    """What has changed since the last commit, by relative path, on one rank or on all."""

    deleted: list[str] = field(default_factory=list)
    #: With h5py's options.
    groups: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    datasets: dict[str, DatasetSpec] = field(default_factory=dict)
    links: dict[str, Any] = field(default_factory=dict)
    #: By owner and name. None deletes.
    attributes: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: A tree was copied, so its groups that were not made again are no longer meant.
    has_copy: bool = False


@dataclass
class Commit:
    """The agreed changes of all ranks, and this rank's cells."""

    changes: Changes
    patches: dict[str, Patches]
    scratch: Scratch
    #: The ranks that have cells of each dataset.
    writers: dict[str, list[int]]
    #: Datasets in which ranks wrote different values to the same cells.
    disputed: set[str]
    #: On rank 0, of the datasets that may have cells which no rank wrote.
    coverages: dict[str, Coverage]


class Target(ABC):
    """A file to which drafts are committed. Making one, `commit` and `close` are collective."""

    format: str
    step_count = 1
    #: The file had content when it was opened.
    existed: bool
    scratch_folder: str
    #: A name can be a dataset in some steps and a group without members in others.
    lists_groups = False

    def __init__(self, request: OpenRequest, ranks: Ranks) -> None:
        self.request = request
        self.ranks = ranks
        #: Each commit is a step, in which datasets start anew and which never changes again.
        self.has_steps = request.format.has_steps
        self._reader: Store | None = None

    def reader(self) -> Store:
        """The committed part of the file. Not collective."""
        if self._reader is None:
            request = self.request
            path, storage = os.path.realpath(request.path), _core.Storage(request.name, None)
            alone = replace(
                request, path=path, mode="r", storage=storage, comm=None, h5py_options={}
            )
            self._reader = request.format.open_reader(alone)
        return self._reader

    def close_reader(self) -> None:
        if self._reader is not None:
            self._reader.close()
            self._reader = None

    def stored(self, path: str) -> Node | None:
        """The latest committed state of a group or a dataset."""
        root = self.reader().root(None)
        return root.find(path) if path else root

    def stored_link(self, path: str) -> Any:
        """The latest committed state of a link, or None."""
        reader = self.reader()
        return reader.root(reader.step_count - 1 if self.has_steps else None).link(path)

    def stored_names(self, path: str) -> list[str]:
        """The committed members of a group."""
        root = self.reader().root(None)
        group: Any = root.find(path) if path else root
        return list(group.names())

    @abstractmethod
    def check_name(self, label: str, path: str) -> None:
        """Raise if the format cannot have an object at this path."""

    @abstractmethod
    def check_link(self, label: str, link: Any) -> None:
        """Raise if the format cannot hold this link, or this second name of a node."""

    @abstractmethod
    def new_dataset(
        self,
        label: str,
        shape: Any,
        dtype: DTypeLike | None,
        data: Any,
        options: dict[str, Any],
        earlier: DatasetSpec | None,
    ) -> tuple[DatasetSpec, NDArray[Any] | None]:
        """Check the arguments of `create_dataset`. Returns the spec, and the data in its type."""

    @abstractmethod
    def check_cells(self, label: str, spec: DatasetSpec, cells: NDArray[Any]) -> None:
        """Raise if the format cannot hold these values, or cannot change this dataset."""

    @abstractmethod
    def new_attribute(
        self, label: str, name: str, value: Any, shape: Any, dtype: DTypeLike | None, earlier: Any
    ) -> Any:
        """Check the arguments of `attrs.create`. Returns the value that `commit` is to get."""

    def stored_spec(self, path: str, node: DatasetNode) -> DatasetSpec | None:
        """None if the dataset cannot be changed."""
        if node.shape is None:
            return None
        names = (*FILTER_PROPERTIES, "maxshape", "fillvalue")
        properties = {name: node.storage_property(name) for name in names}
        if properties["chunks"] is None:
            del properties["maxshape"]
        return DatasetSpec(node.shape, node.dtype, properties, stored_shape=node.shape)

    def new_empty(
        self, label: str, dtype: np.dtype[Any], earlier: DatasetSpec | None
    ) -> DatasetSpec:
        """As `new_dataset`, for `GroupNode.create_empty`."""
        return self.new_dataset(label, None, dtype, None, {}, earlier)[0]

    def new_block(
        self, label: str, data: Any, options: dict[str, Any], earlier: DatasetSpec | None
    ) -> tuple[DatasetSpec, NDArray[Any]]:
        """As `new_dataset`, for one block of a local array."""
        raise UnsupportedError(f"{label}: only BP has local arrays")

    def text_encoding(self, node: DatasetNode) -> str | None:
        return DatasetNode.text_encoding(node)

    def has_slow_filters(self, spec: DatasetSpec) -> bool:
        """Whether storing its cells takes many times as long as copying them."""
        return False

    def shown_attribute(self, value: Any) -> Any:
        """What a result of `new_attribute` reads as."""
        return value[()] if isinstance(value, np.ndarray) else value

    def attribute_dtype(self, value: Any, root: Mapping[str, Any]) -> np.dtype[Any]:
        """`Node.attribute_dtype` for a result of `new_attribute`, given the root's attributes."""
        return dtype_of(value)

    @abstractmethod
    def commit(self, commit: Commit) -> None:
        """If it fails, these changes and later ones can be committed again."""

    @abstractmethod
    def close(self, *, together: bool, finished: bool) -> None:
        """Unless `together`, the ranks must not talk. Unless `finished`, a step lacks a part."""
