"""Whether a dataset's unwritten cells deserve a warning."""

from __future__ import annotations

from hyperslab._base.netcdf import is_netcdf_dimension
from hyperslab._engine.nodes import Node


def on_gap_default(node: Node, declares_fill: bool, has_storage: bool) -> str:
    """Gaps are meant where the writer chose a fill value, and in netCDF's bare dimensions."""
    is_meant = declares_fill or (not has_storage and is_netcdf_dimension(node.attributes()))
    return "fill" if is_meant else "warn"
