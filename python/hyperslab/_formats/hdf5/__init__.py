"""HDF5, netCDF-4 included.

The core's catalogue reads a finished file. h5py writes, reads a file that is being written, and
reads the rare things that the catalogue declines: those are the `h5py_*` modules.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hyperslab._engine.format import Format
from hyperslab._engine.nodes import OpenRequest, Store

if TYPE_CHECKING:
    from hyperslab._writing.sink import Clone, CloneRequest


def _open_reader(request: OpenRequest) -> Store:
    from hyperslab._formats.hdf5.store import open_store

    return open_store(request)


def _open_writer(request: OpenRequest) -> Store:
    """One process writes straight through h5py, and ranks through a draft."""
    if request.comm is None:
        from hyperslab._formats.hdf5.write.serial import SerialHdf5Store

        return SerialHdf5Store(request)
    from hyperslab._formats.hdf5.write.parallel import ParallelHdf5Target
    from hyperslab._writing.draft_store import DraftStore

    return DraftStore(request, ParallelHdf5Target)


def _compression_options(name: str, settings: Any) -> dict[str, Any]:
    from hyperslab._formats.hdf5.write.filters import compression_options

    return compression_options(name, settings)


def _clone(request: CloneRequest) -> Clone:
    from hyperslab._formats.hdf5.write.clone import clone

    return clone(request)


def _mend_copy(original: Any, copy: Any, is_expanded: bool) -> None:
    from hyperslab._formats.hdf5.write.mending import mend_copy

    mend_copy(original, copy, is_expanded=is_expanded)


FORMAT = Format(
    has_links=True,
    has_soft_links=True,
    has_dimension_scales=True,
    has_storage_options=True,
    has_attribute_paths=False,
    gap_unit="chunk",
    open_reader=_open_reader,
    written_as=("hdf5",),
    open_writer=_open_writer,
    takes_drivers=True,
    # The oldest layout has no room for attributes over 64 KiB.
    copy_options={"libver": ("v108", "latest")},
    compression_options=_compression_options,
    clone=_clone,
    mend_copy=_mend_copy,
)
