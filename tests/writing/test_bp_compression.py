"""The core's encoders for BP5, and how large writes are cut."""

import numpy as np
import pytest

import hyperslab as hs
from hyperslab import _core
from support.indices import assert_same
from support.mpi import run_function
from support.openpmd_series import add_mesh, create
from support.processes import run_python

LOSSLESS = [
    *({"compression": name} for name in ("blosc", "zstd", "lz4", "gzip", "bzip2")),
    {"compression": 6, "shuffle": False},
    {"compression": "blosc", "compression_opts": {"doshuffle": "BLOSC_BITSHUFFLE", "clevel": 5}},
    {"compression": "blosc", "compression_opts": {"compressor": "lz4hc", "blocksize": 4096}},
    {"compression": "bzip2", "compression_opts": 9},
]
ZFP = {"compression": "zfp", "compression_opts": {"accuracy": 1e-3}}


def wave(shape, dtype="f4"):
    phases = sum(np.ix_(*(np.arange(n) / 9 for n in shape)))
    return (np.round(np.sin(phases) * 64) / (1 if np.dtype(dtype).kind in "iu" else 64)).astype(
        dtype
    )


@pytest.mark.parametrize("options", LOSSLESS, ids=str)
def test_any_block_comes_back(tmp_path, options):
    arrays = {
        "wave": wave((40, 100), "f8"),
        "ints": wave((7, 9, 50), "i2"),
        "noise": np.random.default_rng(0).integers(0, 256, 5000, "u1"),
        "tiny": np.array([1.5]),
        "empty": np.zeros((0, 3)),
        "records": np.ones(300, [("a", "f8", 40), ("b", "?")]),
    }
    with hs.File(tmp_path / "a.bp", "w") as f:
        for name, array in arrays.items():
            f.create_dataset(name, data=array, **options)
        f.append_block("local", arrays["wave"], **options)
        shown = f["wave"].compression
    with hs.File(tmp_path / "a.bp") as f:
        for name, array in arrays.items():
            assert_same(f[name][...], array)
        assert_same(f["local"].blocks[0].read(), arrays["wave"])
        assert f["wave"].compression == shown in ("blosc", "bzip2")
        assert f["wave"].blocks[0].stored_bytes < arrays["wave"].nbytes / 2


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
@pytest.mark.parametrize("shape", [(900,), (33, 1, 70), (9, 10, 11), (3, 5, 6, 7, 8)])
def test_zfp_keeps_its_accuracy(tmp_path, shape, dtype):
    array = wave(shape, dtype)
    special = array.copy()
    special.flat[[5, 17]] = np.nan, np.inf
    with hs.File(tmp_path / "a.bp", "w") as f:
        f.create_dataset("a", data=array, **ZFP)
        f.create_dataset("special", data=special, **ZFP)
    with hs.File(tmp_path / "a.bp") as f:
        assert f["a"].compression == "zfp"
        assert np.abs(f["a"][...] - array).max() <= 1.5e-3
        np.testing.assert_array_equal(f["special"][...], special)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"compression": "zfp"}, "needs one of"),
        ({"compression": "zfp", "compression_opts": {"rate": "x"}}, "rate must be"),
        ({"compression": "zfp", "compression_opts": {"rate": 8}, "dtype": "u1"}, "takes only"),
        ({"compression": "zstd", "compression_opts": 10}, "from 0 to 9"),
        ({"compression": "blosc", "compression_opts": {"compressor": "snappy"}}, "one of"),
        ({"compression": "blosc", "compression_opts": {"level": 3}}, "no parameter 'level'"),
        ({"compression": "nonesuch"}, "itself writes"),
    ],
)
def test_a_wrong_setting_is_refused_at_the_call(tmp_path, options, words):
    with hs.File(tmp_path / "a.bp", "w") as f, pytest.raises(Exception, match=f"a.bp: /d.*{words}"):
        f.create_dataset("d", (9,), **options)


def test_large_writes_are_cut_so_that_any_plane_is_cheap(tmp_path):
    array = wave((150, 200, 210))
    with hs.File(tmp_path / "a.bp", "w") as f:
        f.create_dataset("auto", data=array, compression="lz4")
        f.create_dataset("grid", array.shape, "f4", compression="lz4", chunks=(64, 200, 100))
        f["grid"][:10], f["grid"][10:] = array[:10], array[10:]
        f["plain"] = np.tile(array, (2, 1, 1))
    for plane in (np.s_[70], np.s_[:, 70], np.s_[..., 70]):
        with hs.File(tmp_path / "a.bp") as f:
            assert_same(f["auto"][plane], array[plane])
            assert f.counters["blocks_decoded"] <= len(f["auto"].blocks) / 2
    with hs.File(tmp_path / "a.bp") as f:
        assert {block.box.start[0] for block in f["grid"].blocks} == {0, 10, 64, 128}
        assert_same(f["grid"][...], array)
        assert len(f["plain"].blocks) == 2
        for block in (*f["auto"].blocks, *f["plain"].blocks):
            assert (block.min, block.max) == (block.read().min(), block.read().max())


def test_extremes_pass_over_nans(tmp_path):
    with hs.File(tmp_path / "a.bp", "w") as f:
        f["some"] = np.where(np.arange(500) % 7, np.arange(500.0), np.nan)
        f["all"] = np.full(3, np.nan)
    with hs.File(tmp_path / "a.bp") as f:
        assert (f["some"].blocks[0].min, f["some"].blocks[0].max) == (1, 499)
        assert np.isnan(f["all"].blocks[0].min)


def test_threads_do_not_change_the_bytes(tmp_path):
    for threads in (1, 5):
        with hs.File(tmp_path / f"{threads}.bp", "w", threads=threads) as f:
            f.create_dataset("a", data=wave((100, 100, 200)), compression="zstd")
    for part in ("data.0", "md.0", "md.idx"):
        assert (tmp_path / "1.bp" / part).read_bytes() == (tmp_path / "5.bp" / part).read_bytes()


def test_later_steps_stay_compressed_and_plain_ones_plain(tmp_path):
    with hs.File(tmp_path / "a.bp", "w") as f:
        f.create_dataset("coded", data=wave((999,)), compression="lz4")
        f["plain"] = wave((999,))
        f.end_step()
        f["coded"] = wave((999,))
    with hs.File(tmp_path / "a.bp", "a") as f:
        f["coded"][...] += 1
        with pytest.raises(hs.UnsupportedError, match="begun without compression"):
            f.create_dataset("plain", data=wave((999,)), compression="lz4")
    assert [step["coded"].compression for step in hs.File(tmp_path / "a.bp").steps] == ["blosc"] * 3


def test_an_operator_that_the_core_lacks_comes_from_adios2(tmp_path, adios2, monkeypatch):
    """The wheel has only the null operator, so that one plays the part."""
    monkeypatch.setattr(_core.bp, "encoder", lambda *_: None)
    array = wave((600, 1000))
    with hs.File(tmp_path / "a.bp", "w") as f:
        f.create_dataset("a", data=array, compression="null")
    with adios2.FileReader(str(tmp_path / "a.bp")) as reader:
        assert_same(reader.read("a"), array)
    assert len(hs.File(tmp_path / "a.bp")["a"].blocks) > 1


def test_bp5_needs_no_adios2(tmp_path):
    run_python(
        """
        import sys
        sys.modules["adios2"] = None
        import hyperslab as hs
        for mode in "wa":
            with hs.File("a.bp", mode) as f:
                f.create_dataset("d", data=range(999), compression="zstd")
        assert hs.File("a.bp")["d"].history[:, -1].tolist() == [998, 998]
        """,
        tmp_path,
    )


def append_meshes(comm, path):
    rank, size = (0, 1) if comm is None else (comm.rank, comm.size)
    rng, rows = np.random.default_rng(size), slice(90 * rank // size, 90 * (rank + 1) // size)
    with hs.File(path, "a", comm=comm, subfiles=2) as f:
        for number, options in enumerate([ZFP, *LOSSLESS[:4]], 1):
            f.create_group(f"data/{number}").attrs.update(f["data/0"].attrs)
            shape = (90, *map(int, rng.integers(50, 150, 2)))
            mesh = f.create_dataset(f"data/{number}/meshes/rho", shape, "f8", **options)
            mesh[rows] = wave(shape, "f8")[rows]
            mesh.attrs.update(f["data/0/meshes/rho"].attrs)
            f.end_step()


@pytest.mark.parametrize("ranks", [1, *(pytest.param(n, marks=pytest.mark.mpi) for n in (2, 3))])
def test_openpmd_api_decodes_blosc_and_zfp(tmp_path, ranks):
    io, path = pytest.importorskip("openpmd_api"), tmp_path / "a.bp5"
    series = create(path, "group")
    add_mesh(series.write_iterations()[0], "rho", np.zeros((2, 2, 2)))
    series.close()
    append_meshes(None, path) if ranks == 1 else run_function(ranks, append_meshes, path)
    for access in (io.Access.read_only, io.Access.read_linear):
        series, errors = io.Series(str(path), access), []
        for _, iteration in series.snapshots().items():
            cells = iteration.meshes["rho"].load_chunk()
            iteration.close()
            errors.append(np.abs(cells - wave(cells.shape, "f8")).max())
        assert 0 < errors[1] <= 1e-3
        assert errors[2:] == [0] * 4


def write_in_rounds(comm, path):
    """Rank 1 has more than one round's worth, and rank 2 nothing."""
    with hs.File(path, "w", comm=comm, subfiles=1) as f:
        for step in range(2):
            dataset = f.create_dataset("a", (71, 1 << 20), "u1", compression="lz4")
            for row in [range(1), range(1, 71), ()][comm.rank]:
                dataset[row] = row + step
            f.end_step()


@pytest.mark.mpi
def test_ranks_share_a_subfile_round_by_round(tmp_path):
    run_function(3, write_in_rounds, tmp_path / "a.bp")
    assert [part.name for part in (tmp_path / "a.bp").glob("data.*")] == ["data.0"]
    assert_same(
        hs.File(tmp_path / "a.bp")["a"].history[:, :, -1],
        np.add.outer([0, 1], range(71)).astype("u1"),
    )
