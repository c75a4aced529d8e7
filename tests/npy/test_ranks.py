"""Opening NumPy files collectively."""

import numpy as np
import pytest

import hyperslab as hs
from support.mpi import run_function

ARRAY = np.arange(60.0).reshape(6, 10)


def read_all(comm, folder):
    found = {}
    for name, key in [("a.npy", "data"), ("stored.npz", "g/a"), ("deflated.npz", "g/a")]:
        with hs.File(folder / name, comm=comm) as f:
            found[name] = f[key][comm.rank], f._store.storage.counters()["metadata_bytes"]
    with hs.File(folder / "stored.npz", comm=comm) as f, pytest.raises(hs.UnsupportedError):
        f["objects"][()]
    with pytest.raises(hs.CorruptFileError, match="8 bytes are missing"):
        hs.File(folder / "short.npy", comm=comm)
    return found


@pytest.mark.mpi
def test_one_rank_reads_the_headers_and_all_learn_of_failures(tmp_path):
    np.save(tmp_path / "a.npy", ARRAY)
    (tmp_path / "short.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-8])
    np.savez(tmp_path / "stored.npz", objects=None, **{"g/a": ARRAY})
    np.savez_compressed(tmp_path / "deflated.npz", **{"g/a": ARRAY})
    for rank, found in enumerate(run_function(2, read_all, tmp_path)):
        assert len(found) == 3
        for row, metadata_bytes in found.values():
            assert np.array_equal(row, ARRAY[rank])
            assert (metadata_bytes > 0) == (rank == 0)
