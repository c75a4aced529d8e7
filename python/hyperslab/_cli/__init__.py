"""The ``hyperslab`` command. Each subcommand is a module with a ``run``, imported when needed."""

from __future__ import annotations

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from hyperslab._base.errors import CoverageWarning
from hyperslab._cli import output
from hyperslab._cli.arguments import parse


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    options = parse(list(sys.argv[1:] if argv is None else argv))
    command = import_module(f"hyperslab._cli.{options.command}")
    if options.command == "run":
        # The script's own tracebacks and warnings are none of our business.
        return int(command.run(options))
    status = 0
    try:
        with warnings.catch_warnings(), output.ignoring_closed_pipe():
            warnings.simplefilter("default", CoverageWarning)
            warnings.showwarning = output.show_warning
            status = int(command.run(options))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except output.USER_ERRORS as error:
        if os.environ.get("HYPERSLAB_TRACEBACK"):
            raise
        output.show_error(error)
        return 2
    return status
