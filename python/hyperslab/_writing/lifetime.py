"""Closing files that the user drops or leaves open."""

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
    return weakref.finalize(owner, lambda: close() if os.getpid() == process else None)
