"""The module that stands in for h5py, and copies of those below it that define its classes."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from hyperslab._base.real_h5py import h5py
from hyperslab._interop.stand_in.objects import AttributeManager, Dataset, File, Group
from hyperslab._objects.file import is_hdf5
from hyperslab._objects.virtual import VirtualSource

_REAL = h5py()
#: By the module below ``h5py._hl`` that defines them.
REPLACED: dict[str, list[Any]] = {
    "attrs": [AttributeManager],
    "base": [is_hdf5],
    "dataset": [Dataset],
    "files": [File],
    "group": [Group],
    "vds": [VirtualSource],
}


class _StandIn(ModuleType):
    @property
    def __name__(self) -> str:  # type: ignore[override]
        """Libraries test it, and cloudpickle imports the module again by it."""
        return "h5py" if sys.modules.get("h5py") is self else "hyperslab.h5py"


def _copy_of(real: ModuleType, replacements: list[Any], kind: type = ModuleType) -> Any:
    module = kind(real.__name__)
    vars(module).update(vars(real), **{item.__name__: item for item in replacements})
    module.__getattr__ = lambda name: getattr(real, name)  # Submodules may be imported later.
    return module


STAND_IN = _copy_of(_REAL, [item for items in REPLACED.values() for item in items], _StandIn)
STAND_IN._original = _REAL
STAND_IN._hl = _copy_of(_REAL._hl, [])
for _name, _items in REPLACED.items():
    setattr(STAND_IN._hl, _name, _copy_of(getattr(_REAL._hl, _name), _items))

# For ``from hyperslab.h5py.h5t import ...``, which would otherwise load that module a second time.
for _name, _module in list(sys.modules.items()):
    if _name.startswith("h5py."):
        _own = _name.removeprefix("h5py._hl.")
        _module = getattr(STAND_IN._hl, _own) if _own in REPLACED else _module
        sys.modules[f"hyperslab.{_name}"] = STAND_IN._hl if _name == "h5py._hl" else _module
