"""Having HDF5 record chunks whose bytes other ranks will write.

HDF5 has no call for that. So it gets the file as a Python object, which keeps the place of a
stand-in for each chunk and does not write it.
"""

from __future__ import annotations

import fcntl
import io
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._writing.scratch import write_at

if TYPE_CHECKING:
    from hyperslab._writing.values import Shape


class PlacingFile(io.FileIO):
    """For h5py to open."""

    def __init__(self, path: str) -> None:
        super().__init__(path, "r+")
        self._stand_in_address = 0
        self._places: list[int] = []
        with suppress(OSError):  # HDF5 locks only a file that it opens itself.
            fcntl.flock(self, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def write(self, content: Any, /) -> int:
        given = np.frombuffer(content, np.uint8)
        if given.ctypes.data == self._stand_in_address:
            self._places.append(self.tell())
        else:
            write_at(self.fileno(), given, self.tell())
        self.seek(len(given), io.SEEK_CUR)
        return len(given)

    def place(self, dataset: Any, starts: Iterable[Shape], ends: list[int]) -> list[int]:
        """Records chunks whose bytes have these ends, and returns the offsets where they belong."""
        sizes = np.diff([0, *ends]).tolist()
        stand_in = np.zeros(max(sizes), np.uint8)
        self._stand_in_address, self._places = stand_in.ctypes.data, []
        try:
            for start, size in zip(starts, sizes, strict=True):
                dataset.id.write_direct_chunk(start, stand_in[:size])
        finally:
            self._stand_in_address = 0
        assert len(self._places) == len(sizes)
        return self._places
