"""Whether a dataset's unwritten cells deserve a warning."""

from __future__ import annotations

from hyperslab._engine.nodes import Node

_NETCDF_DIMENSION = b"This is a netCDF dimension but not a netCDF variable"


def on_gap_default(node: Node, declares_fill: bool, has_storage: bool) -> str:
    """Gaps are meant where the writer chose a fill value, and in netCDF's bare dimensions."""
    if declares_fill:
        return "fill"
    if has_storage:
        return "warn"
    name = node.attributes().get("NAME")
    return "fill" if isinstance(name, bytes) and name.startswith(_NETCDF_DIMENSION) else "warn"
