"""Other people's files: every object as h5py reads it, and most of them without h5py."""

import json
import math
import os
import subprocess
import sys

import h5py
import hdf5plugin  # noqa: F401  (gives h5py the filters)
import numpy as np
import pytest

import hyperslab as hs
from support.corpus import corpus_files
from support.hdf5 import assert_same, assert_same_object, dtype_of

FILES = [
    file
    for file in corpus_files("public/*/*.*")
    if file.values[0] is None or h5py.is_hdf5(file.values[0])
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
            assert_same_object(ours, theirs)
            if isinstance(theirs, h5py.Dataset):
                key = np.s_[-1000:] if math.prod(theirs.shape or ()) > 10**8 else ()
                try:
                    expected = theirs[key]
                except (OSError, TypeError, ValueError):
                    with pytest.raises(hs.UnsupportedError, match=os.path.basename(path)):
                        ours[key]
                else:
                    assert_same(ours[key], expected)


def needs_classes_of_h5py(path):
    """References and empty values."""

    def has_references(dtype):
        dtype = dtype.base
        parts = [dtype[name] for name in dtype.names or ()] + [h5py.check_vlen_dtype(dtype)]
        inner = (part for part in parts if isinstance(part, np.dtype))
        return h5py.check_ref_dtype(dtype) is not None or any(map(has_references, inner))

    with h5py.File(path) as file:
        for _, item in objects(file):
            values = [item.attrs.get_id(name) for name in item.attrs]
            for value in values + [item] * isinstance(item, h5py.Dataset):
                if value.shape is None or has_references(dtype_of(value) or np.dtype("u1")):
                    return True
    return False


WITHOUT_H5PY = """
import json, sys
sys.modules["h5py"] = None
import hyperslab as hs

def read(name, item):
    dict(item.attrs)
    if isinstance(item, hs.Dataset):
        item[-1000:] if item.size > 10**8 else item[()]

failed = []
for path in sys.argv[1:]:
    try:
        with hs.File(path, on_gap="fill") as file:
            read("/", file)
            file.visititems(read)
    except ImportError:
        failed.append(path)
print(json.dumps(failed))
"""


def test_most_are_read_whole_without_h5py():
    paths = [str(file.values[0]) for file in FILES if file.values[0] is not None]
    if not paths:
        pytest.skip("HYPERSLAB_CORPUS is not set")
    paths = [path for path in paths if not needs_classes_of_h5py(path)]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_H5PY, *paths], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    failed = json.loads(done.stdout)
    print(len(paths), failed)
    assert len(failed) <= len(paths) // 5, failed
