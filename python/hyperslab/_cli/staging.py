"""Output that appears under its name only once it is whole."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from typing import Any

from hyperslab._formats.detect import is_bp_folder
from hyperslab._ranks import on_root


@contextlib.contextmanager
def staged(name: str, *, source: str, replace: bool, comm: Any = None) -> Iterator[str]:
    """A path to write to, in a hidden folder beside `name`. Collective with `comm`."""
    final = os.path.realpath(name)

    def begin() -> str:
        _check_free(name, final, source, replace)
        parent, base = os.path.split(final)
        try:
            return tempfile.mkdtemp(prefix=f".{base[:100]}.partial-", dir=parent)
        except OSError as error:
            raise OSError(error.errno, error.strerror, name) from None

    def finish() -> None:
        _check_free(name, final, source, replace)
        old = f"{path}.old"
        # A rename replaces only a file with a file.
        if os.path.lexists(final) and (os.path.isdir(final) or os.path.isdir(path)):
            os.rename(final, old)
        try:
            os.rename(path, final)
        except BaseException:
            if os.path.lexists(old):
                os.rename(old, final)
            raise

    with _termination_as_exit():
        folder = on_root(comm, begin)
        path = os.path.join(folder, os.path.basename(final))
        try:
            yield path
            on_root(comm, finish)
        except Exception as error:
            # The user knows nothing of the hidden folder.
            error.args = tuple(a.replace(path, name) if type(a) is str else a for a in error.args)
            if isinstance(error, OSError) and error.strerror:
                error.strerror = error.strerror.replace(path, name)
                if str(error.filename).startswith(path):
                    error.filename = name
            raise
        finally:
            if comm is None or comm.rank == 0:
                shutil.rmtree(folder, ignore_errors=True)


def _check_free(name: str, final: str, source: str, replace: bool) -> None:
    source = os.path.realpath(source)
    if os.path.commonpath([final, source]) in (final, source):
        raise ValueError(f"{name} is the input, a part of it or its folder: choose another name")
    if not os.path.lexists(final):
        return
    if not (os.path.isfile(final) or is_bp_folder(final)):
        raise FileExistsError(f"{name} exists, and is neither a file nor a BP dataset")
    if not replace:
        raise FileExistsError(f"{name} exists: add --force to replace it")


@contextlib.contextmanager
def _termination_as_exit() -> Iterator[None]:
    """A batch system's SIGTERM then leaves nothing behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
