"""A run as one store, whose steps are its iterations: a catalogue over its files' catalogues."""

from __future__ import annotations

import uuid
from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from hyperslab._base.errors import warn
from hyperslab._base.text import error_text, listed
from hyperslab._engine.nodes import GroupNode, Node, OpenRequest, Store
from hyperslab._series.files import FAILURES
from hyperslab._series.names import Names
from hyperslab._series.nodes import SeriesGroup

if TYPE_CHECKING:
    from hyperslab._series.encodings import Place


class SeriesStore(Store):
    """A subclass finds the iterations and opens their files."""

    is_series = True

    def __init__(self, request: OpenRequest) -> None:
        super().__init__(replace(request, format=replace(request.format, has_steps=True)))
        self.file_format = request.format
        self.comm = request.comm
        #: By step.
        self.places: list[Place] = []
        self.numbers: list[int] = []
        #: In the order in which they became known. Some may have been replaced since.
        self.arrivals: list[Place] = []
        #: The iterations that were written more than once.
        self.rewritten: set[int] = set()
        self.names = Names()
        self._version = uuid.uuid4().hex

    @abstractmethod
    def file_of(self, place: Place) -> Store:
        """Opens it if need be. The place is then known in full."""

    def open_together(self, step: int) -> None:
        """Open the file of a step now. Collective, so that one rank reads its metadata."""

    def release(self, step: int) -> None:
        """Let go of what only this step needs."""

    def is_whole(self, place: Place) -> bool:
        """Whether its writer is done with it."""
        return True

    def visit(self, steps: Iterable[int]) -> Iterator[tuple[int, Place]]:
        """With their places. Their files are opened ahead, on all threads."""
        return ((step, self.places[step]) for step in steps)

    def _add(self, places: Sequence[Place], *, quiet: bool = False) -> None:
        again = set()
        for place in places:
            step = bisect_left(self.numbers, place.number)
            if step < len(self.numbers):
                self.names = Names()
            if self.numbers[step : step + 1] == [place.number]:
                again.add(place.number)
                self.places[step] = place
            else:
                self.places.insert(step, place)
                self.numbers.insert(step, place.number)
        self.arrivals += places
        self.step_count = len(self.places)
        self.rewritten |= again
        self._version = uuid.uuid4().hex
        if again and not quiet:
            self.warn(f"{self.name}: {rewritten_text(again)}")

    def warn(self, message: str) -> None:
        """For what all ranks find."""
        if self.comm is None or self.comm.Get_rank() == 0:
            warn(message, RuntimeWarning)

    def step_of(self, place: Place) -> int | None:
        """None if a later writing has replaced it."""
        step = bisect_left(self.numbers, place.number)
        return step if self.places[step] is place else None

    def iterations(self) -> Sequence[int]:
        return self.numbers

    def whole_steps(
        self, steps: Sequence[int] | None = None, *, together: bool = False
    ) -> Iterator[int]:
        steps = range(self.step_count) if steps is None else steps
        is_shared = together and self.comm is not None
        for step, place in SeriesStore.visit(self, steps) if is_shared else self.visit(steps):
            try:
                if is_shared:
                    self.open_together(step)
                self.file_of(place)
            except FAILURES as error:
                self.skip(place, error)
            else:
                yield step

    def skip(self, place: Place, error: Exception) -> None:
        self.warn(f"iteration {place.number} is skipped: {error_text(error)}")

    def version(self) -> object:
        return self._version

    def nodes_at(self, place: Place, path: str) -> Iterator[Node]:
        """What a path of the series leads to in each of an iteration's views."""
        store = self.file_of(place)
        stored = place.stored_path(path)
        for view in place.views:
            root = store.root(view)
            if (node := root.find(stored) if stored else root) is not None:
                yield node

    def root(self, step: int | None) -> GroupNode:
        if step is not None:
            self.file_of(self.places[step])
        return SeriesGroup(self, "", step, None if step is None else self.places[step])

    def close(self) -> None:
        super().close()
        self.names = Names()


def rewritten_text(numbers: Iterable[Any]) -> str:
    words = [str(number) for number in sorted(numbers)]
    subject = f"iterations {listed(words, 6)} were" if words[1:] else f"iteration {words[0]} was"
    return f"{subject} written again, as by a restart; the later data is read"
