"""Waiting for the steps of a file or a series that is being written."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from hyperslab._base.errors import CorruptFileError, Error, UnfinishedError
from hyperslab._base.text import error_text
from hyperslab._engine.nodes import DatasetNode, GroupNode, Node
from hyperslab._ranks import on_root, together
from hyperslab._series.files import FAILURES
from hyperslab._series.store import SeriesStore

if TYPE_CHECKING:
    from hyperslab._objects.file import File

Result = TypeVar("Result")

# Many followers may share a file system, so a long wait asks it less and less often.
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 1.0


class NoNewStepError(Error, TimeoutError):
    #: What shows that the run is not over, if anything does.
    cause = ""


class Patience:
    """Collective: the clock of rank 0 decides, and all ranks sleep."""

    def __init__(self, timeout: float | None, comm: Any) -> None:
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"timeout must be None or at least 0 seconds, not {timeout}")
        self.timeout = timeout
        self._comm = comm
        self.renew()

    def renew(self) -> None:
        self._since, self._pause = time.monotonic(), 0.0

    def seconds_left(self) -> float:
        return math.inf if self.timeout is None else self._since + self.timeout - time.monotonic()

    def wait(self) -> bool:
        """False, without waiting, if time is up. There is always one try, which comes at once."""
        left = on_root(self._comm, self.seconds_left)
        if self._pause and left <= 0:
            return False
        time.sleep(max(min(self._pause, left), 0))
        self._pause = min(max(1.5 * self._pause, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
        return True


def once_begun(open: Callable[[], Result], patience: Patience, *errors: type[Exception]) -> Result:
    """Try again while the file is unfinished, or while opening it raises one of `errors`."""
    awaited: tuple[type[Exception], ...] = (UnfinishedError, *errors)
    while True:
        try:
            return open()
        except awaited:
            if not patience.wait():
                raise


def follow(
    file: File, patience: Patience, until: int | None, *, skips: bool = True
) -> Iterator[int | None]:
    """Each step to show, or None for the whole of a file that has no steps.

    Unless it `skips` a damaged file of a series, that raises.
    """
    format = file._store.file_format
    if not format.has_steps and not file._store.live and file._store.has_end:
        # Its writer may still move anything in it.
        while file.writer_active:
            _wait(file, patience)
            file._open_again()
    if isinstance(store := file._store, SeriesStore):
        yield from _iterations(file, store, patience, until, skips)
    else:
        yield from _steps(file, patience, until) if format.has_steps else _growth(file, patience)


def _wait(file: File, patience: Patience, cause: str = "") -> None:
    if not patience.wait():
        if file.writer_active:
            cause = cause or "its writer is still running, or was killed"
        message = f"{file.filename} has had no new step for {patience.timeout:g} s"
        error = NoNewStepError(f"{message}: {cause}" if cause else message)
        error.cause = cause
        raise error


def _has_ended(file: File) -> bool:
    if file.damage:
        raise CorruptFileError(f"{file.filename}: {file.damage}")
    return file._store.has_end and not file.writer_active


def _steps(file: File, patience: Patience, until: int | None) -> Iterator[int]:
    step = 0
    while until is None or step <= until:
        if step < file._store.step_count and not file._store.live:
            yield step
            step += 1
            patience.renew()
        elif _has_ended(file):
            return
        else:
            _wait(file, patience)
            file.refresh()


def _iterations(
    file: File, series: SeriesStore, patience: Patience, until: int | None, skips: bool
) -> Iterator[int]:
    # Those that are there already come by number, and later ones as they are written.
    waiting, known = series.places[::-1], len(series.arrivals)
    while True:
        cause = ""
        while waiting and not (series.live and series.writer_active):
            place = waiting[-1]
            if until is not None and place.number > until:
                return
            if (step := series.step_of(place)) is not None:
                try:
                    _open_whole(series, step)
                except FAILURES as error:
                    # Not every format marks a file that is being written.
                    if len(waiting) == 1:
                        cause = error_text(error)
                        break
                    if not skips:
                        raise
                    series.skip(place, error)
                else:
                    yield step
                    patience.renew()
                if place.number == until:
                    return
            waiting.pop()
        if not waiting and _has_ended(file):
            return
        _wait(file, patience, cause)
        file.refresh()
        waiting[:0], known = series.arrivals[known:][::-1], len(series.arrivals)


def _open_whole(series: SeriesStore, step: int) -> None:
    place = series.places[step]
    series.open_together(step)
    with together(series.comm):
        if not series.is_whole(place):
            raise UnfinishedError(f"{place.source.name} was not closed by its writer")


def _growth(file: File, patience: Patience) -> Iterator[None]:
    """SWMR has no steps: a writer only makes its datasets longer."""
    shown = None
    while True:
        with together(file.comm):
            file._store.refresh()
            own = list(_shapes(file._node, set())), file.writer_active
        # Ranks that have looked at different moments look again.
        if file.comm is None or all(other == own for other in file.comm.allgather(own)):
            if own[0] != shown:
                shown = own[0]
                yield None
                patience.renew()
            if not own[1]:
                return
        _wait(file, patience)


def _shapes(node: Node | None, seen: set[object]) -> Iterator[Any]:
    if isinstance(node, DatasetNode):
        yield node.shape
    elif isinstance(node, GroupNode) and (identity := node.identity()) not in seen:
        seen |= {identity} - {None}
        for name in node.names():
            yield from _shapes(node.find(name), seen)
