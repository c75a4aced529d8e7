"""``hyperslab run``."""

from __future__ import annotations

from argparse import Namespace

from hyperslab import _run


def run(options: Namespace) -> int:
    return _run.run(options.target, options.args, module=options.module)
