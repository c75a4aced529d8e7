"""An h5py file that reports a full disk as OSError.

HDF5 buffers cells until their dataset is freed. If writing them fails there, h5py can only print
the error, and the process crashes later. So datasets are kept until a flush has succeeded.
"""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hyperslab._h5py import h5py
from hyperslab._writing.lifetime import abandon

#: Each may have a chunk cache of several megabytes.
_MAX_KEPT = 32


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
    def __init__(self, name: str, source: Any, mode: str, **options: Any) -> None:
        self._name = name
        with _storing(name):
            self.file = h5py().File(source, mode, **options)
        self._kept: dict[int, Any] = {}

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
        try:
            if self._kept:
                self.flush()
        except OSError:
            abandon(self)
            raise
        with _storing(self._name):
            self.file.close()
