"""Making ``import h5py`` give the stand-in, in this process and in its workers."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from hyperslab._formats.registry import is_dataset_folder
from hyperslab._interop.stand_in.modules import REPLACED, STAND_IN
from hyperslab._objects.file import is_hdf5

#: It has a module named h5py, which calls `install`.
_WORKERS = os.path.join(os.path.dirname(__file__), "workers")


def install() -> None:
    if sys.modules.get("h5py") is STAND_IN:
        return
    sys.modules["h5py"] = STAND_IN
    # The package h5py._hl stays, since h5py's own code finds its classes through that.
    for name, items in REPLACED.items():
        sys.modules[f"h5py._hl.{name}"] = getattr(STAND_IN._hl, name)
        for item in items:
            if item.__module__ == "hyperslab.h5py":
                item.__module__ = f"h5py._hl.{name}"
    # multiprocessing and its kin hand this on to their workers. Other programs do not get it.
    if _WORKERS not in sys.path:
        sys.path.insert(0, _WORKERS)
    _count_dataset_folders_as_files()
    sys.meta_path.insert(0, _YtSignature)


def _count_dataset_folders_as_files() -> None:
    """Scripts check that their input is a file before they hand it to h5py."""

    def extended(test: Callable[..., bool]) -> Any:
        def is_file(path: Any, **options: Any) -> bool:
            return test(path, **options) or (
                not isinstance(path, int) and is_dataset_folder(os.fsdecode(path))
            )

        return is_file

    os.path.isfile = extended(os.path.isfile)
    Path.is_file = extended(Path.is_file)  # type: ignore[method-assign]


class _YtSignature:
    """yt looks for HDF5's first bytes before it calls h5py. This has it ask `is_hdf5` too.

    Making `open` show those bytes would mislead all that does not go on to h5py, such as netCDF4.
    """

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "yt.utilities.file_handler" else None
        if spec is not None:
            loader: Any = spec.loader
            load = loader.exec_module

            def load_and_extend(module: Any) -> None:
                load(module)
                if has_signature := getattr(module, "valid_hdf5_signature", None):
                    module.valid_hdf5_signature = lambda fn: has_signature(fn) or is_hdf5(fn)

            loader.exec_module = load_and_extend
        return spec
