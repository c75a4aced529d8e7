"""The real h5py, even where `hyperslab run` has put hyperslab in its place."""

from __future__ import annotations

import sys
from functools import cache
from importlib import import_module
from typing import Any

#: h5py's own helpers and value classes, which ported scripts find under the same names.
BORROWED_NAMES = frozenset(
    {
        "Datatype",
        "Empty",
        "ExternalLink",
        "HardLink",
        "MultiBlockSlice",
        "Reference",
        "RegionReference",
        "SoftLink",
        "VirtualLayout",
        "check_dtype",
        "check_enum_dtype",
        "check_ref_dtype",
        "check_string_dtype",
        "check_vlen_dtype",
        "enum_dtype",
        "opaque_dtype",
        "ref_dtype",
        "regionref_dtype",
        "special_dtype",
        "string_dtype",
        "vlen_dtype",
    }
)


@cache
def h5py() -> Any:
    module = import_module("h5py")
    return getattr(module, "_original", module)


def is_empty(value: Any) -> bool:
    """Whether it is h5py's `Empty`, without importing h5py."""
    return type(value).__name__ == "Empty" and "h5py" in sys.modules
