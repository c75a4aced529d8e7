"""Reading a file that this process also writes. Only HDF5 knows what its caches hold."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any

from hyperslab._base.real_h5py import h5py
from hyperslab._engine.nodes import OpenRequest
from hyperslab._formats.hdf5.h5py_calls import writers
from hyperslab._formats.hdf5.h5py_store import H5pyStore


def find_writer(path: str) -> Any:
    """h5py's low-level identifier of a handle that has this file open for writing, or None."""
    for handle, descriptor in writers():
        with suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), os.stat(path)):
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

    def flush_for_core(self) -> None:
        if (writer := find_writer(self.path)) is not None:
            h5py().h5f.flush(writer)

    def close(self) -> None:
        super().close()
        self._file.close()
