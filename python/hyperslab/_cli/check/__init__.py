"""``hyperslab check``."""

from __future__ import annotations

from argparse import Namespace

from hyperslab._cli.check import display
from hyperslab._cli.check.one_file import check_file
from hyperslab._cli.check.paths import expand
from hyperslab._cli.job import Job
from hyperslab._cli.output import ignoring_closed_pipe, say, say_json
from hyperslab._ranks import on_root, together


def run(options: Namespace) -> int:
    job, reports = Job(), []
    for path in on_root(job.comm, lambda: expand(options.paths)):
        reports.append(report := check_file(path, options, job))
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
            say(display.total_line(reports))
    return max(report.status for report in reports)
