"""HDF5's references, made to point to the copies of their objects."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.real_h5py import h5py
from hyperslab._base.slabs import slab_cells, slabs
from hyperslab._formats.hdf5.h5py_calls import decode, encode
from hyperslab._formats.hdf5.h5py_tables import chunk_starts
from hyperslab._formats.hdf5.write.ledger import address_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: On a dataset, its dimension scales; on a scale, its datasets.
SCALES, SCALED = "DIMENSION_LIST", "REFERENCE_LIST"


def has_references(stored_type: Any) -> bool:
    return bool(stored_type.detect_class(h5py().h5t.REFERENCE))


class References:
    """Knows the copy of each object. A reference to any other becomes null."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._paths: dict[object, bytes] = {}
        #: How many have become null that were not.
        self.lost = 0

    def add(self, original: Any, path: str | bytes) -> None:
        path = encode(path) if isinstance(path, str) else path
        self._paths.setdefault(address_of(original.id), path or b"/")

    def path_of(self, identifier: Any) -> bytes | None:
        return self._paths.get(address_of(identifier))

    def moved(self, values: Any, owner: Any) -> Any:
        """A value or an array of h5py's, which was read from the object `owner`."""
        if isinstance(values, h5py().Reference):
            return self._moved_one(values, owner.id)
        if isinstance(values, np.void):
            return self.moved(np.asarray(values), owner)
        if isinstance(values, np.ndarray) and values.dtype.hasobject:
            values = values.copy()
            for name in values.dtype.names or ():
                values[name] = self.moved(values[name], owner)
            for place in np.ndindex(values.shape) if not values.dtype.names else ():
                values[place] = self.moved(values[place], owner)
        return values

    def _moved_one(self, reference: Any, place: Any) -> Any:
        h5r = h5py().h5r
        if not reference:
            return reference
        with suppress(KeyError, ValueError, RuntimeError, OSError):  # It may dangle already.
            if (path := self.path_of(h5r.dereference(reference, place))) is not None:
                if not isinstance(reference, h5r.RegionReference):
                    return h5r.create(self._file.id, path, h5r.OBJECT)
                region = h5r.get_region(reference, place)
                return h5r.create(self._file.id, path, h5r.DATASET_REGION, region)
        self.lost += 1
        return type(reference)()

    def attribute(self, original: Any, name: str | bytes) -> Any:
        """Its value for the copy. A scale that was not copied is dropped; None if all were."""
        values = self.moved(original.attrs[name], original)
        if name == SCALED and values.dtype.names:
            kept = values[[bool(dataset) for dataset in values[values.dtype.names[0]]]]
            return kept if len(kept) else None
        if name == SCALES:
            for axis, scales in enumerate(values):
                values[axis] = scales[[bool(scale) for scale in scales]]
            return values if any(map(len, values)) else None
        return values

    def copy_cells(self, original: Any, copy: Any) -> None:
        """Of any type. Those that hold no pointers are copied as their bytes."""
        h5s, stored = h5py().h5s, original.id.get_type()
        is_raw = is_flat(stored)
        dtype = np.dtype((np.void, stored.get_size())) if is_raw else original.dtype
        for start, count in _stored_boxes(original, slab_cells(dtype)):
            source, target = original.id.get_space(), copy.id.get_space()
            for space in (source, target) if count else ():
                space.select_hyperslab(start, count)
            cells: NDArray[Any] = np.zeros(count, dtype)
            memory = h5s.create_simple(count)
            memory_type = stored if is_raw else h5py().h5t.py_create(dtype)
            original.id.read(memory, source, cells, memory_type)
            cells = self.moved(cells, original) if has_references(stored) else cells
            copy.id.write(memory, target, cells, memory_type)


def is_flat(stored_type: Any) -> bool:
    """Whether its bytes mean the same in any file."""
    h5t, kind = h5py().h5t, stored_type.get_class()
    if kind == h5t.COMPOUND:
        return all(
            is_flat(stored_type.get_member_type(i)) for i in range(stored_type.get_nmembers())
        )
    if kind == h5t.ARRAY:
        return is_flat(stored_type.get_super())
    return kind not in (h5t.VLEN, h5t.REFERENCE) and not (
        kind == h5t.STRING and stored_type.is_variable_str()
    )


def _stored_boxes(
    dataset: Any, max_cells: int
) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    shape = dataset.shape
    if dataset.chunks:
        for start in chunk_starts(dataset.id, shape, dataset.chunks):
            yield start, tuple(map(min, dataset.chunks, map(int.__sub__, shape, start)))
    elif shape is not None and (dataset.is_virtual or dataset.id.get_storage_size()):
        yield from slabs((0,) * len(shape), shape, max_cells)


def mend_copy(original: Any, copy: Any, *, is_expanded: bool) -> None:
    """After HDF5's own copy to another file, which leaves references null or dangling.

    If it `is_expanded`, HDF5 has followed them, though not those of dimension scales.
    """
    if original.id.fileno == copy.id.fileno:
        return
    library, names = h5py(), list[str]()
    if isinstance(copy, library.Group):
        copy.visit(names.append)
    found = [name for name in names if _refers(library.h5o.open(copy.id, encode(decode(name))))]
    referring = [(original[name], copy[name]) for name in found]
    referring += [(original, copy)] if _refers(copy.id) else []
    if not referring:
        return
    references = References(copy.file)
    references.add(original, copy.name)
    for name in filter(original.__contains__, names):
        references.add(original[name], copy[name].name)
    for old, new in referring:
        for name in list(new.attrs):
            stored = new.attrs.get_id(name)
            if name in (SCALES, SCALED) or (has_references(stored.get_type()) and not is_expanded):
                _rewrite(new, name, references.attribute(old, name))
        if (
            isinstance(new, library.Dataset)
            and has_references(new.id.get_type())
            and not is_expanded
        ):
            references.copy_cells(old, new)
    for old, new in referring:
        if isinstance(new, library.Dataset):
            _attach_earlier_copies(references, old, new)


def _refers(identifier: Any) -> bool:
    h5a = h5py().h5a
    types = (h5a.open(identifier, index=i).get_type() for i in range(h5a.get_num_attrs(identifier)))
    is_dataset = isinstance(identifier, h5py().h5d.DatasetID)
    return (is_dataset and has_references(identifier.get_type())) or any(map(has_references, types))


def _rewrite(owner: Any, name: str, values: Any) -> None:
    dtype = owner.attrs.get_id(name).dtype
    if values is None:
        del owner.attrs[name]
    elif np.shape(values) == owner.attrs.get_id(name).shape:
        owner.attrs.get_id(name).write(np.asarray(values, dtype))
    else:
        owner.attrs.create(name, values, dtype=dtype)


def _attach_earlier_copies(references: References, old: Any, new: Any) -> None:
    """Members are often copied one by one. A dataset and its scale then meet at the later copy."""

    def copy_of(reference: Any) -> Any:
        other = old.file[reference]
        if references.path_of(other.id) is not None or other.name is None:
            return None
        place = posixpath.relpath(other.name, posixpath.dirname(old.name))
        found = new.file.get(posixpath.normpath(posixpath.join(posixpath.dirname(new.name), place)))
        return found if isinstance(found, h5py().Dataset) and found.shape == other.shape else None

    with suppress(KeyError, ValueError):  # The original's references may dangle.
        for axis, scales in enumerate(old.attrs.get(SCALES, ())):
            for scale in map(copy_of, scales):
                if scale is not None and scale.is_scale:
                    new.dims[axis].attach_scale(scale)
        for reference, axis in old.attrs.get(SCALED, ()) if new.is_scale else ():
            if (dataset := copy_of(reference)) is not None:
                dataset.dims[axis].attach_scale(new)
