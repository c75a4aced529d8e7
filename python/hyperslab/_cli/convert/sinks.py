"""Where a conversion writes to."""

from __future__ import annotations

import math
import os
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._box import Box
from hyperslab._cli.convert import npz_attributes
from hyperslab._cli.job import Job
from hyperslab._cli.npy_writer import npy_header, raw_bytes, without_objects
from hyperslab._dataset import Dataset
from hyperslab._errors import UnsupportedError
from hyperslab._file import File
from hyperslab._h5py import h5py
from hyperslab._ranks import on_root, together
from hyperslab._writing import release_memory
from hyperslab._writing.scratch import write_box

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Pieces = Iterable[tuple[Box, NDArray[Any]]]


class Sink(ABC):
    #: Any rank may call `put` and `set_attribute`, and not only rank 0.
    is_shared = False

    def add_group(self, path: str) -> None:  # noqa: B027
        """On rank 0."""

    @abstractmethod
    def set_attribute(self, path: str, name: str, value: Any) -> None: ...

    @abstractmethod
    def put(self, path: str, values: Any, source: Dataset) -> None:
        """A whole array, from one rank."""

    @abstractmethod
    def stream(self, path: str, pieces: Pieces, source: Dataset) -> None:
        """An array of which each rank has some pieces. Collective."""

    def end_step(self) -> None:  # noqa: B027
        """Collective."""

    def close(self) -> None:  # noqa: B027
        """Collective."""


class TreeSink(Sink):
    """BP or HDF5."""

    is_shared = True

    def __init__(self, path: str, format: str, compression: str | None, job: Job) -> None:
        self._compression = compression
        # The oldest layout of HDF5 has no room for attributes over 64 KiB.
        options = {"libver": ("v108", "v110")} if format == "hdf5" else {}
        self._file = File(path, "x", format=format, comm=job.comm, on_gap="fill", **options)  # type: ignore[arg-type]

    def add_group(self, path: str) -> None:
        self._file.require_group(f"/{path}")

    def add_link(self, path: str, link: Any) -> None:
        self._file[path] = link

    def set_attribute(self, path: str, name: str, value: Any) -> None:
        if _has_references(np.asarray(value)):
            raise UnsupportedError("it refers to objects in the old file")
        self._file[f"/{path}"].attrs[name] = value

    def put(self, path: str, values: Any, source: Dataset) -> None:
        if source.file.format == "hdf5" and source.shape is None:
            self._file[path] = values
            return
        shape = np.shape(values)[: np.ndim(values) - source.dtype.ndim]
        made = self._create(path, shape, source)
        if math.prod(shape):
            made[...] = _storable(values)
        release_memory(self._file)

    def stream(self, path: str, pieces: Pieces, source: Dataset) -> None:
        with together(self._file.comm):
            made = self._create(path, source.shape, source)
            for box, values in pieces:
                made[box] = _storable(values)
                release_memory(self._file)

    def _create(self, path: str, shape: tuple[int, ...], source: Dataset) -> Dataset:
        dtype, options = source.dtype, {}
        is_hdf5 = self._file.format == "hdf5"
        if _has_references(np.empty(0, dtype)):
            raise UnsupportedError("its cells refer to objects in the old file")
        if dtype.kind == "U" or (dtype.kind == "O" and is_hdf5 and not dtype.metadata):
            dtype = h5py().string_dtype()
        if is_hdf5 and source.file.format == "hdf5":
            options = _hdf5_storage(source)
        if self._compression and shape and all(shape):
            options |= {"compression": self._compression, "compression_opts": None}
        return self._file.create_dataset(path, shape, dtype, **options)

    def end_step(self) -> None:
        if self._file.format != "hdf5":
            self._file.end_step()

    def close(self) -> None:
        self._file.close()


def _hdf5_storage(source: Dataset) -> dict[str, Any]:
    names = ["chunks", "maxshape", "shuffle", "fletcher32"] if source.chunks else []
    if source.compression in ("gzip", "lzf"):
        names += ["compression", "compression_opts"]
    if source.on_gap == "fill" and not source.dtype.hasobject:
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


class _NpyFile:
    """One that all ranks write into. Making it and `write` are collective."""

    def __init__(self, path: str, shape: Sequence[int], dtype: np.dtype[Any], job: Job) -> None:
        self._path = path
        self._comm = job.comm
        self._shape = (*shape, *dtype.shape)
        self._header = npy_header(self._shape, dtype.base)

        def create() -> None:
            with open(path, "wb") as stream:
                stream.write(self._header)

        on_root(job.comm, create)

    def write(self, pieces: Pieces, leading: tuple[int, ...] = ()) -> None:
        with together(self._comm), open(self._path, "r+b", buffering=0) as stream:
            for box, values in pieces:
                start = (*leading, *box.start, *[0] * (values.ndim - len(box.start)))
                cells = values.reshape((1,) * len(leading) + values.shape)
                write_box(stream.fileno(), len(self._header), self._shape, start, cells)


class NpySink(Sink):
    """One dataset. Several steps are stacked on a new first axis."""

    def __init__(self, path: str, steps: int, job: Job) -> None:
        self._path = path
        self._steps = steps
        self._job = job
        self._file: _NpyFile | None = None
        self._step = 0
        self._strings: list[Any] = []

    def set_attribute(self, path: str, name: str, value: Any) -> None:
        raise UnsupportedError(".npy has no attributes")

    def put(self, path: str, values: Any, source: Dataset) -> None:
        self._strings.append(without_objects(values))
        if len(self._strings) == self._steps:
            with open(self._path, "wb") as stream:
                _write_whole(
                    stream, np.stack(self._strings) if self._steps > 1 else self._strings[0]
                )

    def stream(self, path: str, pieces: Pieces, source: Dataset) -> None:
        is_stacked = self._steps > 1
        if self._file is None:
            shape = (*[self._steps] * is_stacked, *source.shape)
            self._file = _NpyFile(self._path, shape, source.dtype, self._job)
        self._file.write(pieces, (self._step,) * is_stacked)
        self._step += 1


def _write_whole(stream: Any, array: NDArray[Any]) -> None:
    stream.write(npy_header(array.shape, array.dtype))
    stream.write(raw_bytes(array))


class NpzSink(Sink):
    """Rank 0 writes the archive. All ranks first gather each large array in a file beside it."""

    def __init__(self, path: str, compression: str | None, job: Job) -> None:
        self._job = job
        self._scratch = f"{path}.member"
        self._attributes: dict[str, dict[str, str]] = {}
        self._empty_groups: set[str] = set()
        method = zipfile.ZIP_DEFLATED if compression else zipfile.ZIP_STORED
        with together(job.comm):
            if job.rank == 0:
                self._archive = zipfile.ZipFile(path, "w", method)

    def add_group(self, path: str) -> None:
        self._note(path)
        self._empty_groups.add(path)

    def _note(self, path: str) -> None:
        self._empty_groups.discard(path.rpartition("/")[0])

    def set_attribute(self, path: str, name: str, value: Any) -> None:
        encoded = npz_attributes.encode(value)
        self._attributes.setdefault(path, {})[name] = encoded

    def put(self, path: str, values: Any, source: Dataset) -> None:
        array = without_objects(values)
        self._note(path)
        with self._archive.open(f"{path}.npy", "w", force_zip64=True) as member:
            _write_whole(member, array)

    def stream(self, path: str, pieces: Pieces, source: Dataset) -> None:
        def pack() -> None:
            self._note(path)
            self._archive.write(self._scratch, f"{path}.npy")
            os.remove(self._scratch)

        _NpyFile(self._scratch, source.shape, source.dtype, self._job).write(pieces)
        on_root(self._job.comm, pack)

    def close(self) -> None:
        def finish() -> None:
            with self._archive:
                empty: dict[str, Any] = {path: {} for path in sorted(self._empty_groups) if path}
                if empty or self._attributes:
                    npz_attributes.save(self._archive, empty | self._attributes)

        on_root(self._job.comm, finish)
