"""Globs, and openPMD's %T patterns."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
from collections.abc import Iterable

from hyperslab._objects.tree import natural_order

_ITERATION = re.compile(r"%\d*T")


def expand(patterns: Iterable[str]) -> list[str]:
    """The files that match. A pattern that matches nothing stays, to be reported as missing."""
    paths = dict.fromkeys(path for pattern in patterns for path in _matches(pattern) or [pattern])
    # BP3 keeps its subfiles in a folder beside the file.
    return [path for path in paths if not (path.endswith(".dir") and path[:-4] in paths)]


def _matches(pattern: str) -> list[str]:
    if os.path.lexists(pattern):
        return [pattern]
    pattern = os.path.normpath(pattern)
    exact = fnmatch.translate(_ITERATION.sub("\0", pattern)).replace("\0", "[0-9]+")
    found = glob.glob(_ITERATION.sub("[0-9]*", pattern))
    return sorted((path for path in found if re.match(exact, path)), key=natural_order)
