"""The blocks in which an array is stored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from hyperslab import _core
from hyperslab._base.box import Box
from hyperslab._base.policy import Policy
from hyperslab._base.selection import select
from hyperslab._engine.reading import read_table

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._objects.dataset import Dataset


class Block:
    """One stored piece of an array: what a rank wrote in one call, or an HDF5 chunk.

    >>> block = dataset.blocks[3]
    >>> block.box, block.writer
    (Box(start=(4, 4), count=(4, 4)), 3)
    >>> block.read().max() == block.max
    True
    """

    __module__ = "hyperslab"
    __slots__ = ("_dataset", "_number", "_table")

    def __init__(self, dataset: Dataset, table: _core.Table, number: int) -> None:
        self._dataset = dataset
        self._table = table
        self._number = number

    @property
    def number(self) -> int:
        """Its place in `Dataset.blocks`."""
        return self._number

    @property
    def box(self) -> Box:
        """Where it lies in the array. A block of a local array starts at 0."""
        return self._table.box(self._number)

    @property
    def writer(self) -> int | None:
        """The rank that wrote it, if the file says."""
        writer = self._table.writer(self._number)
        return None if writer < 0 else writer

    @property
    def stored_bytes(self) -> int | None:
        """Its size in the file, if known."""
        stored_bytes = self._table.stored_bytes(self._number)
        if self._table.is_outline or (stored_bytes == 0 and self.box.size):
            return None
        return stored_bytes

    @property
    def codec(self) -> str | None:
        """The name of its compressor, if it has one."""
        return self._table.codec(self._number) or None

    @property
    def min(self) -> Any:
        """The smallest value as the writer recorded it, or None."""
        return self._recorded(0)

    @property
    def max(self) -> Any:
        """The largest value as the writer recorded it, or None."""
        return self._recorded(1)

    def _recorded(self, which: int) -> Any:
        recorded = self._table.min_max(self._number)
        return None if recorded is None else np.frombuffer(recorded, self._dataset.dtype)[which]

    def read(self, sel: Any = ...) -> Any:
        """Its own cells, even where a later block hides them. `sel` counts from its start."""
        dataset = self._dataset
        dataset.file._check_open()
        if not dataset._node.core_reads:
            return dataset._node.read_fallback_block(self._number)[sel]
        table = self._table.single_block(self._number)
        policy = Policy("raise", "last", None, dataset.file._threads)
        return read_table(table, dataset.dtype, select(sel, table.shape), None, policy)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Block):
            return NotImplemented
        return self._number == other._number and self._dataset == other._dataset

    def __hash__(self) -> int:
        return hash((self._dataset, self._number))

    def __reduce__(self) -> tuple[Any, ...]:
        return Blocks.__getitem__, (self._dataset.blocks, self._number)

    def __repr__(self) -> str:
        writer = "" if self.writer is None else f", writer {self.writer}"
        return f"<hyperslab.Block {self._number} of {self._dataset.name!r}: {self.box}{writer}>"


class Blocks(Sequence[Block]):
    """A dataset's blocks in the file's order, made on demand."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._table = dataset._node.listed_blocks()

    def __len__(self) -> int:
        return len(self._table)

    @overload
    def __getitem__(self, index: int) -> Block: ...
    @overload
    def __getitem__(self, index: slice) -> list[Block]: ...
    def __getitem__(self, index: int | slice) -> Block | list[Block]:
        try:
            picked = range(len(self))[index]
        except IndexError:
            raise IndexError(f"{self._table.label()} has {len(self)} blocks: no {index}") from None
        if isinstance(picked, range):
            return [Block(self._dataset, self._table, number) for number in picked]
        return Block(self._dataset, self._table, picked)

    def touching(self, sel: Any) -> list[Block]:
        """The blocks that hold a cell of a `Box` or of an index of slices and integers."""
        selection = select(sel, self._dataset._require_shape())
        return [self[number] for number in self._table.find(selection.axes)]

    def layout(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """All starts, counts and writers (-1 if unknown) as arrays, with a row per block."""
        rows, ndim = self._table.outline(), len(self._table.shape)
        return rows[:, :ndim], rows[:, ndim:-1], rows[:, -1]

    def files(self) -> dict[str, int]:
        """The files that hold the blocks, and the size in bytes that each must have at least."""
        return self._table.extents()

    def lost(self) -> dict[str, list[int]]:
        """The numbers of the blocks that lie in a missing or short file, by file. Reads no data."""
        return self._table.lost()

    def __reduce__(self) -> tuple[Any, ...]:
        return Blocks, (self._dataset,)

    def __repr__(self) -> str:
        return f"<{len(self)} blocks of {self._dataset.name!r}>"
