"""The operators of a `hyperslab.Pipeline`.

Each takes and returns `DataNode` objects, and works on one sample at a time. An argument whose type
is ``Argument`` may be a constant, or a node that gives each sample its own value. All operators
take ``name``, which must be unique in a pipeline, and ``device``, which must be ``"cpu"``.

>>> x = fn.readers.numpy(file_root="train")
>>> x = fn.normalize(fn.flip(x, axis=0, when=fn.random.coin_flip()))
"""

from hyperslab.fn import random, readers
from hyperslab.fn._cutting import crop, pad, slice
from hyperslab.fn._numbers import cast, normalize
from hyperslab.fn._python import external_source, python_function
from hyperslab.fn._rearranging import flip, reshape, set_layout, transpose

__all__ = [
    "cast",
    "crop",
    "external_source",
    "flip",
    "normalize",
    "pad",
    "python_function",
    "random",
    "readers",
    "reshape",
    "set_layout",
    "slice",
    "transpose",
]
