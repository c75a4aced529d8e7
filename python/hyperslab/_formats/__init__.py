"""Opening a file as the `Store` of its format."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from hyperslab import _core
from hyperslab._base.errors import CorruptFileError, UnsupportedError
from hyperslab._engine.nodes import OpenRequest, Store, WriteOptions
from hyperslab._formats.registry import (
    DEFAULT,
    NAMES,
    format_named,
    format_of_folder,
    is_dataset_folder,
    name_by_suffix,
)
from hyperslab._ranks import on_root
from hyperslab._sources import is_file
from hyperslab._sources.files import Files

#: In the order in which h5py's `File` takes them.
_H5PY_OPTIONS = (
    *("driver", "libver", "userblock_size", "swmr", "rdcc_nslots", "rdcc_nbytes", "rdcc_w0"),
    *("track_order", "fs_strategy", "fs_persist", "fs_threshold", "fs_page_size", "page_buf_size"),
    *("min_meta_keep", "min_raw_keep", "locking", "alignment_threshold", "alignment_interval"),
    *("meta_block_size", "track_times"),
)


def _has_own_driver(h5py_options: Mapping[str, Any]) -> bool:
    return h5py_options.get("driver") not in (None, "sec2", "stdio", "fileobj")


def h5py_options(positional: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
    """Those that were given, all by name."""
    if len(positional) >= len(_H5PY_OPTIONS):
        raise TypeError(f"File() takes at most {len(_H5PY_OPTIONS) + 1} positional arguments")
    options = dict(zip(_H5PY_OPTIONS, positional, strict=False))
    if twice := options.keys() & named.keys():
        raise TypeError(f"File() got multiple values for argument {min(twice)!r}")
    options.update(named)
    return {k: v for k, v in options.items() if v is not None or k not in _H5PY_OPTIONS}


def checked_options(
    format: str | None, options: dict[str, Any], mode: str, path: str, files: Files | None
) -> dict[str, Any]:
    """h5py's options, without those that have no effect on this file."""
    if format is not None and format not in NAMES:
        raise ValueError(f"format must be one of {', '.join(NAMES)}, not {format!r}")
    if options.get("locking", True) not in (True, False, "true", "false", "best-effort"):
        raise ValueError(f"locking must be True, False or 'best-effort': {options['locking']!r}")
    own = {name: value for name, value in options.items() if name in _H5PY_OPTIONS}
    driver = options.get("driver")
    if files is not None and files.file_object is not None:
        return own
    if driver == "core" and mode == "r" and files is None and is_dataset_folder(path):
        return {name: value for name, value in own.items() if name != "driver"}
    if driver in (None, "sec2", "stdio") and (unknown := options.keys() - own.keys()):
        raise TypeError(f"File() got an unexpected keyword argument {min(unknown)!r}")
    return options


def open_handle(name: str, mode: str, handle: Any, **choices: Any) -> Store:
    """A file that h5py has open, by its identifier."""
    format, storage = format_named(DEFAULT), _core.Storage(name, None)
    assert format.open_writer is not None
    return format.open_writer(
        OpenRequest(name, name, mode, format, DEFAULT, storage, handle=handle, **choices)
    )


def open_store(
    name: str,
    path: str,
    files: Files | None,
    mode: str,
    wanted: str | None,
    *,
    storage: _core.Storage | None = None,
    loaded: tuple[str, str, _core.Catalog] | None = None,
    **choices: Any,
) -> Store:
    """`choices` are the other fields of `OpenRequest`. Collective with a communicator.

    `loaded` is what `_core.open_catalogs` gave for `storage`.
    """
    comm, storage = choices["comm"], storage or _core.Storage(name, files)
    has_driver = _has_own_driver(choices["h5py_options"])
    if files is None and (closing := sys.modules.get("hyperslab._writing.closing")):
        closing.finish_put_aside(path, to_write=mode != "r")
    if mode == "r" and not has_driver:
        found, path, catalog = loaded or (
            *on_root(comm, lambda: _core.detect(storage, path, wanted or "")),
            None,
        )
        _check_format(name, found, wanted and format_named(wanted).name)
        format = format_named(found)
        store = format.open_reader(
            OpenRequest(name, path, mode, format, found, storage, files, catalog=catalog, **choices)
        )
        try:
            _check_format(name, store.format_name, wanted)
        except CorruptFileError:
            store.close()
            raise
        return store

    if files is not None and files.filesystem is not None:
        raise UnsupportedError(f"{name}: filesystem= is only for reading, and takes no driver")
    if files is None and mode != "r":
        path = path.rstrip("/")
        chosen, path = on_root(
            comm, lambda: _choose_for_writing(name, path, mode, wanted, has_driver)
        )
    elif files is not None and mode in ("a", "r+"):
        chosen = _core.detect(storage, path, wanted or DEFAULT)[0]
        _check_format(name, chosen, wanted and format_named(wanted).name)
    else:
        chosen = wanted or DEFAULT
    format = format_named(chosen)
    if format.open_writer is None or chosen not in format.written_as:
        raise UnsupportedError(f"{name}: {chosen} is only read; bp5, bp4 and hdf5 can be written")
    asks_for_object = files is not None or choices["h5py_options"].get("driver") == "fileobj"
    if (has_driver or asks_for_object) and not format.takes_drivers:
        raise UnsupportedError(f"{name}: {chosen} is written by path, and takes no driver of HDF5")
    options = choices.get("write_options", WriteOptions())
    if not format.has_steps and (options.subfiles, options.keep_steps) != (None, None):
        raise UnsupportedError(f"{name}: {chosen} has neither subfiles nor steps; only BP has")
    if comm is not None and comm.Get_size() == 1:
        choices["comm"] = None
    return format.open_writer(
        OpenRequest(name, path, mode, format, chosen, storage, files, **choices)
    )


def _check_format(name: str, found: str, wanted: str | None) -> None:
    if wanted is not None and not found.startswith(wanted):
        raise CorruptFileError(f"{name} is a {found} file, not {wanted}")


def _choose_for_writing(
    name: str, path: str, mode: str, wanted: str | None, has_driver: bool
) -> tuple[str, str]:
    """The name of the format, and the path: as given, or by content, or by suffix."""
    if not name:
        raise ValueError("the name of a file cannot be empty")
    wanted = wanted or (DEFAULT if has_driver else None)
    old = format_of_folder(path)
    if mode in ("a", "r+") and (old or (is_file(path) and os.path.getsize(path) > 0)):
        found, path = _core.detect(_core.Storage(name, None), path, wanted or "")
        if wanted and not wanted.startswith(found):
            raise ValueError(f"{name} is a {found} file, so {wanted} cannot be added to it")
        return wanted or found, path
    return wanted or name_by_suffix(path) or (old.name if old else DEFAULT), path
