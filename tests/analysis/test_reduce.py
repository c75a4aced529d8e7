"""`reduce` and `coarsen` against NumPy, on any number of ranks."""

import itertools
import math
import warnings

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.collective import RANK_COUNTS, Case, run_cases, values_of, write_with_operator
from support.indices import random_index
from support.layouts import random_model, tiled, write_steps
from support.processes import run_python
from support.reductions import OPS, assert_close, coarsened, reduced

BP_TYPES = "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "c8", "c16"
NPY_TYPES = "?", "f2", ">f4", ">i2", "g", ">c16"


def with_nans(rng, values):
    if values.dtype.kind in "fc":
        values[rng.random(values.shape) < 0.02] = np.nan
    return values


@pytest.fixture(scope="module")
def arrays(tmp_path_factory):
    """Paths, names and what they hold, with gaps masked."""
    rng, folder, found = np.random.default_rng(1), tmp_path_factory.mktemp("reduce"), []

    def shape():
        return tuple(rng.integers(1, 14, rng.integers(1, 5)).tolist())

    models = {
        f"v{i}": random_model(rng, shape(), faults=0.3 * (i % 3), dtype=dtype)
        for i, dtype in enumerate(BP_TYPES * 2)
    }
    blocks = {name: (model.shape, model.blocks) for name, model in models.items()}
    filled = {name: (s, [b for b in own if b[1].size]) for name, (s, own) in blocks.items()}
    paths = write_steps(folder / "a.bp", [blocks]), folder / "b.bp"
    write_with_operator(paths[1], {name: v for name, v in filled.items() if v[1]})
    for path, (name, model) in itertools.product(paths, models.items()):
        if filled[name][1]:
            found.append((path, name, np.ma.MaskedArray(model.values, model.writes == 0)))
    with h5py.File(folder / "c.h5", "w") as file:
        for i, dtype in enumerate((*NPY_TYPES, "f4", "f8") * 2):
            values = with_nans(rng, rng.integers(-3, 9, shape()).astype(dtype))
            np.save(folder / f"{i}.npy", np.asfortranarray(values) if i % 3 else values)
            chunks = tuple(rng.integers(1, np.add(values.shape, 1)))
            file.create_dataset(str(i), data=values, chunks=chunks, compression="gzip")
            found += [(folder / f"{i}.npy", "data", values), (folder / "c.h5", str(i), values)]
    return found


def random_case(rng, arrays):
    path, name, cells = arrays[rng.integers(len(arrays))]
    options = {"op": str(rng.choice(OPS)), "skipna": rng.random() < 0.4, "on_overlap": "last"}
    if cells.dtype.kind == "c" and options["op"] in ("min", "max"):
        options["op"] = "mean"
    options["sel"] = ... if rng.random() < 0.3 else random_index(rng, cells.shape)
    options |= {"on_gap": "mask"} if rng.random() < 0.5 else {"on_gap": "fill", "fill_value": 1}
    cells = np.ma.asarray(cells) if options["on_gap"] == "mask" else np.ma.filled(cells, 1)
    try:
        picked = np.ma.MaskedArray(
            np.ma.getdata(cells)[options["sel"]], np.ma.getmaskarray(cells)[options["sel"]]
        )
    except IndexError:
        return random_case(rng, arrays)
    if not picked.size:
        return random_case(rng, arrays)
    if rng.random() < 0.3:
        options["factor"] = rng.integers(1, 6, picked.ndim).tolist()
        method, expected = "coarsen", coarsened(picked, options["factor"], **options_of(options))
    else:
        axis = tuple(int(a) - picked.ndim * (a % 2) for a in rng.permutation(picked.ndim))
        axis = None if rng.random() < 0.2 else axis[: rng.integers(picked.ndim + 1)]
        options |= {"axis": axis, "keepdims": rng.random() < 0.3}
        method = "reduce"
        expected = reduced(picked, axis, options["keepdims"], **options_of(options))
    return Case(path, name, method, options, threads=int(rng.integers(1, 4)), note=expected)


def options_of(options):
    return {"op": options["op"], "skipna": options["skipna"], "masks": options["on_gap"] == "mask"}


@pytest.mark.parametrize("ranks", RANK_COUNTS)
def test_random_reductions_equal_numpy_s(arrays, ranks):
    rng = np.random.default_rng(ranks or 0)
    cases = [random_case(rng, arrays) for _ in range(1500 if ranks is None else 400 // ranks)]
    for case, outcomes in run_cases(ranks, cases):
        first, *others = values_of(outcomes)
        assert_close(first, case.note, case)
        for other in others:
            np.testing.assert_array_equal(other, first)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Many tiles, and results of several bands."""
    values = np.random.default_rng(2).normal(3, 1, (6, 900, 1100)).astype("f4")
    folder = tmp_path_factory.mktemp("large")
    np.save(folder / "E.npy", np.asfortranarray(values))
    write_steps(folder / "E.bp", [{"data": tiled(values, (4, 250, 300))}])
    return values, [folder / "E.bp", folder / "E.npy"]


@pytest.mark.parametrize("ranks", [None, pytest.param(3, marks=pytest.mark.mpi)])
def test_large_results_do_not_depend_on_the_threads(large, ranks):
    values, paths = large
    questions = [("std", 0), ("sum", (0, 2)), ("max", 2), ("mean", ()), ("var", None)]
    cases = [
        Case(path, "data", "reduce", {"op": op, "axis": axis}, threads=threads)
        for path, (op, axis), threads in itertools.product(paths, questions, (1, 3))
    ]
    results = [values_of(outcomes)[0] for _, outcomes in run_cases(ranks, cases)]
    for case, alone, shared in zip(cases[::2], results[::2], results[1::2], strict=True):
        np.testing.assert_array_equal(alone, shared)
        expected = getattr(np, case.options["op"])(values.astype("f8"), case.options["axis"])
        np.testing.assert_allclose(alone, expected, rtol=2e-7)


def saved(folder, values):
    np.save(folder / "a.npy", values)
    return hs.File(folder / "a.npy")["data"]


def test_sums_survive_cancellation_and_a_large_mean(tmp_path):
    rng = np.random.default_rng(3)
    large = rng.normal(size=(50_000, 2)) * 1e15
    values = rng.permutation(np.concatenate([large, -large, rng.random((1001, 2))]))
    for axis, cells in enumerate((values, values.T.copy())):
        found = saved(tmp_path, cells).reduce("sum", axis)
        assert found == pytest.approx([math.fsum(column) for column in values.T], rel=1e-12)
    noise = rng.normal(size=(100_000, 3))
    found = saved(tmp_path, 1e9 + noise).reduce("std", 0)
    assert found == pytest.approx((1e9 + noise - 1e9).std(axis=0), rel=1e-9)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_integer_sums_are_exact_beyond_their_type(tmp_path, dtype):
    values = np.full((5, 2), np.iinfo(dtype).max - 1, dtype)
    values[:, 1] = 7
    dataset = saved(tmp_path, values)
    assert dataset.reduce("sum", 0).tolist() == [5 * int(values[0, 0]), 35]
    assert dataset.reduce("sum") == 5 * int(values[0, 0]) + 35
    assert dataset.reduce("max") == values[0, 0]


def test_empty_axes_and_wrong_calls(tmp_path):
    dataset = saved(tmp_path, np.empty((0, 3), "f4"))
    assert dataset.reduce("sum", 0).tolist() == dataset.reduce("count", 0).tolist() == [0] * 3
    assert np.isnan(dataset.reduce("mean"))
    assert (dataset.reduce("max", 1).shape, dataset.coarsen(2).shape) == ((0,), (0, 2))
    for error, words, call in [
        (ValueError, "a.npy.*length 0", lambda: dataset.reduce("max", 0)),
        (ValueError, "'median'", lambda: dataset.reduce("median")),
        (np.exceptions.AxisError, "a.npy", lambda: dataset.reduce("sum", 2)),
        (ValueError, "repeated", lambda: dataset.reduce("sum", (0, -2))),
        (ValueError, "a.npy.*positive", lambda: dataset.coarsen(0)),
        (ValueError, "2 axes", lambda: dataset.coarsen((2, 2, 2))),
        (TypeError, "a.npy.*numbers", lambda: saved(tmp_path, np.array(["a"])).reduce("sum")),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert not any(hasattr(dataset, name) for name in ("sum", "mean", "min", "max"))


@pytest.mark.parametrize("ranks", [None, pytest.param(3, marks=pytest.mark.mpi)])
def test_faults_reach_every_rank(tmp_path, ranks):
    ones = np.ones((4, 5))
    arrays = {"gap": ((9, 5), [((0, 0), ones), ((4, 0), ones)])}
    arrays["clash"] = (6, 5), [((0, 0), ones), ((2, 0), 2 * ones)]
    path = write_steps(tmp_path / "a.bp", [arrays])
    along = {"op": "sum", "axis": 0}
    gap, warned, clash, refused = run_cases(
        ranks,
        [
            Case(path, "gap", "reduce", along),
            Case(path, "gap", "reduce", along | {"on_gap": "warn"}),
            Case(path, "clash", "reduce", along),
            Case(path, "clash", "coarsen", {"factor": 2, "on_overlap": "raise"}),
        ],
    )
    assert all(isinstance(o.error, hs.CoverageError) for o in (*gap[1], *refused[1]))
    for (_, outcomes), total in ((warned, 8), (clash, 10)):
        assert [value.tolist() for value in values_of(outcomes)] == [[total] * 5] * len(outcomes)
        assert sum(len(outcome.warnings) for outcome in outcomes) == 1


def test_memory_is_bounded(tmp_path):
    with open(tmp_path / "vast.npy", "wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (256, 1024, 1024)}
        np.lib.format.write_array_header_1_0(file, header)
        file.truncate(file.tell() + (1 << 30))
    script = """
        import hyperslab as hs
        from support.processes import peak_bytes
        E = hs.File("vast.npy", threads=2)["data"]
        assert E.reduce("std", 0).shape == (1024, 1024)
        table = hs.Columns({"E": E}).assign(w=lambda c: c["E"] + 1).where(E=(0, 1))
        assert table.histogram("E", 4, (0, 1), weights="w")[0][0] == E.size
        print(peak_bytes())
    """
    assert int(run_python(script, cwd=tmp_path)) < 128 << 20


def test_no_warning_comes_from_numpy(tmp_path):
    dataset = saved(tmp_path, np.array([[np.nan, np.inf], [np.nan, -np.inf]]))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert np.isnan(dataset.reduce("mean", 0, skipna=True)).all()
        assert dataset.reduce("max", 1, skipna=True).tolist() == [np.inf, -np.inf]
