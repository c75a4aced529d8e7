"""Groups that h5py finds."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from typing import Any

from hyperslab._base.errors import CorruptFileError
from hyperslab._base.paths import MAX_LINKS
from hyperslab._base.real_h5py import h5py
from hyperslab._engine.nodes import GroupNode, Node
from hyperslab._formats.hdf5.h5py_calls import decode, encode
from hyperslab._formats.hdf5.h5py_node import H5pyNode


class BrokenLinkError(CorruptFileError, KeyError):
    """An external link leads nowhere. Code written for h5py expects a KeyError."""


class H5pyGroup(H5pyNode, GroupNode):
    def _make_object(self) -> Any:
        return h5py().Group(self.id)

    def names(self) -> Sequence[str]:
        with self.reading():
            return [decode(name) for name in self.id]

    def count(self) -> int:
        with self.reading():
            return len(self.id)

    def find(self, path: str) -> Node | None:
        if "\0" in path:
            return None
        with self.reading():
            identifier = self._open(path)
            if identifier is None:
                self._raise_unless_absent(path, MAX_LINKS)
                return None
            return self.store.wrap(identifier, f"{self.path}/{path}")

    def contains(self, path: str) -> bool:
        with self.reading():
            return self._holder(path) is not None

    def link(self, path: str) -> Any:
        with self.reading():
            holder = self._holder(path)
            name = encode(posixpath.basename(path))
            if holder is None or name == b".":
                return None
            library = h5py()
            kind = holder.links.get_info(name).type
            if kind == library.h5l.TYPE_SOFT:
                return library.SoftLink(decode(holder.links.get_val(name)))
            if kind == library.h5l.TYPE_EXTERNAL:
                file, target = holder.links.get_val(name)
                return library.ExternalLink(file, decode(target))
            return None

    def dereference(self, reference: Any) -> tuple[str, Node]:
        return self.store.dereference(reference)

    def _open(self, path: str) -> Any:
        """The identifier at a path, or None: HDF5's errors do not tell absence from damage."""
        try:
            return h5py().h5o.open(self.id, encode(path))
        except (KeyError, RuntimeError, ValueError):
            return None

    def _holder(self, path: str) -> Any:
        """The identifier of the group that has the path's last link, if that exists."""
        parent, name = posixpath.split(path)
        holder = self._open(parent) if parent else self.id
        if "\0" in path or not isinstance(holder, h5py().h5g.GroupID):
            return None
        return holder if name == "." or holder.links.exists(encode(name)) else None

    def _raise_unless_absent(self, path: str, links_left: int) -> None:
        """For a path that does not open: raise if the cause is damage or a missing file."""
        while (parent := posixpath.dirname(path)).strip("/") and self._open(parent) is None:
            path = parent
        if self._holder(path) is None:
            return
        link = self.link(path)
        if link is None:
            h5py().h5o.open(self.id, encode(path))  # fails again, with HDF5's reason
        elif isinstance(link, h5py().ExternalLink):
            raise BrokenLinkError(
                f"{self.store.name}: {posixpath.join(self.path or '/', path)} links to "
                f"{link.path} in the file {link.filename}, which is missing, unreadable or has no "
                f"such object"
            )
        elif links_left:
            self._raise_unless_absent(posixpath.join(parent, link.path), links_left - 1)
