"""Opening a run as one store, be it a pattern, a folder, a .pmd file or a single file."""

from __future__ import annotations

import errno
import os

from hyperslab import _core
from hyperslab._base.errors import CorruptFileError, FolderError
from hyperslab._base.text import listed
from hyperslab._engine.nodes import Store
from hyperslab._ranks import on_root, together
from hyperslab._series.encodings import encoding_of
from hyperslab._series.files import FAILURES, Opener, Source
from hyperslab._series.many_files import ManyFiles
from hyperslab._series.one_file import OneFile
from hyperslab._series.patterns import Pattern, is_pattern, series_among
from hyperslab._sources import names_in_folder

_MAX_POINTER_BYTES = 1 << 16


class _SeveralSeriesError(FolderError, ValueError):
    pass


def open_run(
    source: Source, opener: Opener, *, series: bool | None, shows_unfinished: bool = False
) -> Store:
    """The file of this name, or else the series that it stands for. `series` is `File`'s.

    Collective with a communicator, of which one rank looks into the folder.
    """
    comm = opener.choices["comm"]
    try:
        file = opener.open(source, together=True)
    except (FileNotFoundError, CorruptFileError) as error:
        failure = error
        if series is False or not _may_be_series(source, error):
            raise
    else:
        return _as_series(file, opener) if series else file
    found = on_root(comm, lambda: _resolve(source, opener, failure))
    if found is None:
        raise failure
    if is_pattern(found.name):
        return ManyFiles(*found, opener, shows_unfinished=shows_unfinished)
    return _as_series(opener.open(found, together=True), opener)


def _as_series(file: Store, opener: Opener) -> Store:
    try:
        with together(opener.choices["comm"]):
            return OneFile(file, opener.choices["comm"])
    except BaseException:
        file.close()
        raise


def _may_be_series(source: Source, error: Exception) -> bool:
    if isinstance(error, FileNotFoundError):
        return is_pattern(source.name)
    return isinstance(error, FolderError) or source.name.lower().endswith(".pmd")


def _resolve(source: Source, opener: Opener, error: Exception) -> Source | None:
    """A pattern with a number in it, or one file. None if a folder has no series."""
    if isinstance(error, FolderError):
        return _in_folder(source, opener)
    if not isinstance(error, FileNotFoundError):
        source = _pointed_to(source, opener)
    if not is_pattern(source.name) or (pattern := Pattern(*source, opener.files)).is_numbered:
        return source
    for found in pattern.find_new().values():
        return Source(*pattern.locate(found))
    raise FileNotFoundError(errno.ENOENT, "No file matches the pattern", source.name)


def _pointed_to(source: Source, opener: Opener) -> Source:
    """A .pmd file has the name of a series in its first line."""
    storage = _core.Storage(source.name, opener.files)
    content = bytearray(min(storage.size_bytes(source.path), _MAX_POINTER_BYTES))
    storage.read_into(source.path, 0, memoryview(content))
    line = next(iter(content.decode("utf-8-sig", "surrogateescape").strip().splitlines()), "")
    if not line or not line.isprintable():
        raise CorruptFileError(f"{source.name} has no name of a series in its first line")
    return Source(*(os.path.join(os.path.dirname(own), line.strip()) for own in source))


def _in_folder(folder: Source, opener: Opener) -> Source | None:
    def inside(name: str) -> Source:
        return Source(*(os.path.join(own, name) for own in folder))

    names = names_in_folder(folder.path.rstrip("/") or folder.path, opener.files)
    found = [
        name
        for pattern, files in series_among(names).items()
        for name in (files if _is_whole_run(inside(files[-1]), opener) else [pattern])
    ]
    if len(found) > 1:
        raise _SeveralSeriesError(
            f"{folder.name} holds several series; name one of {listed(found, 20)}"
        )
    return inside(found[0]) if found else None


def _is_whole_run(source: Source, opener: Opener) -> bool:
    """Then a number in its name is no iteration."""
    try:
        file = opener.open(source)
    except FAILURES:
        return False
    try:
        encoding = encoding_of(file)
        return file.step_count > 1 if encoding is None else encoding not in ("fileBased", "")
    except FAILURES:
        return False
    finally:
        file.close()
