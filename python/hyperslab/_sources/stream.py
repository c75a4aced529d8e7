"""A file of any file system as a Python stream, for a format's own library."""

from __future__ import annotations

import io
from typing import Any

from hyperslab import _core


class SourceStream(io.RawIOBase):
    def __init__(self, storage: _core.Storage, path: str) -> None:
        self._storage = storage
        self._path = path
        self._size_bytes = storage.size_bytes(path)
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size_bytes)[whence]
        if position < 0:
            raise OSError(f"{self._path} has only {self._size_bytes} bytes")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        room = memoryview(buffer).cast("B")[: max(self._size_bytes - self._position, 0)]
        self._storage.read_into(self._path, self._position, room)
        self._position += len(room)
        return len(room)
