"""Other people's files: every object as h5py reads it, and the walker against h5py's index."""

import math
import os

import h5py
import hdf5plugin  # noqa: F401  (gives h5py the filters)
import numpy as np
import pytest

import hyperslab as hs
from hyperslab._engine.catalog import CatalogDataset
from hyperslab._formats.hdf5.h5py_chunks import chunk_index
from support.corpus import corpus_files
from support.hdf5 import assert_same

FILES = [
    file
    for file in corpus_files(*(f"public/*/*.{suffix}" for suffix in ["h5", "hdf5", "nc", "mat"]))
    if file.values[0] is None or h5py.is_hdf5(file.values[0])  # Classic netCDF has the suffix too.
]


def objects(file):
    found = {"/": file}
    file.visititems(found.__setitem__)
    return found.items()


@pytest.mark.parametrize("path", FILES)
def test_everything_equals_h5py(path):
    with hs.File(path, on_gap="fill") as file, h5py.File(path) as peer:
        for name, theirs in objects(peer):
            ours = file[name]
            assert list(ours.attrs) == list(theirs.attrs)
            for key, value in theirs.attrs.items():
                assert_same(ours.attrs[key], value)
            if isinstance(theirs, h5py.Group):
                assert list(ours) == list(theirs)
            elif isinstance(theirs, h5py.Dataset):
                assert ours.shape == theirs.shape
                key = np.s_[-1000:] if math.prod(theirs.shape or ()) > 10**8 else ()
                try:
                    expected = theirs[key]
                except (OSError, TypeError, ValueError):
                    with pytest.raises(hs.UnsupportedError, match=os.path.basename(path)):
                        ours[key]
                else:
                    assert_same(ours[key], expected)


@pytest.mark.parametrize("path", FILES)
def test_the_walker_agrees_with_h5py(path):
    with hs.File(path) as file, h5py.File(path) as peer:
        for name, theirs in objects(peer):
            node = getattr(file[name], "_node", None)
            if not isinstance(node, CatalogDataset):
                continue
            fallback = node.fallback()
            assert (node.shape, node.dtype) == (theirs.shape, theirs.dtype)
            assert node.identity() == fallback.identity()
            assert node.default_on_gap() == fallback.default_on_gap()
            for key in ["chunks", "compression", "maxshape", "fillvalue", "external", "shuffle"]:
                assert_same(node.storage_property(key), getattr(theirs, key))
            if theirs.chunks:
                index = np.frombuffer(node.store.catalog.read_index(node.identity()[1]), np.uint64)
                np.testing.assert_array_equal(index, chunk_index(theirs.id, theirs.chunks).ravel())
