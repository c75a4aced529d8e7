"""NumPy's indexing, taken apart into picks per axis and the layout of the result."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from hyperslab._base.box import Box

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: The picks on one axis: ``(start, count, step)`` with a positive step, or any coordinates.
Axis: TypeAlias = "tuple[int, int, int] | NDArray[np.int64]"


class IndexCountError(IndexError, ValueError):
    """NumPy raises the one and h5py the other."""


class IndexTypeError(IndexError, TypeError):
    """NumPy raises the one and h5py the other."""


class Apart(int):
    """An integer that, as in h5py, is no index array even beside one. So it moves no axis."""


def pick_count(axis: Axis) -> int:
    return axis[1] if isinstance(axis, tuple) else len(axis)


def coordinates(axis: Axis) -> NDArray[np.int64]:
    if isinstance(axis, tuple):
        start, count, step = axis
        return start + step * np.arange(count, dtype=np.int64)
    return axis


@dataclass(slots=True)
class Selection:
    """The cells that an index picks, and where they go in the result.

    Every combination of the picks in `axes` is selected, except that the `paired` axes hold the
    coordinates of points: their i-th picks belong together.
    """

    axes: list[Axis]
    #: Of the result.
    shape: tuple[int, ...]
    #: The array's axes in the order in which the result has them.
    order: list[int]
    #: Axes with a negative step.
    reversed: tuple[int, ...] = ()
    paired: tuple[int, ...] = ()
    #: The result is a NumPy scalar.
    scalar: bool = False

    @classmethod
    def of_axes(cls, axes: list[Axis]) -> Selection:
        return cls(axes, tuple(map(pick_count, axes)), list(range(len(axes))))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def has_lists(self) -> bool:
        return not all(isinstance(axis, tuple) for axis in self.axes)

    def view(self, result: NDArray[Any]) -> NDArray[Any]:
        """A non-empty result with one axis per entry of `axes`; if some are paired, with an axis of
        points and then the other axes. If `has_lists`, the result must be contiguous."""
        kept = self._varying_axes()
        wanted = sorted(kept, key=lambda axis: (axis not in self.paired, axis))
        view = result.reshape([pick_count(self.axes[axis]) for axis in kept])
        view = view.transpose([kept.index(axis) for axis in wanted])
        if self.reversed:
            view = np.flip(view, tuple(map(wanted.index, self.reversed)))
        return view

    def _varying_axes(self) -> list[int]:
        """In the result's order. Of the paired ones, the first stands for all."""
        return [axis for axis in self.order if axis not in self.paired[1:]]

    def index_of(self, box: Box) -> tuple[Any, ...]:
        """An index of the cells that a non-empty box of the result holds, in their order."""
        index: list[Any] = []
        lengths = list(zip(self.shape, box.slices, strict=True))
        varying = [axis for axis in self._varying_axes() if pick_count(self.axes[axis]) > 1]
        numbers: dict[int, Any] = {}
        for axis in varying:
            # An index array of several axes spreads its picks over as many of the result's.
            spread: list[tuple[int, slice]] = []
            while math.prod(n for n, _ in spread) < pick_count(self.axes[axis]):
                spread += [length for length in [lengths.pop(0)] if length[0] > 1]
            counts, parts = zip(*spread, strict=True)
            grid = np.ix_(*(np.arange(part.start, part.stop) for part in parts[len(parts) < 2 :]))
            numbers[axis] = np.ravel_multi_index(grid, counts).ravel() if grid else parts[0]
        listed = [axis for axis, picks in enumerate(self.axes) if not isinstance(picks, tuple)]
        # NumPy leaves adjacent arrays in their place, so that slices can stay slices.
        as_slices = not listed or (
            varying == sorted(varying)
            and listed == list(self.paired or listed[:1]) == list(range(listed[0], listed[-1] + 1))
        )
        for axis, picks in enumerate(self.axes):
            leader = self.paired[0] if axis in self.paired else axis
            run: Any = picks
            if isinstance(picks, tuple):
                run = range(picks[0], picks[0] + picks[1] * picks[2], picks[2])
            run = (run[::-1] if axis in self.reversed else run)[numbers.get(leader, slice(None))]
            if not as_slices:
                later = len(varying) - 1 - varying.index(leader) if leader in varying else 0
                run = np.asarray(run).reshape(-1, *[1] * later)
            elif isinstance(run, range):
                run = slice(run.start, None if run.stop < 0 else run.stop, run.step)
            index.append(run)
        return (*index, ...)

    def finish(self, result: NDArray[Any]) -> Any:
        return result[()] if self.scalar else result


def select(key: Any, shape: tuple[int, ...]) -> Selection:
    """What ``array[key]`` means for an array of this shape. A `Box` is accepted too."""
    if isinstance(key, Box):
        key = box_slices(key, shape)
    items = [_classify(item) for item in (key if isinstance(key, tuple) else (key,))]
    ellipses = sum(item is Ellipsis for item in items)
    if ellipses > 1:
        raise IndexCountError("an index can only have a single ellipsis ('...')")
    spare_axes = len(shape) - sum(map(_axes_used, items))
    if spare_axes < 0:
        raise IndexCountError(
            f"too many indices: the dataset has {len(shape)} axes, "
            f"but {len(shape) - spare_axes} were indexed"
        )
    builder = _Builder(shape, any(isinstance(item, np.ndarray) for item in items))
    for item in items if ellipses else [*items, Ellipsis]:
        builder.add(item, spare_axes)
    selection = builder.finish()
    selection.scalar = not selection.shape and not ellipses
    return selection


def split_mask(key: Any, shape: tuple[int, ...]) -> tuple[Box, NDArray[np.bool_]] | None:
    """For an index that is one boolean mask, and integers on all other axes: the box that the mask
    lies over, and the mask in that shape. This spares listing the coordinates of its cells."""
    items = key if isinstance(key, tuple) else (key,)
    masks = [i for i, item in enumerate(items) if isinstance(item, np.ndarray) and item.ndim]
    if len(masks) != 1 or (mask := np.asarray(items[masks[0]])).dtype != bool:
        return None
    before, after = items[: masks[0]], items[masks[0] + 1 :]
    if not all(type(item) is int or isinstance(item, np.integer) for item in before + after):
        return None
    if shape[len(before) : len(shape) - len(after)] != mask.shape or not mask.size:
        return None
    axes = select((*before, ..., *after), shape).axes
    box = Box((axis[0] for axis in axes), (axis[1] for axis in axes))
    return box, mask.reshape(box.count)


def axes_of(box: Box) -> list[Axis]:
    return list(zip(box.start, box.count, box.step, strict=True))


def box_slices(box: Box, shape: tuple[int, ...]) -> tuple[Any, ...]:
    """Unlike a slice, a box is never cut to fit."""
    if len(box.start) != len(shape):
        raise IndexCountError(f"the box {box} does not have the axes of the shape {shape}")
    if min(box.start, default=0) < 0 or any(map(operator.gt, box.stop, shape)):
        raise IndexError(f"the box {box} is out of range for the shape {shape}")
    return (*box.slices, ...)


def is_multi_block(item: Any) -> bool:
    return type(item).__name__ == "MultiBlockSlice"


def _classify(item: Any) -> Any:
    """An int, or an array of integers or booleans; anything slice-like as it is."""
    if item is None or item is Ellipsis or isinstance(item, slice) or is_multi_block(item):
        return item
    if type(item) is Apart:
        return item
    if not isinstance(item, bool | np.bool_):
        try:
            return operator.index(item)
        except TypeError:
            pass
    array = np.asarray(item)
    if array.size == 0 and not isinstance(item, np.ndarray):
        return array.astype(np.int64)
    if array.dtype.kind not in "biu":
        raise IndexTypeError(
            "only integers, slices, '...', None and integer or boolean arrays are valid indices, "
            f"not {f'an array of {array.dtype}' if array.ndim else repr(item)}"
        )
    return array


def _axes_used(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return item.ndim if isinstance(item, np.ndarray) and item.dtype == bool else 1


class _Builder:
    def __init__(self, shape: tuple[int, ...], has_arrays: bool) -> None:
        self.shape = shape
        self.has_arrays = has_arrays
        self.axes: list[Axis] = []
        self.reversed: list[int] = []
        # The result's axes that do not come from index arrays, as (axis of the array, length).
        self.plain: list[tuple[int | None, int]] = []
        self.arrays: dict[int, NDArray[Any]] = {}
        self.array_shapes: list[tuple[int, ...]] = []
        # NumPy puts the arrays' axes where the arrays are if those are adjacent, and else first.
        self.arrays_at: int | None = None
        self.after_array = False

    def add(self, item: Any, spare_axes: int) -> None:
        is_array = isinstance(item, np.ndarray) or (self.has_arrays and type(item) is int)
        if is_array and not self.after_array:
            self.arrays_at = len(self.plain) if self.arrays_at is None else 0
        self.after_array = is_array

        if item is None:
            self.plain.append((None, 1))
        elif item is Ellipsis:
            for _ in range(spare_axes):
                self._add_slice(slice(None))
        elif isinstance(item, slice):
            self._add_slice(item)
        elif isinstance(item, int):
            axis = len(self.axes)
            self._check_range(axis, item, item)
            self.axes.append((item % self.shape[axis], 1, 1))
        elif not isinstance(item, np.ndarray):
            start, stride, count, block = item.indices(self.shape[len(self.axes)])
            self._add_plain(np.add.outer(start + stride * np.arange(count), range(block)).ravel())
        elif item.dtype == bool:
            self._add_mask(item)
        else:
            self._add_array(item)

    def _add_plain(self, picks: Axis) -> None:
        self.plain.append((len(self.axes), pick_count(picks)))
        self.axes.append(picks)

    def _add_slice(self, item: slice) -> None:
        picks = range(*item.indices(self.shape[len(self.axes)]))
        if picks.step < 0:
            self.reversed.append(len(self.axes))
            picks = picks[::-1]
        count = len(picks)
        self._add_plain((picks.start if count else 0, count, picks.step if count > 1 else 1))

    def _add_mask(self, mask: NDArray[np.bool_]) -> None:
        masked = self.shape[len(self.axes) :][: mask.ndim]
        if mask.shape != masked:
            raise IndexTypeError(f"a mask of shape {mask.shape} does not fit axes of {masked}")
        if mask.ndim == 0:
            self.array_shapes.append((int(mask),))
            return
        # Many times as fast as `nonzero`, which walks through all axes at every cell.
        marked = np.flatnonzero(mask)
        for picks in np.unravel_index(marked, mask.shape) if mask.ndim > 1 else [marked]:
            self._add_array(picks)

    def _add_array(self, picks: NDArray[Any]) -> None:
        self.arrays[len(self.axes)] = picks
        self.array_shapes.append(picks.shape)
        self.axes.append((0, 0, 1))

    def _check_range(self, axis: int, lowest: int, highest: int) -> None:
        extent = self.shape[axis]
        if lowest < -extent or highest >= extent:
            wrong = highest if highest >= extent else lowest
            raise IndexError(f"index {wrong} is out of range for axis {axis} with size {extent}")

    def finish(self) -> Selection:
        try:
            common = np.broadcast_shapes(*self.array_shapes) if self.array_shapes else ()
        except ValueError:
            raise IndexError(
                f"index arrays of shapes {self.array_shapes} could not be broadcast together"
            ) from None
        before, after = self.plain[: self.arrays_at], self.plain[self.arrays_at :]
        if self.arrays_at is None:
            after = []
        shape = (*(n for _, n in before), *common, *(n for _, n in after))
        listed, paired = self._place_arrays(common) if math.prod(common) else ([], ())
        order = [a for a, _ in before if a is not None] + listed
        order += [a for a, _ in after if a is not None]
        order += [axis for axis in range(len(self.axes)) if axis not in order]
        if 0 in shape:
            self.axes = [(0, 0, 1)] * len(self.axes)
        return Selection(
            self.axes, shape, order, tuple(self.reversed), () if 0 in shape else paired
        )

    def _place_arrays(self, common: tuple[int, ...]) -> tuple[list[int], tuple[int, ...]]:
        """Fill in their axes. Returns those with several picks in the result's order, and which of
        them are paired."""
        varying: dict[int, list[int]] = {}
        for axis, given in self.arrays.items():
            lowest = int(given.min())
            self._check_range(axis, lowest, int(given.max()))
            picks = given.astype(np.int64)
            if lowest < 0:
                picks[picks < 0] += self.shape[axis]
            self.arrays[axis] = picks
            self.axes[axis] = picks.ravel()
            if picks.size > 1:
                varying[axis] = [d - picks.ndim for d, n in enumerate(picks.shape) if n > 1]

        listed = sorted(varying, key=varying.__getitem__)
        dimensions = [d for axis in listed for d in varying[axis]]
        if dimensions == sorted(set(dimensions)):  # one array, or a grid as from numpy.ix_
            return listed, ()
        for axis in varying:
            self.axes[axis] = np.broadcast_to(self.arrays[axis], common).ravel()
        return list(varying), tuple(varying)


def split_fields(sel: Any, dtype: np.dtype[Any]) -> tuple[Any, list[str]]:
    """An index without the field names that h5py allows in it, and those names."""
    items = sel if isinstance(sel, tuple) else (sel,)
    names = [item for item in items if isinstance(item, str)]
    if not names:
        return sel, names
    if not dtype.names:
        raise ValueError(f"{names[0]!r} is no index: only record types have fields, not {dtype}")
    return tuple(item for item in items if not isinstance(item, str)), names
