"""The keys, values and items of a group."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, KeysView, ValuesView
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hyperslab._objects.group import Group


class Keys(KeysView[str]):
    _mapping: Group

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._mapping)

    def __repr__(self) -> str:
        return f"<keys {list(self)}>"


class Values(ValuesView[Any]):
    _mapping: Group

    def __iter__(self) -> Iterator[Any]:
        return map(self._mapping.get, self._mapping)

    def __contains__(self, value: object) -> bool:
        return any(value == member for member in self)

    def __reversed__(self) -> Iterator[Any]:
        return map(self._mapping.get, reversed(self._mapping))


class Items(ItemsView[str, Any]):
    _mapping: Group

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return ((name, self._mapping.get(name)) for name in self._mapping)

    def __contains__(self, item: Any) -> bool:
        return item[0] in self._mapping and bool(item[1] == self._mapping.get(item[0]))

    def __reversed__(self) -> Iterator[tuple[str, Any]]:
        return ((name, self._mapping.get(name)) for name in reversed(self._mapping))
