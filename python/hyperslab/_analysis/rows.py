"""The rows of a table themselves: all at once, or piece by piece."""

from __future__ import annotations

import itertools
import pickle
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hyperslab._analysis.scan import Scan
from hyperslab._base.box import Box
from hyperslab._base.errors import warn
from hyperslab._base.slabs import SLAB_BYTES, cell_bytes
from hyperslab._objects.collective.stream import Workers
from hyperslab._ranks.agreement import together

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: Progress is shown after this much work for each thread.
_BATCH_BYTES = 4 * SLAB_BYTES


class _Found(NamedTuple):
    """The rows that pass in one box."""

    start: tuple[int, ...]
    #: Their places in C order, unless the boxes follow each other in that order.
    places: NDArray[np.intp] | None
    arrays: list[NDArray[Any]]


def _batches(boxes: Sequence[Box], max_rows: int) -> Iterator[list[Box]]:
    batch: list[Box] = []
    rows = 0
    for box in boxes:
        if batch and rows + box.size > max_rows:
            yield batch
            batch, rows = [], 0
        batch.append(box)
        rows += box.size
    if batch:
        yield batch


def _in_batches(
    scan: Scan, workers: Workers, tiles: tuple[list[Box], int], max_rows: int, work: Any
) -> Iterator[list[Any]]:
    boxes, lanes = tiles
    done, total = 0, sum(box.size for box in boxes)
    with scan.progress() as progress:
        for batch in _batches(boxes, max_rows):
            yield scan.map(workers, batch, lanes, work)
            done += sum(box.size for box in batch)
            progress(done * scan.row_bytes, total * scan.row_bytes)


def _joined(
    scan: Scan, names: Sequence[str], found: Sequence[list[NDArray[Any]]]
) -> Iterator[NDArray[Any]]:
    for i, name in enumerate(names):
        yield np.concatenate([arrays[i] for arrays in found] or [np.empty(0, scan.dtypes[name])])


def pieces(scan: Scan, names: Sequence[str], max_bytes: int) -> Iterator[dict[str, NDArray[Any]]]:
    """The call is collective."""
    max_rows = max(1, max_bytes // max(1, sum(cell_bytes(scan.dtypes[name]) for name in names)))
    with together(scan.comm):
        tiles = scan.tiles(max_rows)

    def loop() -> Iterator[dict[str, NDArray[Any]]]:
        workers, has_warned = Workers(), False
        for found in _in_batches(
            scan, workers, tiles, max_rows, lambda box, n: scan.rows(box, n, names)[1]
        ):
            for message in () if has_warned else workers.take_warnings():
                has_warned = True
                warn(message)
            arrays = dict(zip(names, _joined(scan, names, found), strict=True))
            found.clear()
            # A compressed block is read at once, however large.
            for first in range(0, len(arrays[names[0]]), max_rows):
                yield {name: array[first : first + max_rows] for name, array in arrays.items()}

    return loop()


def read(scan: Scan, names: Sequence[str]) -> dict[str, NDArray[Any]]:
    """Collective."""
    workers = Workers()
    has_numbers = all(scan.dtypes[name].kind in "biufc" for name in names)
    is_whole = has_numbers and not scan.is_filtered and not scan.masks
    arrays = (_read_all if is_whole else _read_passing)(scan, workers, names)
    scan.warn_of_own(workers.take_warnings())
    return dict(zip(names, arrays, strict=True))


def _read_all(scan: Scan, workers: Workers, names: Sequence[str]) -> list[NDArray[Any]]:
    """Every rank needs all cells, and gets them from the file no slower than from another rank."""

    def fill(box: Box, threads: int) -> None:
        for name, array, values in zip(
            names, arrays, scan.rows(box, threads, names)[1], strict=True
        ):
            cells = values if values.dtype == array.dtype else scan.as_declared(name, values)
            array[box.slices] = cells.reshape(box.count)

    with together(scan.comm):
        arrays = [np.empty(scan.region.count, scan.dtypes[name]) for name in names]
        tiles = scan.tiles(shared=False)
        list(_in_batches(scan, workers, tiles, tiles[1] * _BATCH_BYTES // scan.row_bytes, fill))
    return [array.reshape(-1) for array in arrays]


def _is_stretch(box: Box, shape: Sequence[int]) -> bool:
    """Whether a box's cells follow each other in the whole's C order."""
    inner = list(itertools.dropwhile(lambda axis: axis[0] == 1, zip(box.count, shape, strict=True)))
    return all(count == extent for count, extent in inner[1:])


def _read_passing(scan: Scan, workers: Workers, names: Sequence[str]) -> list[NDArray[Any]]:
    shape = scan.region.count

    def find(box: Box, threads: int) -> _Found:
        piece, arrays = scan.rows(box, threads, names)
        if not is_scattered:
            return _Found(box.start, None, arrays)
        if not piece.size:
            return _Found(box.start, np.empty(0, np.intp), arrays)
        grid = np.ix_(*map(np.arange, box.start, box.stop))
        strides = np.cumprod([1, *shape[:0:-1]])[::-1]
        places = np.asarray(sum(map(np.multiply, grid, strides))).reshape(-1)
        return _Found(box.start, places if piece.kept is None else piece.kept.pack(places), arrays)

    with together(scan.comm):
        tiles = scan.tiles()
    is_scattered = not all(_is_stretch(box, shape) for box in tiles[0])
    if scan.transport is not None:
        is_scattered = bool(scan.comm.allreduce(int(is_scattered)))
    with together(scan.comm):
        max_rows = tiles[1] * _BATCH_BYTES // scan.row_bytes
        found = list(itertools.chain(*_in_batches(scan, workers, tiles, max_rows, find)))
        pickled = b"" if scan.transport is None else pickle.dumps(found, pickle.HIGHEST_PROTOCOL)
    if scan.transport is not None:
        for rank in range(scan.size):
            with together(scan.comm):
                found += scan.transport.broadcast_object(pickled, rank) or []

    with together(scan.comm):
        found.sort(key=lambda rows: rows.start)
        joined = _joined(scan, names, [rows.arrays for rows in found])
        if not is_scattered:
            return list(joined)
        order = np.argsort(
            np.concatenate([np.asarray(rows.places) for rows in found]), kind="stable"
        )
        return [array[order] for array in joined]
