"""Groups that follow the soft links in a dataset's notes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hyperslab._base.paths import MAX_LINKS, join, relative
from hyperslab._base.real_h5py import h5py
from hyperslab._engine.catalog import CatalogGroup

if TYPE_CHECKING:
    from hyperslab._engine.nodes import Node
    from hyperslab._formats.bp.store import BpStore


class BpGroup(CatalogGroup):
    __slots__ = ()

    store: BpStore

    def _resolved(self, path: str) -> str | None:
        """From the root, and without links. None if they form a circle."""
        done, parts, links = self.path, path.split("/")[::-1], 0
        while parts:
            own = join(done, parts.pop())
            target = self.store.conventions.link(own, self.view)
            if target is None:
                done = own
            elif (links := links + 1) > MAX_LINKS:
                return None
            else:
                done = "" if target.startswith("/") else done
                parts += filter(None, relative(target).split("/")[::-1])
        return done

    def find(self, path: str) -> Node | None:
        if not self.store.conventions.has_links:
            return CatalogGroup.find(self, path)
        if (resolved := self._resolved(path)) is None:
            return None
        root: Any = self.store.root(self.view)
        return CatalogGroup.find(root, resolved) if resolved else root

    def contains(self, path: str) -> bool:
        if not self.store.conventions.has_links:
            return super().contains(path)
        return self.is_link(path) or self.find(path) is not None

    def link(self, path: str) -> Any:
        if not self.store.conventions.has_links:
            return None
        parent, _, name = path.rpartition("/")
        holder = self._resolved(parent) if parent else self.path
        target = (
            None if holder is None else self.store.conventions.link(join(holder, name), self.view)
        )
        return None if target is None else h5py().SoftLink(target)
