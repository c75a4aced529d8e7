"""What is to be copied, step by step."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from argparse import Namespace
from dataclasses import replace

import numpy as np

from hyperslab._base.paths import is_named
from hyperslab._base.text import decoded
from hyperslab._cli import steps
from hyperslab._cli.convert.news import News
from hyperslab._engine.format import Format
from hyperslab._engine.nodes import Store
from hyperslab._objects.copying.entries import Entry, Walk
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.group import Group
from hyperslab._objects.tree import walk
from hyperslab._series.store import SeriesStore

#: On the root of a file whose groups step0, step1, ... are steps. Its value is a version.
STEP_GROUPS = "hyperslab_step_groups"
_STEP_GROUP = re.compile(r"step(0|[1-9][0-9]*)")


class Source(ABC):
    """The steps of a file. They become groups, unless the output has steps or a file for each."""

    #: The copy has a group for each step.
    in_groups = False

    def __init__(self, file: File, options: Namespace, format: Format) -> None:
        if not file.steps:
            raise ValueError(f"{file.filename} has no finished step")
        self.file = file
        self._wanted: list[str] = options.dataset
        self._unwanted: list[str] = options.exclude
        #: The patterns of ``-d`` that nothing has matched so far.
        self.unmatched = set(self._wanted)
        self.clones = format.clone is not None and file._store.file_format.name == format.name
        self._walk = Walk(
            # Other readers of BP know no links, so those of HDF5 become copies there.
            keeps_links=format.has_links or (format.has_soft_links and not file._format.has_links),
            keeps_strings=format.blurs_strings,
            clones=self.clones,
            is_excluded=lambda path: self._is_named(path, self._unwanted),
            is_wanted=self._is_wanted,
        )

    @property
    @abstractmethod
    def numbers(self) -> list[int]:
        """Of the steps to copy."""

    @abstractmethod
    def entries(self, step: int) -> list[Entry]:
        """By the step's place among `numbers`. Parents come first."""

    def root_entries(self) -> list[Entry]:
        """What a copy that is `in_groups` has beside them."""
        return []

    def first_file(self) -> Store:
        store = self.file._store
        return store.file_of(store.places[0]) if isinstance(store, SeriesStore) else store

    def _is_named(self, path: str, patterns: list[str]) -> bool:
        return bool(patterns) and is_named(path, patterns)

    def _is_wanted(self, path: str) -> bool:
        return not self._wanted or self._is_named(path, self._wanted)

    def _listed(self, top: Group, walk: Walk, base: str = "") -> dict[str, Entry]:
        return {entry.path: entry for entry in walk.entries(top, base)}

    def _chosen(self, found: dict[str, Entry]) -> list[Entry]:
        """A chosen dataset brings the groups above it, and in a clone its scales and its type."""
        if not self._wanted:
            return list(found.values())
        chosen = [entry for entry in found.values() if self._is_wanted(entry.path)]
        self.unmatched -= {
            name for name in self.unmatched if any(self._is_named(e.path, [name]) for e in chosen)
        }
        needed = {""}
        for path in [entry.path for entry in chosen] + self._dependencies(chosen, found):
            while path not in needed:
                needed.add(path)
                path = path.rpartition("/")[0]
        return [entry for path, entry in found.items() if path in needed]

    def _dependencies(self, chosen: list[Entry], found: dict[str, Entry]) -> list[str]:
        datasets = [entry.dataset for entry in chosen if self.clones and entry.dataset is not None]
        scales = {
            f"/{path}" for d in datasets for axis in d._node.dimension_scales() for path in axis
        }
        dtypes = {dataset.dtype for dataset in datasets}
        return [
            path
            for path, entry in found.items()
            if (entry.dataset is not None and entry.dataset.name in scales)
            or (not isinstance(entry.item, Group | Dataset | None) and entry.item.dtype in dtypes)
        ]


class StepSource(Source):
    def __init__(self, file: File, options: Namespace, format: Format, *, is_split: bool) -> None:
        super().__init__(file, options, format)
        self._step_groups = self._find_step_groups()
        #: The root group of each step, or the name of its group.
        self._steps: list[Group | str] = [*self._step_groups]
        if not self._step_groups:
            picked = steps.chosen(file, options)
            self._steps += (
                self._roots(format.has_steps or is_split)
                if picked is None
                else map(file.steps.__getitem__, picked)
            )
        elif picked := steps.pick(file.filename, range(len(self._steps)), options):
            self._steps = [self._steps[step] for step in picked]
        has_steps = format.has_steps or format.holds_one_array or is_split
        self.in_groups = len(self._steps) > 1 and not has_steps
        if self.in_groups != bool(self._step_groups):
            self._walk = replace(self._walk, keeps_links=False)
        # BP keeps the groups and attributes of earlier steps by itself.
        is_whole = len(file.steps) > 1 and steps.chosen(file, options) is None
        spans = file._store.spans() if format.has_steps and is_whole and not is_split else []
        self._news = News(spans) if spans else None

    @property
    def numbers(self) -> list[int]:
        return [
            int(root.removeprefix("step")) if isinstance(root, str) else root.iteration or 0
            for root in self._steps
        ]

    def _find_step_groups(self) -> list[str]:
        file = self.file
        version = file.attrs.get(STEP_GROUPS)
        if version is None or len(file.steps) > 1:
            return []
        if not np.array_equal(version, 1):
            raise ValueError(f"{file.filename} needs a later hyperslab: see its {STEP_GROUPS}")
        found = {
            name for name in filter(_STEP_GROUP.fullmatch, file) if isinstance(file[name], Group)
        }
        expected = [f"step{step}" for step in range(len(found))]
        if missing := [name for name in expected if name not in found]:
            raise KeyError(f"{file.filename} has groups for later steps, but no {missing[0]}")
        return expected

    def _roots(self, keeps_steps: bool) -> list[Group]:
        file = self.file
        is_group_based = decoded(file.attrs.get("iterationEncoding")) == "groupBased"
        if is_group_based and not (keeps_steps or file._store.is_series):
            members = (member.item for _, member in walk(file))
            if all(len(item.steps) == 1 for item in members if isinstance(item, Dataset)):
                return [file]  # openPMD has given each iteration a group of its own.
        return file.steps[:]  # A loop would go past a damaged file.

    def entries(self, step: int) -> list[Entry]:
        """Without groups for steps, what lay beside those joins the first."""
        root = self._steps[step]
        walk = replace(self._walk, only=self._news.members_in(step)) if self._news else self._walk
        found = self._listed(self.file[root] if isinstance(root, str) else root, walk)
        if isinstance(root, str) and step == 0 and not self.in_groups:
            for path, entry in self._beside_steps().items():
                found[path] = self._merged(found[path], entry, root) if path in found else entry
        chosen = self._chosen(found)
        return [entry.moved("", f"step{step}") for entry in chosen] if self.in_groups else chosen

    def root_entries(self) -> list[Entry]:
        if not self.in_groups:
            return []
        found = self._beside_steps() if self._step_groups else {"": Entry("", None, {})}
        found[""] = found[""].with_attributes({STEP_GROUPS: 1})
        return self._chosen(found)

    def _beside_steps(self) -> dict[str, Entry]:
        found = self._listed(self.file, replace(self._walk, skipped=set(self._step_groups)))
        found[""].attributes.pop(STEP_GROUPS, None)
        return found

    def _merged(self, own: Entry, beside: Entry, group: str) -> Entry:
        shared = own.attributes.keys() & beside.attributes.keys()
        differing = [n for n in shared if repr(own.attributes[n]) != repr(beside.attributes[n])]
        is_array = own.dataset is not None or beside.dataset is not None
        if (differing or is_array) and (not own.path or self._is_wanted(own.path)):
            what = (
                f"/{own.path}" if is_array else f"the attribute {min(differing)!r} of /{own.path}"
            )
            raise ValueError(
                f"{self.file.filename} has {what} both in {group} and beside the steps, and the "
                "copy would hold only one: rename the other"
            )
        return own.with_attributes({n: v for n, v in beside.attributes.items() if n not in shared})
