"""Where a copy is written to."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hyperslab._base.errors import UnsupportedError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._base.box import Box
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


class Sink(ABC):
    #: Any rank may call `put` and `set_attribute`, and not only rank 0.
    is_shared = False
    #: It has no `put`.
    only_streams = False

    def add_group(self, path: str) -> None:  # noqa: B027
        """On rank 0."""

    def add_link(self, path: str, link: Any) -> None:
        raise UnsupportedError("only HDF5 has links")

    def put_empty(self, path: str, empty: Any) -> None:
        raise UnsupportedError("only HDF5 has empty dataspaces")

    @abstractmethod
    def set_attribute(self, path: str, name: str, value: Any) -> None: ...

    @abstractmethod
    def put(self, path: str, source: Dataset, shape: tuple[int, ...], pieces: Pieces) -> None:
        """A whole array from one rank, in row-major order."""

    @abstractmethod
    def stream(self, path: str, source: Dataset, pieces: Pieces, is_sparse: bool) -> None:
        """An array of which each rank has some pieces. Collective.

        If it `is_sparse`, the cells that no piece holds are to stay gaps.
        """

    def end_step(self) -> None:  # noqa: B027
        """Collective."""

    def close(self) -> None:  # noqa: B027
        """Collective."""
