"""Streaming the cells of any index through one of the core's reducers."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from hyperslab import _core
from hyperslab._base.box import Box, part_of
from hyperslab._base.errors import holding_warnings
from hyperslab._base.selection import Axis, Selection, axes_of, pick_count, select, split_mask
from hyperslab._base.slabs import SLAB_BYTES
from hyperslab._engine.reading import read_marked
from hyperslab._objects.collective.call import Call, Ranks
from hyperslab._ranks.agreement import together
from hyperslab._ranks.progress import Progress

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: A tile that is still in the CPU's cache when it has been read.
CACHE_TILE_BYTES = 512 << 10

#: Gives a reducer all cells. Collective.
Run: TypeAlias = Callable[[_core.reduce.Reducer], None]
#: A box's columns, which of its cells they are unless all, and their weights if any.
Tile: TypeAlias = "tuple[list[NDArray[Any]], _core.CellMask | None, NDArray[np.float64] | None]"


def native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype.newbyteorder("=")


def require_numbers(label: str, dtype: np.dtype[Any], call: str, kinds: str = "biuf") -> None:
    if dtype.kind not in kinds:
        wanted = "numbers" if "c" in kinds else "real numbers"
        raise TypeError(f"{label} has the type {dtype}, but {call} needs {wanted}")


def blank_table(shape: Sequence[int]) -> _core.Table:
    """One block, to cut tiles by where the cells come from no table."""
    block = np.array([[*[0] * len(shape), *shape, -1]], np.int64)
    return _core.Table.from_outline("", "", shape, block)


class Workers:
    """Runs Python code on the core's threads as if on the caller's, and holds back its warnings."""

    def __init__(self) -> None:
        # Until glibc has seen so large a block freed, it hands each tile's arrays back to the
        # kernel, and faulting them in again takes three times as long as the work.
        np.empty(16 << 20, np.uint8)
        # NumPy keeps its error state in a context variable.
        self._context = contextvars.copy_context()
        self._warned: dict[str, tuple[Any, str]] = {}

    def run(self, place: Any, work: Callable[..., Any], *arguments: Any) -> Any:
        return self._context.copy().run(self._hold, place, work, *arguments)

    def _hold(self, place: Any, work: Callable[..., Any], *arguments: Any) -> Any:
        with holding_warnings() as messages:
            result = work(*arguments)
        for message in messages:
            # One fault tends to repeat from tile to tile, with other numbers and the same advice.
            lines = message.splitlines()
            topic = lines[0].rpartition(": ")[0] + lines[-1]
            self._warned[topic] = min(self._warned.get(topic, (place, message)), (place, message))
        return result

    def take_warnings(self) -> list[str]:
        warned, self._warned = self._warned, {}
        return [message for _, message in sorted(warned.values())]


def feed_reducer(
    ranks: Ranks,
    reducer: _core.reduce.Reducer,
    make_tile: Callable[[Box, int], Tile],
    *,
    table: _core.Table,
    axes: Sequence[Axis],
    threads: int,
    progress: Progress,
    cell_bytes: int,
    tile_bytes: int,
) -> None:
    """Reduce ``make_tile(box, threads)`` for this rank's tiles of a table. Collective."""
    workers = Workers()

    def feed(slot: int, start: tuple[int, ...], count: tuple[int, ...], threads: int) -> None:
        reducer.add(slot, start, count, *workers.run(start, make_tile, Box(start, count), threads))

    options = _core.ReadOptions("fill", "last", b"", threads)
    with together(ranks.comm):
        reducer.reduce(
            ranks.transport, table, axes, options, False, progress, feed, cell_bytes, tile_bytes
        )
    ranks.warn_of_own(workers.take_warnings())


class Stream:
    """The cells of an index, for a call that has started.

    A reducer sees an array of `counts`: the picks of each of the dataset's axes in rising order,
    or after `use_result_axes`, the result of the index.
    """

    def __init__(self, call: Call, same: dict[str, Any], sel: Any, progress: bool | None) -> None:
        self._call, self._sel, self._progress = call, sel, progress
        dataset = call.dataset
        self.dtype = dataset.dtype
        shape = dataset._require_shape()
        self._is_in_core = dataset._node.core_reads and not dataset._masks_values
        self._split = split_mask(sel, shape) if self._is_in_core else None
        self.on_result_axes = False
        if self._split is None:
            self.selection = select(sel, shape)
            same.update(sel=self.selection.axes)
        else:
            box, mask = self._split
            self.selection = Selection.of_axes([(0, int(np.count_nonzero(mask)), 1)])
            same.update(sel=[str(box), mask])
        if self.selection.paired or not self.selection.size:
            self.use_result_axes()

    @property
    def is_mask(self) -> bool:
        """The reducer sees the whole box that a mask lies over, less the cells not marked."""
        return self._split is not None

    def use_result_axes(self) -> None:
        if self._split is not None:
            self.selection, self._split = select(self._sel, self._call.dataset.shape), None
        self.on_result_axes = True

    @property
    def counts(self) -> Sequence[int]:
        if self._split is not None:
            return self._split[0].count
        selection = self.selection
        return selection.shape if self.on_result_axes else list(map(pick_count, selection.axes))

    @property
    def fed_dtype(self) -> np.dtype[Any]:
        """The type for which to make the reducer."""
        return self.dtype if self._is_direct else native(self.dtype)

    @property
    def _is_direct(self) -> bool:
        return self._is_in_core and not self.on_result_axes and not self.is_mask

    def _rising_axes(self) -> list[Axis]:
        return [axis if isinstance(axis, tuple) else np.sort(axis) for axis in self.selection.axes]

    def run(self, reducer: _core.reduce.Reducer, skip_nans: bool = False) -> None:
        """Collective. Complex numbers come as pairs of reals along one more axis, with
        `skip_nans` less those that have a NaN."""
        call = self._call
        with Progress(call.dataset._name, call.comm, self._progress) as progress:
            if self._is_direct:
                axes = self._rising_axes()
                with together(call.comm):
                    messages = reducer.reduce(
                        call.transport, call.table, axes, call.options, call.masks, progress
                    )
                call.warn(messages)
            else:
                self._feed(reducer, skip_nans, progress)
        call.mark_judged()

    def _feed(self, reducer: _core.reduce.Reducer, skip_nans: bool, progress: Progress) -> None:
        call, selection = self._call, self.selection
        table, tile_bytes = call.table, SLAB_BYTES
        if self._split is not None:
            axes, tile_bytes = axes_of(self._split[0]), CACHE_TILE_BYTES
        elif self.on_result_axes:
            table = blank_table([*selection.shape, *([2] if self.dtype.kind == "c" else [])])
            axes = [(0, extent, 1) for extent in table.shape]
        else:
            axes = self._rising_axes()
            selection = Selection.of_axes(axes)
        if self._split is not None and not _core.Coverage(table, axes).missing_cells:
            call.mark_judged(overlaps=False)
        call.judge_gaps(self._sel)

        def make_tile(box: Box, threads: int) -> Tile:
            if self._split is not None:
                return self._marked_tile(*self._split, box, threads)
            axes = len(selection.shape)
            part = Box(box.start[:axes], box.count[:axes])
            cells = np.asanyarray(call.read(selection.index_of(part), threads)).reshape(-1)
            cells = cells.astype(native(self.dtype), copy=False)
            if self.dtype.kind == "c":
                left_out = np.ma.getmaskarray(cells) | (skip_nans & np.isnan(np.asarray(cells)))
                pairs = np.stack([cells.real, cells.imag], axis=1)[:, box.slices[-1]]
                cells = np.ma.MaskedArray(np.asarray(pairs).ravel(), left_out.repeat(box.count[-1]))
            return _written_cells(cells, None)

        threads = call.policy.threads if call.dataset._node.core_reads else 1
        sizes = {"cell_bytes": self.dtype.itemsize, "tile_bytes": tile_bytes}
        feed_reducer(
            call,
            reducer,
            make_tile,
            table=table,
            axes=axes,
            threads=threads,
            progress=progress,
            **sizes,
        )

    def _marked_tile(self, whole: Box, mask: NDArray[np.bool_], box: Box, threads: int) -> Tile:
        call = self._call
        marks = _core.CellMask(np.ascontiguousarray(mask[box.slices]), 1)
        policy = replace(call.policy, threads=threads)
        cells = read_marked(
            call.table, self.dtype, part_of(whole, box.start, box.count), marks, policy
        )
        return _written_cells(cells.astype(native(self.dtype), copy=False), marks)


def _written_cells(cells: Any, kept: _core.CellMask | None) -> Tile:
    values = np.require(np.ma.getdata(cells), requirements=["C", "A"])
    if not np.ma.is_masked(cells):
        return [values], kept, None
    written = _core.CellMask(~cells.mask, 1)
    return [written.pack(values)], written if kept is None else kept.narrowed(written), None
