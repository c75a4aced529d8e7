"""Comparing hyperslab's reading of an HDF5 file with h5py's."""

import ctypes

import h5py
import numpy as np
import pytest

import hyperslab as hs

PROPERTIES = [
    *("shape", "maxshape", "chunks", "compression", "compression_opts", "shuffle", "fletcher32"),
    *("scaleoffset", "external", "is_virtual"),
]


def assert_same_type(ours, theirs):
    """NumPy's own comparison ignores what h5py notes in the metadata."""
    assert (ours, ours.names, ours.base.metadata) == (theirs, theirs.names, theirs.base.metadata)
    for name in theirs.base.names or ():
        assert_same_type(ours.base[name], theirs.base[name])


def dtype_of(item):
    """None where h5py has no NumPy type for it."""
    try:
        return item.dtype
    except (TypeError, ValueError):
        return None


def assert_same_object(ours, theirs):
    """In all but a dataset's cells."""
    assert list(ours.attrs) == list(theirs.attrs)
    refusal, words = hs.UnsupportedError, "attribute"
    if isinstance(theirs, h5py.Datatype):
        assert (type(ours), ours.name) == (type(theirs), theirs.name)
        assert ours.id.equal(theirs.id)
        # It is h5py's own object, which raises h5py's errors.
        refusal, words = TypeError, None
    for key in theirs.attrs:
        try:
            value = theirs.attrs[key]
        except TypeError:
            with pytest.raises(refusal, match=words):
                ours.attrs[key]
        else:
            assert_same(ours.attrs[key], value)
    if isinstance(theirs, h5py.Group):
        assert list(ours) == list(theirs)
    elif isinstance(theirs, h5py.Dataset):
        for name in PROPERTIES:
            assert getattr(ours, name) == getattr(theirs, name), name
        if dtype_of(theirs) is None:
            return
        assert_same_type(ours.dtype, theirs.dtype)
        is_defined = theirs.id.get_create_plist().fill_value_defined()
        if is_defined and not (theirs.dtype.hasobject or theirs.dtype.subdtype):
            assert_same(ours.fillvalue, theirs.fillvalue)


def assert_same(ours, theirs):
    """Equal in type, dtype, shape and values, down to the members of records."""
    assert type(ours) is type(theirs)
    if isinstance(theirs, h5py.Reference):
        assert bool(ours) == bool(theirs)
    elif not isinstance(theirs, np.ndarray | np.generic):
        assert ours == theirs
    else:
        assert ours.shape == theirs.shape
        assert_same_type(ours.dtype, theirs.dtype)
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


def call_hdf5(function, properties, *arguments):
    """For the options of a property list that h5py does not wrap."""
    library = ctypes.CDLL(h5py.h5p.__file__)
    assert getattr(library, function)(ctypes.c_int64(properties.id), *arguments) == 0


def assert_file_reads_like_h5py(path):
    """Every object, by hard links. Returns the names for which hyperslab opened h5py."""
    by_h5py = []
    with h5py.File(path) as theirs:
        names = ["/"]
        theirs.visit(names.append)
        with hs.File(path, on_gap="fill") as ours:
            for name in names:
                assert_same_object(ours[name], theirs[name])
                if isinstance(theirs[name], h5py.Dataset):
                    assert_same(ours[name][()], theirs[name][()])
                if ours._store._opened:
                    by_h5py.append(name)
                    ours._store.rest()
    return by_h5py
