"""Copies into .npy files."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.slabs import slab_cells, slabs_of
from hyperslab._formats.npy.write.header import fixed_dtype, npy_header
from hyperslab._ranks import on_root, together
from hyperslab._writing.scratch import write_box
from hyperslab._writing.sink import Sink, SinkRequest

if TYPE_CHECKING:
    from hyperslab._objects.dataset import Dataset
    from hyperslab._writing.sink import Pieces


def stored_dtype(sources: Sequence[Dataset], request: SinkRequest) -> np.dtype[Any]:
    """The type in which .npy holds all of these. Strings are read to find the longest."""

    def cells_of(source: Dataset) -> Pieces:
        fill_value = request.fill_value(source) if request.fill_value else None
        options: dict[str, Any] = {"on_gap": "fill", "on_overlap": "last", "fill_value": fill_value}
        boxes = slabs_of(source.shape, slab_cells(source.dtype))
        return ((box, source.read(box, **options)) for box in boxes)

    return fixed_dtype(sources[0].dtype, (cells for s in sources for _, cells in cells_of(s)))


class SharedNpyFile:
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

    def __init__(self, request: SinkRequest) -> None:
        path, steps, comm = request.path, request.steps, request.comm
        self._is_stacked = len(steps) > 1
        shape = (*[len(steps)] * self._is_stacked, *steps[0].shape)
        self._file = SharedNpyFile(
            path, shape, on_root(comm, lambda: stored_dtype(steps, request)), comm
        )
        self._step = 0

    def set_attribute(self, path: str, name: str, value: Any) -> None:
        raise UnsupportedError(".npy has no attributes")

    def put(self, path: str, source: Dataset, shape: tuple[int, ...], pieces: Pieces) -> None:
        raise UnsupportedError(".npy holds one array")

    def stream(self, path: str, source: Dataset, pieces: Pieces) -> None:
        self._file.write(pieces, (self._step,) * self._is_stacked)
        self._step += 1
