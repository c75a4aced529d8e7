"""What groups and datasets have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from hyperslab._base.paths import ANONYMOUS
from hyperslab._engine.nodes import DatasetNode, GroupNode, Node
from hyperslab._objects import identifiers
from hyperslab._objects.attrs import AttributeManager

if TYPE_CHECKING:
    from hyperslab._engine.format import Format
    from hyperslab._objects.dataset import Dataset
    from hyperslab._objects.file import File
    from hyperslab._objects.group import Group

NodeType = TypeVar("NodeType", bound=Node, covariant=True)


class Classes(NamedTuple):
    """Those of the objects that an object leads to. The stand-in for h5py has its own."""

    file: type[File]
    group: type[Group]
    dataset: type[Dataset]
    attrs: type[AttributeManager]


def from_h5py(name: str, *otherwise: Any) -> Any:
    """A property that h5py's own object answers. `otherwise` is its value in other formats."""

    def original(self: Object[Node], found: Any) -> Any:
        if found is None:
            raise AttributeError(f"{self._label} has no {name!r}: that comes from HDF5's library")
        return found

    def get(self: Object[Node]) -> Any:
        found = self._lent_object()
        return otherwise[0] if found is None and otherwise else getattr(original(self, found), name)

    return property(
        get,
        lambda self, value: setattr(original(self, self._lent_object()), name, value),
        doc="h5py's, in HDF5 files." + "".join(f" In others, {value}." for value in otherwise),
    )


class Object(Generic[NodeType]):
    """A node of an open file, as seen by one path in one step (None: the union of all)."""

    _classes: ClassVar[Classes]
    _file: File
    _step: int | None
    _found_at: str
    _node: NodeType

    ref = from_h5py("ref")
    regionref = from_h5py("regionref")

    @classmethod
    def _of(cls, file: File, step: int | None, name: str, node: Any) -> Self:
        return cls.__new__(cls)._show(file, step, name, node)

    def _show(self, file: File, step: int | None, name: str, node: Any) -> Self:
        self._file, self._step, self._found_at, self._node = file, step, name, node
        return self

    def _bind(self, identifier: Any, kind: type[DatasetNode | GroupNode], word: str) -> None:
        """Become the object that has this `id`."""
        found = identifiers.object_of(identifier, self._classes.file)
        if not isinstance(found, Object) or not isinstance(found._node, kind):
            raise ValueError(f"{identifier!r} is not the id of an open {word}")
        self._show(found.file, found._step, found._name, found._node)

    @property
    def id(self) -> Any:
        """h5py's low-level identifier in HDF5. In other formats, one that answers questions.

        It is false once the file is closed.
        """
        found = self._lent_object() if self else None
        return identifiers.identifier_of(self) if found is None else found.id

    @property
    def _name(self) -> str:
        return self._node.new_path or self._found_at

    @property
    def name(self) -> Any:
        """The absolute path in the file, which follows a `Group.move`. None if it is anonymous."""
        name = self._name
        return None if name.startswith(ANONYMOUS) else name

    @property
    def file(self) -> File:
        """The open file."""
        return self._file

    @property
    def parent(self) -> Group:
        """The group that holds this one, in the same step."""
        if self.name is None:
            raise ValueError(f"{self._label}: the parent of an anonymous object is undefined")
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
        return self._classes.attrs(self)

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
        return not (self.file._closed or self._node.is_closed)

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

    def _lent_object(self) -> Any:
        """h5py's object or None, for a user, who may come back with its identifiers."""
        self.file._check_open()
        if (found := self._h5py_object()) is not None:
            identifiers.note_owner(found.id, self.file)
        return found


def _find_again(file: File, step: int | None, name: str) -> Any:
    return file._root_at(step)[name]
