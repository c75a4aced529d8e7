"""An openPMD series, iteration by iteration, in the encoding of the output."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.paths import is_named, join
from hyperslab._cli import steps
from hyperslab._cli.convert.source import Source
from hyperslab._engine.format import Format
from hyperslab._objects.copying.entries import Entry
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.tree import walk
from hyperslab._series.encodings import encoding_of

if TYPE_CHECKING:
    from hyperslab._series.encodings import Place
    from hyperslab._series.store import SeriesStore

_FILES, _GROUPS, _VARIABLES = "fileBased", "groupBased", "variableBased"
#: What a constant component has. Under the variable-based encoding they outlast it.
_OF_CONSTANTS = ("value", "shape")


def output_encoding(
    file: File, options: Namespace, name: str, format: Format, *, is_split: bool
) -> str | None:
    """None if the file is no series, or is valid when copied as it is."""
    store = file._store
    own = encoding_of(store) if file.steps else None
    if options.encoding and (own is None or is_split or format.open_sink):
        raise ValueError("--encoding is for an openPMD series that goes into one HDF5 or BP file")
    if options.encoding == "variable" and not format.has_steps:
        raise ValueError("only BP has the variable-based encoding")
    if own is None or format.holds_one_array:
        return None
    if is_split or options.encoding:
        return _FILES if is_split else {"group": _GROUPS, "variable": _VARIABLES}[options.encoding]
    if own == _VARIABLES:
        is_sound = name not in format.miscounts_steps or _has_even_steps(file)
        return _VARIABLES if format.has_steps and is_sound else _GROUPS
    if store.is_series:
        return _GROUPS
    has_steps = format.has_steps or len(file.steps) > 1
    return own if has_steps and own in (_FILES, _GROUPS) else None


def _has_even_steps(file: File) -> bool:
    members = (member.item for _, member in walk(file))
    return all(len(item.steps) == len(file.steps) for item in members if isinstance(item, Dataset))


class SeriesSource(Source):
    """`file` is as the user opened it, and `series` is that as a series."""

    def __init__(
        self,
        file: File,
        series: File,
        options: Namespace,
        format: Format,
        encoding: str,
        *,
        is_split: bool,
    ) -> None:
        super().__init__(series, options, format)
        self._opened, self._encoding, self._is_split = file, encoding, is_split
        self._store = cast("SeriesStore", series._store)
        self._name = os.path.splitext(os.path.basename(options.output.rstrip("/")))[0]
        self._was_variable_based = encoding_of(self._store) == _VARIABLES
        picked = steps.chosen(file, options)
        if picked is not None and file is not series:
            picked = self._iterations_in(picked)
        self._steps = range(len(series.steps)) if picked is None else picked
        self._place: Place
        #: By path or attribute outside the iterations: the first step with it, and its value.
        self._firsts: dict[object, tuple[int, Any]] = {}
        #: By path and name, the first step that has an attribute.
        self._lingering: dict[str, dict[str, int]] = {}

    def _iterations_in(self, file_steps: Any) -> list[int]:
        store, base = self._opened._store, self._store.places[0].base or ""
        numbers = [store.stored_attribute(base, "snapshot", step) for step in file_steps]
        if any(number is None for number in numbers):
            return list(range(self._store.step_count) if store.step_count == 1 else file_steps)
        wanted = {int(number) for of_step in numbers for number in np.ravel(of_step)}
        return [step for step, number in enumerate(self._store.numbers) if number in wanted]

    @property
    def numbers(self) -> list[int]:
        return [self._store.numbers[step] for step in self._steps]

    def _is_named(self, path: str, patterns: list[str]) -> bool:
        """By the name in the series, or by that in its file."""
        return bool(patterns) and (
            is_named(path, patterns) or is_named(self._place.stored_path(path), patterns)
        )

    def entries(self, step: int) -> list[Entry]:
        """The first call for a step comes after those for the earlier ones."""
        root = self.file.steps[self._steps[step]]
        place = self._place = self._store.places[self._steps[step]]
        base = place.base or ""
        chosen = self._chosen(self._listed(root, self._walk))
        inside = [entry for entry in chosen if entry.is_within(base)]
        outside = [entry for entry in chosen if not entry.is_within(base)]
        outside[0] = outside[0].with_attributes(self._root_attributes(base))
        if self._was_variable_based:
            inside = [*map(_without_constant, inside)]
        if self._encoding == _VARIABLES:
            number = {"snapshot": np.array([place.number], np.uint64)}
            inside[:1] = [entry.with_attributes(number) for entry in inside[:1]]
            return [*self._faults_of_lingering(step, inside), *outside, *inside]

        outside = [entry.moved(base, place.group) for entry in outside]
        outside += self._beside_iterations(base) if step == 0 or self._is_split else []
        own = [entry.moved(base, join(base, str(place.number))) for entry in inside]
        return [*(outside if self._is_split else self._news(step, outside)), *own]

    def _root_attributes(self, base: str) -> dict[str, Any]:
        if self._encoding == encoding_of(self._store) and not self._is_split:
            return {}
        path = f"/{base}" if self._encoding == _VARIABLES else f"/{base}/%T/"
        texts = {
            "iterationEncoding": self._encoding,
            "iterationFormat": self._name if self._is_split else path,
            "basePath": path,
        }
        return {name: np.bytes_(os.fsencode(text)) for name, text in texts.items()}

    def _beside_iterations(self, base: str) -> list[Entry]:
        """The group that holds them, with what else it has. A series does not show that."""
        if self._opened is self.file or self._was_variable_based:
            return [Entry(base, None, {})]
        beside = replace(self._walk, skipped={place.group for place in self._store.places})
        found = self._listed(self._opened[base], beside, base)
        found[base].attributes.pop("snapshot", None)
        return [
            entry for entry in found.values() if entry.path == base or self._is_wanted(entry.path)
        ]

    def _news(self, step: int, entries: list[Entry]) -> Iterator[Entry]:
        """One file has one root. What later iterations add to it is kept, unless it clashes."""
        origin = self._place.source, self._place.views
        for entry in entries:
            first, first_origin = self._firsts.setdefault(entry.path, (step, origin))
            if first != step and origin != first_origin and entry.dataset is not None:
                yield Entry(
                    entry.path, None, {}, fault="each iteration has its own, outside its group"
                )
            new = {}
            for name, value in entry.attributes.items():
                since, shown = self._firsts.setdefault((entry.path, name), (step, repr(value)))
                if since == step:
                    new[name] = value
                elif shown != repr(value) and (entry.path, name) != ("", "date"):
                    fault = "it differs between the iterations, outside their groups"
                    yield Entry(join(entry.path, name), None, {}, fault=fault)
            if first == step or (new and entry.dataset is None):
                yield entry._replace(attributes=new)

    def _faults_of_lingering(self, step: int, entries: list[Entry]) -> Iterator[Entry]:
        """An attribute of BP holds until it gets another value."""
        for entry in entries:
            firsts = self._lingering.setdefault(entry.path, {})
            for name in entry.attributes:
                firsts.setdefault(name, step)
            for name, first in firsts.items():
                is_gone = first < step and name not in entry.attributes
                if is_gone and (entry.dataset is None or name not in _OF_CONSTANTS):
                    fault = "a later iteration lacks it, which needs --encoding group"
                    yield Entry(join(entry.path, name), None, {}, fault=fault)


def _without_constant(entry: Entry) -> Entry:
    if entry.dataset is None or not all(name in entry.attributes for name in _OF_CONSTANTS):
        return entry
    kept = {name: value for name, value in entry.attributes.items() if name not in _OF_CONSTANTS}
    return entry._replace(attributes=kept)


def as_series(file: File) -> File | None:
    """None if it has no iterations. Collective."""
    if file._store.is_series:
        return file
    try:
        series = File(file.filename, series=True, comm=file.comm)
    except UnsupportedError:
        return None
    if series.steps:
        return series
    series.close()
    return None
