"""``hyperslab run``."""

from __future__ import annotations

from argparse import Namespace

from hyperslab._interop.run import run as run_script


def run(options: Namespace) -> int:
    return run_script(options.target, options.args, module=options.module)
