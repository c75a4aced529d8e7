"""Comparing hyperslab's reading of an HDF5 file with h5py's."""

import h5py
import numpy as np

import hyperslab as hs


def assert_same(ours, theirs):
    """Equal in type, dtype, shape and values, down to the members of records."""
    assert type(ours) is type(theirs)
    if isinstance(theirs, h5py.Reference):
        assert bool(ours) == bool(theirs)
    elif not isinstance(theirs, np.ndarray | np.generic):
        assert ours == theirs
    else:
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if theirs.dtype.names:
            for name in theirs.dtype.names:
                assert_same(ours[name], theirs[name])
        elif theirs.dtype.hasobject:
            for one, other in zip(ours.flat, theirs.flat, strict=True):
                assert_same(one, other)
        else:
            np.testing.assert_array_equal(ours, theirs)


def assert_reads_like_h5py(path, name="x", keys=((),)):
    with hs.File(path, on_gap="fill") as ours, h5py.File(path) as theirs:
        assert (ours[name].shape, ours[name].dtype) == (theirs[name].shape, theirs[name].dtype)
        for key in keys:
            assert_same(ours[name][key], theirs[name][key])


def write(path, libver=None, **options):
    """A file with the one dataset `x`."""
    with h5py.File(path, "w", libver=libver) as file:
        file.create_dataset("x", **options)
    return path


def creation_list(*, layout=None, early=False):
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    if layout is not None:
        properties.set_layout(layout)
    if early:
        properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    return properties
