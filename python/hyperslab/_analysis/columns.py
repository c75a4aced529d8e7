"""Tables of datasets."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._analysis import questions, rows
from hyperslab._analysis.definitions import (
    Bounds,
    Column,
    Condition,
    Constant,
    Formula,
    Function,
    Stored,
    find_column,
)
from hyperslab._analysis.scan import Scan
from hyperslab._base.extras import require
from hyperslab._base.policy import OnGap, OnOverlap
from hyperslab._objects.array import Array
from hyperslab._objects.collective.pieces import DEFAULT_PIECE_BYTES, check_max_bytes
from hyperslab._objects.collective.summaries import Stats
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.dataset_views import FieldsView, StringView, TypeView

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._objects.file import File


class Columns:
    """A table whose columns are datasets of one shape, or numbers. Each cell is a row.

    A view such as ``particles.fields("x")`` or ``names.asstr()`` counts as a dataset.

    >>> table = hs.Columns({"x": f["p/x"], "uz": f["p/uz"], "w": f["p/w"]})
    >>> table = table.where(uz=(500, None)).assign(gamma=lambda c: np.sqrt(1 + c["uz"] ** 2))
    >>> counts, edges = table.histogram("gamma", 100, weights="w")

    It is lazy and immutable, and reads only the columns that a call uses. Calls that read are
    collective where the files have `comm`, and take `on_gap`, `on_overlap`, `fill_value` and
    `progress` as `Dataset.stats` does. Under ``on_gap="mask"`` a row is left out if a used column
    has a gap in it.
    """

    __module__ = "hyperslab"

    def __init__(self, columns: Mapping[str, Any]) -> None:
        defined = {name: _define(name, value) for name, value in dict(columns).items()}
        stored = {name: c.array for name, c in defined.items() if isinstance(c, Stored)}
        if not stored:
            raise ValueError("a table needs a dataset among its columns, to give it rows")
        files = [array._file for array in stored.values()]
        self._set_up(defined, common_shape(files[-1], stored), files)

    @classmethod
    def _of(
        cls, columns: dict[str, Column], shape: tuple[int, ...], files: Sequence[File]
    ) -> Columns:
        table = cls.__new__(cls)
        table._set_up(columns, shape, files)
        return table

    def _set_up(
        self, columns: dict[str, Column], shape: tuple[int, ...], files: Sequence[File]
    ) -> None:
        comms = [file.comm for file in files if file.comm is not None]
        if any(comm != comms[0] for comm in comms):
            raise ValueError("the columns' files were opened with different communicators")
        self._columns = columns
        self._conditions: tuple[Condition, ...] = ()
        self._shape = shape
        self._files = list({id(file): file for file in files}.values())

    @property
    def _comm(self) -> Any:
        return next((file.comm for file in self._files if file.comm is not None), None)

    @property
    def _threads(self) -> int:
        return min((file._threads for file in self._files if file._threads), default=0)

    @property
    def names(self) -> tuple[str, ...]:
        """Of the columns."""
        return tuple(self._columns)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of each column, whatever rows pass. The blocks of local arrays count as joined."""
        return self._shape

    def where(
        self,
        /,
        *functions: Function | Mapping[str, tuple[Any, Any]],
        trust_extremes: bool = False,
        **bounds: tuple[Any, Any],
    ) -> Columns:
        """The rows with ``low <= value < high`` for each ``name=(low, high)``, where None is no
        bound, and for which each function is true. Functions are as for `assign`. A dict of bounds
        serves for names that are no keywords.

        Blocks of other columns in which no row passes are not read. With `trust_extremes`, nor are
        the blocks whose recorded minimum and maximum rule them out. Writers can record those
        wrongly, beside NaNs or with lossy compression.

        >>> fast = table.where(uz=(500, None)).where(lambda c: abs(c["x"]) < 1e-6)
        """
        conditions: list[Condition] = []
        dicts = [given for given in (*functions, bounds) if isinstance(given, Mapping)]
        for name, pair in (item for given in dicts for item in given.items()):
            column = find_column(self._columns, name)
            if (
                not isinstance(pair, tuple | list | np.ndarray)
                or len(pair) != 2
                or any(map(np.ndim, pair))
            ):
                raise TypeError(f"where needs {name}=(low, high), not {pair!r}")
            conditions.append(Bounds(column, pair[0], pair[1], bool(trust_extremes)))
        for function in (given for given in functions if not isinstance(given, Mapping)):
            if not callable(function):
                raise TypeError(f"where needs a function or name=(low, high), not {function!r}")
            conditions.append(Formula("the function given to where", function, self._columns))
        table = copy.copy(self)
        table._conditions = (*self._conditions, *conditions)
        return table

    def assign(self, /, **columns: Any) -> Columns:
        """With more columns, or other ones: functions, numbers or datasets.

        A function gets a mapping from the earlier columns' names to read-only arrays of one piece's
        rows, and returns a value for each row. It runs on several threads at once, and first
        without any rows, which shows its type.

        >>> table = table.assign(gamma=lambda c: np.sqrt(1 + c["uz"] ** 2))
        """
        defined, files = self._columns, list(self._files)
        for name, value in columns.items():
            column = (
                Formula(f"the function of {name!r}", value, defined)
                if callable(value)
                else _define(name, value)
            )
            if isinstance(column, Stored):
                stored = {n: c.array for n, c in defined.items() if isinstance(c, Stored)}
                if common_shape(column.array._file, {**stored, name: column.array}) != self.shape:
                    raise ValueError(f"the column {name!r} lacks the table's shape {self.shape}")
                files.append(column.array._file)
            defined = {**defined, name: column}
        table = Columns._of(defined, self.shape, files)
        table._conditions = self._conditions
        return table

    def histogram(
        self,
        names: str | Sequence[str],
        bins: Any = 10,
        range: Any = None,
        weights: str | None = None,
        *,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
        progress: bool | None = None,
    ) -> tuple[NDArray[Any], Any]:
        """What `numpy.histogram` gives for one name, and `numpy.histogramdd` for a list of them.

        `weights` names a column. NaNs are left out. Without a `range` or edges, the data is read
        twice.

        >>> counts, (x, uz) = table.histogram(["x", "uz"], 256, [(-1, 1), (0, 900)], weights="w")
        """
        return questions.histogram(
            Scan(self, (on_gap, on_overlap, fill_value), progress), names, bins, range, weights
        )

    def reduce(
        self,
        op: str,
        name: str,
        axis: int | Sequence[int] | None = None,
        weights: str | None = None,
        *,
        skipna: bool = False,
        keepdims: bool = False,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
        progress: bool | None = None,
    ) -> Any:
        """As `Dataset.reduce`, over the rows that pass.

        With `weights`, each row counts as often as that column says, so that ``"count"`` is the sum
        of the weights. Where no row passes, sums and counts are 0, and all else is NaN, or masked
        if it is an integer.

        >>> mean_uz = table.reduce("mean", "uz", weights="w")
        """
        return questions.reduce(
            Scan(self, (on_gap, on_overlap, fill_value), progress),
            op,
            name,
            axis,
            weights,
            skipna,
            keepdims,
        )

    def stats(
        self,
        name: str,
        *,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
        progress: bool | None = None,
    ) -> Stats:
        """The `Stats` of a column, over the rows that pass."""
        return questions.stats(Scan(self, (on_gap, on_overlap, fill_value), progress), name)

    def count(
        self,
        *,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
        progress: bool | None = None,
    ) -> int:
        """The number of rows that pass. It uses only the columns of the conditions."""
        return questions.count(Scan(self, (on_gap, on_overlap, fill_value), progress))

    def pieces(
        self,
        names: str | Sequence[str] | None = None,
        max_bytes: int = DEFAULT_PIECE_BYTES,
        *,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
        progress: bool | None = None,
    ) -> Iterator[dict[str, NDArray[Any]]]:
        """This rank's rows, as dicts of aligned arrays of at most `max_bytes` together, or one row.

        The call is collective, and checks gaps. The loop is not: ranks get different numbers of
        pieces, and an error in it is that rank's own.

        >>> charge = comm.allreduce(sum(piece["w"].sum() for piece in table.pieces("w")))
        """
        # The loop is the user's, who may print: no bar unless it is asked for.
        scan = Scan(self, (on_gap, on_overlap, fill_value), bool(progress))
        with scan.start("pieces") as same:
            chosen, max_bytes = self._use(scan, same, names), check_max_bytes(max_bytes)
            same.update(max_bytes=max_bytes)
        return rows.pieces(scan, chosen, max_bytes)

    def read(
        self,
        names: str | Sequence[str] | None = None,
        *,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
        progress: bool | None = None,
    ) -> dict[str, NDArray[Any]]:
        """All rows that pass, on all ranks: for each name an array of one axis, in C order.

        >>> fast = table.where(uz=(500, None)).read(["x", "uz"])
        """
        return self._read(Scan(self, (on_gap, on_overlap, fill_value), progress), names)

    def to_pandas(
        self,
        names: str | Sequence[str] | None = None,
        *,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
        progress: bool | None = None,
    ) -> Any:
        """`read`, as a DataFrame. Needs the extra ``pandas``."""
        pandas = require("pandas", "pandas", "to_pandas")
        return pandas.DataFrame(
            self._read(Scan(self, (on_gap, on_overlap, fill_value), progress), names), copy=False
        )

    def to_dask(
        self,
        names: str | Sequence[str] | None = None,
        *,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
    ) -> Any:
        """A Dask DataFrame whose partitions follow the stored blocks, within Dask's
        ``array.chunk-size``. Not collective. Needs the extra ``dask``."""
        from hyperslab._interop.dask_frames import to_dask

        return to_dask(self, names, (on_gap, on_overlap, fill_value))

    def _use(
        self, scan: Scan, same: dict[str, Any], names: str | Sequence[str] | None
    ) -> list[str]:
        listed = self.names if names is None else [names] if isinstance(names, str) else names
        chosen = list(dict.fromkeys(listed))
        if not chosen:
            raise ValueError("no column was named")
        scan.use(chosen)
        same.update(names=chosen)
        return chosen

    def _read(self, scan: Scan, names: str | Sequence[str] | None) -> dict[str, NDArray[Any]]:
        with scan.start("read") as same:
            chosen = self._use(scan, same, names)
        return rows.read(scan, chosen)

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __repr__(self) -> str:
        count = len(self._conditions)
        conditions = f", {count} condition{'s' * (count > 1)}" if count else ""
        return f"<hyperslab.Columns {list(self._columns)}: shape {self.shape}{conditions}>"


def _define(name: str, value: Any) -> Column:
    if not isinstance(name, str):
        raise TypeError(f"a column's name must be a str, not {name!r}")
    if isinstance(value, Array):
        return Stored(value)
    if isinstance(value, FieldsView | StringView | TypeView):
        if value.dtype.shape:
            raise TypeError(f"the column {name!r} has an array in each cell")
        return Stored(value._dataset, value.convert)
    if isinstance(value, int | float | complex | np.generic | np.ndarray) and not np.ndim(value):
        return Constant(np.array(value))
    raise TypeError(
        f"the column {name!r} must be a dataset or a number, not {type(value).__name__}"
    )


def common_shape(
    file: File, columns: Mapping[str, Array | tuple[int, ...]], advice: str = ""
) -> tuple[int, ...]:
    """Of arrays, or of what only states a shape. Raises ValueError unless their cells belong
    together."""
    shapes: dict[str, tuple[int, ...]] = {}
    sizes: dict[str, list[int]] = {}
    for name, array in columns.items():
        if isinstance(array, tuple):
            shapes[name] = array
            continue
        if isinstance(array, Dataset) and array._node.is_local:
            sizes[name] = [size for size in array.blocks.layout()[1].prod(axis=1).tolist() if size]
        dataset = array._whole()
        if dataset.dtype.shape:
            raise TypeError(f"the column {name!r} ({dataset._label}) has an array in each cell")
        shapes[name] = dataset._require_shape()
    if len(set(shapes.values())) > 1:
        listed = ", ".join(f"{name!r} has {shape}" for name, shape in shapes.items())
        raise ValueError(f"{file.filename}: columns must have one shape, but {listed}{advice}")
    first = next(iter(sizes), "")
    for name, own in sizes.items():
        if own != sizes[first]:
            raise ValueError(
                f"{file.filename}: the local arrays {first!r} and {name!r} have blocks of "
                "different shapes, so their rows do not belong together"
            )
    return next(iter(shapes.values()), (0,))
