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
        layout[25:40] = h5py.VirtualSource(file["g/zipped"])[25:40]
        with h5py.File(path.with_name("other.h5"), "w", libver=libver) as other:
            other.create_dataset("x", data=VALUES[40:], chunks=(3, 3), compression="gzip")
        layout[40:] = h5py.VirtualSource("other.h5", "x", (20, 50))
        file["plain"].attrs["unit"] = "m"
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("holed", (8,), "f8", chunks=(2,))[:6] = 1
    return str(path)


def read_together(comm, path):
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
        assert file["plain"].attrs["unit"] == "m"
        return file.counters["metadata_bytes"]


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_every_layout_on_three_ranks(tmp_path, libver):
    first, *others = run_function(3, read_together, write(tmp_path / "a.h5", libver))
    assert first > 0
    assert others == [0, 0]
