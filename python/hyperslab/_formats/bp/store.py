"""An open BP dataset."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from hyperslab._base.real_h5py import is_empty
from hyperslab._engine.catalog import GROUP, CatalogDataset, CatalogNode, CatalogStore
from hyperslab._engine.nodes import dtype_of
from hyperslab._formats.bp.conventions import Conventions, ShownNames
from hyperslab._formats.bp.links import BpGroup
from hyperslab._formats.bp.openpmd import openpmd_conventions
from hyperslab._formats.bp.operators import Adios2Decoder

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from hyperslab._core import Catalog, Table
    from hyperslab._engine.catalog import Names
    from hyperslab._engine.nodes import OpenRequest

_KEPT_LISTINGS = 16


def _conventions_of(catalog: Catalog) -> Conventions | None:
    if catalog.kind("__hyperslab__", None) == GROUP:
        from hyperslab._formats.bp.notes import WrittenConventions

        return WrittenConventions(catalog)
    return openpmd_conventions(catalog)


class _KeptListings:
    """Loops ask again and again for a group's length, or for one of many attributes."""

    def __init__(self, names: Names) -> None:
        self.find, self.kind = names.find, names.kind
        self.members = lru_cache(_KEPT_LISTINGS)(names.members)
        self.attributes = lru_cache(_KEPT_LISTINGS)(names.attributes)


class BpStore(CatalogStore):
    group_node = BpGroup

    def __init__(self, request: OpenRequest) -> None:
        super().__init__(request)
        self._decoder = Adios2Decoder(self.path, self.catalog)

    def _take_up(self) -> None:
        super()._take_up()
        found = _conventions_of(self.catalog)
        self.conventions = found or Conventions(self.catalog)
        self.names = _KeptListings(ShownNames(found) if found else self.catalog)

    def stored_attribute(self, path: str, name: str, step: int | None) -> Any:
        return self.catalog.attribute(path, name, step)

    def spans(self) -> list[tuple[str, int, int]]:
        return self.conventions.spans()

    def shown_dtype(self, node: CatalogDataset, stored: Any) -> np.dtype[Any]:
        return self.conventions.dtype(node.path, node.view, stored)

    def is_empty(self, node: CatalogDataset) -> bool:
        return self.conventions.is_empty(node.path, node.view)

    def attribute_dtype(self, node: CatalogNode, name: str) -> np.dtype[Any]:
        value = node.attributes()[name]
        if is_empty(value):
            return dtype_of(value)
        return self.conventions.attribute_dtype(node.path, name, node.view, dtype_of(value))

    def storage_property(self, node: CatalogDataset, name: str) -> Any:
        """A variable declares nothing, so its blocks must tell."""
        if name == "chunks":
            return node.table().grid()
        if name == "compression":
            block = node.table().first_coded_block()
            return None if block is None else node.table().codec(block) or None
        return super().storage_property(node, name)

    def decode_block(self, table: Table, block: int) -> NDArray[Any] | None:
        # adios2 would wait for the missing metadata, and reads only local files.
        return None if self.damage or self.files else self._decoder.decode(table, block)

    def refresh(self) -> None:
        super().refresh()
        self._decoder.close()

    def rest(self) -> None:
        self._decoder.close()

    def close(self) -> None:
        super().close()
        self._decoder.close()
