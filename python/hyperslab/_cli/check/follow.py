"""Checking a run while it is written."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from hyperslab._base.errors import FolderError
from hyperslab._base.text import error_text
from hyperslab._cli.check.findings import Finding, Report, Sighting
from hyperslab._cli.check.one_file import FileCheck
from hyperslab._cli.job import Job
from hyperslab._cli.output import remark
from hyperslab._objects.file import File
from hyperslab._objects.follow import NoNewStepError, Patience, follow, once_begun
from hyperslab._series.files import FAILURES


def check_as_written(options: Namespace, job: Job) -> Iterator[Report]:
    """A report for each step, up to the first faulty one. Collective."""
    if len(options.paths) > 1 or options.step is not None or options.iteration is not None:
        raise ValueError("--follow takes one file or series, and all of its steps")
    path, patience = options.paths[0], Patience(options.timeout, job.comm)
    series = options.series or options.until is not None

    def open() -> File:
        try:
            return File(path, series=series or None, comm=job.comm)
        except FolderError as error:
            # A folder may still get its first file, but one with two series will not lose one.
            raise ValueError(error) if isinstance(error, ValueError) else error from None

    # A batch script may start this before the simulation.
    with once_begun(open, patience, FileNotFoundError, FolderError) as file:
        if not file._store.has_end and options.timeout is None and options.until is None:
            remark("nothing marks the end of a series of files; --until or --timeout ends this")
        try:
            for step in follow(file, patience, options.until, skips=False):
                report = FileCheck(file, options, job, None if step is None else [step]).run()
                yield report
                if report.status == 1:
                    return
        except NoNewStepError as error:
            if error.cause:
                yield _failed(file, Finding("fault", "unfinished", error_text(error)))
        except FAILURES as error:
            yield _failed(file, Finding.of_error(error))


def _failed(file: File, finding: Finding) -> Report:
    report = Report(file.filename, format=file.format, steps=len(file.steps))
    report.add(Sighting(0, None, None, finding))
    return report
