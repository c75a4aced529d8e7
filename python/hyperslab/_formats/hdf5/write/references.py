"""HDF5's references, made to point to the copies of their objects."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.real_h5py import h5py
from hyperslab._base.slabs import slab_cells, slabs
from hyperslab._formats.hdf5.h5py_calls import encode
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

    def copy_attribute(
        self, original: Any, copy: Any, name: str, type_for: Callable[[Any], Any]
    ) -> None:
        """Of any type. `type_for` gives the copy's for a stored one."""
        library = h5py()
        attribute = library.h5a.open(original.id, encode(name))
        stored, space, values = attribute.get_type(), attribute.get_space(), None
        if attribute.shape is not None:
            dtype, memory_type = _in_memory(attribute)
            attribute.read(values := np.zeros(attribute.shape, dtype), memory_type)
            values = self.moved(values, original) if has_references(stored) else values
            if name in (SCALES, SCALED) and has_references(stored):
                if (values := _without_lost_scales(values)) is None:
                    return
                space = library.h5s.create_simple(values.shape)
        made = library.h5a.create(copy.id, encode(name), type_for(stored), space)
        if values is not None and values.size:
            made.write(values, memory_type)

    def copy_cells(self, original: Any, copy: Any) -> None:
        """Of any type."""
        h5s, stored = h5py().h5s, original.id.get_type()
        dtype, memory_type = _in_memory(original.id)
        for start, count in _stored_boxes(original, slab_cells(dtype)):
            source, target = original.id.get_space(), copy.id.get_space()
            for space in (source, target) if count else ():
                space.select_hyperslab(start, count)
            cells: NDArray[Any] = np.zeros(count, dtype)
            memory = h5s.create_simple(count)
            original.id.read(memory, source, cells, memory_type)
            cells = self.moved(cells, original) if has_references(stored) else cells
            copy.id.write(memory, target, cells, memory_type)


def _without_lost_scales(values: NDArray[Any]) -> NDArray[Any] | None:
    """Either side's list of attachments. None if none is left."""
    if values.dtype.names:
        kept = values[[bool(dataset) for dataset in values[values.dtype.names[0]]]]
        return kept if len(kept) else None
    for axis, scales in enumerate(values):
        values[axis] = scales[[bool(scale) for scale in scales]]
    return values if any(map(len, values)) else None


def _in_memory(identifier: Any) -> tuple[np.dtype[Any], Any]:
    """NumPy's and HDF5's type for the cells of a dataset or attribute. Flat ones stay bytes."""
    stored = identifier.get_type()
    if is_flat(stored) or _is_list_of_fixed_text(stored):
        return np.dtype((np.void, stored.get_size())), stored
    return identifier.dtype, h5py().h5t.py_create(identifier.dtype)


def _is_list_of_fixed_text(stored_type: Any) -> bool:
    """As MATLAB's names of fields are. h5py would overwrite each last letter with a terminator.

    So HDF5's own pointers are passed on, at the price that h5py has no call to free them.
    """
    h5t = h5py().h5t
    if stored_type.get_class() != h5t.VLEN:
        return False
    return is_flat(base := stored_type.get_super()) and bool(base.detect_class(h5t.STRING))


def has_pointer_fill(dataset: Any) -> bool:
    """As netCDF's strings have. HDF5's own copy leaves such a fill value pointing into nowhere."""
    if is_flat(dataset.id.get_type()):
        return False
    return bool(
        dataset.id.get_create_plist().fill_value_defined() == h5py().h5d.FILL_VALUE_USER_DEFINED
    )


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
