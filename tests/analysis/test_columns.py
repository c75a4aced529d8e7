"""`Columns` against NumPy, on any number of ranks."""

import threading

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.collective import RANK_COUNTS, write_with_operator
from support.layouts import random_model, tiled, write_steps
from support.mpi import run_function
from support.reductions import OPS, assert_close, reduced

SHAPES = (150_001,), (40,), (30, 70, 50), (7, 9)


def write_tables(folder):
    """For each shape, columns of different types, formats, blocks and codecs, and their values."""
    rng, tables = np.random.default_rng(0), []
    for i, shape in enumerate(SHAPES):
        x, n = rng.normal(size=shape), rng.integers(0, 50, shape).astype(">i2")
        w = rng.random(shape).astype("f4")
        model = random_model(rng, shape, faults=0.4, stale=0, dtype="u1")
        tile = rng.integers(np.add(shape, 8) // 8, np.add(shape, 1), (2, len(shape)))
        write_steps(folder / f"{i}.bp", [{"x": tiled(x, tile[0]), "g": (shape, model.blocks)}])
        np.save(folder / f"{i}.npy", np.asfortranarray(w))
        with h5py.File(folder / f"{i}.h5", "w") as file:
            file.create_dataset("n", data=n, chunks=tuple(tile[1]), compression="gzip")
        places = {"x": ("bp", "x"), "g": ("bp", "g"), "n": ("h5", "n"), "w": ("npy", "data")}
        places = {key: (folder / f"{i}.{end}", name) for key, (end, name) in places.items()}
        tables.append((places, {"x": x, "n": n, "w": w, "g": model.values}, model.writes > 0))
    return tables


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("tables"))


def narrowed(rng, table, c, written):
    """Random conditions, and which rows pass them."""
    passing = np.ones(written.shape, bool)
    if rng.random() < 0.6:
        low = rng.normal()
        table = table.where(x=(low, low + 1.5), trust_extremes=rng.random() < 0.5)
        passing &= (c["x"] >= low) & (c["x"] < low + 1.5)
    if rng.random() < 0.4:
        table, passing = table.where(lambda c: c["n"] % 3 > 0), passing & (c["n"] % 3 > 0)
    if rng.random() < 0.4:
        table, passing = table.where(g=(None, 80)), passing & written & (c["g"] < 80)
    if rng.random() < 0.3:
        table, passing = table.where(y=(2, None)), passing & (c["y"] >= 2)
    return table, passing


def check_questions(comm, tables, seed, rounds):
    rng, masks = np.random.default_rng(seed), {"on_gap": "mask"}
    for turn in range(rounds):
        places, c, written = tables[turn % len(tables)]
        threads = int(rng.integers(1, 4))
        opened = {k: hs.File(p, comm=comm, threads=threads)[n] for k, (p, n) in places.items()}
        table = hs.Columns({**opened, "half": 0.5})
        table = table.assign(y=lambda c: c["x"] ** 2 + c["n"] * c["half"])
        c = c | {"y": c["x"] ** 2 + c["n"] * 0.5}
        table, passing = narrowed(rng, table, c, written)
        rows = {name: values[passing] for name, values in c.items()}

        assert table.count(**masks) == passing.sum()
        np.testing.assert_equal(table.read(["y", "n"], **masks), {k: rows[k] for k in "yn"})
        assert table.read("g", **masks)["g"].tolist() == c["g"][passing & written].tolist()
        pieces = list(table.pieces(["x", "n"], 20_000, **masks))
        assert all(piece["x"].nbytes + piece["n"].nbytes <= 20_000 for piece in pieces)
        pairs = [pair for piece in pieces for pair in (piece["x"] + 1j * piece["n"]).tolist()]
        pairs = pairs if comm is None else np.concatenate(comm.allgather(pairs))
        np.testing.assert_array_equal(np.sort(pairs), np.sort(rows["x"] + 1j * rows["n"]))

        found = table.histogram("y", 9, weights="w", **masks)
        expected = np.histogram(rows["y"], 9, weights=rows["w"].astype("f8"))
        np.testing.assert_allclose(found[0], expected[0], rtol=1e-6)
        np.testing.assert_array_equal(found[1], expected[1])
        bins, ranges = [5, [0, 3, 4, 49]], [(-1, 2), None]
        expected = np.histogramdd([rows["x"], rows["n"]], bins, ranges)
        np.testing.assert_equal(table.histogram(["x", "n"], bins, ranges, **masks), expected)

        op, axis = rng.choice(OPS), tuple(range(rng.integers(2) * passing.ndim // 2, passing.ndim))
        expected = reduced(np.ma.MaskedArray(c["x"], ~passing), axis, False, op)
        assert_close(table.reduce(op, "x", axis, **masks), expected, (turn, op))
        if passing.any():
            mean = np.average(rows["y"], weights=rows["w"].astype("f8"))
            spread = np.average((rows["y"] - mean) ** 2, weights=rows["w"].astype("f8"))
            found = [table.reduce(op, "y", weights="w", **masks) for op in ("mean", "var")]
            assert found == pytest.approx([mean, spread])
            assert table.stats("n", **masks).sum == rows["n"].sum()


def check_failures(comm, tables):
    places, c, written = tables[0]
    table = hs.Columns({k: hs.File(p, comm=comm)[n] for k, (p, n) in places.items()})

    def fails_once(piece):
        if (piece["x"] == c["x"][-1]).any():
            raise ZeroDivisionError("in the last row")
        return piece["x"]

    faulty = table.assign(y=fails_once)
    for call in (faulty.stats, faulty.histogram, faulty.read, faulty.where(x=(-9, 9)).read):
        with pytest.raises(ZeroDivisionError, match="in the last row"):
            call("y")
    assert not written.all()
    with pytest.raises(hs.CoverageError, match="0.bp: /g"):
        table.where(x=(99, None)).stats("g")
    assert table.stats("x").count == written.size


def check_all(comm, tables, seed, rounds):
    check_questions(comm, tables, seed, rounds)
    check_failures(comm, tables)


@pytest.mark.parametrize("ranks", RANK_COUNTS)
def test_random_questions_equal_numpy_s(tables, ranks):
    if ranks is None:
        check_all(None, tables, 0, 40)
    else:
        run_function(ranks, check_all, tables, ranks, 8 if ranks < 3 else 4)


@pytest.fixture(scope="module")
def rising(tmp_path_factory):
    columns = {name: tiled(np.arange(400_000.0), (50_000,)) for name in "xyz"}
    folder = tmp_path_factory.mktemp("rising")
    return write_steps(folder / "a.bp", [columns]), write_with_operator(folder / "b.bp", columns)


def test_only_what_is_needed_is_read(rising):
    def counters(path, **options):
        with hs.File(path) as file:
            table = hs.Columns(file).where(x=(60_000, 70_000), **options)
            assert table.reduce("sum", "y") == sum(range(60_000, 70_000))
            return file.counters

    assert counters(rising[1])["blocks_decoded"] == 8 + 1
    assert counters(rising[0])["bytes_read"] <= 9 * 400_000
    assert counters(rising[0], trust_extremes=True)["bytes_read"] <= 2 * 400_000


def test_pieces_run_on_several_threads(rising):
    both = threading.Barrier(2, timeout=60)

    def meet(piece):
        if len(piece["x"]) > 1:
            both.wait()
        return piece["x"]

    table = hs.Columns(hs.File(rising[1], threads=2)).assign(y=meet)
    assert table.stats("y").count == 400_000


def test_local_arrays_and_frames(tmp_path):
    pytest.importorskip("dask.dataframe")
    x = [np.arange(float(n)) for n in (3, 5, 2)]
    local = {"x": x, "id": [block.astype("u8") + 2**60 for block in x], "other": x[::-1]}
    step = {name: (None, [(None, block) for block in blocks]) for name, blocks in local.items()}
    file = hs.File(write_steps(tmp_path / "a.bp", [step]))
    table = hs.Columns({"x": file["x"], "id": file["id"]}).where(id=(2**60 + 1, 2**60 + 3))
    expected = {"x": [1, 2, 1, 2, 1], "id": [2**60 + n for n in (1, 2, 1, 2, 1)]}
    assert table.to_pandas().to_dict("list") == expected
    assert table.to_dask().compute().to_dict("list") == expected
    with pytest.raises(ValueError, match="'x' and 'other' have blocks of different shapes"):
        table.assign(other=file["other"])


def test_wrong_calls_name_their_columns(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(x=np.arange(4.0), short=np.arange(3), words=[b"a", b"b", b"c", b"d"])
    file = hs.File(tmp_path / "a.h5")
    table = hs.Columns({"x": file["x"], "words": file["words"]})
    assert table.where(x=(2, None)).read("words")["words"].tolist() == [b"c", b"d"]
    for error, words, call in [
        (ValueError, r"a.h5.*'short' has \(3,\).*'x' has \(4,\)", lambda: hs.Columns(file)),
        (KeyError, "no column 'y'", lambda: table.where(y=(0, 1))),
        (KeyError, "no column 'y'", lambda: table.assign(z=lambda c: c["y"]).stats("z")),
        (TypeError, r"x=\(low, high\)", lambda: table.where(x=1)),
        (TypeError, "must return booleans", table.where(lambda c: c["x"]).count),
        (TypeError, "'words'", lambda: table.histogram("words")),
        (ValueError, "'z'.*one value for each", table.assign(z=lambda c: c["x"][1:]).read),
        (ValueError, "read-only", table.assign(z=lambda c: c["x"].__iadd__(1)).read),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_views_are_columns(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        records = file.create_dataset("r", (6,), [("x", ">f4"), ("n", "i2")], chunks=(2,))
        records[:4] = np.array([(0.5, 1), (1.5, 2), (2.5, 300), (3.5, 4)], records.dtype)
        file.update(names=list("abcdef"), wide=np.arange(6) * 100)
    file = hs.File(tmp_path / "a.h5", on_gap="mask")
    views = {name: file["r"].fields(name) for name in "xn"}
    table = hs.Columns(views | {"name": file["names"].asstr(), "u": file["wide"].astype("u1")})
    rows = table.where(x=(1, None)).read(["n", "name", "u"])
    assert [list(values) for values in rows.values()] == [[2, 300, 4], [*"bcd"], [100, 200, 255]]
    assert table.reduce("sum", "x", weights="n") == 767.5
