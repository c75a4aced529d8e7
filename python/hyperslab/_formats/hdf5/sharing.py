"""Reading an index once for all ranks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from hyperslab._ranks import on_root

T = TypeVar("T")


def share(comm: Any, needed: bool, read: Callable[[], T]) -> T | None:
    """What `read` gives on rank 0, or None if no rank needs it. Collective."""
    if comm is None:
        return read() if needed else None
    # Ranks differ in what their own earlier reads have built, so they must agree first.
    return on_root(comm, read) if comm.allreduce(int(needed)) else None
