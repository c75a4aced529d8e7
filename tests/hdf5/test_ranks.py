"""Collective reading, in which rank 0 alone reads the metadata."""

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.mpi import run_function

pytestmark = pytest.mark.mpi

VALUES = np.arange(60 * 50, dtype="f8").reshape(60, 50)
NAMES = ["plain", "g/zipped", "scaled", "virtual"]


def write(path, libver):
    with h5py.File(path, "w", libver=libver) as file:
        file["plain"] = VALUES
        file.create_dataset("g/zipped", data=VALUES, chunks=(2, 3), compression="gzip")
        file.create_dataset("scaled", data=VALUES, chunks=(16, 16), scaleoffset=0)
        layout = h5py.VirtualLayout(VALUES.shape, "f8")
        layout[:25] = h5py.VirtualSource(file["plain"])[:25]
        layout[25:] = h5py.VirtualSource(file["g/zipped"])[25:]
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("holed", (8,), "f8", chunks=(2,))[:6] = 1
    return str(path)


def read_together(comm, path):
    from hyperslab._formats.hdf5 import layouts

    listed = []
    chunk_index = layouts.chunk_index
    layouts.chunk_index = lambda *args: listed.append(args) or chunk_index(*args)
    with hs.File(path, comm=comm) as file:
        # What one rank does by itself must not put the ranks out of step.
        if comm.rank == 0:
            assert file["g/zipped"][0, 1] == 1
        for name in NAMES:
            dataset = file[name]
            part = dataset.distribute(halo=1)
            np.testing.assert_array_equal(part.interior, VALUES[part.box.slices])
            assert comm.allreduce(sum(cells.sum() for _, cells in dataset.pieces())) == VALUES.sum()
            assert dataset.stats().sum == VALUES.sum()
        with pytest.raises(hs.CoverageError):
            file["holed"].distribute(on_gap="raise")
        return file._store.storage.counters()["metadata_bytes"], len(listed)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_every_layout_on_three_ranks(tmp_path, libver):
    first, *others = run_function(3, read_together, write(tmp_path / "a.h5", libver))
    assert first[0] > 0
    assert (first[1] > 0) == (libver == "latest")
    assert [tuple(other) for other in others] == [(0, 0), (0, 0)]
