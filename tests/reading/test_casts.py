"""A cast clamps as in h5py or is refused. It never changes a value in any other way."""

import itertools

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.layouts import write_steps

INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]


def extremes(dtype):
    if np.dtype(dtype).kind == "f":
        return np.array([-1e30, -300.7, -0.9, 0, 0.9, 127.5, 300.7, 1e30], dtype)
    limits = np.iinfo(dtype)
    values = [limits.min, -129, -1, 0, 128, 2**31, 2**53 + 1, limits.max]
    return np.array([min(max(value, limits.min), limits.max) for value in values], dtype)


def direct(dataset, dtype, *selections):
    out = np.zeros(dataset.shape, dtype)
    dataset.read_direct(out, *selections)
    return out


NARROWINGS = [
    direct,
    lambda ds, dtype: direct(ds, dtype, np.s_[:], list(range(len(ds)))),
    lambda ds, dtype: ds.read(out=np.empty(ds.shape, dtype)),
    lambda ds, dtype: ds.read(list(range(len(ds))), out=np.empty(ds.shape, dtype)),
    lambda ds, dtype: ds.astype(dtype)[...],
    lambda ds, dtype: np.array(ds, dtype),
    lambda ds, dtype: np.array(ds.astype(ds.dtype), dtype),
    lambda ds, dtype: np.array(ds.history, dtype)[0],
]


@pytest.mark.parametrize("stored", [*INTEGERS, "f4", "f8"])
def test_narrowing_reads_clamp_as_in_h5py(tmp_path, stored):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["plain"] = extremes(stored)
        virtual = h5py.VirtualLayout((8,), stored)
        virtual[:] = h5py.VirtualSource(file["plain"])
        file.create_virtual_dataset("read by h5py", virtual)
        expected = {dtype: direct(file["plain"], dtype) for dtype in INTEGERS}
    with hs.File(tmp_path / "a.h5") as file:
        for dataset, dtype, narrow in itertools.product(file.values(), INTEGERS, NARROWINGS):
            np.testing.assert_array_equal(narrow(dataset, dtype), expected[dtype], strict=True)


def with_gap(folder, dtype):
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("u", (2,), dtype, chunks=(1,))[0] = 0
    return hs.File(folder / "a.h5", on_gap="fill")["u"]


FILLINGS = [
    lambda ds, value: ds.read(fill_value=value)[1],
    lambda ds, value: ds.read([1, 0], fill_value=value)[0],
    lambda ds, value: ds.history.read(fill_value=value)[0, 1],
    lambda ds, value: ds.distribute(fill_value=value).data[1],
    lambda ds, value: ds.read_collective(..., fill_value=value)[1],
    lambda ds, value: list(ds.pieces(fill_value=value))[-1][1][-1],
]


@pytest.mark.parametrize(
    ("dtype", "held", "refused"),
    [
        ("?", [1, True], [2, np.nan, 0.5, "no"]),
        ("u1", [255, 7.0, np.int64(3)], [256, -1, np.int64(-1), 0.5, np.inf, 1j]),
        ("i4", [-999.0], [-999.5, np.nan, 2**31, np.float32(2**31)]),
        ("i8", [2**63 - 1], [2**63, np.uint64(2**63), 2.0**63]),
        ("f4", [0.5, np.inf, 2**24], [1e39, 1e-50, 2**24 + 1, 1j, [1, 2]]),
    ],
)
def test_a_fill_value_must_fit(tmp_path, dtype, held, refused):
    dataset = with_gap(tmp_path, dtype)
    for fill in FILLINGS:
        assert [fill(dataset, value).item() for value in held] == held
        for value in refused:
            with pytest.raises(ValueError, match=r"a\.h5.*fill_value"):
                fill(dataset, value)


@pytest.mark.parametrize("stored", ["?", "i4"])
def test_a_fill_value_need_only_fit_the_result(tmp_path, stored):
    dataset = with_gap(tmp_path, stored)
    for value in (np.nan, -999.5):
        np.testing.assert_array_equal(dataset.read(out=np.empty(2), fill_value=value), [0, value])
    with pytest.raises(ValueError, match="uint8"):
        dataset.read(out=np.empty(2, "u1"), fill_value=300)


@pytest.mark.parametrize(("dtype", "low"), [("i8", 2**62), ("i8", -(2**63)), ("u8", 2**64 - 10)])
def test_64_bit_integers_are_reduced_exactly(tmp_path, dtype, low):
    values = [low + n for n in range(10)]
    np.save(tmp_path / "a.npy", np.array(values, dtype))
    dataset = hs.File(tmp_path / "a.npy")["data"]
    found = dataset.stats()
    assert (found.min, found.max, found.sum) == (low, low + 9, sum(values))
    assert found.std == pytest.approx(np.std(range(10)))
    edges = np.array([low + 1, low + 4, low + 8], dtype)
    assert dataset.histogram(edges)[0].tolist() == [3, 5]


INDICES = [
    np.s_[:],
    np.s_[0],
    np.s_[::-1],
    [2, 0],
    np.array([True, False, True]),
    np.array([[0, 1], [2, 2]]),
]


@pytest.mark.parametrize("index", INDICES, ids=str)
def test_a_type_that_changes_between_steps(tmp_path, index):
    adios2 = pytest.importorskip("adios2")
    steps = [np.array([1, 2, 3], "i2"), np.array([0.5, 1e9, -2.25])]
    path = write_steps(tmp_path / "a.bp", [{"u": steps[0]}])
    with adios2.Stream(str(path), "a") as stream:
        stream.write("u", steps[1], [3], [0], [3])
    with hs.File(path) as file:
        history = file["u"].history
        for step, cells in enumerate(steps):
            for read in (file.steps[step]["u"][index], history[step, index]):
                np.testing.assert_array_equal(read, cells[index], strict=True)
        np.testing.assert_array_equal(history[[1, 1], [0, 2]], steps[1][[0, 2]], strict=True)
        for both in (np.s_[:, index], ([0, 1], [0, 2])):
            with pytest.raises(ValueError, match="int16 at step 0 but float64 at step 1"):
                history[both]
