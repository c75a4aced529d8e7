"""Reads do no more work, and hold no more memory, than they need."""

import os

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.layouts import tiled, write_steps
from support.processes import run_python

CUBE = np.arange(128**3, dtype="f4").reshape(128, 128, 128)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    step = {"cube": tiled(CUBE, (64, 64, 64)), "tiny": tiled(CUBE[0], (4, 4)), "slab": CUBE}
    return write_steps(tmp_path_factory.mktemp("effort") / "a.bp", [step])


@pytest.fixture(scope="module")
def compressed(tmp_path_factory):
    path = tmp_path_factory.mktemp("effort") / "a.h5"
    with h5py.File(path, "w") as f:
        f.create_dataset("cube", data=CUBE, chunks=(32, 32, 32), compression="lzf")
    return path


def effort(path, name, key):
    with hs.File(path) as f:
        np.testing.assert_array_equal(f[name][key], (CUBE[0] if name == "tiny" else CUBE)[key])
        return f.counters


@pytest.mark.parametrize(
    ("key", "share"),
    [
        (np.s_[::8], 1 / 8),
        (np.s_[[100, 3, 3, 50]], 4 / 128),
        (np.s_[:8, :8, :8], 1 / 500),
        (([5, 100, 70], [1, 2, 120], [9, 90, 0]), 1 / 1000),
    ],
    ids=["stride", "list", "patch", "points"],
)
def test_only_what_is_needed_is_read(plain, key, share):
    counters = effort(plain, "cube", key)
    assert counters["bytes_read"] <= share * CUBE.nbytes
    assert counters["tables_built"] == 1


def test_tiny_blocks_share_requests(plain):
    assert effort(plain, "tiny", ...)["requests"] <= 2


@pytest.mark.parametrize("lead_bytes", [0, 4, 16, 28, 32, 2048])
def test_a_slab_is_read_to_any_place_in_a_page(plain, lead_bytes):
    """Each byte is fetched once and lands in its place, however the result is aligned."""
    memory = np.full(CUBE.nbytes + 8192, 7, "u1")
    start = -memory.ctypes.data % 4096 + lead_bytes
    out = memory[start : start + CUBE.nbytes].view("f4").reshape(CUBE.shape)
    with hs.File(plain, threads=2) as f:
        f["slab"].read(out=out)
        assert f.counters["bytes_read"] == CUBE.nbytes
    np.testing.assert_array_equal(out, CUBE)
    assert (np.delete(memory, np.s_[start : start + CUBE.nbytes]) == 7).all()


@pytest.mark.parametrize("kept", [0, 1 << 20, 3_000_001])
@pytest.mark.parametrize("key", [..., np.s_[::3, ::5, 1::2], np.s_[5:, 60:70]])
def test_a_file_that_is_partly_in_the_page_cache(plain, key, kept):
    with (plain / "data.0").open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), kept, 0, os.POSIX_FADV_DONTNEED)
    cold = effort(plain, "cube", key)
    assert cold == effort(plain, "cube", key)


def test_coverage_reads_no_data(plain):
    with hs.File(plain) as f:
        assert f["cube"].coverage().complete
        assert f.counters["bytes_read"] == 0


def test_each_block_is_decoded_once(compressed):
    assert effort(compressed, "cube", np.s_[::-3, 5:, [1, 40, 41]])["blocks_decoded"] == 32
    with hs.File(compressed) as f:
        for row in range(64):
            assert f["cube"][row, 7, 7] == CUBE[row, 7, 7]
        assert (f.counters["blocks_decoded"], f.counters["cache_hits"]) == (2, 62)
    with hs.File(compressed) as f:
        np.testing.assert_array_equal(list(f["cube"]), CUBE)
        assert f.counters["blocks_decoded"] == 64


def test_iteration_stops_at_the_faulty_row_and_no_sooner(tmp_path):
    path = write_steps(tmp_path / "a.bp", [{"v": ((9, 2), [((0, 0), np.ones((6, 2)))])}])
    rows = []
    with hs.File(path) as f, pytest.raises(hs.CoverageError, match=r"gap \[6:7, 0:2\]"):
        rows.extend(f["v"])
    assert len(rows) == 6


def test_a_gap_is_raised_before_the_result_is_allocated(tmp_path):
    step = {"v": ((2**24, 2**24), [((2**23, 5), np.ones((2, 2)))])}
    with hs.File(write_steps(tmp_path / "a.bp", [step])) as f:
        with pytest.raises(hs.CoverageError) as raised:
            f["v"][...]
        assert raised.value.coverage.missing_cells == 2**48 - 4
        assert f["v"][2**23 + 1, 5:7].tolist() == [1, 1]


@pytest.mark.parametrize("key", ["...", "::2, ::2, ::2", "::-1", "np.arange(0, 512, 3)[::-1]"])
def test_peak_memory_is_the_result_and_a_little(tmp_path, key):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "f4", (512, 512, 256), fortran_order=True)
    script = f"""
        import numpy as np, hyperslab as hs
        from support.processes import peak_bytes
        dataset = hs.File("a.npy", threads=8)["data"]
        before = peak_bytes()
        print(dataset[{key}].nbytes, peak_bytes() - before)
    """
    result_bytes, growth_bytes = map(int, run_python(script, cwd=tmp_path).split())
    assert growth_bytes <= 1.1 * result_bytes + (64 << 20)


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", 1),
        ("os.environ['OMPI_COMM_WORLD_LOCAL_SIZE'] = '4096'", 1),
        ("os.environ['HYPERSLAB_NUM_THREADS'] = '3'", 3),
    ],
)
def test_default_threads(plain, setup, expected):
    script = f"import os, hyperslab; {setup}; print(hyperslab.File({str(plain)!r}).threads)"
    assert int(run_python(script)) == expected


def test_one_thread_means_that_none_is_started(tmp_path):
    write_steps(tmp_path / "a.bp", [{"v": tiled(np.ones((256, 256)), (1, 1))}])
    assert (tmp_path / "a.bp" / "md.0").stat().st_size > 2 << 20
    script = """
        import os, hyperslab as hs
        before = os.listdir("/proc/self/task")
        print(hs.File("a.bp", threads=1)["v"][...].sum(), os.listdir("/proc/self/task") == before)
    """
    assert run_python(script, cwd=tmp_path) == "65536.0 True\n"


def test_many_points_and_long_lists(tmp_path):
    rng = np.random.default_rng(0)
    shape, blocks = tiled(CUBE, (40, 50, 60))
    cube = hs.File(write_steps(tmp_path / "a.bp", [{"E": (shape, blocks[:-1])}]))["E"]
    expected = np.ma.MaskedArray(CUBE, False)
    expected[120:, 100:, 120:] = np.ma.masked
    i, j, k = rng.integers(-128, 128, (3, 20_000))
    masks = [rng.random(shape) < share for share in (0.001, 0.5)]
    for sel in [(i, j, k), np.s_[-1, j, :-5:-1], np.s_[118:122, 127, k.reshape(2, -1)], *masks]:
        found = cube.read(sel, on_gap="mask")
        np.testing.assert_array_equal(found.filled(-1), expected[sel].filled(-1))
        with pytest.raises(hs.CoverageError):
            cube[sel]
