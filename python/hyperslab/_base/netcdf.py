"""What netCDF-4 means by its attributes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def is_netcdf_dimension(attributes: Mapping[str, Any]) -> bool:
    """Such a dataset only names an axis, and never has values."""
    name = attributes.get("NAME")
    return isinstance(name, bytes) and name.startswith(b"This is a netCDF dimension")
