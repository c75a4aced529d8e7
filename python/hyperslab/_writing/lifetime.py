"""Whose a writer is, and how its program ends."""

from __future__ import annotations

import opcode
import os
import sys
import threading
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any, Literal

from hyperslab._base.errors import Error
from hyperslab._base.leaking import abandon


class ForkedWriterError(Error, RuntimeError):
    """A forked child tried to change its parent's file."""


class Owner:
    """The process that opened a writer. No other may change or finish it."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._process = os.getpid()

    @property
    def is_here(self) -> bool:
        return os.getpid() == self._process

    def check(self) -> None:
        if os.getpid() != self._process:
            raise ForkedWriterError(
                f"{self._name} was opened by process {self._process}, and a forked child can only "
                "read it. Send the values to that process, or write another file"
            )

    def close_with(self, holder: object, close: Callable[[], None]) -> Any:
        """Call `close` when `holder` is freed or the interpreter exits, but not in a forked child.

        `close` must not refer to `holder`. The result's ``detach()`` cancels the call.
        """
        return weakref.finalize(holder, lambda: close() if self.is_here else abandon(close))


class Program:
    """The running program. Python tells an exit handler nothing of `sys.exit`, but the outermost
    frame shows whether it stopped at a ``return``."""

    def __init__(self) -> None:
        self._frame = _outermost_frame()

    def state(self) -> Literal["running", "returned", "exited", "failed"]:
        frame = self._frame
        if frame is None:
            return "returned"
        if frame is _outermost_frame():
            return "running"
        if opcode.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN"):
            return "returned"
        # An interactive session goes on after an exception.
        return "failed" if hasattr(sys, "last_value") and not hasattr(sys, "ps1") else "exited"


def _outermost_frame() -> FrameType | None:
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame is not None and frame.f_back is not None:
        frame = frame.f_back
    return frame
