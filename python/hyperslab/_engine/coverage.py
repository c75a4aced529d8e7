"""Which cells were written how often."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hyperslab import _core
from hyperslab._base.box import Box
from hyperslab._base.errors import Error
from hyperslab._base.selection import Selection
from hyperslab._engine.points import PointCoverage, core_coverage

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._objects.dataset import Dataset


class Overlap(NamedTuple):
    """A box whose cells all lie in the same two or more blocks."""

    box: Box
    #: Places in `Dataset.blocks`, in rising order. The last one wins.
    blocks: tuple[int, ...]


def find_coverage(
    table: _core.Table, selection: Selection, dataset: Dataset | None = None
) -> Coverage:
    return Coverage(core_coverage(table, selection), selection, dataset)


def _restore(outline: tuple[Any, ...], selection: Selection, has_all: bool = True) -> Coverage:
    coverage = find_coverage(_core.Table.from_outline(*outline), selection)
    coverage._has_all_blocks = has_all
    return coverage


class Coverage:
    """Which cells of a selection were written how often. `Dataset.coverage` makes it.

    >>> coverage = dataset.coverage()
    >>> coverage.complete, coverage.missing_cells
    (False, 16)
    >>> coverage.gaps
    [Box(start=(4, 4), count=(4, 4))]
    >>> print(coverage)  # the boxes, and the writers beside them

    A pickled copy, as on another rank, keeps everything but `conflicts`, which needs the file.
    """

    __module__ = "hyperslab"
    _has_all_blocks = True

    def __init__(
        self,
        found: _core.Coverage | PointCoverage,
        selection: Selection | None = None,
        dataset: Dataset | None = None,
    ) -> None:
        if selection is None:
            assert isinstance(found, _core.Coverage)
            selection = Selection.of_axes(found.axes())
        self._found = found
        self._selection = selection
        self._dataset = dataset

    @property
    def complete(self) -> bool:
        """Every selected cell was written."""
        return self.missing_cells == 0

    @property
    def selected_cells(self) -> int:
        """The size of the selection."""
        return self._selection.size

    @property
    def missing_cells(self) -> int:
        """Selected cells that no block holds."""
        return self._found.missing_cells

    @property
    def overlap_cells(self) -> int:
        """Selected cells that two or more blocks hold."""
        return self._found.overlap_cells

    @property
    def outside_cells(self) -> int:
        """Cells beyond the dataset's shape in the blocks that the selection touches."""
        return self._found.outside_cells()

    @property
    def exact(self) -> bool:
        """False where the format cannot record every hole, as inside an HDF5 chunk."""
        return self._found.table.exact

    @cached_property
    def gaps(self) -> list[Box]:
        """Disjoint, merged boxes of unwritten cells, in the dataset's coordinates.

        Under a stride or a list they may include unwritten cells between the selected ones.
        """
        return self._found.gaps(brief=False)[0]

    @cached_property
    def overlaps(self) -> list[Overlap]:
        """Disjoint, merged boxes of cells that were written more than once, with their blocks."""
        return [Overlap(*overlap) for overlap in self._found.overlaps(brief=False)[0]]

    def _some_gaps(self) -> tuple[list[Box], bool]:
        """No more than a report can use, and whether they are all."""
        return self._found.gaps(brief=True)

    def _some_overlaps(self) -> tuple[list[Overlap], bool]:
        found, is_whole = self._found.overlaps(brief=True)
        return [Overlap(*overlap) for overlap in found], is_whole

    def blocks_beside(self, gap: Box) -> list[int]:
        """The numbers of the blocks that border on a gap, the longest border first."""
        if not self._has_all_blocks:
            raise ValueError(f"{self._found.table.storage.name} is closed")
        return self._found.blocks_beside(gap)

    def mask(self) -> NDArray[np.uint8]:
        """Per cell of the result of reading the selection: 0 never written, 1 once, 2 more."""
        mask = np.empty(self._selection.shape, np.uint8)
        if mask.size:
            self._found.write_mask(self._selection.view(mask))
        return mask

    def conflicts(self) -> int:
        """Read the overlaps, and count the cells in which the blocks' bytes differ."""
        return self._found.conflicts(self._dataset.file._threads if self._dataset else 0)

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw a slice with its blocks, gaps and overlaps. Needs the extra ``plot``.

        Returns matplotlib's axes: `ax`, or those of a new figure. `style` may turn off ``values``,
        ``blocks`` or ``marks``, turn on ``transpose`` or ``log``, and set ``cmap``, ``vmin`` and
        ``vmax``.
        """
        from hyperslab._display.plot import plot_coverage

        return plot_coverage(self, ax, **style)

    def __str__(self) -> str:
        return self._found.report()

    def __repr__(self) -> str:
        return (
            f"<hyperslab.Coverage of {self._found.table.name!r}: {self.selected_cells} cells, "
            f"{self.missing_cells} missing, {self.overlap_cells} overlapping>"
        )

    def _repr_html_(self) -> str:
        from hyperslab._display.html import coverage_html

        return coverage_html(self)

    def __reduce__(self) -> tuple[Any, ...]:
        table = self._found.table
        with suppress(ValueError, Error):  # The file may be closed or changed.
            table = table.whole()
        names = table.storage.name, table.name
        outline = (*names, table.shape, table.outline(), table.step, table.exact)
        return _restore, (outline, self._selection, self._has_all_blocks and table.has_whole)


Overlap.__module__ = "hyperslab"
