"""Bringing a draft to its end, however its ranks come to close it.

A rank that closes on purpose waits for the others. One that fails, exits or drops the file cannot
know that they will come, since they may be waiting for it in an MPI call of the user's. It waits
briefly, and then puts the draft aside until the program ends or opens that file again.
"""

from __future__ import annotations

import atexit
import math
import os
import sys
import time
from functools import cache
from typing import TYPE_CHECKING, Any

from hyperslab._base.errors import Error, warn
from hyperslab._base.leaking import abandon
from hyperslab._ranks.agreement import is_shared
from hyperslab._ranks.meeting import GONE, LATE, Calls, OutOfStepError
from hyperslab._writing.lifetime import Program

if TYPE_CHECKING:
    from hyperslab._writing.draft import Draft

PATIENCE_SECONDS = 2.0

# The ways to close, worded for messages.
CLOSE = "called close"
BLOCK_END = "reached the end of its with block"
FAILURE = "left because of an exception"
EXIT = "called sys.exit"
DROP = "dropped the file"
_CLOSINGS = {CLOSE, BLOCK_END, FAILURE, EXIT, DROP}

#: In the order of opening, which is the same on all ranks.
_unfinished: dict[Closing, None] = {}
_last_timeout = -math.inf


def out_of_step(name: str, calls: Calls) -> OutOfStepError:
    events = {LATE: "stopped waiting for the others", GONE: "has given up the file"}
    told = ", and ".join(f"rank {rank} {events.get(call, call)}" for call, rank in calls.items())
    return OutOfStepError(f"{name}: {told}. All ranks must flush, end steps and close together")


def _patience() -> float:
    """A rank that is leaving waits once, and not once for each of its files."""
    return 0 if time.monotonic() < _last_timeout + PATIENCE_SECONDS else PATIENCE_SECONDS


class Closing:
    """Keeps a draft until it is stored or given up."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._program = Program()
        self._handled_at_start = id(sys.exception())
        #: How this rank came to close, once the draft is put aside.
        self._way: str | None = None
        _unfinished[self] = None
        if draft.ranks.size > 1:
            _finish_before_mpi_does()

    @property
    def can_retry(self) -> bool:
        return self in _unfinished and self._way is None

    def close(self) -> None:
        """In a ``finally`` block, this rank may be the only one that has failed."""
        handled = sys.exception()
        is_calm = handled is None or id(handled) == self._handled_at_start or is_shared(handled)
        self._finish(CLOSE, math.inf if is_calm else _patience())

    def end_block(self, error: BaseException | None) -> None:
        if error is None:
            self._finish(BLOCK_END, math.inf)
        elif isinstance(error, GeneratorExit):
            self._finish(DROP, _patience())
        else:
            is_success = isinstance(error, SystemExit) and not error.code
            self._finish(EXIT if is_success else FAILURE, _patience())

    def drop(self) -> None:
        self._finish(self._forgotten_way(), _patience())

    def _forgotten_way(self) -> str:
        if self._way is not None:
            return self._way if self._way in (FAILURE, EXIT) else DROP
        return {"failed": FAILURE, "exited": EXIT}.get(self._program.state(), DROP)

    def _finish(self, way: str, patience: float) -> None:
        global _last_timeout
        draft = self._draft
        if self not in _unfinished:
            return
        with draft.lock:
            if draft.failure is not None:
                self._give_up(raises=way in (CLOSE, BLOCK_END), tells=way != FAILURE)
                return
            try:
                calls = draft.ranks.meet(way, patience)
            except BaseException:
                self._give_up()
                raise
            if calls.keys() - _CLOSINGS - {LATE}:
                self._give_up()
                raise out_of_step(draft.name, calls)
            if LATE not in calls:
                self._store(way, calls)
                return
            self._way = way
            if patience and calls[LATE] == draft.ranks.rank:
                _last_timeout = time.monotonic()
            if way in (CLOSE, BLOCK_END):
                raise out_of_step(draft.name, calls)

    def _store(self, way: str, calls: Calls) -> None:
        draft = self._draft
        is_cut_short = FAILURE in calls or (EXIT in calls and len(calls.keys() - {DROP}) > 1)
        try:
            complain = draft.store_last(is_cut_short=is_cut_short)
        except BaseException:
            if calls.keys() != {CLOSE} or draft.failure is not None:
                self._give_up()
            raise
        del _unfinished[self]
        draft.close()
        if is_cut_short and way in (CLOSE, BLOCK_END):
            raise out_of_step(draft.name, calls)
        complain()

    def _give_up(self, *, raises: bool = False, tells: bool = False) -> None:
        draft = self._draft
        del _unfinished[self]
        draft.give_up()
        if draft.tree.has_changes and (raises or tells):
            cause = draft.failure or "the other ranks did not come to close it"
            message = f"{draft.name}: the last changes of rank {draft.ranks.rank} are lost: {cause}"
            if raises:
                raise OSError(message)
            warn(message, RuntimeWarning)

    def settle(self, *, waits: bool, gives_up: bool) -> None:
        """Close a draft that the program has left behind. Nobody is there to catch an error."""
        try:
            # The first meeting may be one that another rank has already left.
            meetings = 0
            while self in _unfinished and (waits or meetings < 2):
                self._finish(self._forgotten_way(), math.inf if waits else _patience())
                meetings += 1
        except (Error, OSError) as error:
            warn(str(error), RuntimeWarning)
        if gives_up and self in _unfinished:
            self._give_up(tells=True)


def finish_put_aside(path: str, *, to_write: bool) -> None:
    """Before a file is opened again. If the other ranks do so too, they are about to be here."""
    for closing in list(_unfinished):
        if closing._way and os.path.realpath(closing._draft.path) == os.path.realpath(path):
            closing.settle(waits=False, gives_up=to_write)


@atexit.register
def _finish_all(*, waits: bool | None = None) -> None:
    """After a program has run to its end, MPI is going to wait for all ranks anyway."""
    for closing in list(_unfinished):
        has_returned = closing._program.state() == "returned"
        if waits is None or closing._draft.ranks.size > 1:
            closing.settle(waits=has_returned if waits is None else waits, gives_up=True)


def _mpi() -> Any:
    return sys.modules["mpi4py.MPI"]


@cache
def _finish_before_mpi_does() -> None:
    """``MPI.Finalize()`` starts by deleting the attributes of COMM_SELF."""
    key = _mpi().Comm.Create_keyval(delete_fn=lambda *_: _finish_all(waits=True))
    _mpi().COMM_SELF.Set_attr(key, None)


def _leave_to_parent() -> None:
    abandon(list(_unfinished))
    _unfinished.clear()


os.register_at_fork(after_in_child=_leave_to_parent)
