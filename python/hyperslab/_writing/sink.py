"""Where a copy is written to."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.slabs import slab_cells, slabs_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._base.box import Box
    from hyperslab._engine.nodes import Store
    from hyperslab._objects.copying.entries import Entry
    from hyperslab._objects.dataset import Dataset

    Pieces = Iterable[tuple[Box, NDArray[Any]]]


@dataclass(frozen=True)
class SinkRequest:
    path: str
    comm: Any
    compression: str | None
    #: Gives a dataset's fill value, if the user chose one.
    fill_value: Callable[[Dataset], Any] | None
    #: For a format that holds one array: the dataset in each of its steps.
    steps: Sequence[Dataset]


@dataclass(frozen=True)
class CloneRequest:
    path: str
    #: The source file whose properties the new one gets.
    model: Store
    #: Parents come first.
    entries: Sequence[Entry]
    #: h5py's options, or None to keep each dataset's.
    compression: dict[str, Any] | None
    #: The datasets whose gaps are to be filled.
    filled: Container[str]


@dataclass
class Clone:
    """What is left to do, by path."""

    unwritten: set[str] = field(default_factory=set)
    #: Their stored bytes were copied without being decoded.
    unchecked: set[str] = field(default_factory=set)
    #: Attributes and datasets that could not be kept, each with the reason.
    left_out: list[tuple[str, str]] = field(default_factory=list)


class Sink(ABC):
    #: Any rank may call `put` and `set_attribute`, and not only rank 0.
    is_shared = False
    #: It has no `put`.
    only_streams = False

    def add_group(self, path: str) -> None:  # noqa: B027
        """On rank 0."""

    def add_link(self, path: str, link: Any) -> None:
        raise UnsupportedError("only HDF5 has links")

    def put_local(self, path: str, source: Dataset) -> None:
        """A local array becomes a group of its blocks."""
        self.add_group(path)
        for block in source.blocks:
            count = block.box.count
            cells = ((box, block.read(box)) for box in slabs_of(count, slab_cells(source.dtype)))
            self.put(f"{path}/{block.number}", source, count, cells)

    def put_empty(self, path: str, empty: Any) -> None:
        raise UnsupportedError("only HDF5 and BP have datasets without a shape")

    @abstractmethod
    def set_attribute(self, path: str, name: str, value: Any) -> None: ...

    @abstractmethod
    def put(self, path: str, source: Dataset, shape: tuple[int, ...], pieces: Pieces) -> None:
        """A whole array from one rank, in row-major order."""

    def declare(self, path: str, source: Dataset, is_sparse: bool) -> tuple[int, ...] | None:
        """Before `stream`, on each rank. Returns the chunks that pieces had best hold whole.

        If it `is_sparse`, the cells that no piece holds are to stay gaps.
        """
        return None

    @abstractmethod
    def stream(self, path: str, source: Dataset, pieces: Pieces) -> None:
        """An array of which each rank has some pieces. Collective."""

    def end_step(self) -> None:  # noqa: B027
        """Collective."""

    def close(self) -> None:  # noqa: B027
        """Collective."""
