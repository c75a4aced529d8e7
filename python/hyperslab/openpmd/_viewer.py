"""openPMD-viewer, reading through hyperslab.

The viewer's h5py backend needs only h5py's interface. A private copy of it is given hyperslab's
classes, so the viewer's own code interprets the data, and other users of the viewer see no change.
"""

from __future__ import annotations

import errno
import functools
import importlib.util
import os
import sys
from types import SimpleNamespace
from typing import Any

import numpy as np

from hyperslab._base.errors import FolderError
from hyperslab._base.extras import require
from hyperslab._base.masks import without_mask
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group import Group
from hyperslab._objects.records import is_refined_name
from hyperslab.openpmd._run import Run

_BACKEND = "openpmd_viewer.openpmd_timeseries.data_reader.h5py_reader"


class _IterationFile:
    """One iteration of any encoding, as the file with ``/data/<n>`` that the backend expects."""

    def __init__(self, run: Run, number: int) -> None:
        root, self._group = run.locate(number)
        self.attrs = root.attrs

    def __getitem__(self, path: str) -> Any:
        below = path.strip("/").split("/")[2:]
        return self._group["/".join(below)] if below else self._group

    def close(self) -> None:
        """The series decides when to close files."""


@functools.cache
def _backend() -> Any:
    original = importlib.import_module(_BACKEND)
    name = f"{_BACKEND}_for_hyperslab"
    spec = importlib.util.spec_from_file_location(name, original.__file__)
    if spec is None or spec.loader is None:
        raise ImportError(f"cannot load {_BACKEND} from {original.__file__}")
    backend = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(backend)
    classes = SimpleNamespace(File=lambda file, mode: file, Group=Group, Dataset=Dataset)
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith(f"{name}."):
            vars(module)["h5py"] = classes
    return backend


class _DataReader:
    """In place of the viewer's `DataReader`."""

    def __init__(self, path: str, options: dict[str, Any]) -> None:
        self._open = functools.cache(lambda **changes: Run(path, options | changes))
        self._on_gap = options["on_gap"]
        self._fills = self._on_gap is not None or options["fill_value"] is not None

    def list_iterations(self, path: str) -> Any:
        try:
            run = self._open()
        except FolderError as error:
            if isinstance(error, ValueError):
                raise
            raise FileNotFoundError(
                errno.ENOENT, "No BP or HDF5 file is in the folder", path
            ) from None
        if not (numbers := list(run.whole_iterations())):
            raise ValueError(f"{path} holds no iteration")
        return np.array(numbers)

    def __getattr__(self, name: str) -> Any:
        """Each of the backend's functions takes a file, then the arguments of the method."""
        function = getattr(_backend(), name)

        def call(iteration: int, *args: Any, **kwargs: Any) -> Any:
            with without_mask(self._on_gap) as choice:
                changes: dict[str, Any] = {}
                if name.startswith("read_field") and not self._fills and is_refined_name(args[0]):
                    changes["fill_value"] = np.nan
                # Only this one hands on what it reads. The others compute with plain arrays.
                elif choice != self._on_gap and name != "read_field_cartesian":
                    changes["on_gap"] = choice
                file = _IterationFile(self._open(**changes), int(iteration))
                return function(file, iteration, *args, **kwargs)

        return call


def time_series(
    path: str | os.PathLike[str],
    check_all_files: bool = True,
    *,
    on_gap: str | None = None,
    on_overlap: str = "warn",
    fill_value: Any = None,
    threads: int | None = None,
    viewer_class: type | None = None,
) -> Any:
    """openPMD-viewer's `OpenPMDTimeSeries`, with hyperslab as its reader.

    `path` is a folder of output, one file, or a pattern as for `Series`. `viewer_class` can be a
    subclass, such as the viewer's `LpaDiagnostics`. The other options are `hyperslab.File`'s.
    Without `on_gap` and `fill_value`, a refined level is NaN where it was not written::

        series = time_series("diags")
        Ey, info = series.get_field("E", "y", iteration=100)
        x, w = series.get_particle(["x", "w"], species="electrons", iteration=100)
    """
    viewer = require("openpmd_viewer", "openpmd-viewer", "hyperslab.openpmd.time_series")
    options = {"comm": None, "on_gap": on_gap, "on_overlap": on_overlap, "threads": threads}
    options["fill_value"] = fill_value
    name = os.path.expanduser(os.fsdecode(path))
    reader = _DataReader(name, options)
    base = viewer_class or viewer.OpenPMDTimeSeries
    # The constructor assigns a reader of its own and uses it at once; this keeps ours in place.
    fixed = property(lambda self: reader, lambda self, ignored: None)
    return type(base.__name__, (base,), {"data_reader": fixed})(name, check_all_files, "h5py")
