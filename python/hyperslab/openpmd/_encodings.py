"""Where the iterations of a series are: in files of their own, in groups, or in steps."""

from __future__ import annotations

import errno
import os
import re
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from hyperslab._base.errors import CorruptFileError, UnsupportedError
from hyperslab._objects.file import File
from hyperslab._objects.group import Group
from hyperslab._ranks import on_root
from hyperslab.openpmd._attributable import plain_value

_NUMBER = re.compile(r"%(0\d+)?T")
ANY_SUFFIX = r"(?:bp[345]?|h5|hdf5)"
# A loop over thousands of files that closes none must not run out of descriptors.
_KEPT_FILES = 32


class Place(NamedTuple):
    root: Group
    group: Group


class IterationEncoding(ABC):
    #: Rising.
    numbers: list[int]

    @abstractmethod
    def locate(self, number: int) -> Place:
        """The root group and the iteration's own. Opens a file if need be."""

    @abstractmethod
    def root(self) -> Group:
        """The group that has the attributes of the series."""

    def release(self, number: int) -> None:  # noqa: B027
        """Close what only this iteration needs."""

    @abstractmethod
    def close(self) -> None: ...


def _open(path: str, options: dict[str, Any]) -> File:
    file = File(path, **options)
    if "openPMD" in file.attrs or not len(file.steps):
        return file
    with file:
        if "openPMD" in file:
            raise UnsupportedError(f"{path} has openPMD-api's retired ADIOS2 schema 20210209")
        raise CorruptFileError(f"{path} is not an openPMD file: it has no attribute 'openPMD'")


def _groups_by_number(root: Group) -> dict[int, str]:
    base_path = plain_value(root.attrs.get("basePath", "/data/%T/"))
    if not base_path.rstrip("/").endswith("/%T"):
        raise UnsupportedError(
            f"{root.file.filename}: the basePath {base_path!r} names no iterations; "
            "read the file with hyperslab.File"
        )
    base = base_path.partition("%T")[0]
    return {int(name): base + name for name in root.get(base, ()) if name.isdecimal()}


class OneFile(IterationEncoding):
    """Group-based and variable-based series, and a single file of a file-based one."""

    def __init__(self, path: str, options: dict[str, Any]) -> None:
        self._file = file = _open(path, options)
        self._places: dict[int, tuple[int | None, str]] = {}
        if plain_value(file.attrs.get("iterationEncoding")) == "variableBased":
            for step, root in enumerate(file.steps):
                if "data" in root:
                    for number in np.atleast_1d(root["data"].attrs.get("snapshot", step)):
                        self._places.setdefault(int(number), (step, "data"))
        else:
            self._places = {n: (None, name) for n, name in _groups_by_number(file).items()}
        self.numbers = sorted(self._places)

    def locate(self, number: int) -> Place:
        step, name = self._places[number]
        root = self._file if step is None else self._file.steps[step]
        return Place(root, root[name])

    def root(self) -> Group:
        return self._file

    def close(self) -> None:
        self._file.close()


class FilePerIteration(IterationEncoding):
    def __init__(self, paths: dict[int, str], options: dict[str, Any]) -> None:
        self._paths = paths
        self._options = options
        self._files: dict[int, File] = {}
        self._closed = False
        self.numbers = sorted(paths)

    def _file(self, number: int) -> File:
        if self._closed:
            raise ValueError("the series is closed")
        file = self._files.pop(number, None)
        if file is None:
            file = _open(self._paths[number], self._options)
        self._files[number] = file
        if len(self._files) > _KEPT_FILES:
            # Not closed: it lives on while the caller holds one of its records.
            del self._files[next(iter(self._files))]
        return file

    def locate(self, number: int) -> Place:
        file = self._file(number)
        name = _groups_by_number(file).get(number)
        if name is None:
            cause = "" if len(file.steps) else ": its writer is still running, or was killed"
            raise CorruptFileError(f"{file.filename} does not hold iteration {number}{cause}")
        return Place(file, file[name])

    def root(self) -> Group:
        return self._file(next(iter(self._files), self.numbers[0]))

    def release(self, number: int) -> None:
        if number in self._files:
            self._files.pop(number).close()

    def close(self) -> None:
        self._closed = True
        for number in list(self._files):
            self.release(number)


def _expression(pattern: str) -> re.Pattern[str]:
    """``%T`` takes any number, and ``%06T`` one that is padded to six digits."""
    parts = _NUMBER.split(pattern, maxsplit=1)
    for literal in range(0, len(parts), 2):
        parts[literal] = ANY_SUFFIX.join(map(re.escape, parts[literal].split("%E")))
    if len(parts) > 1:
        width = int(parts[1] or 0)
        parts[1] = rf"(\d{{{width}}}|[1-9]\d{{{width},}})" if width else r"(\d+)"
    return re.compile("".join(parts))


def _matching_files(path: str) -> dict[int, str]:
    """By iteration number; under 0 if the pattern has none."""
    folder, pattern = os.path.split(path)
    expression = _expression(pattern)
    paths: dict[int, str] = {}
    for name in sorted(os.listdir(folder)):
        if match := expression.fullmatch(name):
            number = int(match[1]) if expression.groups else 0
            if number in paths:
                other = os.path.basename(paths[number])
                raise ValueError(f"{path} is ambiguous: it matches both {other} and {name}")
            paths[number] = os.path.join(folder, name)
    if not paths:
        raise FileNotFoundError(errno.ENOENT, "No file matches the pattern", path)
    return paths


def open_encoding(path: str, options: dict[str, Any]) -> IterationEncoding:
    path = os.path.abspath(os.path.expanduser(path))
    name = os.path.basename(path)
    if not _NUMBER.search(name) and "%E" not in name:
        return OneFile(path, options)
    paths = on_root(options["comm"], lambda: _matching_files(path))
    return FilePerIteration(paths, options) if _NUMBER.search(name) else OneFile(paths[0], options)
