"""The blocks of a dataset that h5py has found. The core looks them up if it can see the file."""

from __future__ import annotations

import itertools
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import UnsupportedError
from hyperslab._base.real_h5py import h5py
from hyperslab._engine.catalog import GROUP
from hyperslab._formats.hdf5.h5py_calls import address_of

if TYPE_CHECKING:
    from hyperslab._formats.hdf5.h5py_dataset import H5pyDataset


def table_of(node: H5pyDataset) -> _core.Table:
    """It may be lazy."""
    with node.reading():
        address = address_of(node.id)
        catalog = node.store.catalog_now(with_sources=node.is_virtual, prefix=node.prefix)
        if catalog is not None and catalog.kind("", None) == GROUP:
            with suppress(UnsupportedError):
                return catalog.table(address, None, node.path.removeprefix("/"), b"")
        return _outline(node)


def _outline(node: H5pyDataset) -> _core.Table:
    shape, chunks = node.shape or (), node.h5py_object().chunks
    if chunks:
        starts = chunk_starts(node.id, shape, chunks)
        rows = [(*at, *map(min, chunks, np.subtract(shape, at)), -1) for at in starts]
    else:
        is_stored = node.is_virtual or node.is_external or node.id.get_storage_size()
        rows = [(*[0] * len(shape), *shape, -1)] if is_stored else []
    boxes = np.array(rows, np.int64).reshape(len(rows), 2 * len(shape) + 1)
    return _core.Table.from_outline(node.store.name, node.path, shape, boxes, exact=False)


def chunk_starts(dataset: Any, shape: tuple[int, ...], chunks: tuple[int, ...]) -> list[Any]:
    limits = dataset.get_space().get_simple_extent_dims(True)
    starts: list[Any] = []
    # HDF5 2.0 lists the chunks at wrong places if the one unlimited axis is not the first.
    if limits.count(h5py().h5s.UNLIMITED) != 1 or limits[0] == h5py().h5s.UNLIMITED:
        dataset.chunk_iter(lambda chunk: starts.append(chunk.chunk_offset))
        return [start for start in starts if all(map(int.__lt__, start, shape))]
    for start in itertools.product(*map(range, [0] * len(shape), shape, chunks)):
        with suppress(OSError, RuntimeError, ValueError):
            starts += [start] if dataset.read_direct_chunk(start)[1] else []
    return starts
