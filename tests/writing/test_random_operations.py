"""Seeded sequences of operations, against h5py and against NumPy."""

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.indices import assert_same, random_index
from support.operations import apply_randomly, snapshot


@pytest.mark.parametrize("seed", range(8))
def test_a_file_stays_equal_to_h5pys(path, seed):
    rng = np.random.default_rng(seed)
    with h5py.File(path.with_name("model.h5"), "w") as model:
        with hs.File(path, "w", on_gap="fill") as f:
            for _ in range(5):
                apply_randomly(rng, 40, model, f)
                f.flush()
                assert snapshot(f) == snapshot(model)
        with hs.File(path, on_gap="fill") as f:
            assert snapshot(f) == snapshot(model)


@pytest.mark.parametrize("shape", [(50,), (9000,), (7, 9), (150, 130), (4, 5, 6), (3, 2, 4, 3)])
def test_any_index_writes_like_numpy_and_leaves_the_right_gaps(path, shape):
    rng = np.random.default_rng(len(shape) + shape[0])
    models = {f"d{n}": np.zeros(shape, "i4") for n in range(6)}
    f = hs.File(path, "w", on_gap="raise")
    for name, model in models.items():
        dataset = f.create_dataset(name, shape, "i4")
        for _ in range(rng.integers(1, 8)):
            key = random_index(rng, shape)
            # A cell that is picked twice gets the same value twice.
            values = rng.integers(1, 1000, shape, "i4")[key]
            model[key] = dataset[key] = values if rng.random() < 0.8 else 7
            key = random_index(rng, shape)
            assert_same(dataset.read(key, on_gap="fill"), model[key])
    f.create_dataset("last", (1,), "i4")
    with pytest.raises(hs.CoverageError) as caught:
        f.close()
    first_gapped = next((model for model in models.values() if not model.all()), np.zeros(1))
    assert np.array_equal(caught.value.coverage.mask() > 0, first_gapped > 0)

    with hs.File(path, on_gap="fill") as f:
        for name, model in models.items():
            assert_same(f[name][...], model)
            if f.format != "hdf5":
                assert np.array_equal(f[name].coverage().mask(), model > 0)


def test_many_small_writes_in_any_order(bp):
    rng = np.random.default_rng(0)
    model = np.zeros((60, 60))
    with hs.File(bp, "w") as f:
        dataset = f.create_dataset("d", model.shape, "f8")
        for cell in [*range(1500), *rng.permutation(model.size).tolist()]:
            row, column = divmod(cell, 60)
            model[row, column] = dataset[row, column] = rng.random()
    with hs.File(bp) as f:
        assert_same(f["d"][...], model)
        assert f["d"].coverage().overlap_cells == 0
