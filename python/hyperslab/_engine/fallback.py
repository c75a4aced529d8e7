"""The way back from the core to a format's own library, for codecs that the core lacks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab import _core
    from hyperslab._engine.nodes import Store

_stores: WeakValueDictionary[int, Store] = WeakValueDictionary()


def register(store: Store) -> None:
    _stores[store.storage.id] = store


def decode_block(table: _core.Table, block: int) -> NDArray[Any] | None:
    """Called by the core, on any thread."""
    store = _stores.get((table.storage.series or table.storage).id)
    return None if store is None else store.decode_block(table, block)
