"""The paths of the objects that references point to."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from hyperslab._base.real_h5py import h5py
from hyperslab._formats.hdf5.h5py_calls import address_of, leads_to


class ObjectPaths:
    """HDF5 searches the file anew for each path. Once that repeats, one search finds them all."""

    def __init__(self) -> None:
        self._by_address: dict[int, bytes] = {}
        self._searches = 0
        self._next_listing = 4

    def of(self, target: Any, file: Any, *, may_change: bool) -> bytes | None:
        """Both are h5py's low-level identifiers. None for an object without a name."""
        if self._searches >= self._next_listing:
            # Ever more rarely, since a writer's new objects are in no listing.
            self._next_listing *= 4
            self._by_address = _list_paths(file)
        path = self._by_address.get(address_of(target))
        if path and (not may_change or leads_to(file, path, target)):
            return path
        self._searches += 1
        found: bytes | None = h5py().h5i.get_name(target)
        return found


def _list_paths(file: Any) -> dict[int, bytes]:
    """Of several paths to an object, the one that HDF5's own search meets first."""
    library = h5py()
    root = library.h5o.open(file, b"/")
    paths = {address_of(root): b"/"}

    def add(path: bytes, link: Any) -> None:
        if link.type == library.h5l.TYPE_HARD:
            paths.setdefault(link.u, b"/" + path)

    # Damage elsewhere in the file spoils no reference.
    with suppress(KeyError, OSError, RuntimeError, ValueError):
        root.links.visit(add, info=True, order=library.h5.ITER_NATIVE)
    return paths
