"""The operators of a `hyperslab.Pipeline`.

Each takes and returns `DataNode` objects, and works on one sample at a time. An argument whose type
is ``Argument`` may be a constant, or a node that gives each sample its own value. All operators
take ``name``, which must be unique in a pipeline, and ``device``. An operator runs on the GPU if
that is ``"gpu"``, or if its data is there. DALI's tuning hints are accepted and ignored.

>>> x = fn.readers.numpy(file_root="train")
>>> x = fn.normalize(fn.flip(x, axis=0, when=fn.random.coin_flip()))
"""

from hyperslab.fn import random, readers, reductions
from hyperslab.fn._cutting import crop, pad, slice
from hyperslab.fn._joining import cat, expand_dims, squeeze, stack
from hyperslab.fn._numbers import cast, normalize
from hyperslab.fn._python import external_source, python_function
from hyperslab.fn._rearranging import flip, reshape, set_layout, transpose

__all__ = [
    "cast",
    "cat",
    "crop",
    "expand_dims",
    "external_source",
    "flip",
    "normalize",
    "pad",
    "python_function",
    "random",
    "readers",
    "reductions",
    "reshape",
    "set_layout",
    "slice",
    "squeeze",
    "stack",
    "transpose",
]
