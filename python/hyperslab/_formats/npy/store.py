"""A .npy file as the one dataset ``data``, and an archive's members as a tree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import Error
from hyperslab._engine.nodes import DatasetNode, GroupNode, Node, OpenRequest, Store
from hyperslab._formats.npy.members import (
    Array,
    Location,
    Member,
    errors_naming,
    list_members,
    read_array,
    read_member,
)
from hyperslab._ranks import on_root

#: An array's header, why it cannot be read, or where to read it once it is needed.
_Entry = Array | Error | Member


class NumpyStore(Store):
    def __init__(self, request: OpenRequest) -> None:
        super().__init__(request)
        self.format = request.format
        size_bytes = _core.npy.watch(self.storage, self.path)
        if self.format == "npy":
            self.entries = on_root(request.comm, lambda: self._read_file(size_bytes))
        else:
            # Later reads are not collective, so other ranks need all headers now.
            read_headers = request.comm is not None
            self.entries = on_root(request.comm, lambda: self._list(size_bytes, read_headers))
        self.groups = _group_members(self.entries)
        self._datasets: dict[str, _Dataset] = {}
        if self.format == "npy":
            self.dataset("data").table()  # refuses pickled objects

    def _read_file(self, size_bytes: int) -> dict[str, _Entry]:
        with errors_naming(self.name):
            return {
                "data": read_array(self.storage, self.path, Location(0, size_bytes, size_bytes))
            }

    def _list(self, size_bytes: int, read_headers: bool) -> dict[str, _Entry]:
        with errors_naming(self.name):
            members = _name_members(list_members(self.path, size_bytes))
        if not read_headers:
            return dict(members)
        return {path: self._read_member(path, member) for path, member in members.items()}

    def _read_member(self, path: str, member: Member) -> Array | Error:
        try:
            with errors_naming(f"{self.name}: /{path}"):
                return read_member(self.storage, self.path, member)
        except Error as error:
            return error

    def root(self, step: int | None) -> GroupNode:
        return _Group(self, "")

    def dataset(self, path: str) -> _Dataset:
        if path not in self._datasets:
            entry = self.entries[path]
            array = self._read_member(path, entry) if isinstance(entry, Member) else entry
            if isinstance(array, Error):
                raise array
            self._datasets[path] = _Dataset(self, path, array)
        return self._datasets[path]


def _name_members(members: Sequence[Member]) -> dict[str, Member]:
    """Members by normalised path. Of two with one file name the later counts, as in NumPy."""
    by_file_name = {member.file_name: member for member in members}
    named: dict[str, Member] = {}
    clashing: list[tuple[str, Member]] = []
    for file_name, member in by_file_name.items():
        key = file_name.removesuffix(".npy")
        path = "/".join(part for part in key.split("/") if part not in ("", "."))
        if path and path == key and path not in named:
            named[path] = member
        else:
            clashing.append((path, member))
    for path, member in clashing:
        free, count = path, 1
        while not free or free in named:
            count += 1
            free = f"{path}~{count}"
        named[free] = member
    return named


def _group_members(entries: dict[str, _Entry]) -> dict[str, list[str]]:
    """The sorted names in each group. Where ``a`` is an array, ``a/b`` is listed beside it."""
    groups: dict[str, set[str]] = {"": set()}
    for path in entries:
        group, end = "", -1
        while (end := path.find("/", end + 1)) >= 0 and path[:end] not in entries:
            groups[group].add(path[len(group) : end].lstrip("/"))
            group = path[:end]
            groups.setdefault(group, set())
        groups[group].add(path[len(group) :].lstrip("/"))
    return {group: sorted(names) for group, names in groups.items()}


class _Group(GroupNode):
    __slots__ = ("_path", "store")
    store: NumpyStore

    def __init__(self, store: NumpyStore, path: str) -> None:
        self.store = store
        self._path = path

    def _join(self, path: str) -> str:
        return f"{self._path}/{path}" if self._path else path

    def names(self) -> Sequence[str]:
        return self.store.groups[self._path]

    def contains(self, path: str) -> bool:
        path = self._join(path)
        return path in self.store.entries or path in self.store.groups

    def find(self, path: str) -> Node | None:
        path = self._join(path)
        if path in self.store.entries:
            return self.store.dataset(path)
        return _Group(self.store, path) if path in self.store.groups else None


class _Dataset(DatasetNode):
    __slots__ = ("_array", "_path", "_table", "core_reads", "dtype", "shape", "store")

    def __init__(self, store: NumpyStore, path: str, array: Array) -> None:
        self.store = store
        self.shape = array.shape
        self.dtype = array.dtype
        self.core_reads = array.dtype.itemsize > 0
        self._path = path
        self._array = array
        self._table: _core.Table | None = None

    def table(self) -> _core.Table:
        if self._table is None:
            store, array, name = self.store, self._array, f"/{self._path}"
            with errors_naming(f"{store.name}: {name}"):
                self._table = _core.npy.make_table(
                    store.storage,
                    store.path,
                    array.location,
                    name,
                    array.data_offset,
                    array.shape,
                    array.fortran_order,
                    array.dtype,
                )
        return self._table

    def read_fallback(self, key: Any) -> Any:
        """Cells of no bytes need no reading."""
        return np.empty(self._array.shape, self.dtype)[key]

    def storage_property(self, name: str) -> Any:
        if name == "compression" and self._array.location.deflated_crc is not None:
            return "gzip"
        return super().storage_property(name)
