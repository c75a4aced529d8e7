"""An open BP dataset."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

from hyperslab._core import bp
from hyperslab._engine.nodes import GroupNode, Node, OpenRequest, Store
from hyperslab._formats.bp.conventions import Conventions
from hyperslab._formats.bp.nodes import BpDataset, BpGroup
from hyperslab._formats.bp.openpmd import openpmd_conventions
from hyperslab._formats.bp.operators import Adios2Decoder
from hyperslab._ranks import on_root

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._core import Table

# Tables are kept so that ``f[name][i]`` in a loop builds one once. A walk through many steps must
# not pile them up.
_KEPT_BLOCKS = 200_000
_TABLE_COST_BLOCKS = 20


def _conventions_of(reader: bp.Reader) -> Conventions:
    if reader.is_group("__hyperslab__", None):
        from hyperslab._formats.bp.notes import WrittenConventions

        return WrittenConventions(reader)
    return openpmd_conventions(reader) or Conventions(reader)


class BpStore(Store):
    has_steps = True

    def __init__(self, request: OpenRequest) -> None:
        super().__init__(request)
        self._comm = request.comm
        self._refreshing = threading.RLock()
        shared = self._comm is not None and self._comm.Get_size() > 1
        self._loader = bp.MetadataLoader(self.storage, self.path, shared, request.threads)
        self.reader = bp.Reader(self.storage, self.path, self._load())
        self._decoder = Adios2Decoder(self.path, self.reader)
        self._take_stock()

    def _load(self) -> bp.Metadata:
        return on_root(self._comm, self._loader.load)

    def _take_stock(self) -> None:
        version, self.step_count, self.writer_active, damage = self.reader.status()
        self.format = f"bp{version}"
        self.damage = damage or None
        self.conventions = _conventions_of(self.reader)
        self._drop_tables()

    def _drop_tables(self) -> None:
        self._tables: dict[tuple[int, int], Table] = {}
        self._kept_blocks = 0

    def table(self, variable: int, step: int) -> Table:
        table = self._tables.get((variable, step))
        if table is None:
            if self._kept_blocks > _KEPT_BLOCKS:
                self._drop_tables()
            (table,) = self.reader.tables(variable, [step])
            self._tables[variable, step] = table
            self._kept_blocks += len(table) + _TABLE_COST_BLOCKS
        return table

    def root(self, step: int | None) -> GroupNode:
        return BpGroup(self, "", step)

    def node(self, path: str, step: int | None) -> Node | None:
        """The dataset or group at a path from the root."""
        conventions = self.conventions
        if path.partition("/")[0] in conventions.hidden:
            return None
        variable = conventions.variable(path, step)
        if variable is not None:
            return BpDataset(self, path, variable, step)
        return BpGroup(self, path, step) if conventions.has_group(path, step) else None

    def decode_block(self, table: Table, block: int) -> NDArray[Any] | None:
        # adios2 would wait for the missing metadata.
        return None if self.damage else self._decoder.decode(table, block)

    def refresh(self) -> None:
        with self._refreshing:
            self.reader.extend(self._load())
            self._decoder.close()
            self._take_stock()

    def close(self) -> None:
        super().close()
        self.reader.close()
        self._decoder.close()
        self._drop_tables()


def open_store(request: OpenRequest) -> Store:
    return BpStore(request)
