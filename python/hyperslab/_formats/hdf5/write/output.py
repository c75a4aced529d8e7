"""An h5py file that is claimed before it is opened, and that reports a full disk as OSError.

HDF5 buffers cells until their dataset is freed. If writing them fails there, h5py can only print
the error, and the process crashes later. So datasets are kept until a flush has succeeded.
"""

from __future__ import annotations

import errno
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.real_h5py import h5py
from hyperslab._writing.claim import Claim, shared_claim

if TYPE_CHECKING:
    from hyperslab._engine.nodes import OpenRequest

#: Each may have a chunk cache of several megabytes.
_MAX_KEPT = 32
_POLL_SECONDS = 0.02


@contextmanager
def _storing(name: str) -> Iterator[None]:
    """h5py reports a full disk as RuntimeError where it flushes or closes."""
    try:
        yield
    except RuntimeError as error:
        code = re.search(r"errno = (\d+)", str(error))
        number = int(code[1]) if code else errno.EIO
        raise OSError(number, f"HDF5 could not write: {os.strerror(number)}", name) from error


class Output:
    """It waits `patience` seconds for those who have locked the file."""

    def __init__(
        self, name: str, source: Any, mode: str, options: dict[str, Any], patience: float = 0
    ) -> None:
        self._name = name
        self._kept: dict[int, Any] = {}
        deadline = time.monotonic() + patience
        while True:
            try:
                with _storing(name):
                    self.file = h5py().File(source, mode, **options)
                return
            except BlockingIOError as error:
                if time.monotonic() >= deadline:
                    cause = "A reader or another writer has locked it"
                    raise BlockingIOError(error.errno, cause, name) from error
                time.sleep(_POLL_SECONDS)

    def keep(self, dataset: Any) -> None:
        """Call it with h5py's dataset before writing to it, or right after it was made."""
        key = id(dataset.id)
        if key not in self._kept:
            self._kept[key] = dataset
            if len(self._kept) > _MAX_KEPT:
                self.flush()
                self._kept[key] = dataset

    def flush(self) -> None:
        with _storing(self._name):
            self.file.flush()
        self._kept.clear()

    def close(self) -> None:
        """If the file is still open after a failure, close it again later, or abandon it."""
        if self.file:
            self.flush()
            with _storing(self._name):
                self.file.close()


def create_attribute(
    owner: Any, name: Any, value: Any, shape: Any = None, dtype: Any = None
) -> None:
    """As h5py does. openPMD-api, unlike h5py, knows a bool only if the enum lists TRUE first."""
    if (
        dtype is None
        and isinstance(value, bool | np.bool_ | np.ndarray)
        and np.result_type(value) == "?"
    ):
        h5t = h5py().h5t
        stored = h5t.enum_create(h5t.NATIVE_INT8)
        stored.enum_insert(b"TRUE", 1)
        stored.enum_insert(b"FALSE", 0)
        dtype = h5py().Datatype(stored)
    owner.attrs.create(name, value, shape, dtype)


def sync_file(path: str) -> None:
    """Return once a file and its name are on the disk."""
    for part in (path, os.path.dirname(os.path.realpath(path))):
        _core.sync_path(part)


def open_output(request: OpenRequest, *, shareable: bool) -> tuple[Output, Claim | None]:
    """There is no claim if nothing is to be written at the request's path."""
    name, path, mode = request.name, request.path, request.mode
    options = dict(request.h5py_options)
    # The other drivers take the path for a pattern, or for a place elsewhere.
    is_at_path = options.get("driver") in (None, "sec2", "stdio", "direct", "core")
    for opened in (request.handle, request.file_object):
        if opened is not None:
            return Output(name, opened, mode, options), None
    if mode == "r" or not is_at_path or not options.get("backing_store", True):
        return Output(name, path, mode, options), None

    is_new = mode != "r+" and _create(name, path, must_be_new=mode == "x")
    replaces = is_new or mode == "w"
    claim = shared_claim(path) if shareable and not replaces else None
    claim = claim or Claim(name, path, readers=False if replaces else None)
    claim.is_shareable = shareable
    try:
        with claim.lent_to_hdf5():
            # A rival may have written to the new file before this claim was taken.
            is_new = is_new and not claim.status.st_size
            output = Output(name, path, "w" if is_new else mode, options)
        if is_new:
            # HDF5 has truncated it, so ext4 writes all back at the next close. Now that is nothing.
            with suppress(OSError):
                os.close(os.open(path, os.O_RDONLY))
        return output, claim
    except BaseException:
        if is_new:
            with suppress(OSError):
                os.remove(path)
        claim.release()
        raise


def _create(name: str, path: str, *, must_be_new: bool) -> bool:
    """Make sure that there is a file to lock. Returns whether it is new."""
    try:
        target = path if must_be_new else os.path.realpath(path)
        os.close(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666))
    except OSError as error:
        if must_be_new or error.errno != errno.EEXIST:
            raise OSError(error.errno, error.strerror, name) from None
        return False
    return True
