"""Copies into a file that is open for writing."""

from __future__ import annotations

import pickle
from collections import deque
from collections.abc import Container
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.real_h5py import h5py
from hyperslab._objects.copying.gaps import declares_fill
from hyperslab._objects.dataset import Dataset
from hyperslab._ranks import together
from hyperslab._writing.sink import Sink
from hyperslab._writing.tree import NameTakenError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._objects.group import Group
    from hyperslab._writing.sink import Pieces


class TreeSink(Sink):
    """Into a group, with h5py's `compression` options. If it `spills`, no piece waits in memory."""

    is_shared = True

    def __init__(
        self,
        top: Group,
        comm: Any = None,
        compression: dict[str, Any] | None = None,
        *,
        spills: bool = False,
    ) -> None:
        self._top = top
        self._file = top.file
        self._format = top._format
        self._comm = comm
        self._compression = compression
        self._spills = spills
        self._attributes_set: dict[tuple[str, str], object] = {}

    def add_group(self, path: str) -> None:
        self._file._store.note_copy()
        if self._format.has_steps:
            with suppress(NameTakenError):  # Making it again puts it in this step.
                self._top.create_group(path)
        self._top.require_group(path)

    def add_link(self, path: str, link: Any) -> None:
        earlier = self._top.get(path, getlink=True) if self._format.has_steps else None
        if repr(earlier) != repr(link):  # A link holds for all later steps.
            self._top[path] = link

    def put_local(self, path: str, source: Dataset) -> None:
        if not self._format.has_steps:
            super().put_local(path, source)
            return
        options = self._compression_of(source.dtype)
        for block in source.blocks:
            self._top.append_block(path, block.read(), dtype=source.dtype, **options)
            self._release_memory()

    def put_empty(self, path: str, empty: Any) -> None:
        self._top._create_empty(path, empty.dtype)

    def set_attribute(self, path: str, name: str, value: Any) -> None:
        if _has_references(np.asarray(value)):
            raise UnsupportedError(f"the attribute {name!r}: it refers to objects in the old file")
        key, pickled = (path, name), self._format.has_steps and pickle.dumps(value)
        # An attribute holds for all later steps.
        if not pickled or self._attributes_set.get(key) != pickled:
            owner = self._top[path] if path else self._top
            if self._format.has_attribute_paths:
                owner.attrs[name] = value
            else:
                owner._node.set_attribute(name, value)
            self._attributes_set[key] = pickled

    def put(self, path: str, source: Dataset, shape: tuple[int, ...], pieces: Pieces) -> None:
        self._write(self._create(path, shape, source, False), pieces)

    def declare(self, path: str, source: Dataset, is_sparse: bool) -> tuple[int, ...] | None:
        made = self._create(path, source.shape, source, is_sparse)
        return made.chunks if self._format.has_storage_options and made.compression else None

    def stream(self, path: str, source: Dataset, pieces: Pieces) -> None:
        with together(self._comm):
            self._write(self._top[path], pieces)

    def _write(self, made: Dataset, pieces: Pieces) -> None:
        for box, values in pieces:
            made[box] = _storable(values)
            self._release_memory()

    def _release_memory(self) -> None:
        if self._spills:
            self._file._store.release_memory()

    def _compression_of(self, dtype: np.dtype[Any]) -> dict[str, Any]:
        options = self._compression or {}
        # A lossy compressor is meant for fields, and not for ids.
        return {} if options.get("compression") == "zfp" and dtype.char not in "fdFD" else options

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
        # In a later step an empty array may have cells, and must have begun with the compressor.
        if shape and (all(shape) or self._format.has_steps):
            options |= self._compression_of(dtype)
        return self._top.create_dataset(path, shape, dtype, **options)

    def end_step(self) -> None:
        if self._format.has_steps:
            self._file.end_step()

    def close(self) -> None:
        self._file.close()


class CloneSink(TreeSink):
    """Into a file that has all objects. It writes the cells of some datasets, and drops others'."""

    def __init__(self, top: Group, comm: Any, unwritten: Container[str]) -> None:
        super().__init__(top, comm, spills=True)
        self._unwritten = unwritten

    def _create(
        self, path: str, shape: tuple[int, ...], source: Dataset, is_sparse: bool
    ) -> Dataset:
        made: Dataset = self._top[path]
        return made

    def declare(self, path: str, source: Dataset, is_sparse: bool) -> tuple[int, ...] | None:
        return super().declare(path, source, is_sparse) if path in self._unwritten else None

    def _write(self, made: Dataset, pieces: Pieces) -> None:
        if made.name[1:] in self._unwritten:
            super()._write(made, pieces)
        else:
            with suppress(UnsupportedError):  # The copy is as good as a source that cannot be read.
                deque(pieces, maxlen=0)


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
