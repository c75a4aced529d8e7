"""The formats of the core's registry. Where one has a folder here, its `FORMAT` says more."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from hyperslab import _core
from hyperslab._engine.format import Format

_ROWS = _core.formats()
#: By suffix, the name of a format, perhaps with a version.
_SUFFIXES = {suffix: name for _, suffixes, _ in _ROWS for suffix, name in suffixes}
#: All that ``format=`` takes.
NAMES = tuple(dict.fromkeys(_SUFFIXES.values()))
#: For a new file whose name says nothing, as in h5py.
DEFAULT = "hdf5"


@cache
def format_named(name: str) -> Format:
    """One of `NAMES`."""
    own, _, has_steps = next(row for row in _ROWS if name.startswith(row[0]))
    folder = f"{__package__}.{own}"
    described: Format = import_module(folder).FORMAT if find_spec(folder) else Format()
    return replace(described, name=own, has_steps=has_steps)


def name_by_suffix(path: str) -> str | None:
    return _SUFFIXES.get(os.path.splitext(path.rstrip("/"))[1].lower())


def format_of_folder(path: str) -> Format | None:
    """If a local folder is a dataset, or what is left of one."""
    if os.path.isdir(path):
        with suppress(OSError):
            name, found = _core.detect(_core.Storage(path, None), path, "")
            return format_named(name) if found == os.path.realpath(path) else None
    return None


def is_dataset_folder(path: str) -> bool:
    """Whether a local folder has the index of a dataset."""
    names = (format_named(name).index_name for name, _, _ in _ROWS)
    return any(name and os.path.exists(os.path.join(path, name)) for name in names)
