"""The names of a series' files: ``%T`` for the iteration, and ``%E`` for the suffix."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable

from hyperslab import _core
from hyperslab._formats.registry import format_named, name_by_suffix
from hyperslab._sources import names_in_folder
from hyperslab._sources.files import Files

NUMBER = re.compile(r"%(\d*)T")
_DIGITS = re.compile(r"([0-9]+)")


is_pattern = _core.is_name_pattern


class Pattern:
    """`name` is as the user gave it, and `path` is where that is. ``%T`` may name a folder."""

    def __init__(self, name: str, path: str, files: Files | None) -> None:
        self._name, self._files = name, files
        parts = path.rstrip("/").split("/")
        given = name.rstrip("/").split("/")
        # The working folder may have a per cent sign of its own.
        depth = next((len(given) - i for i, part in enumerate(given) if NUMBER.search(part)), 1)
        self._folder = "/".join(parts[:-depth]) or "/" * path.startswith("/")
        self._shown_folder = "/".join([*given[:-depth], ""])
        self._part = parts[-depth]
        self._below = parts[len(parts) - depth + 1 :]
        self.is_numbered = bool(NUMBER.search(self._part))
        self._listed: set[str] = set()
        self._names: dict[int, str] = {}

    def find_new(self) -> dict[int, str]:
        """The files that no earlier call gave, by number; under 0 if the pattern has none."""
        names = set(names_in_folder(self._folder, self._files))
        found: dict[int, str] = {}
        for name in sorted(names - self._listed):
            if (digits := _core.match_name(self._part, name)) is not None:
                digits = digits or "0"
                below = (NUMBER.sub(digits, part) for part in self._below)
                own = "/".join([name, *below])
                other = self._names.setdefault(int(digits), own)
                if other != own:
                    raise ValueError(
                        f"{self._name} is ambiguous: it matches both {other} and {own}"
                    )
                found[int(digits)] = own
        self._listed |= names
        return found

    def locate(self, found: str) -> tuple[str, str]:
        """The name for messages, and the path, of a file that `find_new` gave."""
        return self._shown_folder + found, os.path.join(self._folder, found)


def series_among(names: Iterable[str]) -> dict[str, list[str]]:
    """The names of a folder's files by their patterns. A name without a number is its own."""
    known = {name: kind for name in names if name[0] != "." and (kind := name_by_suffix(name))}
    # Beside a simulation's output, NumPy's files are the results of its analysis.
    output = [name for name, kind in known.items() if format_named(kind).written_as] or known
    alike: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
    for name in sorted(output):
        stem, suffix = os.path.splitext(name)
        parts = _DIGITS.split(stem)
        parts[-1] += suffix
        alike[tuple(parts[::2])].append(parts)
    found = defaultdict(list)
    for group in alike.values():
        # The iteration is the number that takes the most values.
        places = range(len(group[0]) - 2, 0, -2)
        place = max(places, key=lambda i: len({parts[i] for parts in group}), default=None)
        for parts in group:
            pattern = parts if place is None else [*parts[:place], "%T", *parts[place + 1 :]]
            found["".join(pattern)].append("".join(parts))
    return found
