"""Where a copy is written to."""

from __future__ import annotations

import pickle
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.box import Box
from hyperslab._base.errors import UnsupportedError
from hyperslab._base.real_h5py import h5py
from hyperslab._objects.copying.gaps import declares_fill
from hyperslab._objects.dataset import Dataset
from hyperslab._ranks import together
from hyperslab._writing import release_memory

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._objects.group import Group

    Pieces = Iterable[tuple[Box, NDArray[Any]]]


class Sink(ABC):
    #: Any rank may call `put` and `set_attribute`, and not only rank 0.
    is_shared = False
    #: It has no `put`.
    only_streams = False

    def add_group(self, path: str) -> None:  # noqa: B027
        """On rank 0."""

    def add_link(self, path: str, link: Any) -> None:
        raise UnsupportedError("only HDF5 has links")

    def put_empty(self, path: str, empty: Any) -> None:
        raise UnsupportedError("only HDF5 has empty dataspaces")

    @abstractmethod
    def set_attribute(self, path: str, name: str, value: Any) -> None: ...

    @abstractmethod
    def put(self, path: str, source: Dataset, shape: tuple[int, ...], pieces: Pieces) -> None:
        """A whole array from one rank, in row-major order."""

    @abstractmethod
    def stream(self, path: str, source: Dataset, pieces: Pieces, is_sparse: bool) -> None:
        """An array of which each rank has some pieces. Collective.

        If it `is_sparse`, the cells that no piece holds are to stay gaps.
        """

    def end_step(self) -> None:  # noqa: B027
        """Collective."""

    def close(self) -> None:  # noqa: B027
        """Collective."""


class TreeSink(Sink):
    """A group of a BP or HDF5 file. If it `spills`, no piece waits in memory."""

    is_shared = True

    def __init__(
        self, top: Group, comm: Any = None, compression: str | None = None, *, spills: bool = False
    ) -> None:
        self._top = top
        self._file = top.file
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
            if self._file.format == "hdf5":  # A name with a slash is not to be taken for a path.
                owner._node.set_attribute(name, value)
            else:
                owner.attrs[name] = value

    def _is_news(self, path: str, name: str, value: Any) -> bool:
        """BP keeps an attribute for all later steps."""
        if self._file.format == "hdf5" or np.asarray(value).dtype.hasobject:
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
                release_memory(self._file)

    def _create(
        self, path: str, shape: tuple[int, ...], source: Dataset, is_sparse: bool
    ) -> Dataset:
        dtype, options = source.dtype, {}
        is_hdf5 = self._file.format == "hdf5"
        if _has_references(np.empty(0, dtype)):
            raise UnsupportedError("its cells refer to objects in the old file")
        if dtype.kind == "U" or (dtype.kind == "O" and is_hdf5 and not dtype.metadata):
            dtype = h5py().string_dtype()
        if is_hdf5:
            options = _hdf5_storage(source, is_sparse)
        if self._compression and shape and all(shape):
            options |= {"compression": self._compression, "compression_opts": None}
        return self._top.create_dataset(path, shape, dtype, **options)

    def end_step(self) -> None:
        if self._file.format != "hdf5":
            self._file.end_step()

    def close(self) -> None:
        self._file.close()


def _hdf5_storage(source: Dataset, is_sparse: bool) -> dict[str, Any]:
    names = ["chunks"] if is_sparse else []
    if source.file.format == "hdf5" and source.chunks:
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
