"""What all objects that h5py finds have in common."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.real_h5py import h5py
from hyperslab._engine.nodes import Node
from hyperslab._formats.hdf5.h5py_calls import address_of, decode, encode, explained

if TYPE_CHECKING:
    from hyperslab._formats.hdf5.h5py_store import H5pyStore


class H5pyNode(Node):
    """By itself, a committed datatype."""

    store: H5pyStore

    def __init__(self, store: H5pyStore, identifier: Any, path: str) -> None:
        self.store = store
        self._id = identifier
        #: Absolute, and empty for the root.
        self.path = path.rstrip("/")
        self._object: Any = None
        self._address: int | None = None

    @property
    def id(self) -> Any:
        """h5py's low-level identifier."""
        if (identifier := self._id) is None:
            identifier = self._id = self.store.node_at(self.path).id
        return identifier

    @property
    def label(self) -> str:
        return f"{self.store.name}: {self.path or '/'}"

    def reading(self) -> explained:
        """The context of every call to h5py. Raises if the file was closed or has changed."""
        self.store.check_usable()
        return explained(self.label)

    def release(self) -> None:
        """Let go of the file. The next use finds the object again."""
        self._id = self._object = None

    def attributes(self) -> Mapping[str, Any]:
        return _Attributes(self)

    def attribute_dtype(self, name: str) -> Any:
        with self.reading():
            return self.h5py_object().attrs.get_id(encode(name)).dtype

    @property
    def is_closed(self) -> bool:  # type: ignore[override]
        return self._id is not None and not self._id.valid

    def own_path(self) -> str:
        return self.path or "/"

    def identity(self) -> object:
        if self._address is None:
            if self.store.is_closed or self.is_closed:
                return None
            with self.reading():
                self._address = address_of(self.id)
        return self.store.path, self._address

    def h5py_object(self) -> Any:
        if (made := self._object) is None:
            with self.reading():
                made = self._object = self._make_object()
        return made

    def _make_object(self) -> Any:
        return h5py().Datatype(self.id)


class _Attributes(Mapping[str, Any]):
    """Reads each value when it is asked for, so that an unreadable one spoils no other."""

    def __init__(self, node: H5pyNode) -> None:
        self._node = node

    @property
    def _attrs(self) -> Any:
        return self._node.h5py_object().attrs

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        with self._node.reading():
            try:
                return self._attrs[encode(name)]
            except TypeError as error:
                raise UnsupportedError(f"{self._node.label}: attribute {name}: {error}") from error

    def __contains__(self, name: object) -> bool:
        with self._node.reading():
            return isinstance(name, str) and name != "" and encode(name) in self._attrs

    def __iter__(self) -> Iterator[str]:
        with self._node.reading():
            return iter([decode(name) for name in self._attrs])

    def __len__(self) -> int:
        with self._node.reading():
            return len(self._attrs)
