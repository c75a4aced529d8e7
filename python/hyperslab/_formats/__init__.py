"""Opening a path as the `Store` of its format."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import IO, Any

from hyperslab import _core, _ranks
from hyperslab._base.errors import CorruptFileError, UnsupportedError
from hyperslab._engine import fallback as fallback
from hyperslab._engine.nodes import OpenRequest, Store
from hyperslab._formats.detect import detect, detect_file_object

_READERS = {
    "bp": "bp",
    "bp3": "bp",
    "bp4": "bp",
    "bp5": "bp",
    "hdf5": "hdf5",
    "npy": "npy",
    "npz": "npy",
}
_H5PY_OPTIONS = {
    *("driver", "libver", "userblock_size", "swmr", "locking", "track_order", "track_times"),
    *("rdcc_nslots", "rdcc_nbytes", "rdcc_w0", "page_buf_size", "min_meta_keep", "min_raw_keep"),
    *("fs_strategy", "fs_persist", "fs_threshold", "fs_page_size", "meta_block_size"),
    *("alignment_threshold", "alignment_interval"),
}


def _is_file_object(name: Any) -> bool:
    return hasattr(name, "read") and hasattr(name, "seek")


def _has_own_driver(h5py_options: Mapping[str, Any]) -> bool:
    return h5py_options.get("driver") not in (None, "sec2", "stdio")


def name_of(name: Any) -> str:
    return repr(name) if _is_file_object(name) else os.fsdecode(name)


def check_options(format: str | None, h5py_options: Mapping[str, Any]) -> None:
    if format is not None and format not in _READERS:
        raise ValueError(f"format must be one of {', '.join(_READERS)}, not {format!r}")
    if not _has_own_driver(h5py_options) and (unknown := h5py_options.keys() - _H5PY_OPTIONS):
        raise TypeError(f"File() got an unexpected keyword argument {min(unknown)!r}")


def _spool(file_object: Any) -> IO[bytes]:
    """A copy that the core can read, in a file without a name."""
    import shutil
    import tempfile

    copy, position = tempfile.TemporaryFile(), file_object.tell()  # noqa: SIM115
    file_object.seek(0)
    shutil.copyfileobj(file_object, copy)
    file_object.seek(position)
    copy.flush()
    return copy


def open_store(
    name: Any,
    mode: str,
    format: str | None,
    comm: Any,
    on_gap: str | None,
    on_overlap: str,
    h5py_options: Mapping[str, Any],
    threads: int = 0,
) -> Store:
    file_object = name if _is_file_object(name) else None
    text = name_of(name)
    path = "" if file_object is not None else os.path.expanduser(text)
    if file_object is None and not os.path.isabs(path):
        path = os.path.join(os.getcwd(), path)
    wanted, spool = format, None
    if path and (closing := sys.modules.get("hyperslab._writing.closing")):
        closing.finish_put_aside(path, to_write=mode != "r")
    if file_object is not None:
        format = detect_file_object(text, file_object, mode, wanted)
    if format != "hdf5" and file_object is not None:
        spool = _spool(file_object)
        path, module = f"/proc/self/fd/{spool.fileno()}", "hyperslab._formats.npy"
    elif file_object is not None or _has_own_driver(h5py_options):
        if format not in (None, "hdf5"):
            raise UnsupportedError(f"{text}: HDF5's drivers are of no use for format={format!r}")
        # The bytes are not a file that the core could read, so h5py does everything.
        module, format = "hyperslab._writing", "hdf5"
    elif mode == "r":
        path, format = _ranks.on_root(comm, lambda: detect(text, path, wanted))
        module = f"hyperslab._formats.{_READERS[format]}"
    else:
        module, path = "hyperslab._writing", path.rstrip("/")

    choices = comm, on_gap, on_overlap, h5py_options, file_object, threads
    request = OpenRequest(text, path, mode, format or "", _core.Storage(text), *choices)
    store: Store = import_module(module).open_store(request)
    if spool is not None:
        store.spool = spool
    if mode == "r" and wanted is not None and not store.format.startswith(wanted):
        store.close()
        raise CorruptFileError(f"{text} is a {store.format} file, not {wanted}")
    fallback.register(store)
    return store
