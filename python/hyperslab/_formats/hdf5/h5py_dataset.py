"""Datasets whose cells h5py reads."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import CorruptFileError, UnsupportedError
from hyperslab._base.policy import core_options
from hyperslab._base.real_h5py import h5py
from hyperslab._base.selection import select
from hyperslab._engine.nodes import DatasetNode
from hyperslab._formats.hdf5.gaps import on_gap_default
from hyperslab._formats.hdf5.h5py_calls import load_plugins
from hyperslab._formats.hdf5.h5py_indexing import read_with_numpy_key, region_index
from hyperslab._formats.hdf5.h5py_node import H5pyNode
from hyperslab._formats.hdf5.h5py_tables import table_of
from hyperslab._formats.hdf5.properties import declared_encoding

if TYPE_CHECKING:
    from numpy.typing import NDArray

T = TypeVar("T")


class H5pyDataset(H5pyNode, DatasetNode):
    core_reads = False
    _table: _core.Table | None = None
    #: h5py reads several times faster if it may keep the shape, so one is kept with the latest.
    _reader: tuple[Any, Any] | None = None

    def release(self) -> None:
        super().release()
        self._reader = None

    def _make_object(self) -> Any:
        return h5py().Dataset(self.id, readonly=self.immutable)

    @property
    def immutable(self) -> bool:  # type: ignore[override]
        return not self.store.live

    @property
    def shape(self) -> tuple[int, ...] | None:  # type: ignore[override]
        try:
            return self.id.shape  # type: ignore[no-any-return]
        except Exception:
            with self.reading():
                raise

    @cached_property
    def _type(self) -> tuple[np.dtype[Any], str | None]:
        """If NumPy has no such type: a stand-in, so that the dataset can be listed, and why."""
        with self.reading():
            try:
                return self.id.dtype, None
            except (TypeError, ValueError) as error:
                return np.dtype((np.void, self.id.get_type().get_size())), str(error)

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return self._type[0]

    def _creation(self) -> Any:
        with self.reading():
            return self.id.get_create_plist()

    @cached_property
    def is_virtual(self) -> bool:
        return bool(self._creation().get_layout() == h5py().h5d.VIRTUAL)

    @cached_property
    def is_external(self) -> bool:
        return bool(self._creation().get_external_count())

    @cached_property
    def prefix(self) -> bytes:
        """Where its other files are, if the call that opened it has said so."""
        if not (self.is_virtual or self.is_external):
            return b""
        access = self.id.get_access_plist()
        return access.get_virtual_prefix() if self.is_virtual else access.get_efile_prefix()  # type: ignore[no-any-return]

    @cached_property
    def _declares_fill(self) -> bool:
        creation, h5d = self._creation(), h5py().h5d
        is_defined = creation.fill_value_defined() == h5d.FILL_VALUE_USER_DEFINED
        return bool(is_defined and creation.get_fill_time() != h5d.FILL_TIME_NEVER)

    def lazy_table(self) -> _core.Table:
        table = self._table if self._table is not None else table_of(self)
        self._table = table if self.immutable else None
        return table

    def table(self) -> _core.Table:
        return self.lazy_table().whole()

    def dimension_scales(self) -> list[list[str]]:
        with self.reading():
            axes = self.h5py_object().dims if "DIMENSION_LIST" in self.attributes() else ()
            return [[scale.name.removeprefix("/") for scale in axis.values()] for axis in axes]

    def default_on_gap(self) -> str:
        # netCDF's dimensions have one axis.
        return on_gap_default(self, self._declares_fill, has_storage=len(self.shape or ()) != 1)

    def storage_property(self, name: str) -> Any:
        with self.reading():
            return getattr(self.h5py_object(), name)

    def text_encoding(self) -> str | None:
        return declared_encoding(self.dtype)

    def plain_index(self, key: Any) -> Any:
        return region_index(self, key)

    def read_fallback(self, key: Any) -> Any:
        reader, shape = self._reader, self.shape
        if reader is None or reader[1] != shape:
            reader = self._reader = h5py().Dataset(self.id, readonly=True), shape
        dataset = reader[0]
        dtype, fault = self._type
        if fault:
            raise UnsupportedError(f"{self.label}: NumPy has no such type: {fault}")
        if shape is None:
            return dataset[key]
        # In a file that is being written, external storage grows with the writes.
        if self.is_virtual or (self.is_external and self.immutable):
            self._require_sources(key, shape)
        return read_with_numpy_key(
            lambda simple_key: self._decoding(lambda: dataset[simple_key]), shape, dtype, key
        )

    def _require_sources(self, key: Any, shape: tuple[int, ...]) -> None:
        """HDF5 would give zeros for cells that are in a missing or short file."""
        store = self.store
        if (self.is_external and store.filesystem is not None) or (
            self.is_virtual
            and store.files is not None
            and any(source.file_name != "." for source in self.h5py_object().virtual_sources())
        ):
            raise UnsupportedError(
                f"{self.label}: only HDF5's library reads these cells, which lie in other files, "
                f"and it does so only by a local path"
            )
        if not (table := self.lazy_table()).is_outline:
            _core.StackedRead(
                [table], select(key, shape).axes, core_options("fill", "last", b"", 1)
            )

    def read_block(self, table: _core.Table, block: int) -> NDArray[Any]:
        """All cells of a block in their stored type, with zeros where it reaches past the shape."""
        if table.only_block >= 0:
            table, block = self.table(), table.only_block
        box, h5s = table.box(block), h5py().h5s
        with self.reading():
            stored, stored_type = self.id.get_space(), self.id.get_type()
            cells = np.zeros(table.stored_shape(block), (np.void, stored_type.get_size()))
            memory = h5s.create_simple(cells.shape)
            if cells.ndim:
                memory.select_hyperslab((0,) * cells.ndim, box.count)
                stored.select_hyperslab(box.start, box.count)
        self._decoding(lambda: self.id.read(memory, stored, cells, stored_type))
        return cells

    def _decoding(self, read: Callable[[], T]) -> T:
        """Run a read by h5py. Plugins are loaded only if it fails without them."""
        try:
            with self.reading():
                return read()
        except CorruptFileError:
            # Those of a virtual dataset are its sources'.
            if not self._absent_filters() and not self.is_virtual:
                raise
        if load_plugins() and not self._absent_filters():
            with self.reading():
                return read()
        hint = "hdf5plugin lacks it" if load_plugins() else "try pip install hdf5plugin"
        filters = ", ".join(self._absent_filters()) or "of a source"
        raise UnsupportedError(
            f"{self.label} needs the HDF5 filter {filters} "
            f"({hint}; HDF5 also looks for filters in HDF5_PLUGIN_PATH)"
        )

    def _absent_filters(self) -> list[str]:
        creation = self._creation()
        return [
            f"{number} {name.decode('ascii', 'replace')!r}" if name else str(number)
            for number, _, _, name in map(creation.get_filter, range(creation.get_nfilters()))
            if not h5py().h5z.filter_avail(number)
        ]
