"""Making ranks succeed or fail as one, so that none waits for ever for another."""

from __future__ import annotations

import contextlib
import pickle
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

import numpy as np

from hyperslab._ranks.launch import check_communicator
from hyperslab._ranks.transport import Transport

Result = TypeVar("Result")


class PeerFailure(Exception):
    """The core left a collective call since another rank failed. `together` brings the cause."""


def connect(comm: Any) -> Transport | None:
    """None if this rank is alone."""
    if comm is None:
        return None
    check_communicator(comm)
    return Transport(comm) if comm.Get_size() > 1 else None


@contextlib.contextmanager
def together(comm: Any) -> Iterator[dict[str, Any]]:
    """A block that ends in the same way on all ranks. Collective; `comm` may be None.

    If it raises on any rank, all ranks raise the exception of the lowest such rank, with that
    rank's number in the message. What the block puts in the dictionary must have the same `repr`
    on all ranks, or all raise ValueError. A collective call can only be the block's first
    statement, since a rank that failed earlier would miss it.

    >>> with together(comm) as same:
    ...     same.update(call="resize", shape=check(shape))
    """
    same: dict[str, Any] = {}
    transport = connect(comm)
    if transport is None:
        yield same
        return

    failure: BaseException | None = None
    described: dict[str, str] = {}
    try:
        yield same
        described = {name: _describe(value) for name, value in same.items()}
    except PeerFailure:
        pass
    except BaseException as error:
        failure = error
    digest = zlib.crc32(ascii(described).encode())
    lowest = np.array([transport.size if failure is None else transport.rank, digest, -digest])
    transport.minimum(lowest.data)
    if lowest[0] < transport.size:
        _raise_everywhere(transport, failure, int(lowest[0]))
    if lowest[1] != -lowest[2]:
        raise ValueError(_first_difference(comm.allgather(described)))


def on_root(comm: Any, work: Callable[[], Result]) -> Result:
    """Run `work` on rank 0 alone, and give every rank its result or its exception."""
    transport = connect(comm)
    if transport is None:
        return work()
    pickled = b""
    with together(comm):
        if transport.rank == 0:
            result = work()
            pickled = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
    with together(comm):
        copy: Result = transport.broadcast_object(pickled, 0)
    return result if transport.rank == 0 else copy


def on_root_if_needed(comm: Any, needed: bool, work: Callable[[], Result]) -> Result | None:
    """`on_root`, or None if no rank needs the result. Ranks differ in what they have kept."""
    if comm is None:
        return work() if needed else None
    return on_root(comm, work) if comm.allreduce(int(needed)) else None


def is_shared(error: BaseException) -> bool:
    """Whether a collective call raised it on all ranks."""
    return "_failed_rank" in vars(error)


def first_messages(transport: Transport, messages: list[str]) -> list[str]:
    """On every rank, the messages of the lowest rank that has some. Collective."""
    lowest = np.array([transport.rank if messages else transport.size])
    transport.minimum(lowest.data)
    if (rank := int(lowest[0])) == transport.size:
        return []
    messages = [f"rank {rank}: {message}" for message in messages]
    return transport.broadcast_object(pickle.dumps(messages), rank) or messages


def _describe(value: Any) -> str:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        summary = np.array2string(value, threshold=8)
        # A long double has padding, which holds anything.
        data = repr(value.tolist()).encode() if value.dtype.char in "gG" else value.tobytes()
        return f"{summary} (checksum {zlib.crc32(data):08x})"
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_describe, value))})"
    return repr(value.item() if isinstance(value, np.generic) else value)


def _first_difference(described: list[dict[str, str]]) -> str:
    first = described[0]
    rank, other = next((rank, other) for rank, other in enumerate(described) if other != first)
    name = next(name for name in first | other if first.get(name) != other.get(name))
    return (
        f"all ranks must make the same collective call with the same arguments, but they differ: "
        f"{name} is {first.get(name, 'absent')} on rank 0 and {other.get(name, 'absent')} "
        f"on rank {rank}"
    )


def _raise_everywhere(transport: Transport, failure: BaseException | None, rank: int) -> NoReturn:
    if transport.rank != rank:
        raise transport.broadcast_object(b"", rank) from None
    assert failure is not None
    _name_rank(failure, rank)
    transport.broadcast_object(_pickle_exception(failure), rank)
    raise failure


def _name_rank(error: BaseException, rank: int) -> None:
    if is_shared(error):
        return
    vars(error)["_failed_rank"] = rank
    if isinstance(error, SystemExit):  # Its argument is the exit status.
        return
    if isinstance(error, OSError) and error.strerror:
        error.strerror = f"rank {rank}: {error.strerror}"
        error.args = (error.errno, error.strerror)
    elif len(error.args) == 1 and isinstance(error.args[0], str):
        error.args = (f"rank {rank}: {error.args[0]}",)
    else:
        error.add_note(f"This happened on rank {rank}.")


def _pickle_exception(error: BaseException) -> bytes:
    """If it does not survive pickling, its message travels in the nearest class that does."""
    with contextlib.suppress(Exception):
        pickled = pickle.dumps(error)
        if str(pickle.loads(pickled)) == str(error):
            return pickled
    for base in type(error).__mro__:
        with contextlib.suppress(Exception):
            stand_in = base(str(error))
            for name in vars(error).keys() & {"_failed_rank", "__notes__"}:
                setattr(stand_in, name, vars(error)[name])
            pickled = pickle.dumps(stand_in)
            pickle.loads(pickled)
            return pickled
    raise AssertionError("BaseException itself can be pickled")
