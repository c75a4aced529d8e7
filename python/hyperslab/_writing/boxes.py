"""Selections and masks as boxes.

A box is a start and a count here, since `Box` checks its arguments and writes can be many.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.selection import Selection, coordinates

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._writing.values import Shape

# Scattered cells share a box if it has at most this many cells for each of them, or is this small.
_CELLS_PER_PICK = 4
_SMALL_BOX_CELLS = 4096


def as_box(selection: Selection) -> tuple[Shape, Shape] | None:
    """The start and the count of a selection that is one solid box."""
    starts, counts = [], []
    for axis in selection.axes:
        if not isinstance(axis, tuple) or axis[2] != 1:
            return None
        starts.append(axis[0])
        counts.append(axis[1])
    return tuple(starts), tuple(counts)


def bounds(selection: Selection) -> tuple[Shape, Shape]:
    """The start and the count of the box around a selection that is not empty."""
    ends = [
        (axis[0], axis[0] + (axis[1] - 1) * axis[2])
        if isinstance(axis, tuple)
        else (int(axis.min()), int(axis.max()))
        for axis in selection.axes
    ]
    return tuple(low for low, _ in ends), tuple(high - low + 1 for low, high in ends)


def slices(start: Shape, count: Shape, origin: Shape | None = None) -> tuple[Any, ...]:
    """The index of a box in an array that starts at `origin`. It always gives an array."""
    if origin is not None:
        start = tuple(map(int.__sub__, start, origin))
    return (*(slice(at, at + n) for at, n in zip(start, count, strict=True)), ...)


@dataclass(frozen=True)
class Cluster:
    """Some of a selection's cells, which lie close together, and the box around them."""

    start: Shape
    count: Shape
    #: The box's axes on which cells are scattered, and the cells' coordinates on them.
    _axes: list[int]
    _inside: tuple[NDArray[np.int64], ...]
    #: The same for `Selection.view`.
    _view_axes: list[int]
    _in_view: tuple[NDArray[np.intp], ...]

    def scatter(self, view: NDArray[Any], box: NDArray[Any]) -> None:
        _leading(box, self._axes)[self._inside] = _leading(view, self._view_axes)[self._in_view]

    def gather(self, box: NDArray[Any], view: NDArray[Any]) -> None:
        _leading(view, self._view_axes)[self._in_view] = _leading(box, self._axes)[self._inside]

    def mask(self) -> NDArray[np.bool_]:
        """Which cells of the box are selected."""
        mask = np.zeros(self.count, bool)
        _leading(mask, self._axes)[self._inside] = True
        return mask


def _leading(array: NDArray[Any], axes: list[int]) -> NDArray[Any]:
    return np.moveaxis(array, axes, range(len(axes)))


def clusters(selection: Selection) -> Iterator[Cluster]:
    """A selection that is neither empty nor a box, in boxes that do not overlap."""
    axes, paired = selection.axes, sorted(selection.paired)
    free = [axis for axis in range(len(axes)) if axis not in paired]
    solid = {
        axis: picks for axis, picks in enumerate(axes) if isinstance(picks, tuple) and picks[2] == 1
    }
    # Each entry is one axis of `Selection.view`, with the dataset's axes that vary along it.
    varying = [(0, paired)] if paired else []
    varying += [(i + bool(paired), [axis]) for i, axis in enumerate(free) if axis not in solid]
    picks = {axis: coordinates(axes[axis]) for _, group in varying for axis in group}
    lengths = [len(picks[group[0]]) for _, group in varying]
    places = np.indices(lengths).reshape(len(lengths), -1)
    points = np.array([picks[a][places[i]] for i, (_, group) in enumerate(varying) for a in group])
    solid_cells = math.prod(count for _, count, _ in solid.values())

    pending = [(points, places)]
    while pending:
        points, places = pending.pop()
        low = points.min(axis=1)
        extent = points.max(axis=1) - low + 1
        room = max(_CELLS_PER_PICK * points.shape[1], _SMALL_BOX_CELLS // solid_cells)
        if math.prod(extent.tolist()) > room:
            longest = extent.argmax()
            upper = points[longest] >= low[longest] + extent[longest] // 2
            pending += [(points[:, half], places[:, half]) for half in (upper, ~upper)]
            continue
        sides = {axis: side[:2] for axis, side in solid.items()}
        sides.update(zip(picks, zip(low.tolist(), extent.tolist(), strict=True), strict=True))
        start, count = zip(*(sides[axis] for axis in range(len(axes))), strict=True)
        inside, view_axes = tuple(points - low[:, None]), [place for place, _ in varying]
        yield Cluster(start, count, list(picks), inside, view_axes, tuple(places))


def mask_boxes(mask: NDArray[np.bool_], origin: Shape) -> Iterator[tuple[Shape, Shape]]:
    """Disjoint boxes that hold just the true cells of a mask which starts at `origin`."""
    if mask.ndim == 0:
        if mask:
            yield (), ()
        return
    layers = mask.reshape(len(mask), -1)
    changes = np.flatnonzero((layers[1:] != layers[:-1]).any(axis=1)) + 1
    edges = [0, *changes.tolist(), len(mask)]
    for first, stop in pairwise(edges):
        for start, count in mask_boxes(mask[first], origin[1:]):
            yield (origin[0] + first, *start), (stop - first, *count)


def selected_boxes(selection: Selection) -> Iterator[tuple[Shape, Shape]]:
    """Disjoint boxes that hold just the selected cells."""
    if not selection.size:
        return
    if box := as_box(selection):
        yield box
        return
    for cluster in clusters(selection):
        yield from mask_boxes(cluster.mask(), cluster.start)


def outline_rows(boxes: list[tuple[Shape, Shape]], ndim: int, writer: int) -> NDArray[np.int64]:
    """The rows of `Table.from_outline` for boxes of `ndim` axes."""
    rows = [(*start, *count, writer) for start, count in boxes]
    return np.array(rows, np.int64).reshape(len(rows), 2 * ndim + 1)
