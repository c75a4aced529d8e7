"""The cells that one rank has written to one dataset since the last commit."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._writing.boxes import as_box, clusters, mask_boxes, outline_rows, slices

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._base.selection import Selection
    from hyperslab._writing.scratch import Held, Scratch
    from hyperslab._writing.values import Shape

    #: Gives a new array for a box, with the values that unwritten cells have.
    Background = Callable[[Shape, Shape], NDArray[Any]]


@dataclass(slots=True)
class _Patch:
    start: Shape
    count: Shape
    cells: Held
    #: None if all cells are. With it, strided writes that interleave end up as one block.
    written: NDArray[np.bool_] | None

    def shared(self, start: Shape, count: Shape) -> tuple[Shape, Shape]:
        low = tuple(map(max, start, self.start))
        high = map(min, map(operator.add, start, count), map(operator.add, self.start, self.count))
        return low, tuple(map(operator.sub, high, low))


class Patches:
    """Boxes of cells that never overlap: a later write replaces cells in place."""

    def __init__(self, ndim: int, dtype: np.dtype[Any], scratch: Scratch) -> None:
        self._ndim = ndim
        self._dtype = dtype
        self._scratch = scratch
        self._patches: list[_Patch] = []
        self._index = _core.BoxIndex(ndim)

    def write(self, selection: Selection, cells: NDArray[Any]) -> None:
        """Copy `cells`, which have the selection's shape."""
        if not cells.size:
            return
        view = selection.view(cells)
        if box := as_box(selection):
            self.write_box(box[0], view)
            return
        for cluster in clusters(selection):
            around = np.zeros(cluster.count, self._dtype)
            cluster.scatter(view, around)
            self.write_box(cluster.start, around, cluster.mask())

    def write_box(
        self, start: Shape, cells: NDArray[Any], mask: NDArray[np.bool_] | None = None
    ) -> None:
        met = [self._patches[i] for i in self._index.find(start, cells.shape)]
        if not met:
            self._add(start, cells, mask)
            return
        new_cells = cells.size
        for patch in met:
            shared = patch.shared(start, cells.shape)
            here, there = slices(*shared, start), slices(*shared, patch.start)
            chosen = True if mask is None else mask[here]
            np.copyto(patch.cells.array[there], cells[here], where=chosen)
            if patch.written is not None:
                patch.written[there] |= chosen
            new_cells -= cells[here].size
            self._scratch.drop_pages()
        for gap_start, gap_count in self._gaps(start, cells.shape, met) if new_cells else ():
            here = slices(gap_start, gap_count, start)
            self._add(gap_start, cells[here], None if mask is None else mask[here])

    def _gaps(self, start: Shape, count: Shape, met: list[_Patch]) -> list[Any]:
        rows = outline_rows([patch.shared(start, count) for patch in met], self._ndim, 0)
        table = _core.Table.from_outline("", "", tuple(map(operator.add, start, count)), rows)
        axes = [(*side, 1) for side in zip(start, count, strict=True)]
        return _core.Coverage(table, axes).gaps(brief=False)[0]

    def _add(self, start: Shape, cells: NDArray[Any], mask: NDArray[np.bool_] | None) -> None:
        written = None if mask is None or mask.all() else mask.copy()
        held = self._scratch.hold(cells)
        self._patches.append(_Patch(start, cells.shape, held, written))
        self._index.add(start, cells.shape)

    def read(self, selection: Selection, background: Background) -> Any:
        if not selection.size:
            return np.empty(selection.shape, self._dtype)
        result = np.empty(selection.shape, self._dtype)
        if box := as_box(selection):
            selection.view(result)[...] = self.paint(box[0], background(*box))
        else:
            for cluster in clusters(selection):
                around = self.paint(cluster.start, background(cluster.start, cluster.count))
                cluster.gather(around, selection.view(result))
        return selection.finish(result)

    def paint(self, start: Shape, canvas: NDArray[Any]) -> NDArray[Any]:
        """Copy the written cells into an array that begins at `start`, and return it."""
        for patch in map(self._patches.__getitem__, self._index.find(start, canvas.shape)):
            shared = patch.shared(start, canvas.shape)
            there = slices(*shared, patch.start)
            chosen = True if patch.written is None else patch.written[there]
            np.copyto(canvas[slices(*shared, start)], patch.cells.array[there], where=chosen)
            self._scratch.drop_pages()
        return canvas

    def cut_to(self, shape: Shape) -> None:
        """Forget the cells beyond a shape."""
        patches, self._patches, self._index = self._patches, [], _core.BoxIndex(self._ndim)
        for patch in patches:
            start, count = patch.shared((0,) * self._ndim, shape)
            if count == patch.count:
                self._patches.append(patch)
                self._index.add(start, count)
            elif min(count) > 0:
                kept = slices(start, count, start)
                written = None if patch.written is None else patch.written[kept]
                self._add(start, patch.cells.array[kept], written)

    def boxes(self) -> list[tuple[Shape, Shape]]:
        """Just the written cells, in the order of writing."""
        return [box for patch in self._patches for box in _written_boxes(patch)]

    def blocks(self) -> Iterator[tuple[Shape, NDArray[Any]]]:
        """The start and the cells of each of `boxes`."""
        for patch in self._patches:
            cells = patch.cells.array
            if patch.written is None:
                yield patch.start, cells
            else:
                for start, count in _written_boxes(patch):
                    yield start, cells[slices(start, count, patch.start)]


def _written_boxes(patch: _Patch) -> list[tuple[Shape, Shape]]:
    if patch.written is None:
        return [(patch.start, patch.count)]
    return list(mask_boxes(patch.written, patch.start))
