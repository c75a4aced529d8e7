"""A new HDF5 file with the objects of others, as they are: types, storage, order and references.

It is made by one process through h5py's low-level interface. Large arrays of plain cells are only
created, so that all ranks can write them afterwards.
"""

from __future__ import annotations

import io
import os
import uuid
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.paths import join
from hyperslab._base.real_h5py import h5py
from hyperslab._formats.hdf5.h5py_calls import decode, encode, explained, load_plugins
from hyperslab._formats.hdf5.write.chunks import is_as_in_memory
from hyperslab._formats.hdf5.write.ledger import address_of
from hyperslab._formats.hdf5.write.output import Output, create_attribute
from hyperslab._formats.hdf5.write.references import (
    SCALED,
    SCALES,
    References,
    has_pointer_fill,
    has_references,
)
from hyperslab._writing.sink import Clone, CloneRequest

if TYPE_CHECKING:
    from hyperslab._objects.copying.entries import Entry

#: Up to this size, HDF5 copies a plain dataset sooner than ranks could share the work.
_SMALL_BYTES = 1 << 20
#: The filters whose stored settings are valid for a new dataset. Others rewrite theirs.
_REUSABLE_FILTERS = frozenset({1, 2, 3, 4, 5, 6, 307, 32000, 32001, 32004, 32015, 32026})
_LOST = "it refers to an object that is not in the copy"


def clone(request: CloneRequest) -> Clone:
    root = request.model.root(None).h5py_object()
    user_block = bytearray(root.file.userblock_size)
    output = Output(request.path, _create_file(request.path, root, len(user_block)), "r+", {})
    try:
        done = _Cloner(output, request).run()
    finally:
        output.close()
    if user_block:
        request.model.storage.read_into(request.model.path, 0, memoryview(user_block))
        with open(request.path, "r+b") as file:
            file.write(user_block)
    return done


def _with_order_of(group: Any, properties: Any) -> Any:
    """A group's own list of properties holds addresses too, so only these are taken from it."""
    stored = group.id.get_create_plist()
    properties.set_link_creation_order(stored.get_link_creation_order())
    properties.set_attr_creation_order(stored.get_attr_creation_order())
    properties.set_obj_track_times(False)
    return properties


def _create_file(path: str, root: Any, user_block_bytes: int) -> Any:
    h5f, h5p = h5py().h5f, h5py().h5p
    creation = _with_order_of(root["/"], h5p.create(h5p.FILE_CREATE))
    creation.set_userblock(user_block_bytes)
    access = h5p.create(h5p.FILE_ACCESS)
    # The oldest layout has no room for attributes over 64 KiB.
    access.set_libver_bounds(h5f.LIBVER_V18, h5f.LIBVER_LATEST)
    return h5f.create(os.fsencode(path), h5f.ACC_EXCL, creation, access)


def _original(entry: Entry) -> Any:
    node = getattr(entry.item, "_node", None)
    return entry.item if node is None else node.h5py_object()


class _Cloner:
    def __init__(self, output: Output, request: CloneRequest) -> None:
        self._output = output
        self._file = output.file
        self._request = request
        self._references = References(self._file)
        #: By the address of a named type, its copy.
        self._types: dict[object, Any] = {}
        #: The datasets whose cells wait until all objects exist.
        self._postponed: set[str] = set()
        self._done = Clone()
        h5p = h5py().h5p
        self._utf8 = h5p.create(h5p.LINK_CREATE)
        self._utf8.set_char_encoding(h5py().h5t.CSET_UTF8)

    def run(self) -> Clone:
        entries, library = self._request.entries, h5py()
        # A type must be stored before its first use, but gets its name in its turn.
        types = [entry.item for entry in entries if isinstance(entry.item, library.Datatype)]
        waiting = self._file.create_group(str(uuid.uuid4())) if types else None
        for number, original in enumerate(types):
            made = self._types[address_of(original.id)] = original.id.copy()
            made.commit(waiting.id, b"%d" % number)  # type: ignore[union-attr]
        for entry in entries:
            self._add(entry)
        if waiting is not None:
            del self._file[waiting.name]
        for entry in entries:
            if entry.attributes or entry.path in self._postponed:
                with explained(getattr(entry.item, "_label", f"/{entry.path}")):
                    self._finish(entry)
        return self._done

    def _add(self, entry: Entry) -> None:
        library, file, path = h5py(), self._file, encode(entry.path)
        links = None if entry.path.isascii() else self._utf8
        if entry.fault is not None:
            self._done.left_out.append((f"/{entry.path}", entry.fault))
        elif entry.link is not None:
            file.id.links.create_soft(path, encode(decode(entry.link.path)), links)
        elif entry.same_as is not None:
            file.id.links.create_hard(path, file.id, encode(entry.same_as or "/"), links)
        elif (original := _original(entry)) is None:
            file.require_group(path or "/")
        else:
            self._references.add(original, path)
            if isinstance(original, library.Datatype):
                library.h5o.link(self._types[address_of(original.id)], file.id, path, links)
            elif isinstance(original, library.Dataset):
                self._add_dataset(entry, original, links)
            elif path and not file.id.links.exists(path):
                creation = _with_order_of(original, library.h5p.create(library.h5p.GROUP_CREATE))
                library.h5g.create(file.id, path, links, creation)

    def _type_for(self, stored: Any) -> Any:
        named = self._types.get(address_of(stored)) if stored.committed() else None
        return stored.copy() if named is None else named

    def _add_dataset(self, entry: Entry, original: Any, links: Any) -> None:
        library, path, stored = h5py(), entry.path, original.id.get_type()
        creation, dtype = original.id.get_create_plist(), entry.item.dtype
        is_filled, is_plain = path in self._request.filled, _is_plain(original, dtype)
        compression = self._request.compression if original.shape and original.size else None
        is_elsewhere = original.is_virtual or creation.get_external_count() > 0
        has_filters = creation.get_nfilters() > 0
        is_shared = is_plain and not has_filters and entry.item.nbytes > _SMALL_BYTES
        if has_references(stored) or (has_pointer_fill(original) and not is_filled):
            self._postponed.add(path)
        elif (
            not (is_filled or is_elsewhere or is_shared or stored.committed())
            and compression is None
        ):
            flags = library.h5p.create(library.h5p.OBJECT_COPY)
            flags.set_copy_object(library.h5o.COPY_WITHOUT_ATTR_FLAG)
            with explained(entry.item._label):
                library.h5o.copy(original.id, b".", self._file.id, encode(path), flags, links)
            if has_filters:
                self._done.unchecked.add(path)
            return
        elif is_plain or is_filled:
            self._done.unwritten.add(path)
        else:
            self._postponed.add(path)

        space = original.id.get_space()
        if is_elsewhere:
            creation = _in_own_file(original, creation)
            space = library.h5s.create_simple(original.shape)
        numbers = {creation.get_filter(i)[0] for i in range(creation.get_nfilters())}
        if compression is None and not (numbers <= _REUSABLE_FILTERS and _has_filters(numbers)):
            compression = {"compression": "gzip", "shuffle": True}
        if compression is not None:
            _set_compression(creation, original, compression)
        library.h5d.create(
            self._file.id, encode(path), self._type_for(stored), space, creation, links
        )

    def _finish(self, entry: Entry) -> None:
        """Once all objects exist, since references may lead to any."""
        original, copy = _original(entry), self._file[encode(entry.path or "/")]
        if entry.path in self._postponed:
            lost = self._references.lost
            self._output.keep(copy)
            self._references.copy_cells(original, copy)
            if self._references.lost > lost:
                self._done.left_out.append((f"/{entry.path}", _LOST))
        for name, value in entry.attributes.items():
            try:
                if original is None or name in entry.replaced:
                    create_attribute(copy, encode(name), value)
                else:
                    lost = self._references.lost
                    self._references.copy_attribute(original, copy, name, self._type_for)
                    if self._references.lost > lost and name not in (SCALES, SCALED):
                        raise UnsupportedError(_LOST)
            except (UnsupportedError, TypeError) as error:
                self._done.left_out.append((f"/{join(entry.path, name)}", str(error)))
        if SCALES in entry.attributes and SCALES not in copy.attrs:
            copy.attrs.pop("_Netcdf4Coordinates", None)  # It names the dimensions too.


def _is_plain(dataset: Any, dtype: np.dtype[Any]) -> bool:
    return dataset.shape is not None and is_as_in_memory(dataset, dtype)


def _has_filters(numbers: set[int]) -> bool:
    is_there = h5py().h5z.filter_avail
    return all(map(is_there, numbers)) or (load_plugins() and all(map(is_there, numbers)))


def _in_own_file(original: Any, stored: Any) -> Any:
    """The properties for a virtual or an external dataset that is to hold its cells itself."""
    library = h5py()
    creation = library.h5p.create(library.h5p.DATASET_CREATE)
    creation.set_attr_creation_order(stored.get_attr_creation_order())
    creation.set_obj_track_times(False)
    is_declared = stored.fill_value_defined() == library.h5d.FILL_VALUE_USER_DEFINED
    if is_declared and original.dtype.kind in "biufc":
        creation.set_fill_value(np.array(original.fillvalue, original.dtype))
    return creation


def _set_compression(creation: Any, original: Any, options: dict[str, Any]) -> None:
    """In place of the compressor that the properties have. h5py makes a dataset to show how."""
    library = h5py()
    if options.get("compression") is None and not original.chunks:
        return
    kept = {"chunks": original.chunks or True, "shuffle": original.shuffle}
    kept |= {"maxshape": original.maxshape} if original.chunks else {}
    kept |= {"fletcher32": original.fletcher32}
    with library.File(io.BytesIO(), "w") as file:
        cell = np.dtype((np.void, original.id.get_type().get_size()))
        model = file.create_dataset(
            None, original.shape, cell, **kept | options
        ).id.get_create_plist()
    if creation.get_nfilters():
        creation.remove_filter(library.h5z.FILTER_ALL)
    creation.set_chunk(model.get_chunk())
    creation.set_alloc_time(library.h5d.ALLOC_TIME_INCR)
    for number in range(model.get_nfilters()):
        identifier, flags, values, _ = model.get_filter(number)
        creation.set_filter(identifier, flags, values)
