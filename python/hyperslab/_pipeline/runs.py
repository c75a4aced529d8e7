"""Which datasets `fn.readers.dataset` reads together: those of one file, or one member of it."""

from __future__ import annotations

import fnmatch
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.group import Group
from hyperslab._series.globs import has_glob, runs_matching

#: The names that a pattern left open.
_Key = tuple[str, ...]


@dataclass(frozen=True)
class Run:
    label: str
    #: One for each of the reader's names.
    datasets: Sequence[Dataset]


def open_groups(files: Any) -> list[Group]:
    groups: list[Group] = []
    for item in [files] if isinstance(files, str | bytes | os.PathLike | Group) else files:
        if isinstance(item, Group):
            groups.append(item)
        elif isinstance(item, str | bytes | os.PathLike):
            groups += map(File, runs_matching(os.fsdecode(item)))
        else:
            groups.append(File(item))
    if not groups:
        raise ValueError("the list of files is empty")
    return groups


def runs_in(
    group: Group, names: Sequence[str], constant: Sequence[bool], *, members: bool
) -> list[Run]:
    """With `members`, every name is a pattern, and a group stands for all that is below it."""
    file = group.file.filename
    if not members and not any(has_glob(name) and name not in group for name in names):
        label = file if group.name == "/" else f"{file}: {group.name}"
        return [Run(label, _named_datasets(group, names))]
    lead = constant.index(False)
    found = [_members_of(group, name) for name in names]
    columns = []
    for name, own, is_constant in zip(names, found, constant, strict=True):
        shared = _shared_by(found[lead], own) if is_constant else None
        if shared is None and (problem := _mismatch([*found[lead]], [*own])):
            raise ValueError(
                f"{group._label}: the members of {names[lead]!r} and {name!r} do not pair up: "
                f"{problem}"
            )
        columns.append(shared or list(own.values()))
    return [Run(f"{file}: {row[lead].name}", row) for row in zip(*columns, strict=True)]


def _named_datasets(group: Group, names: Sequence[str]) -> list[Dataset]:
    items = [group[name] for name in names]
    for item in items:
        if not isinstance(item, Dataset):
            raise ValueError(f"{item._label} is a group; sample='member' reads its members")
    return items


def _members_of(group: Group, pattern: str) -> dict[_Key, Dataset]:
    start = group["/"] if pattern.startswith("/") else group
    members = dict(_members(start, [part for part in pattern.split("/") if part], (), ()))
    if not members:
        raise ValueError(f"{group._label} has no dataset at or below {pattern!r}")
    return members


def _members(
    item: Any, parts: Sequence[str], key: _Key, above: tuple[Group, ...]
) -> Iterator[tuple[_Key, Dataset]]:
    """The datasets at or below a pattern."""
    if isinstance(item, Dataset):
        if not parts:
            yield key, item
    elif isinstance(item, Group) and (parts or item not in above):
        part = parts[0] if parts else "*"
        if not has_glob(part):
            if part in item:
                yield from _members(item[part], parts[1:], key, (*above, item))
            return
        for name in sorted(fnmatch.filter(item, part)):
            yield from _members(item[name], parts[1:], (*key, name), (*above, item))


def _shared_by(
    members: dict[_Key, Dataset], constants: dict[_Key, Dataset]
) -> list[Dataset] | None:
    """For each member, the constant whose key begins its own, if all have one."""
    depth = len(next(iter(constants)))
    if any(key[:depth] not in constants for key in members):
        return None
    return [constants[key[:depth]] for key in members]


def _mismatch(first: list[_Key], second: list[_Key]) -> str | None:
    if len(first) != len(second):
        return f"there are {len(first)} and {len(second)}"
    # Names that have nothing in common cannot be checked; ones that have must line up.
    for depth in range(1, max(map(len, first)) + 1):
        ours, theirs = (["/".join(key[:depth]) for key in keys] for keys in (first, second))
        if ours != theirs and not set(ours).isdisjoint(theirs):
            a, b = next((a, b) for a, b in zip(ours, theirs, strict=True) if a != b)
            return f"{a!r} would go with {b!r}"
    return None
