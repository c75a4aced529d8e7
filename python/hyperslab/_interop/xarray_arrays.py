"""The arrays behind xarray's variables, which are read when they are indexed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing

from hyperslab import _core
from hyperslab._base.errors import CorruptFileError, UnsupportedError
from hyperslab._base.masks import without_mask
from hyperslab._base.netcdf import default_fill
from hyperslab._base.selection import coordinates, select
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.history import History
from hyperslab._objects.records import is_refined_level

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Reopener:
    """Opens a file again whenever it is needed after `close`, as xarray's own engines do."""

    def __init__(self, file: File) -> None:
        store = file._store
        self._file: File | None = file
        self._name = store.path if store.has_path else store.files and store.files.file_object
        self._options = {"step": file._step, "threads": file._given_threads, **file._options()}

    def get(self) -> File:
        if not (file := self._file):
            file = self._file = File(self._name, **self._options)
        return file

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_file": None}


class _Lazy(BackendArray):  # type: ignore[misc]
    shape: tuple[int, ...]

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._read
        )

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        raise NotImplementedError


class LazyArray(_Lazy):
    """A dataset at `path`. With `steps`, those are a first axis."""

    def __init__(
        self,
        file: Reopener,
        path: str,
        dataset: Dataset,
        steps: Sequence[int] | None,
        fill_value: Any,
    ) -> None:
        self._file, self._path, self._step = file, path, dataset._step
        self._found: tuple[File, Dataset] | None = file.get(), dataset
        self._steps = None if steps is None else np.array(steps)
        self._fill_value = fill_value
        self._on_gap: Any = dataset.on_gap
        if dataset.file._on_gap is None and is_refined_level(dataset):
            self._on_gap = "mask" if fill_value is None else "fill"
        self._stored = dataset.shape, dataset.dtype
        self.shape = dataset.shape if steps is None else (len(steps), *dataset.shape)
        self.dtype = dataset.dtype
        if self._on_gap == "mask" and self.dtype.kind in "biu" and self._may_be_floats(dataset):
            self.dtype = np.result_type(self.dtype, np.float32)

    def _may_be_floats(self, dataset: Dataset) -> bool:
        """No float holds every 64-bit integer, so those make way for NaN only if they have gaps."""
        if dataset.dtype.itemsize < 8:
            return True
        each = [dataset] if self._steps is None else map(dataset._at_step, self._steps.tolist())
        return not all(one.coverage().complete for one in each)

    @property
    def _dataset(self) -> Dataset:
        file = self._file.get()
        if self._found is None or self._found[0] is not file:
            dataset = file._root_at(self._step)[self._path]
            if not isinstance(dataset, Dataset) or (dataset.shape, dataset.dtype) != self._stored:
                raise CorruptFileError(f"{dataset._label} has changed since xarray opened it")
            self._found = file, dataset
        return self._found[1]

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        """Each list in `key` applies to its own axis, where NumPy would pair them."""
        source: Any = self._dataset
        if self._steps is not None:
            # Only the steps that are picked, so that no other file of a series is opened.
            steps = self._steps[key[0]]
            source = History(source, np.ravel(steps).tolist() or self._steps[:1].tolist())
            key = slice(np.size(steps)) if np.ndim(steps) else 0, *key[1:]
        kept = [i for i, item in enumerate(key) if isinstance(item, slice | np.ndarray)]
        lists = [i for i in kept if isinstance(key[i], np.ndarray)]
        index = [item if i in kept else slice(item, item + 1 or None) for i, item in enumerate(key)]
        if len(lists) > 1:
            crossed = np.ix_(*(key[i] for i in lists))
            for i, picks in zip(lists, crossed, strict=True):
                index[i] = picks
        gap: Any = {"f": np.nan, "c": np.nan, "M": "NaT", "m": "NaT"}.get(self.dtype.kind)
        if gap is not None and self._on_gap == "mask":
            values = self._with_gaps_as(gap, source.read((*index, ...), on_gap="mask"))
        else:
            with without_mask(self._on_gap) as choice:
                values = source.read((*index, ...), on_gap=choice, fill_value=self._fill_value)
        if lists and lists[-1] - lists[0] >= len(lists):
            values = np.moveaxis(values, range(len(lists)), lists)
        return np.asarray(values).reshape([values.shape[i] for i in kept])

    def _with_gaps_as(self, gap: Any, masked: Any) -> NDArray[Any]:
        stored = masked.data
        cells: NDArray[Any] = stored.astype(self.dtype)
        if stored.dtype != self.dtype and stored.dtype.itemsize == 8:
            rounded = (cells.astype(np.longdouble) != stored.astype(np.longdouble)) & ~masked.mask
            if rounded.any():
                raise UnsupportedError(
                    f'{self._dataset._label} has gaps, which on_gap="mask" shows as NaN, but no '
                    f'float holds its value {stored[rounded][0]}. Use on_gap="fill"'
                )
        cells[masked.mask] = gap
        return cells

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_found": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (dataset := state.get("_dataset")) is None:
            self.__dict__.update(state)
            return
        # Earlier releases pickled the dataset itself.
        steps = dataset.steps[: state["shape"][0]] if state["_over_steps"] else None
        LazyArray.__init__(
            self, Reopener(dataset.file), dataset.name, dataset, steps, state["_fill_value"]
        )


def _as_slice(places: NDArray[Any]) -> Any:
    is_run = len(places) and (np.diff(places) == 1).all()
    return slice(places[0], places[-1] + 1) if is_run else places


class Padded(_Lazy):
    """A netCDF variable with fewer records than its dimension. The rest are gaps, and meant."""

    def __init__(self, stored: LazyArray, shape: tuple[int, ...]) -> None:
        self._stored = stored
        self.shape, self.dtype = (*stored.shape[: -len(shape)], *shape), stored.dtype

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        stored, dataset = self._stored, self._stored._dataset
        picks = [coordinates(select(k, (n,)).axes[0]) for k, n in zip(key, self.shape, strict=True)]
        inside = [own < extent for own, extent in zip(picks, stored.shape, strict=True)]
        if dataset.file._on_gap and not all(map(np.all, inside)):
            box = np.array([[*[0] * len(self.shape), *stored.shape, -1]])
            table = _core.Table.from_outline(dataset.file.filename, dataset.name, self.shape, box)
            _core.Coverage(table, picks).judge_gaps(dataset._options())

        fill = stored._fill_value
        if stored._on_gap == "mask" and self.dtype.kind == "f":
            fill = np.nan
        elif fill is None:
            fill = np.ravel(dataset.attrs.get("_FillValue", default_fill(dataset.dtype)))[0]
        result = np.full(list(map(len, picks)), fill, self.dtype)
        if all(map(np.any, inside)):
            present = (_as_slice(own[held]) for own, held in zip(picks, inside, strict=True))
            result[np.ix_(*inside)] = stored._read(tuple(present))
        return result[(*(slice(None) if np.ndim(k) or type(k) is slice else 0 for k in key), ...)]


class Texts(_Lazy):
    """Strings as `str`."""

    dtype = np.dtype(object, metadata={"element_type": str})

    def __init__(self, stored: _Lazy, encoding: str | None) -> None:
        self._stored, self._encoding, self.shape = stored, encoding or "utf-8", stored.shape

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        cells = self._stored._read(key)
        texts = [c.decode(self._encoding) if isinstance(c, bytes) else c for c in cells.flat]
        return np.array(texts, self.dtype).reshape(cells.shape)


class JoinedSteps(_Lazy):
    """xarray's variables one after the other along their first axis."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self._parts = parts
        self._starts = np.cumsum([0, *map(len, parts)])
        self.shape = (int(self._starts[-1]), *parts[0].shape[1:])
        self.dtype = np.result_type(*{part.dtype for part in parts})

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        wanted = np.arange(self.shape[0])[key[0]]
        places = np.atleast_1d(wanted)
        owners = np.searchsorted(self._starts, places, "right") - 1
        result = np.empty((len(places), *self._parts[0][(0, *key[1:])].shape), self.dtype)
        for owner in np.unique(owners):
            own = _as_slice(places[owners == owner] - self._starts[owner])
            result[owners == owner] = self._parts[owner][(own, *key[1:])].values
        return result if np.ndim(wanted) else result[0, ...]
