"""Reading a file that this process also writes. Only HDF5 knows what its caches hold."""

from __future__ import annotations

import fcntl
import os
import sys
from contextlib import suppress
from typing import Any

from hyperslab._base.real_h5py import h5py
from hyperslab._engine.nodes import OpenRequest
from hyperslab._formats.hdf5.h5py_store import H5pyStore


def find_writer(path: str) -> Any:
    """h5py's low-level identifier of a handle that has this file open for writing, or None."""
    if "h5py" not in sys.modules:
        return None
    library = h5py()
    for handle in library.h5f.get_obj_ids(types=library.h5f.OBJ_FILE):
        # Another thread may close it, and only the usual driver has a descriptor.
        with suppress(OSError, ValueError, RuntimeError, NotImplementedError):
            if not handle.get_intent() & library.h5f.ACC_RDWR:
                continue
            descriptor = handle.get_vfd_handle()
            # A forked child has its parent's handles, but cannot write through them.
            can_write = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
            if can_write and os.path.samestat(os.fstat(descriptor), os.stat(path)):
                return handle
    return None


class LiveStore(H5pyStore):
    """A second handle on a writer's file, which stays open if the writer closes first."""

    live = True

    def __init__(self, request: OpenRequest, writer: Any) -> None:
        super().__init__(request)
        self._file = h5py().File(writer.reopen())

    @property
    def file(self) -> Any:
        self.check_usable()
        return self._file

    def close(self) -> None:
        super().close()
        self._file.close()
