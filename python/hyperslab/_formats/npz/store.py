"""An open .npz archive, with the attributes and the empty groups that ``convert`` has put in it."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hyperslab._base.errors import Error
from hyperslab._base.policy import Policy
from hyperslab._engine.catalog import GROUP, CatalogStore
from hyperslab._engine.nodes import DatasetNode
from hyperslab._engine.reading import read_node
from hyperslab._formats.npz import attributes

if TYPE_CHECKING:
    from hyperslab._core import Catalog, Entry


class NpzStore(CatalogStore):
    def _take_up(self) -> None:
        super()._take_up()
        packed = self.catalog.comment()
        if self.catalog.kind(attributes.MEMBER, None) is not None:
            member = self.root(None).find(attributes.MEMBER)
            if isinstance(member, DatasetNode):
                packed = read_node(member, ..., None, Policy("raise", "last", None, 1)).tobytes()
        if packed:
            self.names = _SavedNames(self.name, self.catalog, packed)


class _SavedNames:
    """If what was saved is damaged, only asking for attributes fails."""

    def __init__(self, file: str, catalog: Catalog, packed: bytes) -> None:
        self._file = file
        self._catalog = catalog
        self._packed = packed

    @cached_property
    def _saved(self) -> dict[str, dict[str, Any]]:
        return attributes.load(self._file, self._packed)

    @cached_property
    def _members(self) -> dict[str, set[str]]:
        """Of each path that was saved or lies above one."""
        members: dict[str, set[str]] = {}
        with suppress(Error):
            for path in self._saved:
                members.setdefault(path, set())
                while path:
                    path, _, name = path.rpartition("/")
                    members.setdefault(path, set()).add(name)
        return members

    def find(self, path: str, step: int | None) -> Entry | None:
        entry = self._catalog.find(path, step)
        return (GROUP, 0, None, None, None) if entry is None and path in self._members else entry

    def kind(self, path: str, step: int | None) -> int | None:
        kind = self._catalog.kind(path, step)
        return GROUP if kind is None and path in self._members else kind

    def members(self, path: str, step: int | None) -> list[str]:
        is_stored = self._catalog.kind(path, step) is not None
        names = {
            *(self._catalog.members(path, step) if is_stored else ()),
            *self._members.get(path, ()),
        }
        return sorted(names if path else names - {attributes.MEMBER})

    def attributes(self, path: str, step: int | None) -> dict[str, Any]:
        return self._saved.get(path, {})
