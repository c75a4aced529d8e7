"""How BP's flat lists of variables and attributes appear as groups and datasets."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hyperslab._base.text_cells import STRING
from hyperslab._engine.catalog import DATASET, GROUP

if TYPE_CHECKING:
    import numpy as np

    from hyperslab._core import Catalog, Entry


class Conventions:
    """The plain view. A subclass adapts it to what one kind of writer means by its names."""

    #: Top-level names that hold bookkeeping. They are no members, but `attribute` reads below them.
    hidden: frozenset[str] = frozenset()
    has_links = False

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def has_group(self, path: str, step: int | None) -> bool:
        return self.catalog.kind(path, step) == GROUP

    def members(self, path: str, step: int | None) -> list[str]:
        return self.catalog.members(path, step)

    def attributes(self, path: str, step: int | None) -> dict[str, Any]:
        """The attributes of a group or dataset, in a new dictionary."""
        return self.catalog.attributes(path, step)

    def attribute(self, path: str, step: int | None) -> Any:
        """One attribute as it is stored, by its owner's path and its name. None if it is absent."""
        owner, _, name = path.rpartition("/")
        return self.catalog.attribute(owner, name, step)

    def attribute_dtype(
        self, path: str, name: str, step: int | None, shown: np.dtype[Any]
    ) -> np.dtype[Any]:
        """The type that it was made with, given its value's. ADIOS2's strings vary in length."""
        return STRING if shown.kind == "S" else shown

    def is_empty(self, path: str, step: int | None) -> bool:
        return False

    def link(self, path: str, step: int | None) -> str | None:
        """The target of a soft link, by a path that passes no other."""
        return None

    def spans(self) -> list[tuple[str, int, int]]:
        """As `Store.spans`."""
        return self.catalog.spans()

    def dtype(self, path: str, step: int | None, stored: np.dtype[Any]) -> np.dtype[Any]:
        """The type that a dataset shows, which has the size of the stored one."""
        return stored


class ShownNames:
    """A catalogue's names under some conventions, without their bookkeeping."""

    def __init__(self, conventions: Conventions) -> None:
        self._conventions = conventions
        self._hidden = conventions.hidden

    def find(self, path: str, step: int | None) -> Entry | None:
        if path.partition("/")[0] in self._hidden:
            return None
        entry = self._conventions.catalog.find(path, step)
        if not path or (entry is not None and entry[0] == DATASET):
            return entry
        return (GROUP, 0, None, None, None) if self._conventions.has_group(path, step) else None

    def kind(self, path: str, step: int | None) -> int | None:
        entry = self.find(path, step)
        return None if entry is None else entry[0]

    def members(self, path: str, step: int | None) -> list[str]:
        names = self._conventions.members(path, step)
        return names if path else [name for name in names if name not in self._hidden]

    def attributes(self, path: str, step: int | None) -> dict[str, Any]:
        values = self._conventions.attributes(path, step)
        return (
            values if path else {n: value for n, value in values.items() if n not in self._hidden}
        )
