"""Copies into .npy files and .npz archives."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.slabs import slab_cells, slabs_of
from hyperslab._formats.npy.write.header import fixed_dtype, npy_header, raw_bytes
from hyperslab._formats.npz import attributes as npz_attributes
from hyperslab._objects.copying.sinks import Sink
from hyperslab._objects.dataset import Dataset
from hyperslab._ranks import on_root, together
from hyperslab._writing.scratch import write_box

if TYPE_CHECKING:
    from hyperslab._objects.copying.gaps import GapRule
    from hyperslab._objects.copying.sinks import Pieces


def stored_dtype(sources: Sequence[Dataset], rule: GapRule) -> np.dtype[Any]:
    """The type in which .npy holds all of these. Strings are read to find the longest."""

    def cells_of(source: Dataset) -> Pieces:
        fill_value = rule.fill_value(source) if rule.fill_value else None
        options: dict[str, Any] = {"on_gap": "fill", "on_overlap": "last", "fill_value": fill_value}
        boxes = slabs_of(source.shape, slab_cells(source.dtype))
        return ((box, source.read(box, **options)) for box in boxes)

    return fixed_dtype(sources[0].dtype, (cells for s in sources for _, cells in cells_of(s)))


class _NpyFile:
    """One that all ranks write into. Making it and `write` are collective."""

    def __init__(self, path: str, shape: Sequence[int], dtype: np.dtype[Any], comm: Any) -> None:
        self._path = path
        self._comm = comm
        self._shape = (*shape, *dtype.shape)
        self._dtype = dtype.base
        self._header = npy_header(self._shape, self._dtype)

        def create() -> None:
            with open(path, "wb") as stream:
                stream.write(self._header)

        on_root(comm, create)

    def write(self, pieces: Pieces, leading: tuple[int, ...] = ()) -> None:
        with together(self._comm), open(self._path, "r+b", buffering=0) as stream:
            for box, values in pieces:
                start = (*leading, *box.start, *[0] * (values.ndim - len(box.start)))
                cells = np.asarray(values, self._dtype).reshape((1,) * len(leading) + values.shape)
                write_box(stream.fileno(), len(self._header), self._shape, start, cells)


class NpySink(Sink):
    """One dataset, given in each of its steps. Several are stacked on a new first axis."""

    only_streams = True

    def __init__(self, path: str, steps: Sequence[Dataset], rule: GapRule, comm: Any) -> None:
        self._is_stacked = len(steps) > 1
        shape = (*[len(steps)] * self._is_stacked, *steps[0].shape)
        self._file = _NpyFile(path, shape, on_root(comm, lambda: stored_dtype(steps, rule)), comm)
        self._step = 0

    def set_attribute(self, path: str, name: str, value: Any) -> None:
        raise UnsupportedError(".npy has no attributes")

    def put(self, path: str, source: Dataset, shape: tuple[int, ...], pieces: Pieces) -> None:
        raise UnsupportedError(".npy holds one array")

    def stream(self, path: str, source: Dataset, pieces: Pieces, is_sparse: bool) -> None:
        self._file.write(pieces, (self._step,) * self._is_stacked)
        self._step += 1


class NpzSink(Sink):
    """Rank 0 writes the archive. All ranks first gather each large array in a file beside it."""

    def __init__(self, path: str, compression: str | None, rule: GapRule, comm: Any) -> None:
        self._comm = comm
        self._rule = rule
        self._scratch = f"{path}.member"
        self._attributes: dict[str, dict[str, str]] = {}
        self._empty_groups: set[str] = set()
        method = zipfile.ZIP_DEFLATED if compression else zipfile.ZIP_STORED
        with together(comm):
            if comm is None or comm.rank == 0:
                self._archive = zipfile.ZipFile(path, "w", method)

    def add_group(self, path: str) -> None:
        self._note(path)
        self._empty_groups.add(path)

    def _note(self, path: str) -> None:
        self._empty_groups.discard(path.rpartition("/")[0])

    def set_attribute(self, path: str, name: str, value: Any) -> None:
        encoded = npz_attributes.encode(value)
        self._attributes.setdefault(path, {})[name] = encoded

    def put(self, path: str, source: Dataset, shape: tuple[int, ...], pieces: Pieces) -> None:
        dtype = source.dtype
        if dtype.hasobject:  # Only a few strings come this way.
            pieces = list(pieces)
            dtype = fixed_dtype(dtype, (cells for _, cells in pieces))
        self._note(path)
        with self._archive.open(f"{path}.npy", "w", force_zip64=True) as member:
            member.write(npy_header((*shape, *dtype.shape), dtype.base))
            for _, cells in pieces:
                member.write(raw_bytes(cells, dtype.base))

    def stream(self, path: str, source: Dataset, pieces: Pieces, is_sparse: bool) -> None:
        def pack() -> None:
            self._note(path)
            self._archive.write(self._scratch, f"{path}.npy")
            os.remove(self._scratch)

        dtype = on_root(self._comm, lambda: stored_dtype([source], self._rule))
        _NpyFile(self._scratch, source.shape, dtype, self._comm).write(pieces)
        on_root(self._comm, pack)

    def close(self) -> None:
        def finish() -> None:
            with self._archive:
                empty: dict[str, Any] = {path: {} for path in sorted(self._empty_groups) if path}
                if empty or self._attributes:
                    npz_attributes.save(self._archive, empty | self._attributes)

        on_root(self._comm, finish)
