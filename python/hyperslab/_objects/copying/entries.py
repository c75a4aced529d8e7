"""What is to be copied. Whatever is passed over without having been excluded gets a warning."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from hyperslab._base.errors import warn
from hyperslab._base.netcdf import is_netcdf_dimension
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group import Group
from hyperslab._objects.tree import Member, attributes_of, members_of


class Entry(NamedTuple):
    #: From the top of the copy, without a leading slash.
    path: str
    #: None for a group or a link.
    dataset: Dataset | None
    #: One that cannot be read has its exception for a value.
    attributes: dict[str, Any]
    link: Any = None


@dataclass(frozen=True)
class Walk:
    #: Of members to list; all if it is negative.
    levels: int = -1
    with_attrs: bool = True
    #: Soft links stay links, where they lead to the same place in the copy.
    keeps_links: bool = False
    is_chosen: Callable[[str], bool] = lambda path: True
    #: Members of the top that are not listed.
    skipped: Collection[str] = ()
    is_quiet: bool = False

    def entries(self, top: Group | Dataset) -> Iterator[Entry]:
        """Parents come first. All groups are listed, since they may hold something chosen."""
        if isinstance(top, Dataset):
            return iter([Entry("", top, self._attributes(top))])
        return self._below([top], "")

    def _attributes(self, item: Group | Dataset) -> dict[str, Any]:
        return attributes_of(item) if self.with_attrs else {}

    def _below(self, groups: list[Group], base: str) -> Iterator[Entry]:
        """A group with several names is copied under each, unless it would contain itself."""
        group = groups[-1]
        yield Entry(base, None, self._attributes(group))
        for member in members_of(group) if len(groups) != self.levels + 1 else ():
            path, item = f"{base}/{member.name}".lstrip("/"), member.item
            is_soft = member.link is not None and not member.is_external
            if path in self.skipped:
                continue
            if self.keeps_links and is_soft and group.file is groups[0].file:
                yield Entry(path, None, {}, member.link)
            elif isinstance(item, Group) and item not in groups:
                yield from self._below([*groups, item], path)
            elif not self.is_chosen(path):
                continue
            elif isinstance(item, Dataset) and not _is_bare_dimension(item):
                yield Entry(path, item, self._attributes(item))
            else:
                self._leave_out(group, member)

    def _leave_out(self, group: Group, member: Member) -> None:
        if member.error is not None and (member.link is None or member.is_external):
            raise member.error
        reason = "a link that leads nowhere" if member.error else "a named type"
        if isinstance(member.item, Group):
            reason = "a link to a group above it"
        elif isinstance(member.item, Dataset):
            reason = "a netCDF dimension, which has no values"
        if not self.is_quiet:
            warn(f"{group.file.filename}: {member.path} is left out: it is {reason}", UserWarning)


def _is_bare_dimension(dataset: Dataset) -> bool:
    return is_netcdf_dimension(dataset.attrs) and not dataset.blocks
