"""Calling h5py: its names, its errors, its locks and its plugins."""

from __future__ import annotations

import fcntl
import functools
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from types import TracebackType
from typing import Any

from hyperslab._base.errors import CorruptFileError, Error
from hyperslab._base.real_h5py import h5py


def encode(name: str) -> bytes:
    return name.encode("utf-8", "surrogateescape")


def decode(name: str | bytes) -> str:
    return name if isinstance(name, str) else name.decode("utf-8", "surrogateescape")


def address_of(identifier: Any) -> int:
    """Where an object's header lies in its file."""
    address: int = h5py().h5g.get_objinfo(identifier).objno[0]
    return address


def leads_to(start: Any, path: bytes, target: Any) -> bool:
    with suppress(KeyError, RuntimeError, ValueError):
        return bool(h5py().h5o.open(start, path) == target)
    return False


class explained:
    """A context in which HDF5's failures become errors that say what was being read."""

    def __init__(self, label: str) -> None:
        self._label = label

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        # h5py picks among these by HDF5's error code, and damage can produce any of them.
        failures = (OSError, RuntimeError, LookupError, ValueError, TypeError, OverflowError)
        if isinstance(error, failures) and not isinstance(error, Error):
            raise CorruptFileError(f"{self._label}: HDF5 cannot read it: {error}") from error


def open_file(path: Any, **options: Any) -> Any:
    """An h5py.File for reading, even beside a writer in another process."""
    _hold_lock_over_fork()
    try:
        return h5py().File(path, "r", **options)
    except BlockingIOError:
        # Not the first choice: HDF5 refuses to open a file twice with different locking.
        return h5py().File(path, "r", **{**options, "locking": False})


def writers() -> Iterator[tuple[Any, int]]:
    """h5py's identifiers of the files that this process writes, with their descriptors."""
    if sys.modules.get("h5py") is None:
        return
    library = h5py()
    for handle in library.h5f.get_obj_ids(types=library.h5f.OBJ_FILE):
        # Another thread may close it, and only the usual driver has a descriptor.
        with suppress(OSError, ValueError, RuntimeError, NotImplementedError):
            if handle.get_intent() & library.h5f.ACC_RDWR:
                descriptor = handle.get_vfd_handle()
                # A forked child has its parent's handles, but cannot write through them.
                if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY:
                    yield handle, descriptor


@functools.cache
def _hold_lock_over_fork() -> None:
    """Else a child inherits h5py's lock from a thread that it does not have, and hangs."""
    lock = h5py()._objects.phil
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )


@functools.cache
def load_plugins() -> bool:
    """Give HDF5 the filters of hdf5plugin, and say whether that package is installed."""
    try:
        import_module("hdf5plugin")
    except ImportError:
        return False
    return True
