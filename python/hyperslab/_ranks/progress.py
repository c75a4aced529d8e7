"""A progress bar for long work."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from itertools import islice
from typing import Any, Self

from hyperslab._ranks.launch import ancestors

_DELAY_SECONDS = 1.0
#: A launcher starts its ranks directly, or through a proxy and a shell.
_LAUNCHER_DISTANCE = 4


class Progress:
    """Call it with the bytes done and in all. Only rank 0 shows a bar, of its own share.

    By default the bar appears after a second, and only on a terminal. If `wanted` is True it
    always does, and if False never.
    """

    def __init__(self, label: str, comm: Any = None, wanted: bool | None = None) -> None:
        self._label = label
        self._wanted = wanted if comm is None or comm.Get_rank() == 0 else False
        self._started = time.monotonic()
        self._bar: Any = None

    def __call__(self, done_bytes: float, total_bytes: float) -> None:
        if self._wanted is None and time.monotonic() - self._started >= _DELAY_SECONDS:
            self._wanted = _on_terminal()
        if not self._wanted:
            return
        if self._bar is None:
            from tqdm import tqdm

            units = {"unit": "B", "unit_scale": True, "unit_divisor": 1024}
            self._bar = tqdm(
                desc=self._label, total=total_bytes, initial=done_bytes, leave=False, **units
            )
        self._bar.update(done_bytes - self._bar.n)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()


def _on_terminal() -> bool:
    """A rank writes into a pipe to mpirun, so there it is mpirun's terminal that counts."""
    if sys.stderr is None:
        return False
    if sys.stderr.isatty():
        return True
    for process in islice(ancestors(), _LAUNCHER_DISTANCE):
        if process.name.startswith(("mpirun", "mpiexec", "prterun", "orterun")):
            with suppress(OSError):
                stderr = os.readlink(f"/proc/{process.number}/fd/2")
                return stderr.startswith(("/dev/pts/", "/dev/tty"))
    return False
