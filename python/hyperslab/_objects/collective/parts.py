"""Collective reads: each rank's own selection, or its part of a grid."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from hyperslab import _core
from hyperslab._base.box import Box, part_of, strided_box
from hyperslab._base.errors import CoverageError, holding_warnings
from hyperslab._base.selection import axes_of, pick_count, select
from hyperslab._engine.reading import explain
from hyperslab._objects.collective.call import Call, Ranks, region_of
from hyperslab._objects.collective.pieces import check_max_bytes, find_pieces
from hyperslab._ranks.agreement import together

if TYPE_CHECKING:
    from numpy.typing import NDArray

Entry = TypeVar("Entry")


@dataclass(frozen=True, eq=False, repr=False)
class Part:
    """One rank's part of a dataset. `Dataset.distribute` and `Dataset.parts` make it.

    >>> part = dataset.distribute(halo=1)
    >>> np.array_equal(part.interior, dataset[part.box])
    True
    """

    #: The cells that this rank owns, in the dataset's coordinates. It may be empty.
    box: Box
    #: Those cells with their halo.
    data: NDArray[Any]
    #: Per axis, the halo's width in `data` before and after the owned cells.
    halo: tuple[tuple[int, int], ...]
    #: The number of parts along each axis. Ranks are numbered in C order, as by ``Create_cart``.
    #: Empty for those of `Dataset.parts`, which lie on no grid.
    grid: tuple[int, ...]

    @property
    def interior_slices(self) -> tuple[slice, ...]:
        """Where the owned cells lie in `data`, or in anything computed from it cell by cell."""
        return Box((before for before, _ in self.halo), self.box.count).slices

    @property
    def interior(self) -> NDArray[Any]:
        """The owned cells, as a view of `data`."""
        return self.data[self.interior_slices] if self.halo else self.data

    def __repr__(self) -> str:
        return (
            f"<hyperslab.Part {self.box} of a grid {self.grid}: data of shape {self.data.shape}, "
            f"type {self.data.dtype}>"
        )


Part.__module__ = "hyperslab"


def per_axis(name: str, value: Any, axes: int, convert: Callable[[Any], Entry]) -> list[Entry]:
    try:
        return [convert(entry) for entry in ([value] * axes if np.ndim(value) == 0 else value)]
    except (TypeError, ValueError, OverflowError):
        kind = "a bool" if convert is _flag else "an integer"
        raise TypeError(f"{name} must be {kind}, or one for each axis, not {value!r}") from None


def integer(value: Any) -> int:
    return int(np.int64(operator.index(value)))


def _flag(value: Any) -> bool:
    if value not in (False, True):
        raise TypeError
    return bool(value)


def _check_halo(same: dict[str, Any], region: Box, halo: Any, periodic: Any) -> tuple[Any, Any]:
    halo = per_axis("halo", halo, len(region.start), integer)
    periodic = per_axis("periodic", periodic, len(region.start), _flag)
    same.update(sel=str(region), halo=halo, periodic=periodic)
    return halo, periodic


def distribute(call: Call, sel: Any, grid: Any, halo: Any, periodic: Any) -> Part:
    with call.start("distribute", sel) as same:
        region = region_of(call.dataset, sel)
        axes = call.dataset.ndim
        if grid is not None and np.ndim(grid) == 0:
            grid = [grid] + [1] * (axes - 1)
        grid = per_axis("grid", grid, axes, lambda parts: 0 if parts is None else integer(parts))
        same.update(grid=grid)
        halo, periodic = _check_halo(same, region, halo, periodic)

    with together(call.comm):
        split = _core.ranks.Decomposition(call.table, region, call.size, grid, halo, periodic)
    if not call.dataset._node.core_reads:
        call.judge_gaps(region)
        call.mark_judged()
    return _read_part(call, call, region, split, split.picks_of(call.rank), split.grid())


def stream_parts(
    call: Call, sel: Any, halo: Any, periodic: Any, max_bytes: int, progress: bool | None
) -> Iterator[Part]:
    with call.start("parts", sel) as same:
        region = region_of(call.dataset, sel)
        max_bytes = check_max_bytes(max_bytes)
        same.update(max_bytes=max_bytes)
        halo, periodic = _check_halo(same, region, halo, periodic)
    with together(call.comm):
        split = _core.ranks.Decomposition(call.table, region, 1, (), halo, periodic)
    # Where a halo stops at the edges, a short axis cannot have all of it.
    axes = zip(halo, periodic, region.count, strict=True)
    widths = [width if wraps else min(width, count // 2) for width, wraps, count in axes]
    found = find_pieces(call, region, max_bytes, widths, progress)
    return (_read_part(call, Ranks(None), region, split, picks, ()) for picks in found)


def _read_part(
    call: Call,
    ranks: Ranks,
    region: Box,
    split: _core.ranks.Decomposition,
    picks: Box,
    grid: tuple[int, ...],
) -> Part:
    """Collective among `ranks`."""
    dataset = call.dataset
    with together(ranks.comm):
        box, shape, before = split.surround(picks)
        if dataset._node.core_reads:
            read = _core.ranks.CollectiveRead(call.table, split, picks, call.options)
            data = np.empty(shape, dataset.dtype)
            result = _with_mask(call, read, data, lambda array: array)
        else:
            wanted = Box(map(operator.sub, picks.start, before), shape)
            result = call.read(_wrapped_index(region, wanted))
    if dataset._node.core_reads:
        _finish(ranks, read, data)
    after = (n - owned - b for n, owned, b in zip(shape, box.count, before, strict=True))
    halo = tuple(zip(before, after, strict=True))
    return Part(strided_box(box.start, box.count, region.step), result, halo, grid)


def _with_mask(
    call: Call,
    read: _core.ranks.CollectiveRead,
    data: NDArray[Any],
    view: Callable[[NDArray[Any]], NDArray[Any]],
) -> NDArray[Any]:
    """`data`, which is yet to be read, as the caller will get it."""
    if not call.masks:
        return data
    written = np.empty(data.shape, np.uint8)
    read.write_mask(view(written))
    masked: Any = np.ma.MaskedArray(
        data, np.logical_not(written, out=written.view(bool)), shrink=False
    )
    return masked  # type: ignore[no-any-return]


def _finish(ranks: Ranks, read: _core.ranks.CollectiveRead, out: NDArray[Any]) -> None:
    with together(ranks.comm):
        messages = read.into(ranks.transport, out)
    ranks.warn(messages)


def _wrapped_index(region: Box, wanted: Box) -> Any:
    """`wanted` counts in the region's cells, and reaches beyond it where the halo wraps around."""
    if min(wanted.start, default=0) >= 0 and all(map(operator.le, wanted.stop, region.count)):
        return (*part_of(region, wanted.start, wanted.count).slices, ...)
    bounds = zip(wanted.start, wanted.stop, axes_of(region), strict=True)
    return np.ix_(*(np.arange(a, b) % n * step + start for a, b, (start, n, step) in bounds))


def read_collective(call: Call, sel: Any) -> Any:
    with call.start("read_collective", sel):
        dataset = call.dataset
        selection = select(sel, dataset._require_shape())
    if not dataset._node.core_reads:
        return _read_alone(call, sel)

    # Scattered points are no product of axes, so a rank that wants some reads them itself.
    axes = [(0, 0, 1)] * dataset.ndim if selection.paired else selection.axes

    def view(array: NDArray[Any]) -> NDArray[Any]:
        if selection.paired or not array.size:
            return np.empty([pick_count(axis) for axis in axes], array.dtype)
        return selection.view(array)

    with together(call.comm):
        try:
            read = _core.ranks.CollectiveRead(call.table, axes, call.options)
        except CoverageError as error:
            explain(error, dataset, sel)
            raise
        data = np.empty(0 if selection.paired else selection.shape, dataset.dtype)
        result = _with_mask(call, read, data, view)
    _finish(call, read, view(data))
    points = _read_alone(call, sel, wanted=bool(selection.paired))
    return points if selection.paired else selection.finish(result)


def _read_alone(call: Call, sel: Any, *, wanted: bool = True) -> Any:
    """An ordinary read, whose failure and warning are those of all ranks."""
    with together(call.comm), holding_warnings() as messages:
        values = call.read(sel) if wanted else None
    call.warn_of_own(messages)
    return values
