"""Datasets written by the adios2 wheel, and by other people's programs, against adios2."""

import numpy as np
import pytest

import hyperslab as hs
from hyperslab._formats.bp import operators
from support.collective import write_with_operator
from support.corpus import CORPUS, corpus_files, needs_corpus
from support.layouts import tiled, write_steps
from support.processes import run_python
from support.walk import datasets_of

adios2 = pytest.importorskip("adios2")
engines = pytest.mark.parametrize("engine", ["BP3", "BP4", "BP5"])


@engines
def test_every_type(tmp_path, engine):
    rng = np.random.default_rng(0)
    types = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16"]
    arrays = {name: (rng.random((5, 7)) * 100).astype(name) for name in types}
    step = {name: tiled(array, (2, 4)) for name, array in arrays.items()}
    attributes = {f"{name}/row": array[0] for name, array in arrays.items()}
    with hs.File(write_steps(tmp_path / "a.bp", [step], engine, attributes)) as f:
        assert f.format == engine.lower()
        for name, array in arrays.items():
            np.testing.assert_array_equal(f[name][...], array, strict=True)
            np.testing.assert_array_equal(f[name].attrs["row"], array[0], strict=True)
            assert (f[name].chunks, f[name].compression) == ((2, 4), None)


@engines
def test_the_union_shows_each_name_at_its_first_step(tmp_path, engine):
    steps = [
        {"a/x": np.arange(2)},
        {"b/y": np.arange(3)},
        {"a/x": np.arange(4), "b/y": np.ones(1, int)},
    ]
    with hs.File(write_steps(tmp_path / "a.bp", steps, engine, {"a/x/unit": "m"})) as f:
        assert [list(step) for step in f.steps] == [["a"], ["b"], ["a", "b"]]
        assert (f["a/x"].shape, f["a/x"].steps) == ((2,), (0, 2))
        assert (f["b/y"].shape, f["b/y"].steps) == ((3,), (1, 2))
        assert f.steps[2]["a/x"][...].tolist() == [0, 1, 2, 3]
        assert type(f.steps[2]["a/x"].attrs["unit"]) is np.bytes_


@engines
def test_strings_are_bytes(tmp_path, engine):
    labels = ["first", "", "a longer one, naïve"]
    with hs.File(write_steps(tmp_path / "a.bp", [{"label": s} for s in labels], engine)) as f:
        assert type(f["label"][()]) is bytes
        assert [step["label"].asstr()[()] for step in f.steps] == labels
        assert f["label"].history[:].tolist() == [label.encode() for label in labels]


@engines
def test_an_array_without_cells_is_not_a_local_array(tmp_path, engine):
    nothing = np.zeros(0)
    steps = [
        {"always": nothing, "later": nothing, "local": (None, [((), nothing)])},
        {"always": nothing, "later": np.ones(2), "local": (None, [((), np.ones(2))])},
    ]
    with hs.File(write_steps(tmp_path / "a.bp", steps, engine)) as f:
        assert {name: f[name].shape for name in f} == {"always": (0,), "later": (0,), "local": None}


@engines
def test_names_that_collide_stay_reachable(tmp_path, engine):
    names = ["g/x", "/g/x", "g//x/", "g", "g/x/below", "/"]
    step = {name: np.array([number]) for number, name in enumerate(names)}
    attributes = {"h/unit": "first", "/h/unit": "second"}
    with hs.File(write_steps(tmp_path / "a.bp", [step], engine, attributes)) as f:
        found = datasets_of(f)
        assert sorted(found) == ["#2", "g", "g/x", "g/x#2", "g/x#3", "g/x/below"]
        assert sorted(f[name][0] for name in found) == list(range(len(names)))
        assert sorted(f["h"].attrs.values()) == [b"first", b"second"]


def test_names_nested_too_deep_are_refused(tmp_path):
    with hs.File(write_steps(tmp_path / "a.bp", [{"a/" * 255 + "x": np.ones(1)}])) as f:
        assert f["a/" * 255 + "x"][0] == 1
    with pytest.raises(hs.UnsupportedError, match="b.bp.*256 deep"):
        hs.File(write_steps(tmp_path / "b.bp", [{"a/" * 256 + "x": np.ones(1)}]))


def test_irregular_blocks_are_no_chunks(tmp_path):
    step = {"whole": np.ones(5), "uneven": ((5,), [((0,), np.ones(2)), ((2,), np.ones(3))])}
    with hs.File(write_steps(tmp_path / "a.bp", [step])) as f:
        assert f["whole"].chunks is f["uneven"].chunks is None


@engines
def test_reading_one_variable_builds_one_table(tmp_path, engine):
    steps = [{f"g/v{n}": np.full(3, n) for n in range(70)}] * 3
    with hs.File(write_steps(tmp_path / "a.bp", steps, engine)) as f:
        assert {dataset.shape for dataset in datasets_of(f).values()} == {(3,)}
        assert f.counters["tables_built"] == 0
        assert [f["g/v69"][i] for i in range(3)] == [69] * 3
        assert f.counters["tables_built"] == 1


@pytest.mark.parametrize("engine", ["BP4", "BP5"])
def test_large_metadata_is_read_in_parts(tmp_path, engine):
    path = tmp_path / "a.bp"
    ballast = np.arange(1 << 17, dtype="f8")
    adios = adios2.Adios()
    io = adios.declare_io("large")
    io.set_engine(engine)
    with adios2.Stream(io, str(path), "w") as stream:
        for step in range(20):
            stream.begin_step()
            stream.write_attribute(f"ballast{step}", ballast + step)
            stream.write("label", "x" * 3000 * step)
            for block in range(200):
                stream.write("u", np.full(2, step + block), [400], [2 * block], [2])
            stream.end_step()
    size = (path / "md.0").stat().st_size
    assert size > 16 << 20
    with hs.File(path) as f:
        opening = f.counters["metadata_bytes"]
        expected = np.arange(20)[:, None] + np.arange(400) // 2
        np.testing.assert_array_equal(f["u"].history[...], expected)
        assert 0 < f.counters["metadata_bytes"] - opening < size / 10
        assert f.steps[19]["label"][()] == b"x" * 57000
        np.testing.assert_array_equal(f.attrs["ballast19"], ballast + 19)


def test_adios2_is_given_the_right_block(tmp_path):
    """The wheel has no operator that the core lacks, so the store is asked directly."""
    adios = adios2.Adios()
    io = adios.declare_io("operator")
    variable = io.define_variable("/g/u", np.zeros((2, 3)), [4, 3], [0, 0], [2, 3])
    variable.add_operation_string("null", {})
    with adios2.Stream(io, str(tmp_path / "a.bp"), "w") as stream:
        for step in range(3):
            stream.begin_step()
            for block in range(2 if step else 0):
                variable.set_selection([[2 * block, 0], [2, 3]])
                stream.write(variable, np.arange(6.0).reshape(2, 3) + 10 * step + 100 * block)
            stream.end_step()
    with hs.File(tmp_path / "a.bp", step=2) as f:
        table, expected = f["g/u"]._node.table(), f["g/u"][2:]
        assert expected[0, 0] == 120
        decoder = f._store._decoder
        np.testing.assert_array_equal(decoder.read_block(adios2, table, 1), expected, strict=True)
        np.testing.assert_array_equal(
            decoder.read_block(adios2, table.single_block(1), 0), expected
        )


@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_adios2_is_given_the_right_block_of_flattened_steps(tmp_path, dtype):
    adios = adios2.Adios()
    io = adios.declare_io("operator")
    io.set_parameter("FlattenSteps", "true")
    cells = np.arange(238, 256, dtype=dtype).reshape(6, 1, 3)
    variable = io.define_variable("u", cells[0], [6, 3], [0, 0], [1, 3])
    with adios2.Stream(io, str(tmp_path / "a.bp"), "w") as stream:
        for rows in ([0, 1], [], [2], [3, 4, 5]):
            stream.begin_step()
            for row in rows:
                variable.set_selection([[row, 0], [1, 3]])
                stream.write(variable, cells[row])
            stream.end_step()
    with hs.File(tmp_path / "a.bp") as f:
        blocks = [f._store._decoder.read_block(adios2, f["u"]._node.table(), n) for n in range(6)]
    np.testing.assert_array_equal(blocks, cells, strict=True)


def test_a_file_that_adios2_has_read_may_be_left_open(tmp_path):
    path = write_steps(tmp_path / "a.bp", [{"u": tiled(np.arange(4), (2,))}])
    output = run_python(f"""
        import adios2, hyperslab as hs
        kept = hs.File({str(path)!r})
        for f in (kept, hs.File({str(path)!r})):
            print(f._store._decoder.read_block(adios2, f["u"]._node.table(), 1))
        del f
    """)
    assert output == "[2 3]\n" * 2


@pytest.mark.parametrize(
    ("operator", "error"), [("plugin", hs.UnsupportedError), ("png", hs.CorruptFileError)]
)
def test_the_errors_of_adios2_become_ours(tmp_path, monkeypatch, operator, error):
    """The wheel has no operators, so a block of the null operator is given another's number."""
    write_with_operator(tmp_path / "a.bp", {"u": tiled(np.full(64, 0x5A, "u1"), (64,))})
    data = bytearray((tmp_path / "a.bp/data.0").read_bytes())
    assert data[0] == 127
    data[0] = {"plugin": 53, "png": 4}[operator]
    (tmp_path / "a.bp/data.0").write_bytes(data)
    monkeypatch.setattr(operators, "_adios2_with", lambda _: adios2)
    with pytest.raises(error, match=rf"a\.bp: /u.*{operator}") as caught:
        hs.File(tmp_path / "a.bp")["u"][...]
    assert "\x1b" not in str(caught.value)


@pytest.mark.parametrize("path", corpus_files("public/[!A]*/*.bp"))
def test_public_files_read_as_in_adios2(path):
    with hs.File(path) as f, adios2.FileReader(str(path)) as theirs:
        variables = [n for n in theirs.available_variables() if not n.startswith("/__adios__")]
        assert set(datasets_of(f)) == {name.strip("/") for name in variables}
        for name in variables:
            for place, step in enumerate(f[name].steps):
                dataset = f.steps[step][name]
                if dataset.shape is None:
                    for number, block in enumerate(dataset.blocks):
                        expected = theirs.read(name, block_id=number, step_selection=[place, 1])
                        np.testing.assert_array_equal(block.read(), expected, name)
                else:
                    expected = theirs.read(name, step_selection=[place, 1])
                    value = dataset.asstr()[()] if dataset.dtype == object else dataset[()]
                    np.testing.assert_array_equal(value, expected, name)
        for name in theirs.available_attributes():
            if not name.startswith("/__adios__"):
                value = f.attrs[name]
                value = np.strings.decode(value) if value.dtype.kind == "S" else value
                np.testing.assert_array_equal(value, theirs.read_attribute(name), name)


@needs_corpus
def test_early_adios1_is_too_old():
    with pytest.raises(hs.UnsupportedError, match="version 1.*too old"):
        hs.File(CORPUS / "public/ADIOS1/flow11.bp")
