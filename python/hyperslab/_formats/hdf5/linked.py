"""The files that external links lead to from one file, and from those in turn."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from hyperslab._base.real_h5py import h5py
from hyperslab._formats.hdf5.h5py_calls import decode, encode

if TYPE_CHECKING:
    from hyperslab._formats.hdf5.h5py_store import H5pyStore

#: HDF5's own limit on the links that one path may pass.
MAX_LINKS = 16


class LinkedFiles:
    """One store per file, so that a circle of links ends. Each is open while it is in use, and at
    most until the first is closed."""

    def __init__(self, first: H5pyStore) -> None:
        self._stores = WeakValueDictionary({"": first})
        self._kept: set[H5pyStore] = set()
        self._resolve = os.path.realpath if first.filesystem is None else os.path.normpath

    def store_of(self, name: str, open: Callable[[str], H5pyStore]) -> H5pyStore:
        path, first = self._resolve(name), self._stores.get("")
        if first is not None and first.has_path and self._resolve(first.path) == path:
            return first
        store = self._stores.get(path)
        if store is None or store.is_closed:
            store = self._stores[path] = open(name)
            store.linked, store.is_linked = self, True
        return store

    def stores(self, *, with_first: bool = False) -> list[H5pyStore]:
        found = self._stores.values()
        return [store for store in found if (with_first or store.is_linked) and not store.is_closed]

    def keep(self, store: H5pyStore) -> None:
        self._kept.add(store)

    def close(self, closed: H5pyStore) -> None:
        """Told of each store that closes."""
        if not closed.is_linked:
            with ExitStack() as closing:
                closing.callback(self._kept.clear)
                for store in self.stores():
                    closing.callback(store.close)


def open_in_filesystem(store: H5pyStore, start: Any, path: str) -> Any:
    """h5py's identifier at a path, or None. HDF5 would follow external links to the local disk."""
    library, here, names, links = h5py(), start, path.split("/")[::-1], 0
    if path.startswith("/"):
        here = store.file["/"].id
    while names:
        if (name := encode(names.pop())) in (b"", b"."):
            continue
        if not isinstance(here, library.h5g.GroupID) or not here.links.exists(name):
            return None
        kind = here.links.get_info(name).type
        if kind == library.h5l.TYPE_HARD:
            here = library.h5o.open(here, name)
            continue
        target, links = here.links.get_val(name), links + 1
        if kind == library.h5l.TYPE_EXTERNAL:
            linked, target = store.linked_beside(decode(target[0])), b"/" + target[1]
            if linked is None:
                return None
            store = linked
        if links > MAX_LINKS:
            return None
        here = store.file["/"].id if target.startswith(b"/") else here
        names += decode(target).split("/")[::-1]
    return here
