"""Which times of a run `fn.readers.dataset` reads, and which of them form windows."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from hyperslab._base.errors import warn
from hyperslab._base.text import numbers_text
from hyperslab._pipeline.arguments import AxisNumbers, whole_numbers

if TYPE_CHECKING:
    from hyperslab._objects.dataset import Dataset


class Stretch(NamedTuple):
    """As in the core, which describes `picks`."""

    steps: Sequence[int]
    picks: Sequence[int]
    #: Windows were left out for steps that nobody wrote.
    has_holes: bool = False

    def as_json(self) -> list[Any]:
        picks = self.picks
        is_range = isinstance(picks, range)
        return [list(self.steps), [len(picks), *picks[:2]] if is_range else list(picks)]


@dataclass(frozen=True)
class Times:
    """The arguments that say what time is."""

    steps: AxisNumbers | slice | None
    #: 0 for none.
    window: int
    stride: int
    axis: int | None
    written_only: bool

    def stretches(self, datasets: Sequence[Dataset]) -> Iterator[Stretch]:
        """`datasets` are those of one run that have time."""
        first = datasets[0]
        if self.axis is not None:
            for step in _held_steps(datasets, None if first._step is None else [first._step]):
                yield Stretch([step], self._along_axis(first._at_step(step), self.axis))
        elif self.steps is None and first._step is not None:
            yield self._in_turn([first._step])
        elif self.steps is None or isinstance(self.steps, slice):
            chosen = None if self.steps is None else range(len(first.file.steps))[self.steps]
            if self.window > 1:
                yield self._evenly_spaced(datasets, chosen)
            else:
                yield self._in_turn(_held_steps(datasets, chosen))
        else:
            count = len(first.file.steps)
            steps = [
                s + count if -count <= s < 0 else s for s in whole_numbers("steps", self.steps)
            ]
            for dataset in datasets:
                if missing := set(steps) - set(dataset.steps):
                    raise ValueError(f"{dataset._label} has no step {min(missing)}")
            yield self._in_turn(steps)

    def _along_axis(self, dataset: Dataset, axis: int) -> Sequence[int]:
        shape: tuple[int, ...] = dataset.shape or ()
        if axis not in range(-len(shape), len(shape)):
            return ()  # The core refuses that.
        times = range(shape[axis])
        if self.steps is None or isinstance(self.steps, slice):
            return times[self.steps or slice(None)]
        chosen = whole_numbers("steps", self.steps)
        if outside := [time for time in chosen if not -len(times) <= time < len(times)]:
            raise ValueError(f"{dataset._label} has {len(times)} times, and so no {outside[0]}")
        return [times[time] for time in chosen]

    def _in_turn(self, steps: Sequence[int]) -> Stretch:
        if self.window <= 1:
            return Stretch(steps, range(len(steps)))
        span = (self.window - 1) * self.stride
        starts = range(len(steps) - span)
        return Stretch(steps, [i for s in starts for i in range(s, s + span + 1, self.stride)])

    def _evenly_spaced(self, datasets: Sequence[Dataset], chosen: range | None) -> Stretch:
        """A step that lacks a dataset must not make neighbours of the steps around it."""
        first = datasets[0]
        if self.written_only:
            held = [set(dataset.steps) for dataset in datasets]
            known = _among(sorted(set.union(*held)), chosen)
            steps = _among(sorted(set.intersection(*held)), chosen)
        else:
            steps = known = _held_steps(datasets, chosen)
        intervals = Counter(b - a for a, b in itertools.pairwise(known))
        if len(intervals) <= 1 and len(steps) == len(known):
            if self.steps is None:
                _check_iterations(first, steps)
            return self._in_turn(steps)
        if not self.written_only:
            raise ValueError(
                f"{first._label} is at uneven steps ({numbers_text(sorted(steps))}), so a window "
                "would skip a time. written_only=True leaves such windows out, and a list as "
                "steps= takes the steps as they come"
            )
        pace = self.stride * max(intervals, key=lambda i: (intervals[i], -abs(i)), default=1)
        places = {step: place for place, step in enumerate(steps)}
        windows = (range(step, step + self.window * pace, pace) for step in steps)
        whole = (window for window in windows if all(step in places for step in window))
        return Stretch(steps, [places[step] for window in whole for step in window], True)


def _among(steps: Sequence[int], chosen: Sequence[int] | None) -> Sequence[int]:
    if chosen is None:
        return steps
    held = set(steps)
    return [step for step in chosen if step in held]


def _held_steps(datasets: Sequence[Dataset], chosen: Sequence[int] | None) -> Sequence[int]:
    first, *others = datasets
    steps = _among(first.steps, chosen)
    for other in others:
        if lone := set(_among(other.steps, chosen)) ^ set(steps):
            raise ValueError(
                f"only one of {first._label} and {other.name} has step {min(lone)}; choose the "
                "ones to read with steps=, or name a dataset without time in constant="
            )
    return steps


def _check_iterations(dataset: Dataset, steps: Sequence[int]) -> None:
    """A series that has lost a file still has a step after each step."""
    all_numbers = dataset.file.iterations
    numbers = [all_numbers[step] for step in steps]
    if len({b - a for a, b in itertools.pairwise(numbers)}) > 1:
        warn(
            f"{dataset.file.filename} has uneven iterations ({numbers_text(numbers)}), which "
            "windows take as consecutive times. Pass steps= to choose them",
            UserWarning,
        )
