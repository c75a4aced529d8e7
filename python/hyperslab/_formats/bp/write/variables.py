"""The blocks that one rank stores of each dataset in a step."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.slabs import slab_cells, slabs
from hyperslab._base.text_cells import longest_text, padded_dtype
from hyperslab._formats.bp.write.types import is_native
from hyperslab._writing.boxes import outline_rows

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._writing.target import Commit, DatasetSpec
    from hyperslab._writing.values import Shape


@dataclass(slots=True)
class Variable:
    name: str
    spec: DatasetSpec
    #: The outline of its blocks, and their contiguous cells in any shape.
    rows: NDArray[np.int64]
    cells: list[NDArray[Any]]
    #: To which strings are padded.
    width: int = 1

    @property
    def dtype(self) -> np.dtype[Any]:
        return padded_dtype(self.spec.dtype, self.width)

    @property
    def is_value(self) -> bool:
        """It lives in the metadata."""
        return not self.spec.shape and (is_native(self.spec.dtype) or self.spec.dtype.kind == "O")

    @property
    def needs_padding(self) -> bool:
        return self.spec.dtype.hasobject and not self.is_value

    def longest_text(self) -> int:
        return max(map(longest_text, self.cells), default=0)

    def pad(self, width: int) -> None:
        self.width = width
        self.cells = [cells.astype(self.dtype) for cells in self.cells]

    def blocks(self) -> Iterator[tuple[Shape, NDArray[Any]]]:
        ndim = len(self.spec.shape)
        for row, cells in zip(self.rows.tolist(), self.cells, strict=True):
            yield tuple(row[:ndim]), cells.reshape(row[ndim:-1])


def own_variable(commit: Commit, path: str, name: str, rank: int) -> Variable | None:
    """None if this rank has no block. Rank 0 adds the blocks that no rank has written."""
    spec, patches = commit.changes.datasets[path], commit.patches.get(path)
    if patches is None:
        variable = Variable(name, spec, outline_rows([], len(spec.shape), rank), [])
    else:
        variable = Variable(name, spec, patches.rows(rank), patches.arrays())
    if rank == 0 and (added := list(_added_blocks(commit, path, spec))):
        rows = outline_rows([(start, cells.shape) for start, cells in added], len(spec.shape), rank)
        variable.rows = np.concatenate([variable.rows, rows])
        variable.cells = variable.cells + [cells for _, cells in added]
    return variable if variable.cells else None


def _added_blocks(
    commit: Commit, path: str, spec: DatasetSpec
) -> Iterator[tuple[Shape, NDArray[Any]]]:
    coverage = commit.coverages.get(path)
    # A scalar lives in the metadata, where it cannot be left out.
    is_filled = "fillvalue" in spec.properties or not spec.shape
    if is_filled and coverage is not None and (gaps := coverage.gaps):
        parts = [
            part for gap in gaps for part in slabs(gap.start, gap.count, slab_cells(spec.dtype))
        ]
        fill = spec.blank((max(math.prod(count) for _, count in parts),))
        for start, count in parts:
            yield start, fill[: math.prod(count)].reshape(count)
    elif not commit.writers[path]:
        nothing = (0,) * len(spec.shape)  # A variable without a block would not be stored.
        yield nothing, spec.blank(nothing)
