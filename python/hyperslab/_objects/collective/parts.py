"""Collective reads: each rank's own selection, or its part of a grid."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from hyperslab import _core
from hyperslab._base.box import Box
from hyperslab._base.errors import CoverageError, CoverageWarning
from hyperslab._base.selection import pick_count, select
from hyperslab._engine.reading import explain
from hyperslab._objects.collective.call import Call, region_of
from hyperslab._ranks.agreement import first_messages, on_root, together

if TYPE_CHECKING:
    from numpy.typing import NDArray

Entry = TypeVar("Entry")


@dataclass(frozen=True, eq=False, repr=False)
class Part:
    """One rank's part of a dataset. `Dataset.distribute` makes it.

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


def _per_axis(name: str, value: Any, axes: int, convert: Callable[[Any], Entry]) -> list[Entry]:
    try:
        return [convert(entry) for entry in ([value] * axes if np.ndim(value) == 0 else value)]
    except (TypeError, ValueError, OverflowError):
        kind = "a bool" if convert is _flag else "an integer"
        raise TypeError(f"{name} must be {kind}, or one for each axis, not {value!r}") from None


def _integer(value: Any) -> int:
    return int(np.int64(operator.index(value)))


def _flag(value: Any) -> bool:
    if value not in (False, True):
        raise TypeError
    return bool(value)


def distribute(call: Call, sel: Any, grid: Any, halo: Any, periodic: Any) -> Part:
    dataset = call.dataset
    with call.start("distribute") as same:
        region = region_of(dataset, sel)
        axes = dataset.ndim
        if grid is not None and np.ndim(grid) == 0:
            grid = [grid] + [1] * (axes - 1)
        grid = _per_axis("grid", grid, axes, lambda parts: 0 if parts is None else _integer(parts))
        halo = _per_axis("halo", halo, axes, _integer)
        periodic = _per_axis("periodic", periodic, axes, _flag)
        same.update(sel=str(region), grid=grid, halo=halo, periodic=periodic)

    with together(call.comm):
        split = _core.ranks.Decomposition(call.table, region, call.size, grid, halo, periodic)
        box, shape, before = split.placement(call.rank)
        if dataset._node.core_reads:
            read = _core.ranks.CollectiveRead(call.table, split, call.rank, call.options)
            data = np.empty(shape, dataset.dtype)
            result = _with_mask(call, read, data, lambda array: array)
    if dataset._node.core_reads:
        _finish(call, read, data)
    else:
        result = _read_fallback_part(call, region, Box(map(operator.sub, box.start, before), shape))
    after = (n - owned - b for n, owned, b in zip(shape, box.count, before, strict=True))
    return Part(box, result, tuple(zip(before, after, strict=True)), split.grid())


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


def _finish(call: Call, read: _core.ranks.CollectiveRead, out: NDArray[Any]) -> None:
    with together(call.comm):
        messages = read.into(call.transport, out)
    call.warn(messages)


def _read_fallback_part(call: Call, region: Box, wanted: Box) -> Any:
    """`wanted` reaches beyond the region where the halo wraps around."""
    coverage = call.dataset.coverage
    on_root(call.comm, lambda: coverage(region)._found.judge_gaps(call.options))
    call.mark_judged()
    with together(call.comm):
        key: Any = wanted
        if any(map(operator.lt, wanted.start + region.stop, region.start + wanted.stop)):
            bounds = zip(wanted.start, wanted.stop, region.start, region.count, strict=True)
            key = np.ix_(*((np.arange(a, b) - start) % n + start for a, b, start, n in bounds))
        return call.read(key)


def read_collective(call: Call, sel: Any) -> Any:
    dataset = call.dataset
    with call.start("read_collective"):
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
    if call.transport is None:
        return call.read(sel) if wanted else None

    values, messages = None, []
    with together(call.comm):
        if wanted:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", CoverageWarning)
                values = call.read(sel)
            messages = [str(w.message) for w in caught if w.category is CoverageWarning]
    call.warn(first_messages(call.transport, messages))
    return values
