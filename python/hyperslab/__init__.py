"""Read ADIOS2 BP, HDF5 and NumPy files like h5py, without ever getting a cell that nobody wrote.

>>> import hyperslab as hs
>>> with hs.File("sim.bp") as f:
...     plane = f["fields/E"][0, :, ::2]
"""

from __future__ import annotations

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from hyperslab import _moved  # noqa: F401
from hyperslab._base.box import Box
from hyperslab._base.errors import (
    AxisOrderWarning,
    CorruptFileError,
    CoverageError,
    CoverageWarning,
    Error,
    UnfinishedError,
    UnsupportedError,
)
from hyperslab._base.real_h5py import BORROWED_NAMES as _BORROWED_NAMES
from hyperslab._base.real_h5py import h5py as _real_h5py
from hyperslab._engine.coverage import Coverage, Overlap
from hyperslab._objects.attrs import AttributeManager
from hyperslab._objects.blocks import Block
from hyperslab._objects.collective.parts import Part
from hyperslab._objects.collective.summaries import Stats
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File, Writer, is_hdf5
from hyperslab._objects.group import Group

if _TYPE_CHECKING:
    from hyperslab import fn, openpmd
    from hyperslab import math as math
    from hyperslab import pipeline as pipeline
    from hyperslab import types as types
    from hyperslab._analysis.columns import Columns
    from hyperslab._pipeline import (
        Batch,
        BatchIterator,
        DataNode,
        LastBatchPolicy,
        Pipeline,
        SampleInfo,
        pipeline_def,
    )

__version__ = "0.1.0"
#: DALI's programs index nodes with it.
newaxis = None

__all__ = [
    "AttributeManager",
    "AxisOrderWarning",
    "Batch",
    "BatchIterator",
    "Block",
    "Box",
    "Columns",
    "CorruptFileError",
    "Coverage",
    "CoverageError",
    "CoverageWarning",
    "DataNode",
    "Dataset",
    "Error",
    "File",
    "Group",
    "LastBatchPolicy",
    "Overlap",
    "Part",
    "Pipeline",
    "SampleInfo",
    "Stats",
    "UnfinishedError",
    "UnsupportedError",
    "Writer",
    "fn",
    "is_hdf5",
    "openpmd",
    "pipeline_def",
]


def __getattr__(name: str) -> _Any:
    # What most programs never use is loaded on demand, since every rank pays for the import.
    # `__all__` lacks most of these modules, or ``import *`` would hide Python's own.
    if name in ("fn", "h5py", "math", "openpmd", "pipeline", "plugin", "types"):
        return _import_module(f"hyperslab.{name}")
    if name in ("DALIGenericIterator", "ROCALNumpyIterator"):
        return getattr(_import_module("hyperslab.plugin.pytorch"), name)
    if name == "Columns":
        return _import_module("hyperslab._analysis.columns").Columns
    if name == "VirtualSource":
        return _import_module("hyperslab._objects.virtual").VirtualSource
    if name in __all__:
        return getattr(_import_module("hyperslab._pipeline"), name)
    if name in _BORROWED_NAMES:
        return getattr(_real_h5py(), name)
    raise AttributeError(f"module 'hyperslab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
