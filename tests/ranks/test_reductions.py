"""The arithmetic of `stats` and `histogram`, which one rank shows as well as many."""

import math
import os
import pty
import sys

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.layouts import write_steps
from support.mpi import launch, launcher


@pytest.fixture
def saved(tmp_path):
    def save(array, **options):
        path = tmp_path / f"{len(os.listdir(tmp_path))}.npy"
        np.save(path, array)
        return hs.File(path, **options)["data"]

    return save


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", "u2", "i4", ">u4", "i8", "u8"])
def test_integers_are_exact(saved, dtype):
    cells = np.random.default_rng(0).integers(0, 256, 8 * 5001, "u1").view(dtype.replace("?", "u1"))
    cells = cells.astype(dtype)
    found, exact = saved(cells).stats(), list(map(int, cells))
    assert (found.min, found.max, found.sum) == (min(exact), max(exact), sum(exact))
    assert type(found.sum) is int
    assert (found.mean, found.std) == pytest.approx((np.mean(cells), np.std(cells)), rel=1e-12)


@pytest.mark.parametrize("dtype", ["f2", ">f2", "f4", ">f8", "g"])
def test_nans_are_counted_apart(saved, dtype):
    cells = np.random.default_rng(1).normal(size=10007).astype(dtype)
    cells[[5, 6]] = 2.0**-20, -0.0
    cells[::13] = cells[4096:6200] = np.nan
    found, numbers = saved(cells).stats(), cells[~np.isnan(cells)].astype("f8")
    assert (found.count, found.nans) == (numbers.size, cells.size - numbers.size)
    assert (found.min, found.max) == (numbers.min(), numbers.max())
    assert (found.sum, found.std) == pytest.approx((math.fsum(numbers), numbers.std()), rel=1e-14)


def test_sums_survive_cancellation_and_a_large_mean(saved):
    rng = np.random.default_rng(2)
    large = rng.normal(size=200_000) * 1e15
    cells = rng.permutation(np.concatenate([large, -large, rng.random(1001)]))
    assert saved(cells).stats().sum == pytest.approx(math.fsum(cells), rel=1e-12)
    shifted = 1e9 + rng.normal(size=400_000)
    assert saved(shifted).stats().std == pytest.approx(np.std(shifted - 1e9), rel=1e-10)


def test_the_number_of_threads_does_not_change_the_result(saved):
    cells = np.random.default_rng(3).normal(size=(700, 1001))
    assert saved(cells, threads=1).stats() == saved(cells, threads=3).stats()


def test_special_values(saved):
    assert saved(np.full(5000, 0.1)).stats() == hs.Stats(5000, 0, 0.1, 0.1, 500, 0.1, 0)
    assert saved(np.float32(3)).stats() == hs.Stats(1, 0, 3, 3, 3, 3, 0)
    infinite = saved(np.array([1, np.inf, 2])).stats()
    assert (infinite.min, infinite.sum, infinite.mean) == (1, np.inf, np.inf)
    both = saved(np.array([np.inf, -np.inf, 2, 3, 4], "f2")).stats()
    assert (both.count, both.min, both.max, math.isnan(both.sum)) == (5, -np.inf, np.inf, True)
    for nothing in (np.full(3, np.nan), np.empty((0, 4), "i2")):
        found = saved(nothing).stats()
        assert (found.count, found.nans, found.sum) == (0, nothing.size, 0)
        assert np.isnan([found.min, found.max, found.mean, found.std]).all()


@pytest.mark.parametrize("dtype", ["c8", "S3", "i2,f4"])
def test_other_types_are_refused(saved, dtype):
    with pytest.raises(TypeError, match="stats needs real numbers"):
        saved(np.zeros(3, dtype)).stats()


def test_a_vast_gap_takes_no_time(tmp_path):
    with h5py.File(tmp_path / "sparse.h5", "w") as file:
        dataset = file.create_dataset("E", (10**7, 10**7), "i4", chunks=(2, 2), fillvalue=3)
        dataset[10:12, 20:22] = 5
    dataset = hs.File(tmp_path / "sparse.h5")["E"]
    assert dataset.stats().sum == 3 * 10**14 + 8
    assert dataset.stats(on_gap="mask") == hs.Stats(4, 0, 5, 5, 20, 5, 0)
    assert dataset.histogram(2)[0].tolist() == [10**14 - 4, 4]


def test_a_local_array_counts_all_its_blocks(tmp_path):
    blocks = [((0,), np.arange(n, dtype="f8")) for n in (5, 300_000, 2)]
    dataset = hs.File(write_steps(tmp_path / "local.bp", [{"x": (None, blocks)}]))["x"]
    cells = np.concatenate([block for _, block in blocks])
    assert (dataset.stats().count, dataset.stats().sum) == (cells.size, cells.sum())
    assert np.array_equal(dataset.histogram(9)[0], np.histogram(cells, 9)[0])


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "u1", "i8"])
@pytest.mark.parametrize(
    "arguments", [(10,), (7, (0.1, 3.3)), (1,), ([1, 1.1, 1.1, 4],), ([-np.inf, 2, np.inf],)]
)
def test_histograms_equal_numpys_even_on_the_edges(saved, dtype, arguments):
    cells = (np.random.default_rng(4).integers(0, 51, 6000) / 10).astype(dtype)
    counts, edges = saved(cells).histogram(*arguments)
    expected = np.histogram(cells, *arguments)
    assert np.array_equal(counts, expected[0])
    assert np.array_equal(edges, expected[1])
    assert (counts.dtype, edges.dtype) == (expected[0].dtype, expected[1].dtype)


def test_histograms_of_odd_data(saved):
    assert saved(np.array([0, np.nan, 1, 1])).histogram(2)[0].tolist() == [1, 2]
    assert saved(np.array([True, False, True])).histogram(2)[0].tolist() == [1, 2]
    for cells in (np.full(4, 2.0), np.empty(0)):
        assert all(map(np.array_equal, saved(cells).histogram(3), np.histogram(cells, 3)))
    with pytest.raises(ValueError, match="not finite"):
        saved(np.array([1, np.inf])).histogram()
    for bins in (0, [3, 1], [1], "auto"):
        with pytest.raises((ValueError, TypeError), match="bins|edges"):
            saved(np.ones(3)).histogram(bins)


def test_no_progress_bar_without_a_terminal_unless_asked(saved, capsys, monkeypatch):
    monkeypatch.setattr("hyperslab._ranks.progress._DELAY_SECONDS", 0)
    dataset = saved(np.ones(9))
    dataset.stats()
    assert not capsys.readouterr().err
    dataset.stats(progress=True)
    assert "/data: 100%" in capsys.readouterr().err


@pytest.mark.mpi
def test_rank_0_shows_a_progress_bar_on_the_terminal_of_mpirun(saved):
    launcher()
    script = f"""
import hyperslab as hs, hyperslab._ranks.progress as progress
progress._DELAY_SECONDS = 0
hs.File({saved(np.ones(9)).file.filename!r}, driver="mpio")["data"].stats()
"""
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as errors:
        with launch(2, sys.executable, "-c", script, stderr=errors) as job:
            assert job.wait(120) == 0
        os.write(terminal, b"end")
        assert shown.read(4096).count(b"/data: ") == 1
