"""The files that external links lead to from one file, and from those in turn."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

if TYPE_CHECKING:
    from hyperslab._formats.hdf5.h5py_store import H5pyStore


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

    def stores(self) -> list[H5pyStore]:
        return [store for store in self._stores.values() if store.is_linked and not store.is_closed]

    def keep(self, store: H5pyStore) -> None:
        self._kept.add(store)

    def close(self, closed: H5pyStore) -> None:
        """Told of each store that closes."""
        if not closed.is_linked:
            with ExitStack() as closing:
                closing.callback(self._kept.clear)
                for store in self.stores():
                    closing.callback(store.close)
