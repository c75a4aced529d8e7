"""Copies into .npz archives."""

from __future__ import annotations

import os
import zipfile
from typing import TYPE_CHECKING, Any

from hyperslab._formats.npy.write.header import fixed_dtype, npy_header, raw_bytes
from hyperslab._formats.npy.write.sink import SharedNpyFile, stored_dtype
from hyperslab._formats.npz import attributes
from hyperslab._ranks import on_root, together
from hyperslab._writing.sink import Sink, SinkRequest

if TYPE_CHECKING:
    from hyperslab._objects.dataset import Dataset
    from hyperslab._writing.sink import Pieces


class NpzSink(Sink):
    """Rank 0 writes the archive. All ranks first gather each large array in a file beside it."""

    def __init__(self, request: SinkRequest) -> None:
        path, comm = request.path, request.comm
        self._comm = comm
        self._request = request
        self._scratch = f"{path}.member"
        self._attributes: dict[str, dict[str, str]] = {}
        self._empty_groups: set[str] = set()
        method = zipfile.ZIP_DEFLATED if request.compression else zipfile.ZIP_STORED
        with together(comm):
            if comm is None or comm.rank == 0:
                self._archive = zipfile.ZipFile(path, "w", method)

    def add_group(self, path: str) -> None:
        self._note(path)
        self._empty_groups.add(path)

    def _note(self, path: str) -> None:
        self._empty_groups.discard(path.rpartition("/")[0])

    def set_attribute(self, path: str, name: str, value: Any) -> None:
        encoded = attributes.encode(value)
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

    def stream(self, path: str, source: Dataset, pieces: Pieces) -> None:
        def pack() -> None:
            self._note(path)
            self._archive.write(self._scratch, f"{path}.npy")
            os.remove(self._scratch)

        dtype = on_root(self._comm, lambda: stored_dtype([source], self._request))
        SharedNpyFile(self._scratch, source.shape, dtype, self._comm).write(pieces)
        on_root(self._comm, pack)

    def close(self) -> None:
        def finish() -> None:
            with self._archive:
                empty: dict[str, Any] = {path: {} for path in sorted(self._empty_groups) if path}
                if empty or self._attributes:
                    attributes.save(self._archive, empty | self._attributes)

        on_root(self._comm, finish)
