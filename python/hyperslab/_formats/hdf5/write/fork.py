"""Keeping a forked child from writing to its parent's HDF5 files.

The child has a copy of HDF5's caches, which the library writes out when it needs room, and when the
process exits. By then the parent may have put other things at those addresses.
"""

from __future__ import annotations

import atexit
import fcntl
import os
import tempfile
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from hyperslab._formats.hdf5.write.output import Output

_outputs: WeakKeyDictionary[Output, os.stat_result] = WeakKeyDictionary()
_inherited: list[int] = []


def guard(output: Output, status: os.stat_result) -> None:
    _outputs[output] = status


def _flush_all() -> None:
    """The child can then read without first having to write."""
    for output in list(_outputs):
        with suppress(OSError, ValueError):
            if output.file:
                output.flush()


def _make_read_only() -> None:
    statuses = list(_outputs.values())
    _outputs.clear()
    for descriptor in map(int, os.listdir("/proc/self/fd") if statuses else ()):
        with suppress(OSError):
            is_ours = any(os.path.samestat(os.fstat(descriptor), status) for status in statuses)
            if is_ours and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY:
                with open(f"/proc/self/fd/{descriptor}", "rb") as reader:
                    os.dup2(reader.fileno(), descriptor, inheritable=False)
                _inherited.append(descriptor)


@atexit.register
def _let_hdf5_close() -> None:
    """It would complain of failing to write, or crash."""
    for descriptor in _inherited:
        with tempfile.TemporaryFile() as nowhere:
            os.dup2(nowhere.fileno(), descriptor)


os.register_at_fork(before=_flush_all, after_in_child=_make_read_only)
