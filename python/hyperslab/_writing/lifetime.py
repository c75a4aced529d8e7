"""Closing files that the user drops or leaves open, and not closing those that must not be."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable
from typing import Any


def close_with(owner: object, close: Callable[[], None]) -> Any:
    """Call `close` when `owner` is freed or the interpreter exits, but not in a forked child.

    `close` must not refer to `owner`. The result's ``detach()`` cancels the call.
    """
    process = os.getpid()
    return weakref.finalize(owner, lambda: close() if os.getpid() == process else abandon(close))


def abandon(thing: object) -> None:
    """Never free it, even at exit.

    The destructors of ADIOS2 and HDF5 write to the file, and end the process if that fails.
    """
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
