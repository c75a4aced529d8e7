"""ADIOS BP3, BP4 and BP5, for reading."""

from hyperslab._formats.bp.store import open_store

__all__ = ["open_store"]
