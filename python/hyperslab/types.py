"""DALI's and rocAL's names for a pipeline's types, layouts and policies.

``BOOL``, ``INT8`` to ``INT64``, ``UINT8`` to ``UINT64``, ``FLOAT16``, ``FLOAT`` and ``FLOAT64`` are
NumPy's types, also as members of ``DALIDataType``. Layouts such as ``NCHW`` are strings, without
the batch's N. ``LAST_BATCH_FILL``, ``_DROP`` and ``_PARTIAL`` are those of `LastBatchPolicy`.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from hyperslab._pipeline import DataNode, LastBatchPolicy
from hyperslab._pipeline import SampleInfo as SampleInfo
from hyperslab._pipeline.node import constant, placed, python_numbers
from hyperslab._pipeline.sources import BatchInfo as BatchInfo

BOOL = np.dtype("?")
INT8, INT16, INT32, INT64 = map(np.dtype, ("i1", "i2", "i4", "i8"))
UINT8, UINT16, UINT32, UINT64 = map(np.dtype, ("u1", "u2", "u4", "u8"))
FLOAT16, FLOAT, FLOAT64 = map(np.dtype, ("f2", "f4", "f8"))
DALIDataType = SimpleNamespace(**{k: v for k, v in globals().items() if isinstance(v, np.dtype)})

NONE = ""
NHW, NFT, NTF = "HW", "FT", "TF"
NCHW, NHWC = "CHW", "HWC"
NFCHW, NFHWC = "FCHW", "FHWC"
NCDHW, NDHWC = "CDHW", "DHWC"

LAST_BATCH_FILL, LAST_BATCH_DROP, LAST_BATCH_PARTIAL = LastBatchPolicy
HOST_MEMORY, DEVICE_MEMORY, PINNED_MEMORY = "host", "device", "pinned"
CPU_ONLY_DEVICE_ID = -99999


def _with_type(dtype: DTypeLike) -> Callable[[_Constant], DataNode]:
    return lambda node: Constant(dtype=dtype, **node._arguments)


class _Constant(DataNode):
    __slots__ = ("_arguments",)

    def __init__(self, node: DataNode, **arguments: Any) -> None:
        super().__init__(node._operation)
        self._arguments = arguments

    bool = _with_type(BOOL)
    int8, int16, int32, int64 = map(_with_type, (INT8, INT16, INT32, INT64))
    uint8, uint16, uint32, uint64 = map(_with_type, (UINT8, UINT16, UINT32, UINT64))
    float16, float32, float64 = map(_with_type, (FLOAT16, FLOAT, FLOAT64))


def Constant(
    value: Any,
    dtype: DTypeLike | None = None,
    shape: Any = None,
    layout: str | None = None,
    device: str | None = None,
) -> DataNode:
    """The same array for every sample. A single value is repeated to `shape`.

    The node's methods, such as ``uint8()`` and ``float32()``, give the same value in that type.

    >>> x * hs.types.Constant(2, dtype=hs.types.UINT8)
    """
    array = python_numbers(value) if dtype is None else np.asarray(value, dtype)
    if shape is not None:
        array = np.full(shape, array.reshape(())) if array.size == 1 else array.reshape(shape)
    node = placed(constant(array, layout or ""), device or "cpu")
    return _Constant(node, value=value, shape=shape, layout=layout, device=device)


ScalarConstant = Constant


def to_numpy_type(dtype: DTypeLike) -> Any:
    """The scalar type, such as `numpy.float32`."""
    return np.dtype(dtype).type
