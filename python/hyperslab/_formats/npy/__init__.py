"""NumPy's .npy files and .npz archives."""

from __future__ import annotations

from hyperslab._engine.nodes import OpenRequest, Store
from hyperslab._formats.npy.store import NumpyStore


def open_store(request: OpenRequest) -> Store:
    """Open a file of the format "npy" or "npz". Collective if the request has a communicator."""
    return NumpyStore(request)
