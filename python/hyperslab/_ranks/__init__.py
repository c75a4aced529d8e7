"""Work that is shared among MPI ranks."""

from hyperslab._ranks.agreement import on_root, together
from hyperslab._ranks.launch import shared_threads, world

__all__ = ["on_root", "shared_threads", "together", "world"]
