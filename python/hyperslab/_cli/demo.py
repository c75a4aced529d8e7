"""``hyperslab demo``."""

from __future__ import annotations

from argparse import Namespace

from hyperslab import _demo


def run(options: Namespace) -> int:
    return _demo.main()
