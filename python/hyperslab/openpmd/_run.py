"""The open series that the objects of this package share."""

from __future__ import annotations

import math
import os
import re
import time
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hyperslab._base.errors import CorruptFileError, UnsupportedError
from hyperslab._objects.file import File, WithUnfinished
from hyperslab._objects.follow import NoNewStepError, Patience, follow, once_begun
from hyperslab._objects.group import Group
from hyperslab._ranks import on_root
from hyperslab._series.one_file import OneFile
from hyperslab._series.store import SeriesStore

_DEFAULT_TIMEOUT_SECONDS = 30.0
_LEAST_WAIT_SECONDS = 5.0
#: A run has ended once its next file is so many times later than the recent ones were.
_OVERDUE = 3


class Place(NamedTuple):
    root: Group
    group: Group


class Run:
    """`options` are `File`'s. If it `is_linear`, it has only finished iterations, and waits."""

    def __init__(
        self,
        path: str,
        options: dict[str, Any],
        is_linear: bool = False,
        timeout: float | None = None,
    ) -> None:
        self.is_linear, self._timeout = is_linear, timeout
        if is_linear:
            patience = Patience(self._seconds, options["comm"])
            self.file = once_begun(lambda: File(path, series=True, **options), patience)
        else:
            self.file = WithUnfinished(path, series=True, **options)
        if self._store.has_end and self.numbers:
            try:
                self.locate(self.numbers[0])
            except BaseException:
                self.file.close()
                raise

    @property
    def _store(self) -> SeriesStore:
        assert isinstance(self.file._store, SeriesStore)
        return self.file._store

    @property
    def _seconds(self) -> float:
        return _DEFAULT_TIMEOUT_SECONDS if self._timeout is None else self._timeout

    @property
    def numbers(self) -> Sequence[int]:
        """Rising."""
        return self._store.numbers

    def step_of(self, number: object) -> int | None:
        if not isinstance(number, int | float | np.number):
            return None
        step = bisect_left(self.numbers, number)
        return step if step < len(self.numbers) and self.numbers[step] == number else None

    def _step(self, number: int) -> int:
        return bisect_left(self.numbers, number)

    def locate(self, number: int) -> Place:
        """The root group and the iteration's own. Opens a file if need be."""
        root = self.file.steps[step := self._step(number)]
        place = self._store.places[step]
        if place.base:
            return Place(root, root[place.base])
        if "openPMD" in root:
            raise UnsupportedError(
                f"{place.source.name} has openPMD-api's retired ADIOS2 schema 20210209"
            )
        raise CorruptFileError(
            f"{place.source.name} is not an openPMD file: it has no attribute 'openPMD'"
        )

    def attributes(self, number: int) -> Mapping[str, Any]:
        """As they are stored."""
        self.locate(number)
        place = self._store.places[self._step(number)]
        return next(self._store.nodes_at(place, place.base or "")).attributes()

    def root_attributes(self) -> dict[str, Any]:
        if isinstance(self._store, OneFile) and not self.numbers:
            return dict(self._store.file.root(None).attributes())
        return dict(self.file.attrs)

    def open(self, number: int) -> None:
        """Collective with a communicator."""
        self._store.open_together(self._step(number))
        self.locate(number)

    def release(self, number: int) -> None:
        self._store.release(self._step(number))

    def whole_iterations(self) -> Iterator[int]:
        """A damaged file is skipped with a warning. A linear run waits for its writer."""
        if not self.is_linear:
            return (self.numbers[step] for step in self._store.whole_steps(together=True))
        return self._follow()

    def _follow(self) -> Iterator[int]:
        by_pace = self._timeout is None and not self._store.has_end
        patience = _Pace(self.file) if by_pace else Patience(self._seconds, self.file.comm)
        try:
            for step in follow(self.file, patience, None):
                yield self.numbers[step or 0]
        except NoNewStepError as error:
            has_ended = isinstance(patience, _Pace) and on_root(self.file.comm, patience.is_overdue)
            if error.cause or not has_ended:
                self._store.warn(f"read_linear gives up: {error}. Series(timeout=) waits longer")

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Earlier releases pickled the file of a series, or the paths of its iterations."""
        if "_places" in state:
            with state["_file"] as file:
                options = {"on_gap": file._on_gap, "on_overlap": file._on_overlap}
                state = vars(Run(file.filename, options | {"threads": file._given_threads}))
        elif "_paths" in state:
            number, path = min(state["_paths"].items())
            before, digits, after = re.fullmatch(  # type: ignore[union-attr]
                rf"(.*[^0-9])(0*{number})((?![0-9])[^/]*)", path, re.DOTALL
            ).groups()
            state = vars(Run(f"{before}%0{len(digits)}T{after}", state["_options"]))
        vars(self).update(state)


class _Pace(Patience):
    """Nothing marks the end of a series of files, so the times of the last ones must tell."""

    def __init__(self, file: File) -> None:
        super().__init__(_DEFAULT_TIMEOUT_SECONDS, file.comm)
        self._file = file

    def _seconds_to_next(self) -> float:
        store = self._file._store
        assert isinstance(store, SeriesStore)
        if store.writer_active:
            return math.inf
        paths = [place.source.path for place in store.places[-5:]]
        times = sorted(os.path.getmtime(path) for path in paths if os.path.exists(path)) or [0]
        pace = max((later - earlier for earlier, later in pairwise(times)), default=0)
        return times[-1] + max(_OVERDUE * pace, _LEAST_WAIT_SECONDS) - time.time()

    def is_overdue(self) -> bool:
        return self._seconds_to_next() <= 0

    def seconds_left(self) -> float:
        return min(super().seconds_left(), self._seconds_to_next())
