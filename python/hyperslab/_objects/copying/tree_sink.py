"""Copies into a file that is open for writing."""

from __future__ import annotations

import pickle
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.real_h5py import h5py
from hyperslab._objects.copying.gaps import declares_fill
from hyperslab._objects.dataset import Dataset
from hyperslab._ranks import together
from hyperslab._writing.sink import Sink

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._objects.group import Group
    from hyperslab._writing.sink import Pieces


class TreeSink(Sink):
    """Into a group. If it `spills`, no piece waits in memory."""

    is_shared = True

    def __init__(
        self, top: Group, comm: Any = None, compression: str | None = None, *, spills: bool = False
    ) -> None:
        self._top = top
        self._file = top.file
        self._format = top._format
        self._comm = comm
        self._compression = compression
        self._spills = spills
        self._attributes_set: dict[tuple[str, str], bytes] = {}

    def add_group(self, path: str) -> None:
        self._top.require_group(path)

    def add_link(self, path: str, link: Any) -> None:
        self._top[path] = link

    def put_empty(self, path: str, empty: Any) -> None:
        self._top[path] = empty

    def set_attribute(self, path: str, name: str, value: Any) -> None:
        if _has_references(np.asarray(value)):
            raise UnsupportedError(f"the attribute {name!r}: it refers to objects in the old file")
        if self._is_news(path, name, value):
            owner = self._top[path] if path else self._top
            if self._format.has_attribute_paths:
                owner.attrs[name] = value
            else:
                owner._node.set_attribute(name, value)

    def _is_news(self, path: str, name: str, value: Any) -> bool:
        """An attribute holds for all later steps."""
        if not self._format.has_steps or np.asarray(value).dtype.hasobject:
            return True
        pickled = pickle.dumps(value)
        is_news = self._attributes_set.get((path, name)) != pickled
        self._attributes_set[path, name] = pickled
        return is_news

    def put(self, path: str, source: Dataset, shape: tuple[int, ...], pieces: Pieces) -> None:
        self._write(self._create(path, shape, source, False), pieces)

    def stream(self, path: str, source: Dataset, pieces: Pieces, is_sparse: bool) -> None:
        with together(self._comm):
            self._write(self._create(path, source.shape, source, is_sparse), pieces)

    def _write(self, made: Dataset, pieces: Pieces) -> None:
        for box, values in pieces:
            made[box] = _storable(values)
            if self._spills:
                self._file._store.release_memory()

    def _create(
        self, path: str, shape: tuple[int, ...], source: Dataset, is_sparse: bool
    ) -> Dataset:
        dtype, options, has_options = source.dtype, {}, self._format.has_storage_options
        if _has_references(np.empty(0, dtype)):
            raise UnsupportedError("its cells refer to objects in the old file")
        if dtype.kind == "U" or (dtype.kind == "O" and not dtype.metadata and has_options):
            dtype = h5py().string_dtype()
        if has_options:
            options = _storage_options(source, is_sparse)
        if self._compression and shape and all(shape):
            options |= {"compression": self._compression, "compression_opts": None}
        return self._top.create_dataset(path, shape, dtype, **options)

    def end_step(self) -> None:
        if self._format.has_steps:
            self._file.end_step()

    def close(self) -> None:
        self._file.close()


def _storage_options(source: Dataset, is_sparse: bool) -> dict[str, Any]:
    names = ["chunks"] if is_sparse else []
    if source._format.has_storage_options and source.chunks:
        names += ["chunks", "maxshape", "shuffle", "fletcher32"]
        if source.compression in ("gzip", "lzf"):
            names += ["compression", "compression_opts"]
    if declares_fill(source) and not source.dtype.hasobject:
        names.append("fillvalue")
    return {name: getattr(source, name) for name in names}


def _storable(values: Any) -> Any:
    array = np.asarray(values)
    return array.astype(object) if array.dtype.kind == "U" else values


def _has_references(array: NDArray[Any]) -> bool:
    if array.dtype.names:
        return any(_has_references(array[name]) for name in array.dtype.names)
    if array.dtype.kind != "O":
        return False
    return "ref" in (array.dtype.metadata or {}) or any(
        _has_references(cell)
        if isinstance(cell, np.ndarray)
        else isinstance(cell, h5py().Reference)
        for cell in array.flat
    )
