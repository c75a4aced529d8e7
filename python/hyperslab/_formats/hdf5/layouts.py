"""How HDF5's layouts become blocks, by asking h5py where the bytes are."""

from __future__ import annotations

import math
import operator
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import CorruptFileError, UnsupportedError
from hyperslab._base.real_h5py import h5py
from hyperslab._formats.hdf5.h5py_chunks import chunk_index

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._sources.files import Files

#: A filter's number, client data values and name.
Filter = tuple[int, tuple[int, ...], str]


class Place(NamedTuple):
    """A dataset, as its layout needs it."""

    id: Any
    creation: Any  # its creation property list
    file_path: str
    shape: tuple[int, ...] | None
    #: The core may read the stored bytes; otherwise h5py decodes every block.
    direct: bool
    #: The file may change, and the stored bytes may lag behind HDF5's cache.
    live: bool
    #: Where the file is, unless it is local.
    files: Files | None


class StorageLayout(ABC):
    def __init__(self, place: Place) -> None:
        self.place = place
        self.shape = place.shape or ()

    def suits_core(self) -> bool:
        """Whether reads should go through the table, for a type whose cells are plain bytes."""
        return self.place.direct

    def index(self) -> Any:
        """What `add_blocks` needs and is costly to find. It can be pickled."""
        return None

    @abstractmethod
    def add_blocks(self, table: _core.Table, index: Any) -> None: ...

    def has_storage(self) -> bool:
        return bool(self.place.id.get_storage_size())

    def filters(self) -> list[Filter]:
        return filters_of(self.place.creation)

    def absent_filters(self) -> list[Filter]:
        return [each for each in self.filters() if not h5py().h5z.filter_avail(each[0])]

    def require_sources(self) -> None:
        """Raise if h5py would give zeros for cells that are in a missing or short file."""
        return

    def read_block(self, block: int, start: Sequence[int], cells: NDArray[Any]) -> None:
        """Fill the part of `cells` that lies inside the dataset."""
        memory = h5py().h5s.create_simple(cells.shape)
        stored = self.place.id.get_space()
        if self.shape:
            count = tuple(map(min, cells.shape, np.subtract(self.shape, start).tolist()))
            memory.select_hyperslab((0,) * len(count), count)
            stored.select_hyperslab(tuple(start), count)
        self.place.id.read(memory, stored, cells)


def filters_of(creation: Any) -> list[Filter]:
    described = map(creation.get_filter, range(creation.get_nfilters()))
    return [(code, values, name.decode("ascii", "replace")) for code, _, values, name in described]


class Whole(StorageLayout):
    """Contiguous or compact."""

    def add_blocks(self, table: _core.Table, index: None) -> None:
        # Behind a user block, a dataset without storage has an offset all the same.
        if not self.has_storage():
            return
        offset = self.place.id.get_offset() if self.place.direct else None
        if offset is None:
            _core.hdf5.add_fallback(table, (0,) * len(self.shape), self.shape, "")
        else:
            _core.hdf5.add_contiguous(table, self.place.file_path, offset)


class External(StorageLayout):
    """Contiguous, in stretches of other files. HDF5 itself looks for those on the local disk."""

    def __init__(self, place: Place) -> None:
        is_file_object = place.files is not None and place.files.filesystem is None
        super().__init__(place._replace(direct=False) if is_file_object else place)
        self._is_remote = place.files is not None and not is_file_object

    def _locate(self, name: str) -> str:
        """Where HDF5 would look; and if nothing is there, beside the HDF5 file."""
        prefix = os.fsdecode(self.place.id.get_access_plist().get_efile_prefix())
        first = os.path.abspath(os.path.join(prefix, name))
        beside = os.path.join(os.path.dirname(self.place.file_path), name)
        return first if not self._is_remote and (prefix or os.path.exists(first)) else beside

    def _segments(self) -> list[tuple[str, int, int]]:
        creation = self.place.creation
        left = math.prod(self.shape) * self.place.id.get_type().get_size()
        segments = []
        for i in range(creation.get_external_count()):
            name, offset, size = creation.get_external(i)
            segments.append((self._locate(os.fsdecode(name)), offset, min(size, left)))
            left -= segments[-1][2]
        return segments

    def has_storage(self) -> bool:
        return True

    def add_blocks(self, table: _core.Table, index: None) -> None:
        if self.place.direct:
            _core.hdf5.add_external(table, self._segments())
        else:
            _core.hdf5.add_fallback(table, (0,) * len(self.shape), self.shape, "")

    def require_sources(self) -> None:
        if self._is_remote:
            raise UnsupportedError(
                f"{self.place.file_path}: HDF5 must convert these cells, and reads external "
                f"files only from the local disk"
            )
        # In a file that is being written, external storage grows with the writes.
        if self.place.live:
            return
        for path, offset, size in self._segments():
            present = os.path.getsize(path) if os.path.exists(path) else 0
            if size and present < offset + size:
                raise CorruptFileError(
                    f"{self.place.file_path}: the external file {path} is missing or truncated: "
                    f"it has {present} of {offset + size} bytes"
                )


class Chunked(StorageLayout):
    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.chunk_shape: tuple[int, ...] = place.creation.get_chunk()

    def suits_core(self) -> bool:
        return self.place.direct or bool(self.absent_filters())

    def has_storage(self) -> bool:
        return self.place.id.chunk_iter(lambda chunk: True) is not None

    def index(self) -> NDArray[np.uint64]:
        index = chunk_index(self.place.id, self.chunk_shape)
        if (rows := self._doubtful(index)) is not None:
            index[rows, -1] |= np.uint64(_core.hdf5.FALLBACK_CHUNK)
        if self.place.live:
            index[:, -2] = 0
        return index

    def _doubtful(self, index: NDArray[np.uint64]) -> Any:
        """The rows of the chunks whose bytes may not be what the index says, if any."""
        library = h5py()
        if not self.place.direct:
            return slice(None)
        # Earlier releases leave the user block out of the offsets.
        if library.version.hdf5_version_tuple < (1, 14, 4):
            file = library.h5i.get_file_id(self.place.id)
            if file.get_create_plist().get_userblock():
                return slice(None)
        has_edges = any(map(operator.mod, self.shape, self.chunk_shape))
        if not has_edges or not self.place.creation.get_nfilters():
            return None
        # A writer may choose not to filter edge chunks. No mask says so, and h5py cannot ask.
        plain_bytes = math.prod(self.chunk_shape) * self.place.id.get_type().get_size()
        ends = index[:, :-3] + np.array(self.chunk_shape, np.uint64)
        return (ends > np.array(self.shape, np.uint64)).any(axis=1) & (index[:, -2] == plain_bytes)

    def add_blocks(self, table: _core.Table, index: NDArray[np.uint64]) -> None:
        _core.hdf5.add_chunks(table, self.place.file_path, self.chunk_shape, self.filters(), index)

    def read_block(self, block: int, start: Sequence[int], cells: NDArray[Any]) -> None:
        try:
            super().read_block(block, start, cells)
        except OSError as failure:
            if not self.absent_filters():
                raise
            try:
                self._decode_and_convert(start, cells)
            except UnsupportedError:
                raise failure from None

    def _decode_and_convert(self, start: Sequence[int], cells: NDArray[Any]) -> None:
        """The core has the filter that HDF5 lacks, and HDF5 the conversion that the core lacks."""
        h5t = h5py().h5t
        mask, stored = self.place.id.read_direct_chunk(tuple(start))
        applied = [each[:2] for i, each in enumerate(self.filters()) if not mask >> i & 1]
        stored_type = self.place.id.get_type()
        size_bytes = stored_type.get_size()
        # HDF5 converts in place.
        room = np.zeros(cells.size * max(size_bytes, cells.itemsize), np.uint8)
        decoded = room[: cells.size * size_bytes].view((np.void, size_bytes)).reshape(cells.shape)
        _core.codec.decode_hdf5_chunk(applied, stored, decoded)
        h5t.convert(stored_type, h5t.py_create(cells.dtype), cells.size, room, np.zeros_like(room))
        cells.reshape(-1).view(np.uint8)[:] = room[: cells.nbytes]
