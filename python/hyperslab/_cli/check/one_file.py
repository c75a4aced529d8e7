"""Checking every dataset of one file at every step, shared among the ranks."""

from __future__ import annotations

import contextlib
import warnings
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hyperslab._base.errors import Error
from hyperslab._base.text import counted, error_text
from hyperslab._cli import steps
from hyperslab._cli.check import openpmd, values
from hyperslab._cli.check.findings import Finding, Report, Sighting
from hyperslab._cli.check.layout import LayoutCheck
from hyperslab._cli.choice import is_named
from hyperslab._cli.job import Job
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.records import is_species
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
            file = steps.open_file(path, options, job.comm)
    except (Error, OSError) as error:
        return Report(path, error=error_text(error))
    with file:
        return FileCheck(file, options, job, steps.chosen(file, options)).run()


class FileCheck:
    """Of the chosen steps, or of all."""

    def __init__(
        self, file: File, options: Namespace, job: Job, chosen: Sequence[int] | None
    ) -> None:
        self._file = file
        self._chosen = chosen
        self._options = options
        self._job = job
        self._limit = None if options.verbose else _PLACES_KEPT

    def run(self) -> Report:
        file, job = self._file, self._job
        with together(job.comm):
            tasks, species, sightings = self._list_tasks()
            own = self._check_layouts(tasks[job.rank :: job.size])
            own.sightings += self._check_species(species[job.rank :: job.size])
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
        if self._options.follow and self._chosen:
            word = "iteration" if file._store.is_series else "step"
            report.followed = f"{word} {file._store.iterations()[self._chosen[0]]}"
        for finding in () if self._options.follow else self._file_findings():
            report.add(Sighting(0, None, None, finding))
        for sighting in sorted(sightings, key=lambda sighting: sighting.order):
            report.add(sighting)
        return report

    def _file_findings(self) -> Iterator[Finding]:
        file = self._file
        count = counted(len(file.steps), "step")
        if file.writer_active:
            message = "it is unfinished: its writer is still running, was killed or failed"
            stored = f"; {count} stored" if file._format.has_steps else ""
            yield Finding("fault", "unfinished", message + stored)
        if file.damage:
            yield Finding(
                "fault", "damage", f"the metadata breaks off after {count}: {file.damage}"
            )
        if len(file.steps) > 1:
            yield from openpmd.restarts(file._store)

    def _list_tasks(self) -> tuple[list[_Task], list[_Task], list[Sighting]]:
        """Those of datasets and of openPMD's species, and what is wrong with the tree itself."""
        file, options, chosen = self._file, self._options, self._chosen
        root = file._root_at(chosen[0]) if chosen and len(chosen) == 1 else file
        wanted = set(chosen or ())
        tasks: list[_Task] = []
        #: By path, each with the steps in which it has a dataset.
        species: dict[str, set[int]] = {}
        sightings = []
        seen: set[Dataset] = set()
        unmatched = set(options.dataset)
        for _, member in walk(root, enter_external=True):
            path, item = member.path, member.item
            if not _is_named(path, options.dataset):
                continue
            unmatched = {name for name in unmatched if not _is_named(path, [name])}
            if member.error is not None:
                sightings.append(Sighting(-1, path, None, _finding_of(member, member.error)))
            elif isinstance(item, Dataset) and item not in seen:
                if file._format.has_links:
                    seen.add(item)
                held = item.steps if root._step is None else [root._step]
                held = [step for step in held if not wanted or step in wanted]
                tasks += [_Task(len(tasks) + i, path, step) for i, step in enumerate(held)]
                for above in species.keys() & {path.rsplit("/", depth)[0] for depth in (1, 2)}:
                    species[above].update(held)
            elif path.endswith("/position") and "openPMD" in root.attrs:
                species[path.rpartition("/")[0]] = set()
        if unmatched and not options.follow:
            raise KeyError(f"{file.filename} has nothing that matches {min(unmatched)!r}")
        of_species = [
            _Task(len(tasks), path, step)
            for path, held in species.items()
            for step in sorted(held) or [root._step or 0]
        ]
        return tasks, of_species, sightings

    def _check_species(self, tasks: list[_Task]) -> Iterator[Sighting]:
        for task in tasks:
            # What cannot be read is a finding of its datasets already.
            with contextlib.suppress(Error, OSError):
                if is_species(species := self._file.steps[task.step].get(task.path)):
                    yield from map(task.saw, openpmd.unequal_records(species))

    def _check_layouts(self, tasks: list[_Task]) -> _Tally:
        tally, options = _Tally(), self._options
        check = LayoutCheck(self._limit, strict=options.strict, note_overlaps=not options.deep)
        allowed = [*options.allow_gaps, *(f"*/{glob}" for glob in options.allow_gaps)]
        for task in tasks:
            try:
                dataset = task.open(self._file)
                coverage = None if dataset.shape is None else dataset.coverage()
                is_allowed = bool(allowed) and _is_named(task.path, allowed)
                tally.sightings += map(
                    task.saw, check.findings(dataset, coverage, is_allowed=is_allowed)
                )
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


def _is_named(path: str, patterns: Sequence[str]) -> bool:
    return is_named(path, patterns) or is_named(openpmd.without_iteration(path), patterns)


def _finding_of(member: Member, error: Exception) -> Finding:
    if member.link is None:
        return Finding.of_error(error)
    if member.is_external:
        return Finding("fault", "missing-file", f"the link to {member.target} leads nowhere")
    return Finding("note", "dangling-link", f"the link to {member.target} leads nowhere")
