"""The core's file system in Python, and the one of a file object."""

from __future__ import annotations

import io
import os
import threading
from abc import ABC, abstractmethod
from typing import Any

from hyperslab._base.errors import Error, UnsupportedError

#: A size, a number that differs after each change, and whether it is a folder.
Stamp = tuple[int, int, bool]


class Files(ABC):
    """The core calls these on any thread. The limits are its `RequestLimits`."""

    skip_bytes = 32 << 10
    request_bytes = 256 << 10
    concurrency = 0
    #: What the user gave.
    file_object: Any = None
    filesystem: Any = None

    def stamp(self, path: str) -> Stamp | None:
        try:
            return self._stamp(path)
        except FileNotFoundError:
            return None
        except Exception as error:
            raise _naming(path, error) from error

    def read_into(self, path: str, offset: int, room: memoryview) -> int:
        """Returns how many bytes there were. `room` is the core's, and must not be kept."""
        try:
            return self._read_into(path, offset, room)
        except Exception as error:
            raise _naming(path, error) from error

    def names_in(self, folder: str) -> list[str]:
        """As of now."""
        raise NotADirectoryError(folder)

    def forget_stamps(self) -> None:  # noqa: B027
        pass

    def close(self) -> None:  # noqa: B027
        """What the user gave stays open."""

    @abstractmethod
    def _stamp(self, path: str) -> Stamp | None: ...

    @abstractmethod
    def _read_into(self, path: str, offset: int, room: memoryview) -> int: ...


def _naming(path: str, error: Exception) -> Exception:
    """A failure of the source is no damage of the file, and may pass."""
    if isinstance(error, Error):
        return type(error)(str(error))
    kind = type(error)
    is_builtin = isinstance(error, OSError) and kind.__module__ == "builtins"
    failure = (kind if is_builtin else OSError)(f"{path} cannot be read: {kind.__name__}: {error}")
    failure.errno = getattr(error, "errno", None)  # type: ignore[attr-defined]
    return failure


def read_stream(stream: Any, offset: int, room: memoryview) -> int:
    """One call of the stream may give fewer bytes than there are."""
    done = 0
    stream.seek(offset)
    while done < len(room):
        if hasattr(stream, "readinto"):
            count = stream.readinto(room[done:])
        else:
            count = len(data := stream.read(len(room) - done))
            room[done : done + count] = data
        if not count:
            break
        done += count
    return done


class FileObject(Files):
    """Its one path is its name. It is taken not to change."""

    def __init__(self, name: str, stream: Any) -> None:
        if isinstance(stream, io.TextIOBase):
            raise ValueError(f"{name} gives text: open it in binary mode")
        self.file_object = stream
        self._name = name
        self._lock = threading.Lock()
        self._size_bytes: int | None = None
        is_buffer = type(stream) in (io.BufferedReader, io.BufferedRandom)
        #: Then no position is shared with other threads, or with a forked child.
        self._is_on_disk = type(stream.raw if is_buffer else stream) is io.FileIO

    def _stamp(self, path: str) -> Stamp | None:
        if path.startswith(f"{self._name}.") and "/" in path.removeprefix(self._name):
            raise UnsupportedError(f"{self._name} keeps its cells in other files: open it by path")
        if path != self._name:
            return None
        if self._size_bytes is None:
            with self._lock:
                self.file_object.seek(0, os.SEEK_END)
                self._size_bytes = self.file_object.tell()
        return self._size_bytes, 0, False

    def _read_into(self, path: str, offset: int, room: memoryview) -> int:
        if not self._is_on_disk:
            with self._lock:
                return read_stream(self.file_object, offset, room)
        done = 0
        while done < len(room) and (
            count := os.preadv(self.file_object.fileno(), [room[done:]], offset + done)
        ):
            done += count
        return done
