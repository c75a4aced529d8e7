"""What is to be copied. What no copy can hold is listed too, with the reason."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from hyperslab._base.netcdf import is_netcdf_dimension
from hyperslab._base.paths import as_text, join
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group import Group
from hyperslab._objects.tree import Member, attributes_of, member_of


class Entry(NamedTuple):
    #: From the top of the copy, without a leading slash.
    path: str
    #: A `Group`, a `Dataset` or h5py's named type. None for a link, and for a group that is new.
    item: Any
    #: One that cannot be read has its exception for a value.
    attributes: dict[str, Any]
    #: The attributes whose values are not the item's own.
    replaced: frozenset[str] = frozenset()
    link: Any = None
    #: The path of an earlier entry, if this is another name of that object.
    same_as: str | None = None
    #: Why it cannot be copied.
    fault: str | None = None

    @property
    def dataset(self) -> Dataset | None:
        return self.item if isinstance(self.item, Dataset) else None

    def is_within(self, group: str) -> bool:
        return _is_within(self.path, group)

    def moved(self, old: str, new: str) -> Entry:
        """With a group under another path, and the links that lead into it."""

        def move(path: str) -> str:
            rest = path.removeprefix(old).lstrip("/")
            return (join(new, rest) if rest else new) if _is_within(path, old) else path

        link = self.link
        if link is not None and old and as_text(link.path).startswith("/"):
            link = type(link)(f"/{move(as_text(link.path)[1:])}")
        same_as = None if self.same_as is None else move(self.same_as)
        return self._replace(path=move(self.path), link=link, same_as=same_as)

    def with_attributes(self, values: dict[str, Any]) -> Entry:
        return self._replace(
            attributes=self.attributes | values, replaced=self.replaced.union(values)
        )


def _is_within(path: str, group: str) -> bool:
    return not group or path == group or path.startswith(f"{group}/")


@dataclass(frozen=True)
class Walk:
    #: Of members to list; all if it is negative.
    levels: int = -1
    with_attrs: bool = True
    #: Soft links stay links, unless what they lead to is not copied.
    keeps_links: bool = False
    #: String attributes are listed as they were written, and not as they read.
    keeps_strings: bool = False
    #: The copy is a clone, which has hard links, named types and netCDF's dimensions.
    clones: bool = False
    #: For a member, or for an attribute by its owner's path and its name.
    is_excluded: Callable[[str], bool] = lambda path: False
    #: Whether a member will be copied if it is listed.
    is_wanted: Callable[[str], bool] = lambda path: True
    #: Paths that are not listed.
    skipped: Collection[str] = ()
    #: By a group's path, the names of all the members that are worth listing.
    only: Mapping[str, Collection[str]] | None = None

    def entries(self, top: Group | Dataset, base: str = "") -> Iterator[Entry]:
        """Parents come first, and members in their group's order. `base` is the top's path."""
        if isinstance(top, Dataset):
            return iter([self._entry(base, top)])
        return self._below([top], base, {top: base})

    def _entry(self, path: str, item: Any) -> Entry:
        values = attributes_of(item) if self.with_attrs else {}
        if self.keeps_strings and isinstance(item, Group | Dataset):
            values = {n: item.attrs._as_written(n, v) for n, v in values.items()}
        return Entry(
            path, item, {n: v for n, v in values.items() if not self.is_excluded(join(path, n))}
        )

    def _below(self, groups: list[Group], base: str, seen: dict[Any, str]) -> Iterator[Entry]:
        """Outside a clone, an object is copied under each name, unless it would contain itself."""
        group = groups[-1]
        yield self._entry(base, group)
        for name in self._names(group, base) if len(groups) != self.levels + 1 else ():
            path = join(base, name)
            if path in self.skipped or self.is_excluded(path):
                continue
            member = member_of(group, name)
            item, is_soft = member.item, member.link is not None and not member.is_external
            is_shareable = self.clones and item is not None and self.is_wanted(path)
            if is_soft and group.file is groups[0].file and self._keeps_link(base, member):
                yield Entry(path, None, {}, link=member.link)
            elif is_shareable and seen.setdefault(item, path) != path:
                yield Entry(path, None, {}, same_as=seen[item])
            elif isinstance(item, Group) and item not in groups:
                yield from self._below([*groups, item], path, seen)
            elif member.error is not None and not is_soft:
                if self.is_wanted(path):
                    raise member.error
            elif fault := self._fault(member):
                yield Entry(path, None, {}, fault=fault)
            else:
                yield self._entry(path, item)

    def _names(self, group: Group, base: str) -> Iterator[str]:
        if self.only is None:
            return map(as_text, group)
        return filter(group.__contains__, sorted(self.only.get(base, ())))

    def _keeps_link(self, base: str, member: Member) -> bool:
        target = posixpath.normpath(posixpath.join(f"/{base}", as_text(member.link.path)))[1:]
        is_copied = self.is_wanted(target) and not self.is_excluded(target)
        return self.keeps_links and (is_copied or member.error is not None)

    def _fault(self, member: Member) -> str | None:
        item = member.item
        if member.error is not None:
            return "a link that leads nowhere"
        if isinstance(item, Group):
            return "a link to a group above it"
        if self.clones:
            return None
        if not isinstance(item, Dataset):
            return "a named type"
        is_bare = is_netcdf_dimension(item.attrs) and not item.blocks
        return "a netCDF dimension, which has no values" if is_bare else None
