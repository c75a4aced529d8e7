"""Running alone or under mpirun."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TypeVar

from hyperslab._base.text import printable
from hyperslab._ranks.launch import launched_ranks, launched_world
from hyperslab._ranks.progress import Progress

Item = TypeVar("Item")


class Job:
    """The ranks that a launcher started. Without one, MPI is never loaded."""

    def __init__(self) -> None:
        self.comm = launched_world()
        self.rank: int = self.comm.rank if self.comm else 0
        self.size: int = self.comm.size if self.comm else 1

    def from_all(self, item: Item) -> list[Item]:
        """Every rank's item, on every rank. Collective."""
        return self.comm.allgather(item) if self.comm else [item]

    @contextlib.contextmanager
    def progress(
        self, label: str, total_bytes: int, *, forced: bool
    ) -> Iterator[Callable[[int], None]]:
        """Gives a function to call with the bytes of each piece of this rank's work."""
        done_bytes = 0

        def advance(own_bytes: int) -> None:
            nonlocal done_bytes
            # The other ranks are taken to keep pace with this one.
            done_bytes = min(done_bytes + own_bytes * self.size, total_bytes)
            bar(done_bytes, total_bytes)

        with Progress(printable(label), self.comm, forced or None) as bar:
            yield advance


def is_spokesman() -> bool:
    """Errors and remarks are the same on all ranks, so only rank 0 prints them."""
    mpi = sys.modules.get("mpi4py.MPI")
    return mpi is None or launched_ranks() == 1 or mpi.COMM_WORLD.rank == 0
