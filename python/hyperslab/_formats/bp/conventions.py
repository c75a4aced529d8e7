"""How BP's flat lists of variables and attributes appear as groups and datasets."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

    from hyperslab._core.bp import Reader


class Conventions:
    """The plain view. A subclass adapts it to what one kind of writer means by its names.

    Paths are normalised and relative, with ``""`` for the root. A step of None stands for the
    union of all steps.
    """

    #: Top-level names that hold bookkeeping. They are no members, but `attribute` reads below them.
    hidden: frozenset[str] = frozenset()

    def __init__(self, reader: Reader) -> None:
        self.reader = reader

    def variable(self, path: str, step: int | None) -> int | None:
        """The reader's number for the variable that is the dataset at this path."""
        return self.reader.variable(path, step)

    def has_group(self, path: str, step: int | None) -> bool:
        return self.reader.is_group(path, step)

    def members(self, path: str, step: int | None) -> list[str]:
        return self.reader.members(path, step)

    def attributes(self, path: str, step: int | None) -> dict[str, Any]:
        """The attributes of a group or dataset, in a new dictionary."""
        return self.reader.attributes(path, step)

    def attribute(self, path: str, step: int | None) -> Any:
        """One attribute as it is stored, by its owner's path and its name. None if it is absent."""
        owner, _, name = path.rpartition("/")
        return self.reader.attribute(owner, name, step)

    def dtype(self, path: str, step: int | None, stored: np.dtype[Any]) -> np.dtype[Any]:
        """The type that a dataset shows, which has the size of the stored one."""
        return stored
