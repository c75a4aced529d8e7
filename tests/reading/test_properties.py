"""Random decompositions and random indices, against a model that goes cell by cell."""

import pickle
import warnings

import numpy as np
import pytest

import hyperslab as hs
from support.indices import assert_same, random_index
from support.layouts import random_model, write_steps


def painted(shape, boxes):
    counts = np.zeros(shape, int)
    for box in boxes:
        counts[box.slices] += 1
    return counts


def check_coverage(coverage, model, key):
    writes = np.asarray(model.writes[key])
    assert_same(coverage.mask(), np.asarray(np.minimum(writes, 2), np.uint8))
    assert coverage.complete == (writes > 0).all()
    assert coverage.missing_cells == (writes == 0).sum()
    assert coverage.overlap_cells == (writes > 1).sum()

    gaps = painted(model.shape, coverage.gaps)
    assert (gaps <= (model.writes == 0)).all()
    np.testing.assert_array_equal(gaps[key], writes == 0)
    overlaps = painted(model.shape, (overlap.box for overlap in coverage.overlaps))
    np.testing.assert_array_equal(overlaps[key], writes > 1)
    for box, blocks in coverage.overlaps:
        assert (model.writes[box.slices] == len(blocks)).all()


def check_reads(dataset, model, key):
    expected, missing = model.values[key], np.asarray(model.writes[key] == 0)
    disagree = bool(model.conflicts[key].any())

    assert_same(dataset.read(key, on_gap="fill", on_overlap="last"), expected)
    filled = dataset.read(key, on_gap="fill", on_overlap="last", fill_value=-7)
    np.testing.assert_array_equal(filled, np.where(missing, -7, expected))
    masked = dataset.read(key, on_gap="mask", on_overlap="last")
    np.testing.assert_array_equal(np.ma.getmaskarray(masked), missing)
    np.testing.assert_array_equal(np.ma.filled(masked, 0), expected)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_same(dataset.read(key, on_gap="warn", on_overlap="warn"), expected)
    assert len(caught) == int(missing.any()) + disagree

    if missing.any() or disagree:
        with pytest.raises(hs.CoverageError) as raised:
            dataset[key]
        assert ("never written" in str(raised.value)) == missing.any()
        np.testing.assert_array_equal(raised.value.coverage.mask() == 0, missing)
    else:
        assert_same(dataset[key], expected)


@pytest.mark.parametrize("engine", ["BP4", "BP5"])
@pytest.mark.parametrize("seed", range(4))
def test_small_arrays(tmp_path, engine, seed):
    rng = np.random.default_rng([seed, int(engine[-1])])
    models = {
        f"v{i}": random_model(rng, rng.integers(1, 11, rng.integers(1, 5)).tolist())
        for i in range(12)
    }
    path = write_steps(
        tmp_path / "a.bp", [{name: (m.shape, m.blocks) for name, m in models.items()}], engine
    )
    with hs.File(path, on_overlap="raise") as f:
        for name, model in models.items():
            for key in [..., *(random_index(rng, model.shape) for _ in range(12))]:
                coverage = f[name].coverage(key)
                check_coverage(coverage, model, key)
                check_coverage(pickle.loads(pickle.dumps(coverage)), model, key)
                assert coverage.conflicts() == model.conflicts[key].sum()
                check_reads(f[name], model, key)


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize("shape", [(300_000,), (500, 700), (60, 70, 80)], ids=str)
def test_arrays_that_are_shared_among_threads(tmp_path, shape, threads):
    rng = np.random.default_rng(len(shape))
    models = {f"v{i}": random_model(rng, shape, faults=0.1 * i, dtype="f8") for i in range(3)}
    path = write_steps(tmp_path / "a.bp", [{n: (m.shape, m.blocks) for n, m in models.items()}])
    with hs.File(path, on_overlap="raise", threads=threads) as f:
        for name, model in models.items():
            scattered = tuple(rng.integers(0, extent, 2000) for extent in shape)
            for key in [..., scattered, *(random_index(rng, shape) for _ in range(4))]:
                check_reads(f[name], model, key)


@pytest.mark.parametrize("seed", range(3))
def test_history(tmp_path, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 7, 1 + seed).tolist()
    models = [random_model(rng, shape) for _ in range(6)]
    path = write_steps(tmp_path / "a.bp", [{"v": (m.shape, m.blocks)} for m in models])
    values = np.stack([model.values for model in models])
    missing = np.stack([model.writes == 0 for model in models])
    with hs.File(path, on_overlap="last") as f:
        history = f["v"].history
        for _ in range(100):
            key = random_index(rng, values.shape)
            assert_same(history.read(key, on_gap="fill"), values[key])
            masked = history.read(key, on_gap="mask")
            np.testing.assert_array_equal(np.ma.getmaskarray(masked), missing[key])
            if missing[key].any():
                with pytest.raises(hs.CoverageError, match="at step"):
                    history[key]
