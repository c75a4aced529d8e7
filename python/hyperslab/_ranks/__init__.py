"""Work that is shared among MPI ranks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from hyperslab._extras import require

Result = TypeVar("Result")


def world() -> Any:
    return require("mpi4py.MPI", "mpich", "Reading on several ranks").COMM_WORLD


def shared_threads(comm: Any) -> int:
    """This rank's share of its node's CPUs; 0 leaves it to the core."""
    return 0


def on_root(comm: Any, work: Callable[[], Result]) -> Result:
    """Run `work` on rank 0 alone, and give every rank its result or its exception."""
    if comm is None:
        return work()
    outcome: tuple[Any, Exception | None] = (None, None)
    if comm.rank == 0:
        try:
            outcome = (work(), None)
        except Exception as error:
            outcome = (None, error)
    result, failure = comm.bcast(outcome)
    if failure is not None:
        raise failure
    return result  # type: ignore[no-any-return]
