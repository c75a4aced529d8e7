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
    from hyperslab._writing.scratch import Held
    from hyperslab._writing.values import Shape

    #: Gives a new array for a box, with the values that unwritten cells have.
    Background = Callable[[Shape, Shape], NDArray[Any]]
    #: A start, cells, and which of those are written; None if all are.
    Part = tuple[Shape, NDArray[Any], NDArray[np.bool_] | None]


@dataclass(slots=True)
class _Patch:
    start: Shape
    count: Shape
    cells: NDArray[Any]
    #: None if all cells are. With it, strided writes that interleave end up as one block.
    written: NDArray[np.bool_] | None

    def shared(self, start: Shape, count: Shape) -> tuple[Shape, Shape]:
        low = tuple(map(max, start, self.start))
        high = map(min, map(operator.add, start, count), map(operator.add, self.start, self.count))
        return low, tuple(map(operator.sub, high, low))


class Patches:
    """Boxes of cells that never overlap: a later write replaces cells in place."""

    def __init__(self, ndim: int, cells: Held) -> None:
        """`cells` is empty."""
        self._ndim = ndim
        self._dtype = cells.dtype
        self._scratch = cells.scratch
        # Writes can be many, so no object is kept for each.
        self._index = _core.BoxIndex(ndim)
        self._cells = cells
        self._masks: dict[int, NDArray[np.bool_]] = {}

    def _patch(self, number: int) -> _Patch:
        start, count = self._index.box(number)
        return _Patch(start, count, self._cells[number].reshape(count), self._masks.get(number))

    def write_plain(self, key: Any, values: Any, shape: Shape) -> bool:
        """A shortcut for what `_core.plain_box` accepts. False unless it is that, and all new."""
        if not self._index.add_plain(key, values, shape, self._dtype):
            return False
        try:
            self._cells.append(values)
        except BaseException:
            self._index.cut_to(len(self._cells))
            raise
        return True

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
        met = [self._patch(i) for i in self._index.find(start, cells.shape)]
        if not met:
            self.add(start, cells, mask)
            return
        new_cells = cells.size
        for patch in met:
            shared = patch.shared(start, cells.shape)
            here, there = slices(*shared, start), slices(*shared, patch.start)
            chosen = True if mask is None else mask[here]
            np.copyto(patch.cells[there], cells[here], where=chosen)
            if patch.written is not None:
                patch.written[there] |= chosen
            new_cells -= cells[here].size
            self._scratch.drop_pages()
        for gap_start, gap_count in self._gaps(start, cells.shape, met) if new_cells else ():
            here = slices(gap_start, gap_count, start)
            self.add(gap_start, cells[here], None if mask is None else mask[here])

    def _gaps(self, start: Shape, count: Shape, met: list[_Patch]) -> list[Any]:
        rows = outline_rows([patch.shared(start, count) for patch in met], self._ndim, 0)
        table = _core.Table.from_outline("", "", tuple(map(operator.add, start, count)), rows)
        axes = [(*side, 1) for side in zip(start, count, strict=True)]
        return _core.Coverage(table, axes).gaps(brief=False)[0]

    def add(self, start: Shape, cells: NDArray[Any], mask: NDArray[np.bool_] | None = None) -> None:
        """As a box of its own, whatever it overlaps."""
        self._cells.append(cells)
        self._index.add(start, cells.shape)
        if mask is not None and not mask.all():
            self._masks[len(self._cells) - 1] = mask.copy()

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

    def within(self, start: Shape, count: Shape) -> Iterator[Part]:
        """Views of the cells in a box."""
        for patch in map(self._patch, self._index.find(start, count)):
            shared = patch.shared(start, count)
            there = slices(*shared, patch.start)
            yield (
                shared[0],
                patch.cells[there],
                None if patch.written is None else patch.written[there],
            )

    def paint(self, start: Shape, canvas: NDArray[Any]) -> NDArray[Any]:
        """Copy the written cells into an array that begins at `start`, and return it."""
        for at, cells, written in self.within(start, canvas.shape):
            chosen = True if written is None else written
            np.copyto(canvas[slices(at, cells.shape, start)], cells, where=chosen)
            self._scratch.drop_pages()
        return canvas

    def cut_to(self, shape: Shape) -> None:
        """Forget the cells beyond a shape."""
        kept = []
        for number in range(len(self._cells)):
            patch = self._patch(number)
            start, count = patch.shared((0,) * self._ndim, shape)
            if count == patch.count:
                kept.append(number)
            elif min(count) > 0:
                part = slices(start, count, start)
                kept.append(len(self._cells))
                self.add(
                    start, patch.cells[part], None if patch.written is None else patch.written[part]
                )
        index, self._index = self._index, _core.BoxIndex(self._ndim)
        for number in kept:
            self._index.add(*index.box(number))
        self._cells.keep(kept)
        self._masks = {new: self._masks[old] for new, old in enumerate(kept) if old in self._masks}

    def rows(self, writer: int, near: tuple[Shape, Shape] | None = None) -> NDArray[np.int64]:
        """The outline of the written cells in the order of writing: all, or those near a box."""
        if near is None and not self._masks:
            return self._index.rows(writer)
        numbers = range(len(self._cells)) if near is None else self._index.find(*near)
        boxes = [box for number in numbers for box in _written_boxes(self._patch(number))]
        return outline_rows(boxes, self._ndim, writer)

    def blocks(self) -> Iterator[tuple[Shape, NDArray[Any]]]:
        """The start and the cells of each of all `rows`."""
        for patch in map(self._patch, range(len(self._cells))):
            for start, count in _written_boxes(patch):
                yield start, patch.cells[slices(start, count, patch.start)]

    def arrays(self) -> list[NDArray[Any]]:
        """The same cells, contiguous but in any shape. The list must not be changed."""
        if not self._masks:
            return self._cells.arrays()
        return [np.ascontiguousarray(cells) for _, cells in self.blocks()]

    def block(self, number: int) -> NDArray[Any]:
        """A copy of what `add` was given."""
        return self._patch(number).cells.copy()


def _written_boxes(patch: _Patch) -> list[tuple[Shape, Shape]]:
    if patch.written is None:
        return [(patch.start, patch.count)]
    return list(mask_boxes(patch.written, patch.start))
