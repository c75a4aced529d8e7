"""Writing BP and HDF5.

One process writes HDF5 straight through h5py (`hdf5_serial`). Everything else is first a `Draft`:
changes that are held back until a step ends, so that cells can be rewritten and ranks need not
talk. Committing a draft merges the ranks' changes (`agreement`), checks their coverage (`audit`)
and hands them to a `Target` (`bp_target`, `hdf5_parallel`).
"""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from hyperslab._base.errors import UnsupportedError
from hyperslab._engine.nodes import OpenRequest, Store
from hyperslab._formats.detect import SUFFIXES, detect, is_bp_folder
from hyperslab._ranks import on_root

if TYPE_CHECKING:
    from hyperslab._objects.file import File


def open_store(request: OpenRequest) -> Store:
    """Collective with a communicator."""
    if request.comm is not None and request.comm.Get_size() == 1:
        request = replace(request, comm=None)
    if request.file_object is None and request.mode != "r":
        path, format = on_root(request.comm, lambda: _choose_format(request))
        request = replace(request, path=path, format=format)

    if request.format == "hdf5" and request.comm is None:
        from hyperslab._formats.hdf5.write.serial import SerialHdf5Store

        return SerialHdf5Store(request)

    from hyperslab._writing.draft_store import DraftStore

    if request.format == "hdf5":
        from hyperslab._formats.hdf5.write.parallel import ParallelHdf5Target

        return DraftStore(request, ParallelHdf5Target)

    from hyperslab._formats.bp.write.target import BpTarget

    return DraftStore(request, BpTarget)


def release_memory(file: File) -> None:
    """Move the cells that this rank holds back, if any, to a scratch file. Not collective."""
    from hyperslab._writing.draft_store import DraftStore

    if isinstance(file._store, DraftStore):
        file._store.draft.release_memory()


def _choose_format(request: OpenRequest) -> tuple[str, str]:
    """The path to write, and its format: as given, or by content, or by suffix."""
    name, path, format = request.name, request.path, request.format
    if not name:
        raise ValueError("the name of a file cannot be empty")
    has_content = is_bp_folder(path) or (os.path.isfile(path) and os.path.getsize(path) > 0)
    if request.mode in ("a", "r+") and has_content:
        path, found = detect(name, path, format or None)
        if format and not format.startswith(found):
            raise ValueError(f"{name} is a {found} file, so {format} cannot be added to it")
        format = format or found
    elif not format:
        by_suffix = SUFFIXES.get(os.path.splitext(path)[1].lower())
        format = by_suffix or ("bp" if is_bp_folder(path) else "hdf5")
    if format not in ("bp", "bp4", "bp5", "hdf5"):
        raise UnsupportedError(f"{name}: {format} is only read; bp5, bp4 and hdf5 can be written")
    return path, format
