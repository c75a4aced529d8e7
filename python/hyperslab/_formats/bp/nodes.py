"""The groups and datasets of a BP dataset, in one step or in the union of all."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.paths import join
from hyperslab._base.policy import Policy
from hyperslab._base.selection import select
from hyperslab._core import bp
from hyperslab._engine.nodes import DatasetNode, GroupNode, Node
from hyperslab._engine.reading import read_table

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._core import Table
    from hyperslab._formats.bp.store import BpStore

# What h5py has for strings of variable length.
_STRING = np.dtype(object, metadata={"vlen": bytes})


class BpGroup(GroupNode):
    __slots__ = ("_path", "_view", "store")
    store: BpStore

    def __init__(self, store: BpStore, path: str, view: int | None) -> None:
        self.store = store
        self._path = path
        self._view = view

    def names(self) -> Sequence[str]:
        conventions = self.store.conventions
        names = conventions.members(self._path, self._view)
        return names if self._path else [name for name in names if name not in conventions.hidden]

    def find(self, path: str) -> Node | None:
        return self.store.node(join(self._path, path), self._view)

    def attributes(self) -> Mapping[str, Any]:
        conventions = self.store.conventions
        values = conventions.attributes(self._path, self._view)
        if not self._path:
            for name in conventions.hidden:
                values.pop(name, None)
        return values


def _struct_dtype(members: list[tuple[str, np.dtype[Any], int, int]], size: int) -> np.dtype[Any]:
    names, dtypes, counts, offsets = zip(*members, strict=True)
    if len(set(names)) < len(names):
        return np.dtype((np.void, size))
    formats = [np.dtype((t, n)) if n > 1 else t for t, n in zip(dtypes, counts, strict=True)]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


def _read_strings(table: Table) -> NDArray[Any]:
    """The table has them padded to one length."""
    everything = select(..., table.shape)
    padded = read_table(table, table.dtype, everything, None, Policy("raise", "last", None, 1))
    return np.asarray(padded).astype(_STRING)


class BpDataset(DatasetNode):
    """Its blocks are not looked at before its shape, type or table is asked for."""

    store: BpStore
    step: int

    def __init__(self, store: BpStore, path: str, variable: int, view: int | None) -> None:
        self.store = store
        self.step = store.reader.first_step(variable) if view is None else view
        self._path = path
        self._variable = variable
        self._view = view
        self._table: Table | None = None

    def __getattr__(self, name: str) -> Any:
        if name not in ("shape", "dtype"):
            raise AttributeError(name)
        self.shape, stored, members = self.store.reader.describe(self._variable, self.step)
        if members:
            stored = _struct_dtype(members, stored.itemsize)
        elif stored.kind == "S":
            stored = _STRING
        self.dtype = self.store.conventions.dtype(self._path, self._view, stored)
        return getattr(self, name)

    @property
    def core_reads(self) -> bool:  # type: ignore[override]
        return not self.dtype.hasobject

    def read_fallback(self, key: Any) -> Any:
        return _read_strings(self.table())[key]

    def read_fallback_block(self, block: int) -> NDArray[Any]:
        return _read_strings(self.listed_blocks().single_block(block))

    def attributes(self) -> Mapping[str, Any]:
        return self.store.conventions.attributes(self._path, self._view)

    def table(self) -> Table:
        if self._table is None:
            self._table = self.store.table(self._variable, self.step)
        return self._table

    def listed_blocks(self) -> Table:
        if self.shape != ():
            return self.table()
        return self.store.reader.all_blocks(self._variable, self.step)

    def storage_property(self, name: str) -> Any:
        if name == "chunks":
            return bp.chunks(self.table())
        if name == "compression":
            block = bp.first_coded_block(self.table())
            return None if block is None else self.table().codec(block) or None
        return super().storage_property(name)

    def steps(self) -> tuple[int, ...]:
        return tuple(self.store.reader.steps(self._variable))

    def at_step(self, step: int) -> DatasetNode:
        return BpDataset(self.store, self._path, self._variable, step)

    def tables(self, steps: Iterable[int]) -> list[Table]:
        return self.store.reader.tables(self._variable, list(steps))
