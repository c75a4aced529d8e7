"""The low-level `id` of objects, and the way back from one.

In HDF5 it is h5py's own. In other formats, and once a file is closed, it answers the read-only
questions that libraries ask, under the names that h5py's has.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np

from hyperslab._base.paths import as_bytes
from hyperslab._base.real_h5py import h5py
from hyperslab._engine.nodes import DatasetNode

if TYPE_CHECKING:
    from hyperslab._objects.file import File

#: By HDF5's number for a handle, the files that have given out h5py's objects.
_owners: WeakValueDictionary[int, File] = WeakValueDictionary()


def _handle_of(identifier: Any) -> int:
    number: int = h5py().h5i.get_file_id(identifier).id
    return number


def note_owner(identifier: Any, file: File) -> None:
    _owners[_handle_of(identifier)] = file


def is_identifier(thing: Any) -> bool:
    return isinstance(thing, ObjectID) or (
        hasattr(thing, "valid") and isinstance(thing, h5py()._objects.ObjectID)
    )


def owner_of(identifier: Any) -> File | None:
    """The open file that an identifier came from. None if h5py alone has that open."""
    if not identifier.valid:
        raise ValueError(f"{identifier!r} is the id of a closed object")
    if isinstance(identifier, ObjectID):
        owner: File = identifier._object.file
        return owner
    file = _owners.get(_handle_of(identifier))
    return None if file is None or file._closed or file._store.is_series else file


def object_of(identifier: Any, file_class: type[File], **options: Any) -> Any:
    """None if it is no identifier. `options` are for a file that h5py alone has open."""
    if not is_identifier(identifier):
        return None
    file = owner_of(identifier)
    if isinstance(identifier, ObjectID):
        return identifier._object
    if file is None:
        file = file_class(identifier, **options)
        note_owner(identifier, file)
    return file._wrap(*file._store.node_of(identifier))


def identifier_of(item: Any) -> ObjectID:
    return (DatasetID if isinstance(item._node, DatasetNode) else GroupID)(item)


class _Cells:
    shape: Any
    dtype: np.dtype[Any]

    def get_type(self) -> Any:
        return h5py().h5t.py_create(self.dtype, logical=True)

    def get_space(self) -> Any:
        h5s = h5py().h5s
        return h5s.create(h5s.NULL) if self.shape is None else h5s.create_simple(self.shape)


class _ID:
    """It is valid while a group or a dataset is open."""

    def __init__(self, item: Any) -> None:
        self._object = item

    @property
    def valid(self) -> bool:
        return bool(self._object)

    def __bool__(self) -> bool:
        return self.valid


class ObjectID(_ID):
    @property
    def id(self) -> int:
        """The same for all paths to an object, and 0 once it is closed."""
        return hash(self) % 2**62 + 1 if self.valid else 0

    @property
    def fileno(self) -> tuple[int, int]:
        return self._object._node.store.storage.id, 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ObjectID) and bool(self._object == other._object)

    def __hash__(self) -> int:
        return hash(self._object)

    def __repr__(self) -> str:
        return f"<id of {self._object._label}>"


class GroupID(ObjectID):
    def get_num_objs(self) -> int:
        return len(self._object)

    __len__ = get_num_objs

    def get_create_plist(self) -> Any:
        return h5py().h5p.create(h5py().h5p.GROUP_CREATE)

    def __iter__(self) -> Iterator[bytes]:
        return map(as_bytes, self._object._names())

    def __contains__(self, name: object) -> bool:
        return name in self._object


class DatasetID(ObjectID, _Cells):
    shape = property(lambda self: self._object.shape)
    dtype = property(lambda self: self._object.dtype)
    rank = property(lambda self: self._object.ndim)

    def get_storage_size(self) -> int:
        """Blocks that are not stored yet count with the size of their cells."""
        sizes = ((block.stored_bytes, block.box.size) for block in self._object.blocks)
        return sum(size * self.dtype.itemsize if n is None else n for n, size in sizes)

    def get_create_plist(self) -> Any:
        """With the chunks, if the blocks form a grid."""
        creation = h5py().h5p.create(h5py().h5p.DATASET_CREATE)
        creation.set_obj_track_times(False)
        if chunks := self._object.chunks:
            creation.set_chunk(chunks)
        return creation

    def get_offset(self) -> None:
        """As for a chunked dataset: the cells lie at no one place."""


class AttrID(_ID, _Cells):
    def __init__(self, owner: Any, name: str, value: Any, dtype: np.dtype[Any]) -> None:
        super().__init__(owner)
        self._value = value
        self.name = as_bytes(name)
        self.shape = getattr(value, "shape", ())
        self.dtype = dtype

    def get_name(self) -> bytes:
        return self.name

    def get_storage_size(self) -> int:
        return 0 if self.shape is None else np.asarray(self._value).nbytes

    def read(self, arr: Any, mtype: Any = None) -> None:
        arr[...] = self._value
