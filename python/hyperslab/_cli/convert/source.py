"""What is to be copied, step by step."""

from __future__ import annotations

import re
from argparse import Namespace
from dataclasses import replace

import numpy as np

from hyperslab._base.text import decoded
from hyperslab._cli import steps
from hyperslab._cli.choice import is_named
from hyperslab._engine.format import Format
from hyperslab._objects.copying.entries import Entry, Walk
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.group import Group
from hyperslab._objects.tree import walk

#: On the root of a file whose groups step0, step1, ... are steps. Its value is a version.
STEP_GROUPS = "hyperslab_step_groups"
_STEP_GROUP = re.compile(r"step(0|[1-9][0-9]*)")


class Source:
    def __init__(self, file: File, options: Namespace, format: Format) -> None:
        if not file.steps:
            raise ValueError(f"{file.filename} has no finished step")
        self._file = file
        self._has_steps = format.has_steps
        self._wanted: list[str] = options.dataset
        self._unwanted: list[str] = options.exclude
        self._saved = file._format.load_saved_attributes(file._store)
        self._step_groups = self._find_step_groups()
        #: The root group of each step, or the name of its group.
        self._steps: list[Group | str] = [*self._step_groups]
        if not self._step_groups:
            picked = steps.chosen(file, options)
            self._steps += (
                self._roots(format) if picked is None else map(file.steps.__getitem__, picked)
            )
        elif picked := steps.pick(file.filename, range(len(self._steps)), options):
            self._steps = [self._steps[step] for step in picked]
        self.step_count = len(self._steps)
        #: The copy has a group for each step.
        self.in_groups = self.step_count > 1 and not (format.has_steps or format.holds_one_array)
        keeps_paths = self.in_groups == bool(self._step_groups)
        self._walk = Walk(
            keeps_links=format.has_links and keeps_paths and not (self._wanted or self._unwanted),
            is_chosen=self._is_chosen,
            skipped=file._format.saving_members,
            is_quiet=file.comm is not None and file.comm.rank > 0,
        )

    def _find_step_groups(self) -> list[str]:
        file = self._file
        version = self._saved.get("", file.attrs).get(STEP_GROUPS)
        if version is None or len(file.steps) > 1:
            return []
        if not np.array_equal(version, 1):
            raise ValueError(f"{file.filename} needs a later hyperslab: see its {STEP_GROUPS}")
        names = filter(_STEP_GROUP.fullmatch, {*file, *self._saved})
        found = {name for name in names if name not in file or isinstance(file[name], Group)}
        expected = [f"step{step}" for step in range(len(found))]
        if missing := [name for name in expected if name not in found]:
            raise KeyError(f"{file.filename} has groups for later steps, but no {missing[0]}")
        return expected

    def _roots(self, format: Format) -> list[Group]:
        file = self._file
        is_group_based = decoded(file.attrs.get("iterationEncoding")) == "groupBased"
        if is_group_based and not (format.has_steps or file._store.is_series):
            members = (member.item for _, member in walk(file))
            if all(len(item.steps) == 1 for item in members if isinstance(item, Dataset)):
                return [file]  # openPMD has given each iteration a group of its own.
        return file.steps[:]  # A loop would go past a damaged file.

    def entries(self, step: int) -> list[Entry]:
        """Parents come first. Without groups for steps, what lay beside those joins the first."""
        root = self._steps[step]
        if isinstance(root, Group):
            return self._chosen(self._numbered(self._listed(root, "", self._walk), root))
        found = self._listed(self._file.get(root), root, self._walk)
        if step == 0 and not self.in_groups:
            for path, entry in self._beside_steps().items():
                found[path] = self._merged(found[path], entry, root) if path in found else entry
        return self._chosen(found)

    def _numbered(self, found: dict[str, Entry], root: Group) -> dict[str, Entry]:
        """The steps of an openPMD series are copied as a variable-based series has them."""
        if self._file._store.is_series and "openPMD" in root.attrs and "data" in found:
            found[""].attributes["iterationEncoding"] = np.bytes_("variableBased")
            found["data"].attributes["snapshot"] = np.array([root.iteration], np.uint64)
            if self._has_steps:
                return {
                    path: entry for path, entry in found.items() if not self._is_stand_in(entry)
                }
        return found

    def _is_stand_in(self, entry: Entry) -> bool:
        """A constant without cells, for an array of other steps. One name cannot be both in BP."""
        is_empty = entry.dataset is None and 0 in np.ravel(entry.attributes.get("shape", ()))
        return is_empty and isinstance(self._file[entry.path], Dataset)

    def root_entries(self) -> list[Entry]:
        """What a copy that is `in_groups` has beside them."""
        found = self._beside_steps() if self._step_groups else {"": Entry("", None, {})}
        found[""].attributes[STEP_GROUPS] = 1
        return self._chosen(found)

    def _beside_steps(self) -> dict[str, Entry]:
        skipped = {*self._walk.skipped, *self._step_groups}
        found = self._listed(self._file, "", replace(self._walk, skipped=skipped))
        del found[""].attributes[STEP_GROUPS]
        return found

    def _merged(self, own: Entry, beside: Entry, group: str) -> Entry:
        shared = own.attributes.keys() & beside.attributes.keys()
        differing = [n for n in shared if repr(own.attributes[n]) != repr(beside.attributes[n])]
        is_array = own.dataset is not None or beside.dataset is not None
        if (differing or is_array) and (not own.path or self._is_chosen(own.path)):
            what = (
                f"/{own.path}" if is_array else f"the attribute {min(differing)!r} of /{own.path}"
            )
            raise ValueError(
                f"{self._file.filename} has {what} both in {group} and beside the steps, and the "
                "copy would hold only one: rename the other"
            )
        return own._replace(attributes=beside.attributes | own.attributes)

    def _listed(self, top: Group | None, name: str, walk: Walk) -> dict[str, Entry]:
        """With what an archive has saved: its attributes, and its empty groups."""
        found = {} if top is None else {entry.path: entry for entry in walk.entries(top)}
        for saved_path, attributes in self._saved.items():
            if f"{saved_path}/".startswith(f"{name}/".lstrip("/")):
                path = saved_path.removeprefix(name).lstrip("/")
                is_skipped = path.partition("/")[0] in walk.skipped
                if path in found or (self._is_chosen(path) and not is_skipped):
                    found.setdefault(path, Entry(path, None, {})).attributes.update(attributes)
        return {"": Entry("", None, {})} | found

    def _chosen(self, found: dict[str, Entry]) -> list[Entry]:
        """The groups above a chosen dataset are chosen too."""
        needed = {""}
        for path in filter(self._is_chosen, found):
            while path not in needed:
                needed.add(path)
                path = path.rpartition("/")[0]
        return [entry for path, entry in found.items() if path in needed]

    def _is_chosen(self, path: str) -> bool:
        return is_named(path, self._wanted) and not (
            self._unwanted and is_named(path, self._unwanted)
        )
