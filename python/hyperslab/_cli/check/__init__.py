"""``hyperslab check``."""

from __future__ import annotations

import warnings
from argparse import Namespace
from collections.abc import Iterator

from hyperslab._cli.check import display
from hyperslab._cli.check.findings import Report
from hyperslab._cli.check.follow import check_as_written
from hyperslab._cli.check.one_file import check_file
from hyperslab._cli.check.paths import expand
from hyperslab._cli.job import Job
from hyperslab._cli.output import ignoring_closed_pipe, say, say_json
from hyperslab._ranks import on_root, together


def run(options: Namespace) -> int:
    job, reports = Job(), []
    for report in (check_as_written if options.follow else _check_files)(options, job):
        reports.append(report)
        # The exit status is a verdict on all files, even if nobody reads on.
        with together(job.comm), ignoring_closed_pipe():
            if job.rank == 0 and not options.json:
                for line in display.report_lines(
                    report, deep=options.deep, verbose=options.verbose
                ):
                    say(line)
    with ignoring_closed_pipe():
        if job.rank == 0 and options.json:
            say_json(display.as_json(reports, deep=options.deep))
        elif job.rank == 0 and len(reports) > 1:
            say(display.total_line(reports, "step" if options.follow else "file"))
    return max((report.status for report in reports), default=0)


def _check_files(options: Namespace, job: Job) -> Iterator[Report]:
    if options.timeout is not None or options.until is not None:
        raise ValueError("--timeout and --until go with --follow")
    with warnings.catch_warnings(action="ignore"):  # They are findings here.
        files = on_root(job.comm, lambda: expand(options))
    for path, own in files.items():
        yield check_file(path, own, job)
