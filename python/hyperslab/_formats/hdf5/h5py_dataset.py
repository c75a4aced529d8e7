"""Datasets that h5py finds. The core reads their cells too, unless HDF5 must convert them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import CorruptFileError, UnsupportedError
from hyperslab._base.real_h5py import h5py
from hyperslab._engine.nodes import DatasetNode
from hyperslab._engine.table_cache import FEW_BLOCKS
from hyperslab._formats.hdf5 import layouts
from hyperslab._formats.hdf5.gaps import on_gap_default
from hyperslab._formats.hdf5.h5py_calls import explained, load_plugins
from hyperslab._formats.hdf5.h5py_indexing import read_with_numpy_key, region_index
from hyperslab._formats.hdf5.h5py_node import H5pyNode
from hyperslab._formats.hdf5.h5py_types import CellType, declared_encoding
from hyperslab._formats.hdf5.virtual import Virtual
from hyperslab._ranks.agreement import on_root_if_needed

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._formats.hdf5.h5py_store import H5pyStore

T = TypeVar("T")


class H5pyDataset(H5pyNode, DatasetNode):
    def __init__(self, store: H5pyStore, identifier: Any, path: str) -> None:
        super().__init__(store, identifier, path)
        self.immutable = not store.live
        self._known_shape: tuple[tuple[int, ...] | None] | None = None
        self._known_type: CellType | None = None
        kept = store.tables.get(self.path)
        self._table: _core.Table | None = kept[0] if kept else None
        self._known_layout: layouts.StorageLayout | None = kept[1] if kept else None
        self._core_reads: bool | None = None

    def _make_object(self) -> Any:
        return h5py().Dataset(self.id, readonly=self.immutable)

    @property
    def shape(self) -> tuple[int, ...] | None:  # type: ignore[override]
        if self._known_shape is None or not self.immutable:
            with self.reading():
                self._known_shape = (self.id.shape,)
        return self._known_shape[0]

    @property
    def cell_type(self) -> CellType:
        if self._known_type is None:
            with self.reading():
                self._known_type = self.store.cell_types.of(self.id.get_type())
        return self._known_type

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return self.cell_type.dtype

    @property
    def core_reads(self) -> bool:  # type: ignore[override]
        if self._core_reads is None:
            possible = self.immutable and self.cell_type.plain and self.shape is not None
            with explained(self.label):
                self._core_reads = possible and self._layout().suits_core()
        return self._core_reads

    def _layout(self) -> layouts.StorageLayout:
        if self._known_layout is not None and self.immutable:
            return self._known_layout
        with self.reading():
            h5d = h5py().h5d
            creation = self.id.get_create_plist()
            kind = creation.get_layout()
            place = layouts.Place(
                self.id,
                creation,
                self.store.path,
                self.shape,
                direct=self.immutable and self.cell_type.unconverted,
                live=self.store.live,
                files=self.store.files,
            )
            if kind == h5d.CHUNKED:
                layout: layouts.StorageLayout = layouts.Chunked(place)
            elif kind == h5d.VIRTUAL:
                layout = Virtual(place)
            elif creation.get_external_count():
                layout = layouts.External(place)
            else:
                layout = layouts.Whole(place)
        self._known_layout = layout
        return layout

    def table(self) -> _core.Table:
        return (
            self._table if self._table is not None and self.immutable else self.shared_table(None)
        )

    def shared_table(self, comm: Any) -> _core.Table:
        needed = self._table is None or not self.immutable

        def read_index() -> Any:
            with self.reading():
                return self._layout().index()

        index = on_root_if_needed(comm, needed, read_index)
        if self._table is None or needed:
            dtype, fill = self.dtype, b""
            if not self.cell_type.plain:
                dtype = np.dtype((np.void, dtype.itemsize))
            elif self._declares_fill():
                fill = np.array(self.storage_property("fillvalue"), dtype).tobytes()
            shape = (0,) if self.shape is None else self.shape
            table = _core.hdf5.new_table(self.store.storage, self.path, dtype, shape, fill)
            if math.prod(shape):
                with explained(self.label):
                    self._layout().add_blocks(table, index)
            self._table = table
            if self.immutable and (len(table) > FEW_BLOCKS or isinstance(self._layout(), Virtual)):
                self.store.tables.put(self.path, (table, self._layout()), len(table))
        return self._table

    def _declares_fill(self) -> bool:
        creation = self._layout().place.creation
        return bool(creation.fill_value_defined() == h5py().h5d.FILL_VALUE_USER_DEFINED)

    def default_on_gap(self) -> str:
        with self.reading():
            # netCDF's dimensions have one axis.
            has_storage = len(self.shape or ()) != 1 or self._layout().has_storage()
            return on_gap_default(self, self._declares_fill(), has_storage)

    def storage_property(self, name: str) -> Any:
        with self.reading():
            return getattr(self.h5py_object(), name)

    def text_encoding(self) -> str | None:
        return declared_encoding(self.dtype)

    def plain_index(self, key: Any) -> Any:
        return region_index(self, key)

    def read_fallback(self, key: Any) -> Any:
        dataset = self.h5py_object()
        if fault := self.cell_type.fault:
            raise UnsupportedError(f"{self.label}: NumPy has no such type: {fault}")
        if self.shape is None:
            return dataset[key]
        layout = self._layout()
        with self.reading():
            layout.require_sources()
        return read_with_numpy_key(
            lambda simple_key: self._decoding(lambda: dataset[simple_key]),
            self.shape,
            self.dtype,
            key,
        )

    def read_block(self, table: _core.Table, block: int) -> NDArray[Any]:
        """All cells of a block, with zeros where it reaches past the shape."""
        if table.only_block >= 0:
            table, block = self.table(), table.only_block
        start = table.box(block).start
        cells = np.zeros(table.stored_shape(block), self.dtype)
        layout = self._layout()
        self._decoding(lambda: layout.read_block(block, start, cells))
        return cells

    def _decoding(self, read: Callable[[], T]) -> T:
        """Run a read by h5py. Plugins are loaded only if it fails without them."""
        try:
            with self.reading():
                return read()
        except CorruptFileError:
            if not self._absent_filters():
                raise
        if load_plugins() and not self._absent_filters():
            with self.reading():
                return read()
        hint = "hdf5plugin lacks it" if load_plugins() else "try pip install hdf5plugin"
        raise UnsupportedError(
            f"{self.label} needs the HDF5 filter {', '.join(self._absent_filters())} ({hint}; "
            f"HDF5 also looks for filters in HDF5_PLUGIN_PATH)"
        )

    def _absent_filters(self) -> list[str]:
        return [
            f"{number} {name!r}" if name else str(number)
            for number, _, name in self._layout().absent_filters()
        ]
