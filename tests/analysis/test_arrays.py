"""Histories, local arrays and strides in the calls that share work."""

import numpy as np
import pytest

import hyperslab as hs
from support.collective import RANK_COUNTS
from support.layouts import tiled, write_steps
from support.mpi import run_function

STEPS = np.random.default_rng(0).normal(size=(5, 12, 9))
BLOCKS = [np.arange(3.0 * n).reshape(n, 3) + n for n in (4, 1, 7, 2)]
STRIDES = np.s_[1::3, ::2]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    steps = [{"u": tiled(values, (3 + i, 7 - i))} for i, values in enumerate(STEPS)]
    steps[0]["local"] = None, [(None, block) for block in BLOCKS]
    steps[0]["ragged"] = None, [(None, block) for block in (BLOCKS[0], BLOCKS[2].T)]
    steps.insert(2, {"other": np.ones(1)})
    return write_steps(tmp_path_factory.mktemp("arrays") / "a.bp", steps)


def gathered(comm, items):
    items = list(items)
    return items if comm is None else [item for own in comm.allgather(items) for item in own]


def assert_tiles(pieces, array, sel=...):
    seen = np.zeros(array.shape, int)
    for box, cells in pieces:
        np.testing.assert_array_equal(cells, array[box.slices])
        seen[box.slices] += 1
    seen[sel] -= 1
    assert not seen.any()


def check_history(comm, file):
    history = file["u"].history
    assert (history.ndim, history.size, history.nbytes) == (3, STEPS.size, STEPS.nbytes)
    np.testing.assert_allclose(history.reduce("mean", 0), STEPS.mean(0))
    sel = np.s_[::-2, 3:, [4, 0]]
    np.testing.assert_allclose(history.reduce("std", (1, 2), sel=sel), STEPS[sel].std((1, 2)))
    np.testing.assert_array_equal(history.coarsen((5, 1, 9), "max")[0, :, 0], STEPS.max((0, 2)))
    assert history.stats(np.s_[1:]).sum == pytest.approx(STEPS[1:].sum())
    np.testing.assert_equal(history.histogram(7), np.histogram(STEPS, 7))
    assert_tiles(gathered(comm, history.pieces(max_bytes=500)), STEPS)
    assert hs.Columns({"u": history}).where(u=(1, None)).count() == (STEPS >= 1).sum()


def check_local_arrays(comm, file):
    local, joined = file["local"], np.concatenate(BLOCKS)
    np.testing.assert_allclose(local.reduce("mean", 0), joined.mean(0))
    np.testing.assert_equal(local.histogram(4), np.histogram(joined, 4))
    assert_tiles(gathered(comm, local.pieces(max_bytes=50)), joined)
    assert file["ragged"].reduce("sum") == BLOCKS[0].sum() + BLOCKS[2].sum()
    with pytest.raises(ValueError, match="blocks differ in shape"):
        file["ragged"].reduce("sum", 0)


def check_strides_and_halos(comm, file):
    u, picked = file["u"], STEPS[0][STRIDES]
    assert_tiles(gathered(comm, u.pieces(STRIDES, max_bytes=40)), STEPS[0], STRIDES)
    for periodic in (False, True):
        options = {"halo": (1, 2), "periodic": periodic}
        streamed = gathered(comm, u.parts(STRIDES, max_bytes=8 * 18, **options))
        assert max(part.data.size for part in streamed) <= 18
        for parts in (streamed, gathered(comm, [u.distribute(STRIDES, **options)])):
            assert_tiles([(part.box, part.interior) for part in parts], STEPS[0], STRIDES)
            for part in (part for part in parts if part.box.size):
                first = (part.box.start[0] - 1) // 3, part.box.start[1] // 2
                picks = [
                    np.arange(start - width, start + count + width)
                    for start, count, width in zip(first, part.box.count, (1, 2), strict=True)
                ]
                picks = [
                    at % n if periodic else at[(at >= 0) & (at < n)]
                    for at, n in zip(picks, picked.shape, strict=True)
                ]
                np.testing.assert_array_equal(part.data, picked[np.ix_(*picks)])


def check_all(comm, path):
    with hs.File(path, comm=comm) as file:
        check_history(comm, file)
        check_local_arrays(comm, file)
        check_strides_and_halos(comm, file)


@pytest.mark.parametrize("ranks", RANK_COUNTS)
def test_they_equal_numpy(path, ranks):
    check_all(None, path) if ranks is None else run_function(ranks, check_all, path)


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_dask(path, scheduler):
    dask = pytest.importorskip("dask.array")
    file = hs.File(path)
    arrays = (
        file["u"].history.to_dask(),
        dask.from_array(file["u"].history),
        file["local"].to_dask(),
    )
    found = dask.compute(*arrays, scheduler=scheduler)
    np.testing.assert_equal(found, (STEPS, STEPS, np.concatenate(BLOCKS)))


def test_a_gap_in_one_step_of_a_history(tmp_path):
    shape, blocks = tiled(np.ones((4, 4)), (2, 4))
    steps = [{"u": (shape, blocks)}, {"u": (shape, blocks[:1])}]
    history = hs.File(write_steps(tmp_path / "a.bp", steps))["u"].history
    with pytest.raises(hs.CoverageError, match="a.bp"):
        history.reduce("sum", 0)
    assert history.reduce("count", (0, 2), on_gap="mask").tolist() == [8, 8, 4, 4]
    assert history.reduce("sum", sel=np.s_[:, :2]) == 16
