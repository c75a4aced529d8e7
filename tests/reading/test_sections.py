"""Large Blosc blocks are decoded by the sections that a read needs."""

import h5py
import hdf5plugin
import numpy as np
import pytest

import hyperslab as hs
from support.collective import RANK_COUNTS, Case, run_cases, values_of
from support.indices import random_index
from support.layouts import Model
from support.processes import run_python

SHAPE = (131, 97, 211)  # 10 MiB, in no whole number of sections
FIELD = np.random.default_rng(0).integers(1, 50, SHAPE).astype("f4")


def write_hdf5(path, array, chunks=None, **options):
    with h5py.File(path, "w") as f:
        f.create_dataset(
            "E", data=array, chunks=chunks or array.shape, **hdf5plugin.Blosc(**options)
        )
    return path


def write_chunk(path, array, stored):
    with h5py.File(path, "w") as f:
        dataset = f.create_dataset(
            "E", array.shape, array.dtype, chunks=array.shape, **hdf5plugin.Blosc()
        )
        dataset.id.write_direct_chunk((0,) * array.ndim, stored)
    return path


def write_bp(path, model):
    io = pytest.importorskip("openpmd_api")
    operators = '{"adios2": {"dataset": {"operators": [{"type": "blosc"}]}}}'
    series = io.Series(str(path), io.Access.create, operators)
    component = series.iterations[0].meshes["E"]["x"]
    component.reset_dataset(io.Dataset(model.values.dtype, model.shape))
    for start, block in model.blocks:
        component.store_chunk(np.ascontiguousarray(block), list(start), list(block.shape))
    series.close()
    return path, "data/0/meshes/E/x"


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """Two blocks that leave a gap, and disagree where they overlap."""
    blocks = [((0, 0, 0), FIELD[:, :, :120]), ((2, 0, 100), FIELD[2:, :, 100:] + 1)]
    model = Model(SHAPE, blocks)
    return *write_bp(tmp_path_factory.mktemp("faulty") / "a.bp", model), model


def check_reads(path, array, name="E", **options):
    """Returns the counters of all the reads."""
    rng = np.random.default_rng(1)
    with hs.File(path, threads=3, **options) as f:
        for key in [..., *(random_index(rng, array.shape) for _ in range(12))]:
            np.testing.assert_array_equal(f[name][key], array[key], strict=False)
        return f.counters


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("f4", {"cname": "zstd", "clevel": 1}),
        ("f8", {"cname": "lz4", "clevel": 9, "shuffle": 2}),
        (">i4", {"cname": "blosclz", "shuffle": 0}),
        ("S7", {}),
        ("u1,>f4", {}),
        (">f4", {"chunks": (120, 90, 200)}),
    ],
)
def test_blosc_1(tmp_path, dtype, options):
    array = FIELD.astype("u1").astype(dtype)
    counters = check_reads(write_hdf5(tmp_path / "a.h5", array, **options), array)
    assert counters["sections_decoded"] > 0


@pytest.mark.parametrize("kind", ["threads", "short blocks", "zeros", "uncompressed", "delta"])
def test_blosc_2(tmp_path, kind):
    blosc2 = pytest.importorskip("blosc2")
    array = np.zeros_like(FIELD) if kind == "zeros" else FIELD
    options = {
        "threads": {"nthreads": 8, "blocksize": 1 << 15},
        "short blocks": {"blocksize": 10_004},
        "uncompressed": {"clevel": 0},
        "delta": {"filters": [blosc2.Filter.DELTA], "filters_meta": [0], "nthreads": 1},
    }
    stored = blosc2.compress2(array, typesize=4, **{"clevel": 1} | options.get(kind, {}))
    counters = check_reads(write_chunk(tmp_path / "a.h5", array, stored), array)
    assert (counters["sections_decoded"] == 0) == (kind == "delta")


def test_gaps_and_overlaps(faulty):
    path, name, model = faulty
    with pytest.warns(hs.CoverageWarning, match="disagree"):
        assert check_reads(path, model.values, name, on_gap="fill")["sections_decoded"] > 0
    with hs.File(path) as f:
        assert f[name].coverage().conflicts() == model.conflicts.sum()
        stats = f[name].stats(on_gap="mask", on_overlap="last")
        assert (stats.count, stats.sum) == ((model.writes > 0).sum(), model.values.sum(dtype="f8"))


def test_only_the_needed_sections_are_decoded(tmp_path):
    with hs.File(write_hdf5(tmp_path / "a.h5", FIELD, cname="zstd", clevel=1)) as f:
        for row in range(SHAPE[1]):
            np.testing.assert_array_equal(f["E"][70, row], FIELD[70, row])
        assert f.counters["sections_decoded"] <= 2
        assert f.counters["bytes_read"] < f["E"].blocks[0].stored_bytes / 10
        f["E"][...]
        assert f.counters["blocks_decoded"] == 1


def test_a_damaged_section_spares_the_others(tmp_path):
    with h5py.File(write_hdf5(tmp_path / "a.h5", FIELD, cname="zstd", clevel=1)) as f:
        stored = f["E"].id.read_direct_chunk((0, 0, 0))[1]
    half = len(stored) // 2
    with hs.File(
        write_chunk(tmp_path / "b.h5", FIELD, stored[:half] + b"\xff" * (len(stored) - half))
    ) as f:
        np.testing.assert_array_equal(f["E"][:20], FIELD[:20])
        with pytest.raises(hs.CorruptFileError, match=r"b\.h5: /E, block 0.*Blosc"):
            f["E"][-1]
    with (
        hs.File(write_chunk(tmp_path / "c.h5", FIELD, stored[:half])) as f,
        pytest.raises(hs.CorruptFileError, match=r"c\.h5: /E, block 0.*Blosc"),
    ):
        f["E"][0]


@pytest.mark.parametrize("ranks", RANK_COUNTS[::3])
def test_ranks_share_the_decoding(faulty, ranks):
    path, name, model = faulty
    lenient = {"on_gap": "fill", "on_overlap": "last"}
    cases = [
        Case(path, name, "distribute", lenient | {"grid": (1, 1, None), "halo": 2}),
        Case(path, name, "distribute", lenient | {"halo": 1, "periodic": True}),
        Case(path, name, "distribute", {"on_gap": "fill"}),
    ]
    for case, outcomes in run_cases(ranks, cases):
        for part in values_of(outcomes):
            np.testing.assert_array_equal(part.interior, model.values[part.box.slices])
            if case.options.get("periodic"):
                around = (np.arange(s.start - 1, s.stop + 1) for s in part.box.slices)
                wrapped = (places % n for places, n in zip(around, SHAPE, strict=True))
                np.testing.assert_array_equal(part.data, model.values[np.ix_(*wrapped)])
        assert sum(outcome.counters["blocks_decoded"] for outcome in outcomes) == 2
        warned = any("disagree" in text for outcome in outcomes for text in outcome.warnings)
        assert warned == ("on_overlap" not in case.options)


@pytest.fixture(scope="module")
def one_large_block(tmp_path_factory):
    array = np.random.default_rng(2).integers(0, 1 << 30, (384, 256, 512), "i4")
    return write_hdf5(tmp_path_factory.mktemp("large") / "a.h5", array, clevel=1)


@pytest.mark.parametrize(
    "call",
    [
        "[...]",
        "[::4, ::4, ::4]",
        "[:, 7]",
        ".histogram(4)[0]",
        ".distribute(halo=1, periodic=True).data",
    ],
)
def test_peak_memory_is_the_result_and_a_little(one_large_block, call):
    script = f"""
        import hyperslab as hs
        from support.processes import peak_bytes
        dataset = hs.File({str(one_large_block)!r}, threads=2)["E"]
        before = peak_bytes()
        print(dataset{call}.nbytes, peak_bytes() - before)
    """
    result_bytes, growth_bytes = map(int, run_python(script).split())
    assert growth_bytes <= 1.1 * result_bytes + (64 << 20)
