"""The ``hyperslab`` command. Each subcommand is a module with a ``run``, imported when needed."""

from __future__ import annotations

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from hyperslab._cli import output
from hyperslab._cli.arguments import parse


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    options = parse(words)
    command = import_module(f"hyperslab._cli.{options.command}")
    status: int
    if options.command == "run":
        # The script's own tracebacks and warnings are none of our business.
        status = command.run(options)
        return status
    try:
        with warnings.catch_warnings():
            warnings.showwarning = output.show_warning
            status = command.run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return getattr(options, "status", 0)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except output.USER_ERRORS as error:
        if os.environ.get("HYPERSLAB_TRACEBACK"):
            raise
        output.show_error(error)
        return 2
    return status
