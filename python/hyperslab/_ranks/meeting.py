"""Ranks that meet before each collective call, so that one can leave without hanging the rest."""

from __future__ import annotations

import math
import pickle
import time
from collections.abc import Callable
from typing import Any, TypeVar

from hyperslab._base.errors import Error
from hyperslab._base.leaking import abandon
from hyperslab._ranks.agreement import connect, on_root, together
from hyperslab._ranks.transport import Transport

Part = TypeVar("Part")
Result = TypeVar("Result")

#: What the ranks came to a meeting for, each with the lowest such rank.
Calls = dict[str, int]
#: Among the calls: a rank stopped waiting for this meeting, or will come to none any more.
LATE, GONE = "late", "gone"
_POLL_SECONDS = 0.001


class OutOfStepError(Error, RuntimeError):
    """Ranks made different collective calls."""


class Ranks:
    """One rank without a communicator. Each collective call starts with `meet`, so that no rank
    enters MPI's own collectives unless all do."""

    def __init__(self, comm: Any) -> None:
        self._comm = None if comm is None else comm.Dup()
        self.rank: int = 0 if comm is None else comm.Get_rank()
        self.size: int = 1 if comm is None else comm.Get_size()
        self._round = 0
        self._sends: list[Any] = []

    def meet(self, call: str, patience: float = math.inf) -> Calls:
        """Wait for the others for at most so many seconds. All learn if one stopped waiting.

        The messages are point to point, since those arrive even if their sender has moved on.
        """
        if self._comm is None:
            return {call: 0}
        calls = self._exchange({call: self.rank}, time.monotonic() + patience)
        if GONE in calls:
            return calls
        # A rank may have given up just as the last one came. If none did, all are here.
        calls = self._exchange(calls, 0 if LATE in calls else math.inf)
        if not calls.keys() & {LATE, GONE}:
            while self._sends:
                self._sends.pop().wait()
        return calls

    def _partners(self) -> range:
        return range(1) if self.rank else range(1, self.size)

    def _exchange(self, calls: Calls, deadline: float) -> Calls:
        self._round += 1
        if self.rank:
            self._send(self._round, calls)
        for partner in self._partners():
            heard = self._receive(partner, deadline)
            calls = {
                call: min(side[call] for side in (calls, heard) if call in side)
                for call in calls | heard
            }
            if GONE in calls:
                break
        if not self.rank:
            self._send(self._round, calls)
        return calls

    def _send(self, round: float, calls: Calls) -> None:
        assert self._comm is not None
        self._sends += [self._comm.isend((round, calls), partner) for partner in self._partners()]

    def _receive(self, partner: int, deadline: float) -> Calls:
        assert self._comm is not None
        while True:
            while deadline < math.inf and not self._comm.iprobe(partner):
                if time.monotonic() > deadline:
                    return {LATE: self.rank}
                time.sleep(_POLL_SECONDS)
            round, calls = self._comm.recv(source=partner)
            if round >= self._round:  # The others belong to meetings that this rank left early.
                return dict(calls)

    def decide(
        self, contribute: Callable[[], Part], combine: Callable[[list[Part]], Result]
    ) -> Result:
        """Every rank contributes, rank 0 combines, and all get its result or the first failure."""
        if self._comm is None:
            return combine([contribute()])
        with together(self._comm):
            pickled = pickle.dumps(contribute(), pickle.HIGHEST_PROTOCOL)
        parts = self._comm.gather(pickled)
        return on_root(self._comm, lambda: combine([*map(pickle.loads, parts)]))

    def deal(
        self, contribute: Callable[[], Part], combine: Callable[[list[Part]], list[Result]]
    ) -> Result:
        """As `decide`, but `combine` gives each rank a result of its own."""
        if self._comm is None:
            return combine([contribute()])[0]
        dealt: list[bytes] = []
        self.decide(contribute, lambda parts: dealt.extend(map(pickle.dumps, combine(parts))))
        own: Result = pickle.loads(self._comm.scatter(dealt or None))
        return own

    def on_all(self, work: Callable[[], object]) -> None:
        with together(self._comm):
            work()

    def in_core(self, work: Callable[[Transport | None], Result]) -> Result:
        """`work` makes one collective call of the core, before which nothing can fail."""
        with together(self._comm):
            result = work(connect(self._comm))
        return result

    def trade(self, pack: Callable[[], list[Part]]) -> list[Part]:
        """`pack` gives something for each rank. Returns what each rank had for this one."""
        if self._comm is None:
            return pack()
        with together(self._comm):
            pickled = [pickle.dumps(part, pickle.HIGHEST_PROTOCOL) for part in pack()]
        return [*map(pickle.loads, self._comm.alltoall(pickled))]

    def on_root(self, work: Callable[[], Result]) -> Result:
        """`work` starts after all ranks have made the call."""
        return self.decide(lambda: None, lambda _: work())

    def close(self) -> None:
        """Collective."""
        if self._comm is not None:
            self._comm.Free()
            self._comm = None

    def leave(self) -> None:
        """In place of `close`, without the others. They find out when they next meet."""
        if self._comm is not None:
            self._send(math.inf, {GONE: self.rank})
            # A later communicator could be given this one's context, and so its unread messages.
            abandon((self._comm, self._sends))
            self._comm = None
