"""Shell patterns for files, which may also have the ``%T`` of a series."""

from __future__ import annotations

import errno
import fnmatch
import glob
import os
import re
from typing import TypeVar

from hyperslab._base.text import natural_order
from hyperslab._series.patterns import NUMBER

_Value = TypeVar("_Value")


def has_glob(pattern: str) -> bool:
    return glob.escape(pattern) != pattern


def files_matching(pattern: str) -> list[str]:
    """With numbers in their order. A file of this very name comes before all others."""
    return [pattern] if os.path.lexists(pattern) else list(_matches(pattern, recursive=False))


def runs_matching(pattern: str) -> list[str]:
    """Names for `File`: files, or the series that differ in more than ``%T``."""
    path = os.path.expanduser(pattern)
    if not has_glob(pattern) or os.path.lexists(path):
        return [pattern]
    found = _matches(path.replace("%E", "*"), recursive=True)
    if not found:
        raise FileNotFoundError(errno.ENOENT, "No file matches the pattern", pattern)
    return list(dict.fromkeys(without_subfiles(found).values()))


def without_subfiles(found: dict[str, _Value]) -> dict[str, _Value]:
    """BP3 keeps its subfiles in a folder beside the file."""
    return {p: own for p, own in found.items() if not (p.endswith(".dir") and p[:-4] in found)}


def _matches(pattern: str, *, recursive: bool) -> dict[str, str]:
    """Each file, and its name with the pattern's ``%T`` in place of the number."""
    pattern = os.path.normpath(pattern)
    found = sorted(glob.glob(NUMBER.sub("[0-9]*", pattern), recursive=recursive), key=natural_order)
    marks = [mark[0] for mark in NUMBER.finditer(pattern)]
    if not marks:
        return {name: name for name in found}
    exact = fnmatch.translate(NUMBER.sub("\0", pattern.replace("**/", "*")))
    # A wildcard before the number must leave it all its digits.
    exact = exact.replace(".*\0", ".*?\0").replace("\0", "([0-9]+)")
    runs = {}
    for name in found:
        if match := re.match(exact, name):
            runs[name] = name
            for group, mark in reversed(list(enumerate(marks, 1))):
                runs[name] = (
                    runs[name][: match.start(group)] + mark + runs[name][match.end(group) :]
                )
    return runs
