"""Chunks that the core filters, read back by HDF5's own filters."""

import ctypes
import resource
import signal

import h5py
import numpy as np
import pytest

import hyperslab as hs
from hyperslab import _core
from support.indices import assert_same
from support.mpi import run_function

LOSSLESS = pytest.importorskip("support.chunks").LOSSLESS
ENCODED = [name for name in LOSSLESS if not name.startswith(("blosc", "bitshuffle"))]
TYPES = ["u1", ">i2", "f4", "c16", "?", "S5", "i1,>f8"]


@pytest.fixture
def encoded(monkeypatch):
    """The number of chunks in each call of the core."""
    counts, encode = [], _core.codec.encode_hdf5_chunks

    def counting(filters, chunks, threads):
        counts.append(len(chunks))
        return encode(filters, chunks, threads)

    monkeypatch.setattr(_core.codec, "encode_hdf5_chunks", counting)
    return counts


def random_cells(rng, shape, dtype):
    return rng.integers(0, rng.choice([2, 120]), shape).astype(dtype)


@pytest.mark.parametrize("name", LOSSLESS)
def test_each_filter_is_read_by_hdf5(tmp_path, name, encoded):
    rng = np.random.default_rng(0)
    runs = np.repeat(random_cells(rng, 300, "u1"), rng.integers(1, 400, 300))
    arrays = [runs, rng.random((70, 90)), *(random_cells(rng, (9, 50), dtype) for dtype in TYPES)]
    with hs.File(tmp_path / "a.h5", "w") as f, h5py.File(tmp_path / "b.h5", "w") as peer:
        for number, array in enumerate(arrays):
            chunks = tuple(n * 2 // 3 for n in array.shape)
            for file in (f, peer):
                file.create_dataset(str(number), data=array, chunks=chunks, **LOSSLESS[name])
    assert sum(encoded) == (2 + 4 * (len(arrays) - 1) if name in ENCODED else 0)
    with h5py.File(tmp_path / "a.h5") as f, h5py.File(tmp_path / "b.h5") as peer:
        for number, array in enumerate(arrays):
            assert_same(f[str(number)][...], array)
            assert_same(hs.File(tmp_path / "a.h5")[str(number)][...], array)
        sizes = [sum(d.id.get_storage_size() for d in file.values()) for file in (f, peer)]
        assert sizes[0] < 1.1 * sizes[1]


def test_zlib_ng_encodes_where_libdeflate_is_missing(tmp_path):
    try:
        assert not _core.codec.use_libdeflate(False)
        with hs.File(tmp_path / "a.h5", "w") as f:
            f.create_dataset("a", data=np.arange(9999), compression=1)
    finally:
        _core.codec.use_libdeflate(True)
    assert h5py.File(tmp_path / "a.h5")["a"][:].tolist() == list(range(9999))


def write_randomly(comm, path, seed):
    """Boxes that cut chunks, in several flushes and openings. Returns what each dataset holds."""
    rank, size = (0, 1) if comm is None else (comm.rank, comm.size)
    rng, models = np.random.default_rng(seed), {}
    for opening in range(2):
        with hs.File(path, "a", comm=comm, on_gap="fill", on_overlap="last", threads=2) as f:
            for name in map(str, range(6)) if not opening else ():
                shape = tuple(rng.integers(5, 30, rng.integers(1, 4)))
                options = {"chunks": tuple(rng.integers(1, 6, len(shape))), "fillvalue": 3}
                options |= {"maxshape": (None, *shape[1:])} if rng.random() < 0.5 else {}
                f.create_dataset(name, shape, "i4", **options, **LOSSLESS[rng.choice(ENCODED)])
                models[name] = np.full(shape, 3, "i4")
            for _ in range(3):
                for name, model in models.items():
                    for writer in np.sort(rng.integers(0, size, 4)):
                        ends = [
                            np.sort(rng.integers(-n // 3, n + n // 3, 2).clip(0, n))
                            for n in model.shape
                        ]
                        where = tuple(
                            slice(*map(int, pair), rng.choice([1, 1, 1, 2])) for pair in ends
                        )
                        model[where] = values = random_cells(
                            rng, model[where].shape, rng.choice(["i4", "u1"])
                        )
                        if writer == rank:
                            f[name][where] = values
                f.flush()
                for name, model in models.items():
                    assert_same(f[name][...], model)
                    if f[name].maxshape[0] is None:
                        f[name].resize(len(model) + 2, axis=0)
                        models[name] = np.concatenate(
                            [model, np.full((2, *model.shape[1:]), 3, "i4")]
                        )
    return models


def write_all_randomly(comm, folder):
    return [write_randomly(comm, folder / f"{seed}.h5", seed) for seed in range(4)]


@pytest.mark.parametrize("ranks", [1, *(pytest.param(n, marks=pytest.mark.mpi) for n in (2, 3))])
def test_random_writes_agree_with_a_model(tmp_path, ranks):
    alone = ranks == 1
    runs = (
        write_all_randomly(None, tmp_path)
        if alone
        else run_function(ranks, write_all_randomly, tmp_path)[0]
    )
    for seed, models in enumerate(runs):
        with h5py.File(tmp_path / f"{seed}.h5") as f:
            for name, model in models.items():
                assert_same(f[name][...], model)


def write_across_chunks(comm, path):
    """Each chunk has cells of both ranks. Returns how many chunks this one has filtered."""
    counts, encode = [], _core.codec.encode_hdf5_chunks
    _core.codec.encode_hdf5_chunks = lambda *a: counts.append(len(a[1])) or encode(*a)
    with hs.File(path, "w", comm=comm, threads=1) as f:
        dataset = f.create_dataset("a", (40, 1 << 20), "u1", chunks=(1, 1 << 20), compression=1)
        dataset[:, comm.rank << 19 : (comm.rank + 1) << 19] = np.arange(40)[:, None] + comm.rank
    return sum(counts)


@pytest.mark.mpi
def test_shared_chunks_are_filtered_once_and_evenly(tmp_path):
    assert run_function(2, write_across_chunks, tmp_path / "a.h5") == [20, 20]
    with h5py.File(tmp_path / "a.h5") as f:
        assert f["a"][:, :: 1 << 19].tolist() == [[row, row + 1] for row in range(40)]


def test_a_write_of_several_batches(tmp_path, encoded):
    rows = np.broadcast_to(np.arange(40, dtype="u1")[:, None], (40, 1 << 20))
    with hs.File(tmp_path / "a.h5", "w", threads=2) as f:
        f.create_dataset("a", data=rows, chunks=(1, 1 << 20), compression="lzf")
    assert encoded == [16, 16, 8]
    assert_same(h5py.File(tmp_path / "a.h5")["a"][...], rows)


NOISE = np.random.default_rng(0).random((4, 50_000))


def write_until_there_is_room(comm, path):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    with hs.File(path, "w", comm=comm, userblock_size=512, libver="latest") as f:
        rows = f.create_dataset("a", NOISE.shape, "f8", chunks=(1, 7000), shuffle=True, fillvalue=0)
        rows[comm.rank] = NOISE[comm.rank]
        f.flush()
        rows[comm.rank + 2] = NOISE[comm.rank + 2]
        resource.setrlimit(resource.RLIMIT_FSIZE, (NOISE.nbytes, -1))
        with pytest.raises(OSError, match="too large"):
            f.flush()
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))


@pytest.mark.mpi
def test_ranks_store_their_chunks_once_the_disk_has_room(tmp_path):
    run_function(2, write_until_there_is_room, tmp_path / "a.h5")
    assert_same(h5py.File(tmp_path / "a.h5")["a"][...], NOISE)


def test_edge_chunks_that_hdf5_is_told_not_to_filter(tmp_path, encoded):
    """h5py lacks the call, so it is made in its library."""
    library = ctypes.CDLL(h5py.h5p.__file__)
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_chunk((40,))
    creation.set_deflate(4)
    assert library.H5Pset_chunk_opts(ctypes.c_int64(creation.id), 2) == 0
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as f:
        space = h5py.h5s.create_simple((100,))
        h5py.h5d.create(f.id, b"raw edges", h5py.h5t.NATIVE_INT64, space, creation)
        f.create_dataset("usual", (100,), "i8", chunks=(40,), compression=4)
    with hs.File(tmp_path / "a.h5", "r+") as f:
        f["raw edges"][:] = f["usual"][:] = np.arange(100)
    assert encoded == [2, 3]
    assert [d[:].tolist() for d in h5py.File(tmp_path / "a.h5").values()] == [list(range(100))] * 2
