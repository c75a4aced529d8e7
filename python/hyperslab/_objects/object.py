"""What groups and datasets have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, TypeVar

from hyperslab._engine.nodes import Node
from hyperslab._objects.attrs import AttributeManager

if TYPE_CHECKING:
    from hyperslab._engine.format import Format
    from hyperslab._objects.file import File
    from hyperslab._objects.group import Group

NodeType = TypeVar("NodeType", bound=Node, covariant=True)


def from_h5py(name: str) -> Any:
    """A property for what only HDF5 has, which h5py's own object answers."""

    def original(self: Object[Node]) -> Any:
        self.file._check_open()
        if (found := self._h5py_object()) is None:
            raise AttributeError(f"{self._label} has no {name!r}: that comes from HDF5's library")
        return found

    return property(
        lambda self: getattr(original(self), name),
        lambda self, value: setattr(original(self), name, value),
        doc="h5py's, in HDF5 files.",
    )


class Object(Generic[NodeType]):
    """A node of an open file, as seen by one path in one step (None: the union of all)."""

    id = from_h5py("id")
    ref = from_h5py("ref")
    regionref = from_h5py("regionref")

    def __init__(self, file: File, step: int | None, name: str, node: NodeType) -> None:
        self._file = file
        self._step = step
        self._name = name
        self._node = node

    @property
    def name(self) -> str:
        """The absolute path in the file."""
        return self._name

    @property
    def file(self) -> File:
        """The open file."""
        return self._file

    @property
    def parent(self) -> Group:
        """The group that holds this one, in the same step."""
        parent: Group = self._root()[self._name.rpartition("/")[0] or "/"]
        if parent.file is not self.file:  # The name leads out of the file and back by links.
            parent = self._root()[self._node.h5py_object().parent.name]
        return parent

    @property
    def iteration(self) -> int | None:
        """The number of the step that it shows, as in `File.iterations`. None for a union."""
        step = self._shown_step()
        return None if step is None else self._node.store.iterations()[step]

    def _shown_step(self) -> int | None:
        return self._step

    @property
    def attrs(self) -> AttributeManager:
        """The attributes, as a mapping."""
        return AttributeManager(self)

    @property
    def _label(self) -> str:
        return f"{self.file.filename}: {self._name}"

    @property
    def _format(self) -> Format:
        return self._node.store.format

    def _root(self) -> Group:
        return self.file._root_at(self._step)

    def _home_of(self, node: Node, name: str) -> tuple[File, str]:
        """The file of another store's node that was found under this name, and its path there."""
        here, there = self._node.store, node.store
        if not (there.is_linked or here.is_linked):
            return self.file, name
        return self.file._linked_file(there), node.own_path()

    def _identity(self) -> object:
        identity = self._node.identity()
        return id(self._node.store), (self._step, self._name) if identity is None else identity

    def __bool__(self) -> bool:
        return not self.file._closed

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Object):
            return NotImplemented
        return self is other or self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __reduce__(self) -> tuple[Any, ...]:
        return _find_again, (self.file, self._step, self._name)

    def _h5py_object(self) -> Any:
        return self._node.h5py_object()


def _find_again(file: File, step: int | None, name: str) -> Any:
    return file._root_at(step)[name]
