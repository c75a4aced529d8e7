"""The groups and datasets of a draft: what is committed, with one rank's changes on top."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from hyperslab._base.errors import Error, UnsupportedError
from hyperslab._base.paths import ANONYMOUS, MAX_LINKS, join, relative
from hyperslab._engine.nodes import DatasetNode, GroupNode
from hyperslab._writing.target import Changes, DatasetSpec

if TYPE_CHECKING:
    from hyperslab._writing.patches import Patches
    from hyperslab._writing.target import Target
    from hyperslab._writing.values import Shape


class NameTakenError(Error, ValueError, OSError, TypeError):
    """h5py raises one of these, depending on the call."""


class Entry:
    """By itself, something stored that a draft cannot change, such as a link that leads nowhere."""

    def __init__(self, path: str, *, stored: bool) -> None:
        self.path = path
        self.stored = stored
        self.deleted = False
        #: No path leads to it yet, so it is part of no commit.
        self.is_anonymous = False
        #: It was made since the last commit. With steps, a stored name can be made again.
        self.declared = not stored
        #: None until they are needed.
        self.stored_attributes: dict[str, Any] | None = None if stored else {}
        self.new_attributes: dict[str, Any] = {}
        #: Those that this writer has committed, as the target got them, with their types.
        self.committed_attributes: dict[str, Any] = {}


class GroupEntry(Entry):
    def __init__(self, path: str, *, stored: bool) -> None:
        super().__init__(path, stored=stored)
        self.options: Mapping[str, Any] = {}
        #: None until they are needed, and so is each stored member.
        self.members: dict[str, Entry | None] | None = None if stored else {}


class DatasetEntry(Entry):
    def __init__(self, path: str, spec: DatasetSpec, *, stored: bool) -> None:
        super().__init__(path, stored=stored)
        self.spec = spec
        #: None unless the dataset is part of the next commit.
        self.patches: Patches | None = None
        #: It was made from data, as all ranks may have done alike.
        self.from_data = False
        #: With patches: how much of the committed dataset shows through where they leave a gap.
        self.earlier_shape: Shape | None = None


class LinkEntry(Entry):
    def __init__(self, path: str, link: Any, *, stored: bool) -> None:
        super().__init__(path, stored=stored)
        self.link = link


class Tree:
    def __init__(self, target: Target) -> None:
        self._target = target
        self.root = GroupEntry("", stored=target.existed)
        self.root.stored, self.root.declared = True, False
        #: An ordered set of the entries that the next commit must look at.
        self.changed: dict[Entry, None] = {}
        self._deleted: list[str] = []
        self.has_copy = False

    def label(self, path: str) -> str:
        return f"{self._target.request.name}: /{path}"

    def members(self, group: GroupEntry) -> dict[str, Entry | None]:
        if group.members is None:
            group.members = dict.fromkeys(self._target.stored_names(group.path))
        return group.members

    def member(self, group: GroupEntry, name: str) -> Entry | None:
        members = self.members(group)
        if name in members and members[name] is None:
            members[name] = self._load(group.path, name)
        return members.get(name)

    def _load(self, parent: str, name: str) -> Entry:
        path = join(parent, name)
        if (link := self._target.stored_link(path)) is not None:
            return LinkEntry(path, link, stored=True)
        node = self._target.stored(path)
        if isinstance(node, GroupNode):
            return GroupEntry(path, stored=True)
        spec = self._target.stored_spec(path, node) if isinstance(node, DatasetNode) else None
        return Entry(path, stored=True) if spec is None else DatasetEntry(path, spec, stored=True)

    def find(self, group: GroupEntry, path: str, links_left: int = MAX_LINKS) -> Entry | None:
        """Soft links are followed. An external link is returned, if it is the last part."""
        entry: Entry | None = group
        for name in filter(None, path.split("/")):
            if not isinstance(entry, GroupEntry):
                return None
            holder, entry = entry, self.member(entry, name)
            if isinstance(entry, LinkEntry) and not hasattr(entry.link, "filename"):
                base = self.root if entry.link.path.startswith("/") else holder
                target = relative(entry.link.path)
                entry = self.find(base, target, links_left - 1) if links_left else None
        return entry

    def holder(self, group: GroupEntry, path: str) -> tuple[GroupEntry | None, str]:
        """The group that has or would have the last part of a path, and that part."""
        parent, _, name = path.rpartition("/")
        found = self.find(group, parent)
        return found if isinstance(found, GroupEntry) else None, name

    def check_free(self, group: GroupEntry, path: str, kind: type[Entry]) -> Entry | None:
        """Raise unless a `kind` can be made at a path. Returns the one of an earlier step."""
        label = self.label(join(group.path, path))
        if not path:
            raise NameTakenError(f"{label} already exists")
        self._target.check_name(label, join(group.path, path))
        entry: Entry | None = group
        for name in path.split("/"):
            if not isinstance(entry, GroupEntry):
                raise NameTakenError(f"{label} cannot be made: what would hold it is no group")
            if name not in self.members(entry):
                return None
            last, entry = self.member(entry, name), self.find(entry, name)
        if isinstance(last, LinkEntry) or kind is LinkEntry:
            if type(last) is not kind or last.declared or not self._target.has_steps:
                raise NameTakenError(f"{label} already exists")
            return last
        in_use = isinstance(entry, DatasetEntry) and entry.patches is not None
        if entry is None or not self._target.has_steps or entry.declared or in_use:
            raise NameTakenError(f"{label} already exists")
        if type(entry) is not kind and not (self._target.lists_groups and self._is_leaf(entry)):
            raise NameTakenError(f"{label} already exists")
        return entry

    def _is_leaf(self, entry: Entry) -> bool:
        return not self.members(entry) if isinstance(entry, GroupEntry) else True

    def succeed(self, earlier: Entry | None, entry: Entry) -> None:
        """Let an entry of another kind take over the attributes of the one that it replaces."""
        if earlier is not None:
            entry.stored_attributes = self.stored_attributes(earlier)
            entry.new_attributes = earlier.new_attributes
            entry.committed_attributes = earlier.committed_attributes
            self._forget(earlier)

    def insert(self, group: GroupEntry, path: str, entry: Entry) -> None:
        """Put an entry at a free path, and make the groups above it."""
        *parents, name = path.split("/")
        for parent in parents:
            if parent not in self.members(group):
                self.insert(group, parent, GroupEntry("", stored=False))
            above = self.find(group, parent)
            assert isinstance(above, GroupEntry)
            group = above
        self.members(group)[name] = entry
        self._place(entry, join(group.path, name), group.is_anonymous)

    def _place(self, entry: Entry, path: str, is_anonymous: bool) -> None:
        entry.path, entry.is_anonymous = path, is_anonymous
        self.changed[entry] = None
        for name, member in _loaded_members(entry):
            self._place(member, join(path, name), is_anonymous)

    def place_for(self, group: GroupEntry, path: str | None) -> tuple[GroupEntry, str]:
        """Where a new entry goes. One without a path gets a group that nothing leads to."""
        if path is not None:
            return group, path
        nowhere = GroupEntry("", stored=False)
        nowhere.is_anonymous = True
        return nowhere, ANONYMOUS

    def to_commit(self) -> list[Entry]:
        return [entry for entry in self.changed if not entry.is_anonymous]

    def _existing(self, group: GroupEntry, path: str, action: str) -> tuple[GroupEntry, str, Entry]:
        holder, name = self.holder(group, path)
        label = self.label(join(group.path, path))
        if holder is None or (entry := self.member(holder, name)) is None:
            raise _NoNameError(f"{label} does not exist, so it cannot be {action}")
        if entry.stored and self._target.has_steps:
            raise UnsupportedError(
                f"{label} cannot be {action}: it is part of a finished step, which BP never "
                "changes. Assign to the name to write it in the current step"
            )
        return holder, name, entry

    def delete(self, group: GroupEntry, path: str) -> None:
        holder, name, entry = self._existing(group, path, "deleted")
        del self.members(holder)[name]
        if entry.stored:
            self._deleted.append(entry.path)
        self._forget(entry)

    def _forget(self, entry: Entry) -> None:
        self.changed.pop(entry, None)
        entry.deleted = True
        for _, member in _loaded_members(entry):
            self._forget(member)

    def move(self, group: GroupEntry, path: str, new_group: GroupEntry, new_path: str) -> None:
        holder, name, entry = self._existing(group, path, "moved")
        label = self.label(entry.path)
        if entry.stored:
            raise UnsupportedError(
                f"{label} is stored already; open the file on one rank to move it"
            )
        if self.check_free(new_group, new_path, type(entry)) is not None:
            raise NameTakenError(f"{self.label(join(new_group.path, new_path))} already exists")
        if join(new_group.path, new_path).startswith(f"{entry.path}/"):
            raise ValueError(f"{label} cannot be moved into itself")
        del self.members(holder)[name]
        self.insert(new_group, new_path, entry)

    def name(self, entry: Entry, group: GroupEntry, path: str) -> None:
        """Put an anonymous entry at a path."""
        label = self.label(join(group.path, path))
        if entry.path != ANONYMOUS or group.is_anonymous:
            raise UnsupportedError(f"{label}: give the anonymous group above it a name first")
        if self.check_free(group, path, type(entry)) is not None:
            raise NameTakenError(f"{label} already exists")
        self.insert(group, path, entry)

    def stored_attributes(self, entry: Entry) -> dict[str, Any]:
        if entry.stored_attributes is None:
            node = self._target.stored(entry.path)
            entry.stored_attributes = {} if node is None else dict(node.attributes())
        return entry.stored_attributes

    def changes(self) -> Changes:
        changes = Changes(deleted=self._deleted, has_copy=self.has_copy and bool(self.changed))
        for entry in self.to_commit():
            if isinstance(entry, GroupEntry) and entry.declared:
                changes.groups[entry.path] = entry.options
            elif isinstance(entry, DatasetEntry) and entry.patches is not None:
                changes.datasets[entry.path] = entry.spec
            elif isinstance(entry, LinkEntry):
                changes.links[entry.path] = entry.link
            if entry.new_attributes:
                changes.attributes[entry.path] = entry.new_attributes
        return changes

    @property
    def has_changes(self) -> bool:
        return bool(self._deleted) or not all(entry.is_anonymous for entry in self.changed)

    def settle(self, agreed: Changes) -> None:
        """Replace this rank's changes by those of all ranks, which have been committed."""
        for anonymous in [entry for entry in self.changed if entry.is_anonymous]:
            self._forget(anonymous)  # Its cells go with the scratch file.
        for path in agreed.deleted:
            holder, name = self.holder(self.root, path)
            if holder and (entry := self.member(holder, name)) and entry.stored:
                self.delete(holder, name)
        for entry in [entry for entry in self.changed if not entry.stored]:
            kept = agreed.groups, agreed.datasets, agreed.links
            if not entry.deleted and not any(entry.path in paths for paths in kept):
                self.delete(self.root, entry.path)

        for path in agreed.groups:
            self._adopt(GroupEntry(path, stored=False))
        for path, link in agreed.links.items():
            self._adopt(LinkEntry(path, link, stored=False)).link = link
        for path, spec in agreed.datasets.items():
            if not self._target.has_steps:
                spec = replace(spec, stored_shape=spec.shape)
            self._adopt(DatasetEntry(path, spec, stored=False)).spec = spec
        for path, values in agreed.attributes.items():
            owner = self.find(self.root, path)
            assert owner is not None
            attributes = self.stored_attributes(owner)
            owner.committed_attributes.update(values)
            for name, value in values.items():
                if value is None:
                    attributes.pop(name, None)
                else:
                    attributes[name] = self._target.shown_attribute(value)

        for entry in self.changed:
            entry.stored, entry.declared, entry.new_attributes = True, False, {}
            if isinstance(entry, DatasetEntry):
                entry.patches, entry.from_data = None, False
        self.changed, self._deleted, self.has_copy = {}, [], False

    def _adopt(self, entry: Entry) -> Any:
        """This rank's entry at the same path, or else the given one."""
        holder, name = self.holder(self.root, entry.path)
        own = None if holder is None else self.member(holder, name)
        if type(own) is type(entry):
            return own
        self.succeed(own, entry)
        self.insert(self.root, entry.path, entry)
        return entry


class _NoNameError(Error, KeyError, ValueError):
    """h5py raises the one for `del` and the other for `move`."""


def _loaded_members(entry: Entry) -> Iterator[tuple[str, Entry]]:
    if isinstance(entry, GroupEntry):
        yield from ((name, member) for name, member in (entry.members or {}).items() if member)
