"""Sub-communicators, rounds of exchange, memory bounds and very long messages."""

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.mpi import run_function
from support.processes import peak_bytes

pytestmark = pytest.mark.mpi
MIB = 1 << 20


def in_groups(comm, path, name):
    group = comm.Split(comm.rank % 2)
    # A message of the user's that is under way must be left alone.
    waiting = group.irecv(source=(group.rank - 1) % group.size)
    with hs.File(path, comm=group) as file:
        part = file[name].distribute(np.s_[comm.rank % 2 :], halo=1)
        total = file[name].stats(np.s_[comm.rank % 2 :]).sum
    group.send("hello", (group.rank + 1) % group.size)
    return part, total, waiting.wait()


def test_sub_communicators_work_apart(stored, field):
    results = run_function(5, in_groups, *stored["hdf5-gzip"])
    for first in (0, 1):
        assert sum(part.box.size for part, _, _ in results[first::2]) == field[first:].size
        for part, total, message in results[first::2]:
            assert np.array_equal(part.interior, field[part.box.slices])
            assert (total, message) == (pytest.approx(field[first:].sum(dtype="f8")), "hello")


def pattern(rows, columns):
    return np.add.outer(np.arange(*rows, dtype="f8") * 10**5, np.arange(*columns))


def across_the_chunks(comm, path):
    """Every rank needs some columns of every chunk."""
    with hs.File(path, comm=comm, threads=2) as file:
        part = file["E"].distribute(grid=(1, comm.size))
        peak = peak_bytes()
        decoded = file.counters["blocks_decoded"]
    expected = pattern(*zip(part.box.start, part.box.stop, strict=True))
    return np.array_equal(part.data, expected), decoded, peak - 1.1 * part.data.nbytes


@pytest.mark.parametrize(("ranks", "rows", "chunk_rows"), [(2, 12800, 100), (3, 1024, 512)])
def test_shared_blocks_travel_in_bounded_rounds(tmp_path, ranks, rows, chunk_rows):
    with h5py.File(tmp_path / "wide.h5", "w") as file:
        dataset = file.create_dataset("E", (rows, 4096), "f8", chunks=(chunk_rows, 4096), shuffle=1)
        for first in range(0, rows, chunk_rows):
            dataset[first : first + chunk_rows] = pattern((first, first + chunk_rows), (0, 4096))
    equal, decoded, spare = zip(
        *run_function(ranks, across_the_chunks, tmp_path / "wide.h5"), strict=True
    )
    assert all(equal)
    assert sum(decoded) == rows // chunk_rows
    assert max(decoded) - min(decoded) <= 2
    assert max(spare) < 128 * MIB


def summarize(comm, path):
    with hs.File(path, comm=comm) as file:
        found = file["data"].stats()
        streamed = sum(array.size for _, array in file["data"].pieces())
    return found, streamed, peak_bytes()


def test_2_gib_are_streamed_in_256_mib(tmp_path):
    cells = np.lib.format.open_memmap(tmp_path / "holes.npy", "w+", "f8", (1 << 14, 1 << 14))
    cells[-1, -3:] = 1, 2, 4
    cells.flush()
    results = run_function(2, summarize, tmp_path / "holes.npy")
    for found, streamed, peak in results:
        assert (found.count, found.sum, streamed) == (cells.size, 7, cells.size // 2)
        assert peak < 256 * MIB


def share_much(comm, size):
    from hyperslab._ranks import on_root

    message = on_root(comm, lambda: b"begin".ljust(size - 3) + b"end")
    return len(message), message[:5], message[-3:]


@pytest.mark.large
def test_a_message_over_2_gib():
    size = 2048 * MIB + 11
    assert run_function(2, share_much, size) == [(size, b"begin", b"end")] * 2
