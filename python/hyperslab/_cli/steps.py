"""Opening a command's file, and the steps that its options pick."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hyperslab._base.text import counted, numbers_text
from hyperslab._cli.output import remark
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.group import Group
from hyperslab._objects.records import Clock
from hyperslab._objects.tree import Member


def open_file(name: str, options: Namespace, comm: Any = None, *, whole: bool = False) -> File:
    """At the one step that ``--step`` names, unless it is wanted `whole`."""
    if options.step is not None and options.iteration is not None:
        raise ValueError("give --step or --iteration, not both")
    step = options.step if isinstance(options.step, int) and not whole else None
    series = options.series or options.iteration is not None
    return File(name, step=step, series=series or None, comm=comm)


def is_range(options: Namespace) -> bool:
    return isinstance(options.step, slice) or isinstance(options.iteration, slice)


def pick(name: str, numbers: Sequence[int], options: Namespace) -> Sequence[int] | None:
    """The steps, given their iterations. None unless the options choose."""
    everything, wanted = range(len(numbers)), options.iteration
    if wanted is not None:
        span = wanted if isinstance(wanted, slice) else slice(wanted, wanted + 1)
        stop = max(numbers, default=0) + 1 if span.stop is None else span.stop
        allowed = range(span.start or 0, stop, span.step or 1)
        if found := [step for step in everything if numbers[step] in allowed]:
            return found
        raise IndexError(f"{name} has no such iteration: it has {numbers_text(numbers)}")
    if (wanted := options.step) is None:
        return None
    span = wanted if isinstance(wanted, slice) else slice(wanted, wanted + 1 or None)
    if not everything[span]:
        raise IndexError(f"{name} has no such step: it has {counted(len(numbers), 'step')}")
    return everything[span]


def chosen(file: File, options: Namespace) -> Sequence[int] | None:
    return pick(file.filename, file._store.iterations(), options)


def root_of(file: File, options: Namespace) -> Group:
    """That of the one chosen step, or else the union of all."""
    steps = chosen(file, options)
    return file if steps is None or is_range(options) else file._root_at(steps[0])


def roots_of(file: File, options: Namespace) -> Iterator[Group]:
    """For a range, that of each step that can be read, and else `root_of`. Collective."""
    if not is_range(options):
        return iter([root_of(file, options)])
    return map(file._root_at, file._store.whole_steps(chosen(file, options), together=True))


def holding(dataset: Dataset, options: Namespace) -> list[int]:
    """The steps of a range that hold a dataset."""
    wanted = set(chosen(dataset.file, options) or ())
    if found := [step for step in dataset.steps if step in wanted]:
        return found
    raise KeyError(f"{dataset._label} is in none of the chosen steps")


def in_one_step(member: Member, datasets: Sequence[Dataset]) -> Any:
    """In the first step that holds its `datasets`: a union might take each from another."""
    item = member.item
    if item._step is not None or len(item.file.steps) < 2:
        return item
    step = min((dataset._shown_step() or 0 for dataset in datasets), default=0)
    return item.file.steps[step].get(member.path, item)


def remark_if_first(datasets: Iterable[Dataset], options: Namespace) -> None:
    """Nobody should take a run's first step for all of it."""
    if options.step is not None or options.iteration is not None:
        return
    if (dataset := next((one for one in datasets if len(one.steps) > 1), None)) is not None:
        count = counted(len(dataset.steps), "step")
        remark(f"this is step {dataset._shown_step()}, the first of {count}; --step picks another")


def clock_columns(clocks: Iterable[Clock]) -> list[str]:
    """The fields that tell something."""
    known = {name for clock in clocks for name in Clock._fields if getattr(clock, name) is not None}
    return [name for name in Clock._fields if name in known]
