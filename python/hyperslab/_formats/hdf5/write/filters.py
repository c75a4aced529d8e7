"""Compressors by name, for HDF5."""

from __future__ import annotations

from typing import Any

from hyperslab._base.errors import UnsupportedError
from hyperslab._formats.hdf5.h5py_calls import load_plugins

_PLUGINS = {"zstd": "Zstd", "lz4": "LZ4", "bzip2": "BZip2", "blosc": "Blosc", "blosc2": "Blosc2"}


def compression_options(name: str, settings: Any) -> dict[str, Any]:
    """`settings` are None, a level, or the arguments of hdf5plugin's class."""
    if name not in _PLUGINS:
        return {"compression": name, "compression_opts": settings}
    if not load_plugins():
        raise UnsupportedError(f"HDF5 has {name} only as a plugin: pip install hdf5plugin")
    import hdf5plugin

    if isinstance(settings, int):
        settings = {"blocksize" if name == "bzip2" else "clevel": settings}
    return dict(getattr(hdf5plugin, _PLUGINS[name])(**settings or {}))
