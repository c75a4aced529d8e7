"""What is to be copied, step by step."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from typing import Any, NamedTuple

from hyperslab._cli.choice import is_named
from hyperslab._cli.convert import npz_attributes
from hyperslab._dataset import Dataset
from hyperslab._errors import warn
from hyperslab._file import File
from hyperslab._group import Group
from hyperslab._text import decoded
from hyperslab._tree import Member, attributes_of, is_netcdf_dimension, members_of, walk

#: On the root of a file whose groups step0, step1, ... are steps. Its value is a version.
STEP_GROUPS = "hyperslab_step_groups"


class Entry(NamedTuple):
    #: From the root of its step, without a leading slash.
    path: str
    #: None for a group or a link.
    dataset: Dataset | None
    attributes: dict[str, Any]
    link: Any = None


class Source:
    def __init__(self, file: File, options: Namespace, format: str) -> None:
        self._file = file
        self._wanted: list[str] = options.dataset
        self._unwanted: list[str] = options.exclude
        self._keeps_links = format == "hdf5" and not (self._wanted or self._unwanted)
        self._saved = npz_attributes.load(file) if file.format == "npz" else {}
        #: The root group of each step.
        self.steps = self._find_steps(format.startswith("bp"))
        if options.step is not None:
            if len(self.steps) == 1 or file.format.startswith("bp"):
                self.steps = [file.steps[options.step]]
            elif -len(self.steps) <= options.step < len(self.steps):
                self.steps = [self.steps[options.step]]
            else:
                raise IndexError(f"{file.filename} has no group step{options.step}")

    def _find_steps(self, into_steps: bool) -> list[Group]:
        file = self._file
        if not file.steps:
            raise ValueError(f"{file.filename} has no finished step")
        if version := self._attributes(file).get(STEP_GROUPS):
            if version != 1:
                raise ValueError(f"{file.filename} needs a later hyperslab: see its {STEP_GROUPS}")
            numbers = (name.removeprefix("step") for name in file)
            count = max((int(number) for number in numbers if number.isdecimal()), default=0) + 1
            return [file[f"step{step}"] for step in range(count)]
        if not into_steps and decoded(file.attrs.get("iterationEncoding")) == "groupBased":
            members = (member.item for _, member in walk(file))
            if all(len(item.steps) == 1 for item in members if isinstance(item, Dataset)):
                return [file]  # openPMD has given each iteration a group of its own.
        return list(file.steps)

    def _attributes(self, item: Group | Dataset) -> dict[str, Any]:
        return attributes_of(item) | self._saved.get(item.name.strip("/"), {})

    def entries(self, root: Group) -> list[Entry]:
        """Parents come first. The groups above a chosen dataset are chosen too."""
        found = {entry.path: entry for entry in self._all_entries(root, "", [root])}
        prefix = f"{root.name.strip('/')}/".lstrip("/")
        for path, attributes in self._saved.items():  # An archive has no empty groups.
            if path.startswith(prefix) and self._is_chosen(inner := path.removeprefix(prefix)):
                found.setdefault(inner, Entry(inner, None, attributes))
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

    def _all_entries(self, top: Group, base: str, above: list[Group]) -> Iterator[Entry]:
        """A group with several names is copied under each, unless it would contain itself."""
        yield Entry(base, None, self._attributes(top))
        for member in members_of(top):
            path, item = f"{base}/{member.name}".lstrip("/"), member.item
            if self._keeps_links and member.link is not None and not member.is_external:
                yield Entry(path, None, {}, member.link)
            elif isinstance(item, Group) and item not in above:
                yield from self._all_entries(item, path, [*above, item])
            elif not self._is_chosen(path) or path == npz_attributes.MEMBER:
                continue
            elif isinstance(item, Dataset):
                if not is_netcdf_dimension(item):
                    yield Entry(path, item, self._attributes(item))
            else:
                self._leave_out(member)

    def _leave_out(self, member: Member) -> None:
        if member.error is not None and (member.link is None or member.is_external):
            raise member.error
        reason = "a link that leads nowhere" if member.error else "a named type"
        if isinstance(member.item, Group):
            reason = "a link to a group above it"
        if self._file.comm is None or self._file.comm.rank == 0:
            warn(f"{self._file.filename}: {member.path} is left out: it is {reason}", UserWarning)
