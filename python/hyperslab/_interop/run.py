"""Running an unmodified script, with ``import h5py`` giving hyperslab."""

from __future__ import annotations

import os
import runpy
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from types import TracebackType

from hyperslab._interop.stand_in.install import install


def _script_frames(frames: TracebackType | None) -> TracebackType | None:
    while frames is not None and frames.tb_frame.f_globals["__name__"] in (__name__, "runpy"):
        frames = frames.tb_next
    return frames


def _exit_status(code: object) -> int:
    if code is None or isinstance(code, int):
        return code or 0
    print(code, file=sys.stderr)
    return 1


def _module_exists(name: str) -> bool:
    try:
        return find_spec(name) is not None
    except (ImportError, ValueError):
        return False


def run(target: str, args: Sequence[str], *, module: bool) -> int:
    """Run a script, or a module by name, as ``python`` would, and return its exit status.

    The process is the script's from here on: h5py stays replaced for its threads and exit handlers.
    """
    install()
    sys.argv = [target, *args]
    sys.path.insert(0, os.getcwd() if module else os.path.dirname(os.path.realpath(target)))
    if not (_module_exists(target) if module else os.path.exists(target)):
        kind = "module" if module else "script"
        print(f"hyperslab run: there is no {kind} {target!r}", file=sys.stderr)
        return 2
    try:
        if module:
            runpy.run_module(target, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(target, run_name="__main__")
    except SystemExit as stop:
        return _exit_status(stop.code)
    except Exception as error:
        error.__traceback__ = _script_frames(error.__traceback__)
        sys.excepthook(type(error), error, error.__traceback__)
        return 1
    return 0
