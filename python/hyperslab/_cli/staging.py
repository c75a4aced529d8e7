"""Output that appears under its name only once it is whole."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import sys
import tempfile
import threading
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from hyperslab import _core
from hyperslab._formats.registry import format_of_folder, is_dataset_folder
from hyperslab._objects.file import File
from hyperslab._ranks import on_root
from hyperslab._sources import is_file
from hyperslab._writing.claim import Claim


@contextlib.contextmanager
def staged(
    options: Namespace, file: File, *, replace: bool, comm: Any = None, is_folder: bool = False
) -> Iterator[str]:
    """A path to write to, in a hidden folder beside the output. Collective with `comm`."""
    name = options.output
    final = os.path.realpath(name)
    parent, base = os.path.split(final)
    claims = contextlib.ExitStack()

    def claim() -> Any:
        """Keep writers from what is there now."""
        claims.close()
        check_free([name], options, file, replace=replace)
        if is_file(final):
            claims.enter_context(Claim(name, final))
        format = format_of_folder(final)
        if format is None or format.claim_folder is None:
            return None
        old = format.claim_folder(name, final)
        claims.callback(old.release)
        others = set(os.listdir(final)) - {part.name for part in old.parts()}
        if others and not is_folder:
            raise FileExistsError(
                f"{name} also holds {min(others)}, which is no part of the dataset"
            )
        return old

    def begin() -> str:
        claim()
        try:
            return tempfile.mkdtemp(prefix=f".{base[:100]}.partial-", dir=parent)
        except OSError as error:
            raise OSError(error.errno, error.strerror, name) from None

    with _termination_as_exit(), claims:
        folder = on_root(comm, begin)
        path = os.path.join(folder, base)
        try:
            yield path
            on_root(comm, lambda: _put_in_place(path, final, claim()))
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


def _put_in_place(path: str, final: str, old_dataset: Any) -> None:
    old = f"{path}.old"
    if old_dataset is not None and (format := format_of_folder(path)):
        # The folder stays, with whatever else is in it. The index goes first and comes last.
        os.mkdir(old)
        moves = [(str(part), os.path.join(old, part.name)) for part in old_dataset.parts()]
        names = sorted(os.listdir(path), key=lambda name: name == format.index_name)
        moves += [(os.path.join(path, name), os.path.join(final, name)) for name in names]
    elif os.path.lexists(final) and (os.path.isdir(final) or os.path.isdir(path)):
        moves = [(final, old), (path, final)]
    else:
        os.rename(path, final)  # That replaces a file with a file.
        return
    with contextlib.ExitStack() as undo:
        for source, target in moves:
            if os.path.lexists(target):
                raise FileExistsError(f"{target} is no part of the old dataset, and is in the way")
            os.rename(source, target)
            undo.callback(os.rename, target, source)
        undo.pop_all()


def _is_in_line(path: str, source: str) -> bool:
    """Whether a path is, holds or lies in the source, or in any file of its pattern."""
    if os.path.isdir(source) and not is_dataset_folder(source):
        return False  # The rest of a series' folder is free.
    pairs = zip(Path(path).parts, Path(os.path.realpath(source)).parts, strict=False)
    return all(own == other or _core.match_name(other, own) is not None for own, other in pairs)


def check_free(names: Iterable[str], options: Namespace, file: File, *, replace: bool) -> None:
    for name in names:
        # A folder or a .pmd file that was named stands for the pattern that was opened.
        _check_free(name, (options.file, file.filename), replace)


def _check_free(name: str, sources: Sequence[str], replace: bool) -> None:
    final = os.path.realpath(name)
    # A file of a series may be a link.
    folder, base = os.path.split(os.path.abspath(name))
    paths = final, os.path.join(os.path.realpath(folder), base)
    if any(_is_in_line(path, source) for path in paths for source in sources):
        raise ValueError(f"{name} is the input, a part of it or its folder: choose another name")
    if not os.path.lexists(final):
        return
    if not (is_file(final) or format_of_folder(final)):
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
