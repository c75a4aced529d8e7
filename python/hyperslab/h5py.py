"""h5py's whole namespace, with files that hyperslab reads and writes.

Where `hyperslab` and h5py give different results for a call that is valid in h5py, this gives
h5py's. Coverage is still checked.

>>> import hyperslab.h5py as h5py
>>> with h5py.File("sim.bp") as f:
...     plane = f["fields/E"][0, :, [1, 2]]
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from hyperslab._interop.stand_in.modules import STAND_IN

if TYPE_CHECKING:
    from hyperslab._interop.stand_in.objects import AttributeManager as AttributeManager
    from hyperslab._interop.stand_in.objects import Dataset as Dataset
    from hyperslab._interop.stand_in.objects import File as File
    from hyperslab._interop.stand_in.objects import Group as Group

    def __getattr__(name: str) -> Any: ...


STAND_IN.__doc__ = __doc__
sys.modules[__name__] = STAND_IN
