"""One collective call on a table: its checks, and its passes over the rows."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from hyperslab import _core
from hyperslab._analysis.definitions import Bounds, Column, Stored, find_column
from hyperslab._analysis.piece import Piece
from hyperslab._analysis.source import Source
from hyperslab._base.box import Box, part_of
from hyperslab._base.policy import check_choices
from hyperslab._base.selection import axes_of
from hyperslab._base.slabs import SLAB_BYTES, cell_bytes
from hyperslab._objects.collective.call import Ranks
from hyperslab._objects.collective.stream import Run, Tile, Workers, blank_table, feed_reducer
from hyperslab._ranks.agreement import on_root, together
from hyperslab._ranks.progress import Progress

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from hyperslab._analysis.columns import Columns

Result = TypeVar("Result")

#: Fewer rows would spend their time in Python, and more would leave the CPU's cache.
_PIECE_ROWS = 1 << 17
#: What a formula's result and its temporaries are taken to need for each row.
_FORMULA_BYTES = 16


class Scan(Ranks):
    """With a `region`, it is this rank's own call, on those rows."""

    def __init__(
        self,
        table: Columns,
        choices: tuple[Any, Any, Any],
        progress: bool | None,
        region: Box | None = None,
    ) -> None:
        super().__init__(table._comm if region is None else None)
        self.region = Box([0] * len(table.shape), table.shape) if region is None else region
        self._table = table
        self._choices = choices
        self._progress = progress
        self._sources: dict[Stored, Source] = {}
        self._judged: dict[Stored, Source] = {}
        self._lock = threading.Lock()
        #: Of the columns that `use` was given.
        self.dtypes: dict[str, np.dtype[Any]] = {}

    @contextlib.contextmanager
    def start(self, name: str) -> Iterator[dict[str, Any]]:
        """The block in which to check arguments and to call `use`, as in `together`."""
        with together(self.comm) as same:
            check_choices(*self._choices[:2])
            bounds = [(c.low, c.high) for c in self._table._conditions if isinstance(c, Bounds)]
            same.update(call=name, shape=self._table.shape, choices=self._choices, where=bounds)
            yield same
            same.update(datasets=[source.dataset.name for source in self._sources.values()])
        for source in self._sources.values():
            with together(self.comm):
                own_comm = None if self.comm is None else source.dataset.file.comm
                source.table = source.dataset._node.shared_table(own_comm)
        on_root(self.comm, self._judge_gaps)
        self._judged = dict(self._sources)

    def _judge_gaps(self) -> None:
        for source in self._sources.values():
            source.judge_gaps(self.region)

    def use(self, names: Sequence[str]) -> list[np.dtype[Any]]:
        """Try the functions without any rows, which shows their types and what they read."""
        columns = [find_column(self._table._columns, name) for name in names]
        try:
            dtypes = self._try_on(0, columns)
        except Exception as error:
            # Some, such as those from `numpy.vectorize`, need a row.
            try:
                with np.errstate(all="ignore"):
                    dtypes = self._try_on(1, columns)
            except Exception:
                raise error from None
        self.dtypes.update(zip(names, dtypes, strict=True))
        return dtypes

    def _try_on(self, size: int, columns: Sequence[Column]) -> list[np.dtype[Any]]:
        def load(column: Stored, kept: _core.CellMask | None) -> NDArray[Any]:
            if column not in self._sources:
                self._sources[column] = Source(column, self._choices)
            dtype = self._sources[column].dataset.dtype
            return np.full(size, b"1" if dtype.kind == "O" else 1, dtype)

        for condition in self._table._conditions:
            Piece(size, load).apply(condition)
        return [values.dtype for values in Piece(size, load).gather(columns)]

    @property
    def masks(self) -> bool:
        on_gap = self._choices[0]
        return "mask" in ([on_gap] if on_gap else [file._on_gap for file in self._table._files])

    @property
    def is_filtered(self) -> bool:
        return bool(self._table._conditions)

    @property
    def is_flattened(self) -> bool:
        return any(source.dataset._node.is_flattened for source in self._sources.values())

    @property
    def row_bytes(self) -> int:
        return (
            sum(cell_bytes(source.dataset.dtype) for source in self._sources.values())
            + _FORMULA_BYTES
        )

    @property
    def lead(self) -> _core.Table:
        """The table that shapes the pieces: the one that would lose most if its blocks were cut."""
        tables = [source.table for source in self._sources.values()]
        return (
            max(tables, key=_core.ranks.largest_decoded_bytes)
            if tables
            else blank_table(self._table.shape)
        )

    @property
    def _tile_bytes(self) -> int:
        in_core = all(source.dataset._node.core_reads for source in self._sources.values())
        return _PIECE_ROWS * self.row_bytes if in_core else SLAB_BYTES

    def _source(self, column: Stored) -> Source:
        """A function may ask for a column only once it sees real rows."""
        if column not in self._judged:
            with self._lock:
                if column not in self._judged:  # Another thread may have held the lock for it.
                    source = Source(column, self._choices)
                    source.judge_gaps(self.region)
                    self._judged[column] = source
        return self._judged[column]

    def rows(
        self, picks: Box, threads: int, names: Sequence[str]
    ) -> tuple[Piece, list[NDArray[Any]]]:
        """Those that pass in a box of the region. Functions are not called without any."""
        box = part_of(self.region, picks.start, picks.count) if any(self.region.start) else picks
        piece = Piece(box.size, lambda column, kept: self._source(column).read(box, kept, threads))
        for condition in self._table._conditions:
            if (
                isinstance(condition, Bounds)
                and condition.trusts_extremes
                and isinstance(condition.column, Stored)
                and piece.size
            ):
                passing = self._source(condition.column).may_pass(condition, box)
                if passing is not True:
                    flags = np.ascontiguousarray(np.broadcast_to(passing, box.size))
                    piece.keep(flags if piece.kept is None else piece.kept.pack(flags))
        for condition in self._table._conditions:
            if piece.size:
                piece.apply(condition)
        if not piece.size:
            return piece, [np.empty(0, self.dtypes[name]) for name in names]
        return piece, piece.gather([self._table._columns[name] for name in names])

    def progress(self) -> Progress:
        names = ", ".join(self.dtypes) or "rows"
        return Progress(names, self.comm, self._progress)

    def feeding(
        self, names: Sequence[str], weights: str | None = None, also: Sequence[str] = ()
    ) -> Run:
        """Gives a reducer these columns. Gaps in the others leave rows out too."""
        asked = [*names, *([] if weights is None else [weights]), *(also if self.masks else ())]

        def make_tile(box: Box, threads: int) -> Tile:
            piece, arrays = self.rows(box, threads, asked)
            columns = [
                self.as_declared(name, array) for name, array in zip(names, arrays, strict=False)
            ]
            weighing = None if weights is None else _dense(arrays[len(names)], np.float64)
            return columns, piece.kept, weighing

        def run(reducer: _core.reduce.Reducer) -> None:
            with self.progress() as progress:
                feed_reducer(
                    self,
                    reducer,
                    make_tile,
                    table=self.lead,
                    axes=axes_of(self.region),
                    threads=self._table._threads,
                    progress=progress,
                    cell_bytes=self.row_bytes,
                    tile_bytes=self._tile_bytes,
                )
            for source in self._judged.values():
                source.policy = source.policy.judged(overlaps=True)

        return run

    def as_declared(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        dtype = self.dtypes[name]
        if values.dtype != dtype and not np.can_cast(values.dtype, dtype):
            raise TypeError(
                f"the column {name!r} is {values.dtype} for some rows but {dtype} without any: "
                "give its function's result one type, with astype"
            )
        return _dense(values, dtype)

    def tiles(self, max_rows: int = _PIECE_ROWS, *, shared: bool = True) -> tuple[list[Box], int]:
        """This rank's boxes of the region, and how many threads may work on them."""
        rank, size = (self.rank, self.size) if shared else (0, 1)
        tile_bytes = self._tile_bytes if max_rows >= _PIECE_ROWS else max_rows * self.row_bytes
        corners, lanes = _core.ranks.cache_tiles(
            self.lead,
            axes_of(self.region),
            rank,
            size,
            self.row_bytes,
            tile_bytes,
            self._table._threads,
        )
        return [Box(low, high - low) for low, high in corners], lanes

    def map(
        self, workers: Workers, boxes: Sequence[Box], lanes: int, work: Callable[[Box, int], Result]
    ) -> list[Result]:
        """``work(box, threads)`` for each box, on this rank's threads."""
        results: dict[int, Result] = {}
        threads = self._table._threads if lanes == 1 or len(boxes) == 1 else 1

        def task(number: int) -> None:
            results[number] = workers.run(boxes[number].start, work, boxes[number], threads)

        _core.parallel_for(len(boxes), lanes, task)
        return [results[number] for number in range(len(boxes))]


def _dense(values: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    return np.require(values, dtype, ["C", "A"])
