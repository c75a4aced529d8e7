"""What all objects of a series share: attributes, and containers of named members."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

if TYPE_CHECKING:
    from hyperslab._objects.group import Group

Member = TypeVar("Member")


def plain_value(value: Any) -> Any:
    """An attribute as openPMD-api gives it: Python's strings, numbers and lists."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list):
        return [plain_value(item) for item in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


class Attributable(ABC):
    @property
    @abstractmethod
    def _attrs(self) -> Mapping[str, Any]: ...

    @property
    def attributes(self) -> list[str]:
        """The names of the attributes."""
        return list(self._attrs)

    def contains_attribute(self, name: str) -> bool:
        return name in self._attrs

    def get_attribute(self, name: str) -> Any:
        """An attribute's value, as a string, a number or a list. Raises KeyError if absent."""
        return plain_value(self._attrs[name])

    def series_flush(self) -> None:  # noqa: B027
        """Does nothing: data is valid at once."""


class StandardAttribute:
    """A property for one of the attributes that the standard names."""

    def __init__(self, name: str, *, is_list: bool = False, default: Any = None) -> None:
        self._name = name
        self._is_list = is_list
        self._default = default
        self.__doc__ = f"The attribute ``{name}``."

    def __get__(self, owner: Attributable | None, _class: type) -> Any:
        if owner is None:
            return self
        if not owner.contains_attribute(self._name):
            if self._default is not None:
                return self._default
            raise AttributeError(f"{owner!r} has no attribute {self._name!r}")
        value = owner.get_attribute(self._name)
        return [value] if self._is_list and not isinstance(value, list) else value

    def __set__(self, owner: Attributable, value: Any) -> None:
        raise AttributeError("hyperslab.openpmd only reads")


class Container(Mapping[str, Member], Generic[Member]):
    """The members of a group, each wrapped when it is asked for."""

    def __init__(
        self, group: Group | None, wrap: Callable[[Any], Member], *, without: str | None = None
    ) -> None:
        self._members: Mapping[str, Any] = {} if group is None else group
        self._wrap = wrap
        self._without = without

    def __getitem__(self, name: str) -> Member:
        if name == self._without:
            raise KeyError(name)
        return self._wrap(self._members[name])

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._members if name != self._without)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<openPMD {type(self).__name__} of {list(self)}>"
