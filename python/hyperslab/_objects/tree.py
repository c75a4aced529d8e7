"""Walking a file's tree, past links that lead nowhere and members that cannot be opened."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from hyperslab._base.errors import Error
from hyperslab._base.paths import as_text, join, relative
from hyperslab._base.text import (
    bytes_text,
    decoded,
    natural_order,
    steps_text,
    type_text,
    value_text,
)
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group import Group


class Member(NamedTuple):
    path: str
    name: str
    #: A `Group`, a `Dataset`, HDF5's named type, or None if it was not or cannot be opened.
    item: Any
    #: h5py's `SoftLink` or `ExternalLink`.
    link: Any = None
    error: Exception | None = None

    @property
    def is_external(self) -> bool:
        return hasattr(self.link, "filename")

    @property
    def target(self) -> str | None:
        """Where its link points."""
        if self.link is None:
            return None
        file = f"{decoded(self.link.filename)}:" if self.is_external else ""
        return file + decoded(self.link.path)


def names_in(group: Group) -> list[str]:
    return sorted(map(as_text, group), key=natural_order)


def link_of(group: Group, name: str) -> Any:
    base, path = group._resolve(name)
    return base._node.link(path) if path else None


def member_at(root: Group, path: str) -> Member:
    """What a path leads to. Below an external link, its own name is that in the linked file."""
    item, path = root[path], join("/", relative(path))
    return Member(path, path, item)


def member_of(group: Group, name: str, *, open_links: bool = True, base: str = "") -> Member:
    """`base` is the path by which the group was reached, if that is not its name."""
    path, link = join(base or group._name, name), None
    try:
        link = link_of(group, name)
        return Member(path, name, group[name] if open_links or link is None else None, link)
    except (Error, OSError, KeyError) as error:
        return Member(path, name, None, link, error)


def walk(top: Group | Member, *, enter_external: bool = False) -> Iterator[tuple[int, Member]]:
    """`top` and all below it with their depths, parents first. No group is entered twice."""
    entered: set[Group] = set()
    pending = [iter([top if isinstance(top, Member) else Member(top._name, top._name, top)])]
    while pending:
        member = next(pending[-1], None)
        if member is None:
            pending.pop()
            continue
        depth, group = len(pending) - 1, member.item
        may_enter = member.link is None or (enter_external and member.is_external)
        if isinstance(group, Group) and may_enter and group not in entered:
            entered.add(group)
            try:
                pending.append(members_of(group, member.path))
            except (Error, OSError) as error:
                member = member._replace(error=error)
        yield depth, member


def members_of(group: Group, base: str = "") -> Iterator[Member]:
    return (member_of(group, name, base=base) for name in names_in(group))


def attributes_of(item: Any, without: Container[str] = ()) -> dict[str, Any]:
    """All attributes. One that cannot be read has its exception for a value."""
    values = {}
    for name in map(as_text, attrs := item.attrs):
        try:
            if name not in without:
                values[name] = attrs[name]
        except (Error, OSError, TypeError) as error:
            values[name] = error
    return values


def attribute_text(value: Any) -> str:
    return value_text(value) if not isinstance(value, Exception) else f"(unreadable: {value})"


def shape_text(dataset: Dataset) -> str:
    if dataset.shape is None:
        return "local array" if dataset._node.is_local else "no cells"
    return str(dataset.shape) if dataset.shape else "scalar"


def codec_of(dataset: Dataset) -> str | None:
    """h5py's `compression` is "unknown" for plugins."""
    blocks = dataset.blocks if dataset.compression == "unknown" else ()
    return blocks[0].codec if blocks else dataset.compression


def summary(dataset: Dataset) -> list[str]:
    """The type, shape, size, steps and codec, each empty where there is nothing to say."""
    return [
        type_text(dataset.dtype),
        shape_text(dataset),
        bytes_text(dataset.nbytes) if dataset.shape else "",
        steps_text(dataset.steps) if len(dataset.file.steps) > 1 else "",
        codec_of(dataset) or "",
    ]
