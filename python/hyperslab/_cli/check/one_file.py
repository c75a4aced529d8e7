"""Checking every dataset of one file at every step, shared among the ranks."""

from __future__ import annotations

import warnings
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from hyperslab._base.errors import Error
from hyperslab._base.text import counted, error_text
from hyperslab._cli.check import values
from hyperslab._cli.check.findings import Finding, Report, Sighting
from hyperslab._cli.check.layout import LayoutCheck
from hyperslab._cli.choice import is_named
from hyperslab._cli.job import Job
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.tree import Member, walk
from hyperslab._ranks import together

_PLACES_KEPT = 100


class _Task(NamedTuple):
    """One dataset at one step."""

    order: int
    path: str
    step: int

    def open(self, file: File) -> Dataset:
        dataset: Dataset = file.steps[self.step][self.path]
        return dataset

    def saw(self, finding: Finding) -> Sighting:
        return Sighting(self.order, self.path, self.step, finding)


@dataclass
class _Tally:
    """One rank's share of the metadata."""

    blocks: int = 0
    size_bytes: int = 0
    exact: bool = True
    sightings: list[Sighting] = field(default_factory=list)
    unreadable: set[int] = field(default_factory=set)


def check_file(path: str, options: Namespace, job: Job) -> Report:
    """Collective. Every rank gets the same report."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are findings here.
            file = File(path, comm=job.comm, step=options.step)
    except (Error, OSError) as error:
        return Report(path, error=error_text(error))
    with file:
        return _FileCheck(file, options, job).run()


class _FileCheck:
    def __init__(self, file: File, options: Namespace, job: Job) -> None:
        self._file = file
        self._options = options
        self._job = job
        self._limit = None if options.verbose else _PLACES_KEPT

    def run(self) -> Report:
        file, job = self._file, self._job
        with together(job.comm):
            tasks, sightings = self._list_tasks()
            own = self._check_layouts(tasks[job.rank :: job.size])
        tallies = job.from_all(own)
        sightings += [sighting for tally in tallies for sighting in tally.sightings]
        if self._options.deep:
            unreadable = set().union(*(tally.unreadable for tally in tallies))
            readable = [task for task in tasks if task.order not in unreadable]
            sightings += self._check_values(readable, sum(tally.size_bytes for tally in tallies))

        report = Report(
            file.filename,
            format=file.format,
            steps=len(file.steps),
            datasets=len({task.path for task in tasks}),
            blocks=sum(tally.blocks for tally in tallies),
            exact=all(tally.exact for tally in tallies),
        )
        for finding in self._file_findings():
            report.add(Sighting(0, None, None, finding))
        for sighting in sorted(sightings, key=lambda sighting: sighting.order):
            report.add(sighting)
        return report

    def _file_findings(self) -> Iterator[Finding]:
        file = self._file
        steps = counted(len(file.steps), "step")
        if file.writer_active:
            message = "it is unfinished: its writer is still running, was killed or failed"
            stored = f"; {steps} stored" if file._format.has_steps else ""
            yield Finding("fault", "unfinished", message + stored)
        if file.damage:
            yield Finding(
                "fault", "damage", f"the metadata breaks off after {steps}: {file.damage}"
            )

    def _list_tasks(self) -> tuple[list[_Task], list[Sighting]]:
        """And what is wrong with the tree itself."""
        file, options = self._file, self._options
        tasks: list[_Task] = []
        sightings = []
        seen: set[Dataset] = set()
        unmatched = set(options.dataset)
        for _, member in walk(file, enter_external=True):
            if not is_named(member.path, options.dataset):
                continue
            unmatched = {name for name in unmatched if not is_named(member.path, [name])}
            if member.error is not None:
                sightings.append(Sighting(-1, member.path, None, _finding_of(member, member.error)))
            elif isinstance(member.item, Dataset) and member.item not in seen:
                if file._format.has_links:
                    seen.add(member.item)
                only = None if options.step is None else [options.step % len(file.steps)]
                for step in only or member.item.steps:
                    tasks.append(_Task(len(tasks), member.path, step))
        if unmatched:
            raise KeyError(f"{file.filename} has nothing that matches {min(unmatched)!r}")
        return tasks, sightings

    def _check_layouts(self, tasks: list[_Task]) -> _Tally:
        tally, options = _Tally(), self._options
        check = LayoutCheck(self._limit, strict=options.strict, note_overlaps=not options.deep)
        for task in tasks:
            try:
                dataset = task.open(self._file)
                coverage = None if dataset.shape is None else dataset.coverage()
                tally.sightings += map(task.saw, check.findings(dataset, coverage))
                tally.blocks += len(dataset.blocks)
                tally.exact &= coverage is None or coverage.exact
                tally.size_bytes += values.bytes_in_blocks(dataset) if options.deep else 0
            except (Error, OSError) as error:
                tally.sightings.append(task.saw(Finding.of_error(error)))
                tally.unreadable.add(task.order)
        return tally

    def _check_values(self, tasks: list[_Task], size_bytes: int) -> list[Sighting]:
        file, job = self._file, self._job
        own: dict[_Task, values.Share] = {}
        progress = job.progress(file.filename, size_bytes, forced=self._options.progress)
        with together(job.comm), progress as advance:
            for task in tasks:
                # The shares rotate, so that small datasets do not all fall to one rank.
                part = (job.rank + task.order) % job.size
                if share := values.check_share(task.open(file), part, job.size, advance):
                    own[task] = share

        shares = defaultdict(list)
        for of_rank in job.from_all(own):
            for task, share in of_rank.items():
                shares[task].append(share)
        with together(job.comm):
            sightings = [
                task.saw(finding)
                for task in sorted(shares)[job.rank :: job.size]
                for finding in values.findings(task.open(file), shares[task], self._limit)
            ]
        return [sighting for of_rank in job.from_all(sightings) for sighting in of_rank]


def _finding_of(member: Member, error: Exception) -> Finding:
    if member.link is None:
        return Finding.of_error(error)
    if member.is_external:
        return Finding("fault", "missing-file", f"the link to {member.target} leads nowhere")
    return Finding("note", "dangling-link", f"the link to {member.target} leads nowhere")
