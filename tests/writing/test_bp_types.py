"""The types that BP holds only with a note."""

import shutil

import h5py
import numpy as np
import pytest

import hyperslab as hs
from hyperslab._cli import main
from support.mpi import run_function
from support.processes import TESTS

TEXT = h5py.string_dtype()
COLOUR = h5py.enum_dtype({"red": 0, "green": 1, "blue": 42}, "i2")
THIRD = np.longdouble(1) / 3
VALUES = {
    "half": np.array([[0.1, -np.inf], [65504, 6e-8]], "f2"),
    "one half": np.float16(0.1),
    "enum": np.array([42, 0, 1], COLOUR),
    "fixed": np.array([b"a", b"", b"b\0c\xff"]),
    "letters": np.array([b"a", b"b"]),
    "texts": np.array([["π", ""], ["long " * 20, "x"]], TEXT),
    "no texts": np.array([], TEXT),
    "records": np.array(
        [(1, [2.5, 3], b"ab"), (-1, [0, 1], b"")], [("i", ">i2"), ("f", "f4", 2), ("s", "S3")]
    ),
    "aligned": np.ones((2, 3), np.dtype([("a", "?"), ("b", "c16"), ("e", COLOUR)], align=True)),
    "one record": np.ones((), "i4,f8")[()],
    "named": np.array(
        [(1, ("é", 2.0)), (2, ("", 3.0))], [("i", "u1"), ("in", [("s", TEXT), ("x", "f8")])]
    ),
    "opaque": np.array([b"\0\1\2", b"abc"], "V3"),
    "long complex": np.array([THIRD * 1j], np.clongdouble),
}


def meaning(value):
    if isinstance(value, h5py.Empty):
        return value.dtype
    array = np.asarray(value)
    if array.dtype.names:
        return array.dtype, {name: meaning(array[name]) for name in array.dtype.names}
    if array.dtype.kind == "O":
        return array.shape, [
            text.encode() if isinstance(text, str) else text for text in array.flat
        ]
    return array.dtype, h5py.check_enum_dtype(array.dtype), array.shape, array.tolist()


@pytest.mark.parametrize("name", VALUES)
def test_a_dataset_reads_as_it_was_written(bp, adios2, name):
    value = VALUES[name]
    for mode in "wa":
        with hs.File(bp, mode) as f:
            f["d"], f["other"] = value, [1, 2]
            assert meaning(f["d"][()]) == meaning(value)
            f.end_step()
            assert meaning(f["d"][()]) == meaning(value)
    with hs.File(bp) as f:
        assert list(f) == ["d", "other"]
        assert (f["d"].shape, f["d"].dtype) == (value.shape, value.dtype)
        assert meaning(f.steps[1]["d"][()]) == meaning(value)
        assert meaning(f["d"].history[...][1, ...]) == meaning(value)
        if value.ndim:
            assert meaning(f["d"][::-1]) == meaning(value[::-1])
    assert main(["check", "--deep", str(bp)]) == 0
    with adios2.FileReader(str(bp)) as reader:
        assert reader.read("other").tolist() == [1, 2]
        assert set(reader.available_variables()) == {"d", "other"}
        assert reader.read_attribute("__hyperslab__/version") == 2


ATTRIBUTES = {
    **{name: value for name, value in VALUES.items() if "texts" not in name},
    "long": THIRD,
    "longs": np.array([THIRD, np.inf, np.longdouble("1e-4000")]),
    "latin": np.bytes_(b"caf\xe9"),
    "no records": np.zeros((0, 2), "i4,f8"),
    "null": h5py.Empty("f4"),
    "null text": h5py.Empty("S1"),
}


def test_attributes_read_as_they_were_written(bp, adios2):
    with hs.File(bp, "w") as f:
        f.attrs.update(ATTRIBUTES)
        before = {name: meaning(value) for name, value in f.attrs.items()}
    expected = {name: meaning(value) for name, value in ATTRIBUTES.items()}
    assert {name: meaning(value) for name, value in hs.File(bp).attrs.items()} == expected == before
    with adios2.FileReader(str(bp)) as reader:
        plain = {name: reader.read_attribute(name) for name in reader.available_attributes()}
    assert (plain["long"], plain["one half"]) == (1 / 3, np.float16(0.1))


def test_long_double_arrays_are_bp5s_own(tmp_path):
    with hs.File(tmp_path / "a.bp", "w") as f:
        f["array"], f["value"] = np.array([THIRD, 2]), THIRD
    with hs.File(tmp_path / "a.bp") as f:
        assert f["array"][0] == f["value"][()] == f["array"].blocks[0].min == THIRD


def test_strings_are_written_as_h5py_scripts_do(bp):
    with hs.File(bp, "w", on_gap="fill") as f:
        f["list"] = ["a", "bcd"]
        names = f.create_dataset("names", (4,), TEXT, maxshape=(None,))
        names[0], names[2:] = "π", ["xy", b"z"]
        f.end_step()
        names.resize((5,))
        names[...] = "longer than before"
        table = f.create_dataset("table", (2,), [("id", "i4"), ("name", TEXT)])
        table[0], table[1] = (1, "one"), (2, "twenty")
        f.append_block("local", ["a", "bb"])
        f.append_block("local", ["ccc"])
    with hs.File(bp) as f:
        assert f["list"].asstr()[:].tolist() == ["a", "bcd"]
        assert f["names"].read(on_gap="mask").tolist() == ["π".encode(), None, b"xy", b"z"]
        assert h5py.check_string_dtype(f["names"].dtype) == ("utf-8", None)
        assert f["names"].history[:, 3].tolist() == [b"z", b"longer than before"]
        assert f["table"]["name"].tolist() == [b"one", b"twenty"]
        assert [block.read().tolist() for block in f["local"].blocks] == [[b"a", b"bb"], [b"ccc"]]


def test_half_floats_are_numbers_to_the_engine(bp):
    with hs.File(bp, "w") as f:
        f["h"] = np.array([-2, 0.5, 4], "f2")
    with hs.File(bp) as f:
        assert (f["h"].stats().min, f["h"].reduce("sum"), f["h"].blocks[0].min) == (-2, 2.5, None)


def write_strings(comm, path):
    with hs.File(path, "w", comm=comm) as f:
        f.create_dataset("s", (comm.size,), TEXT, compression="zstd")[comm.rank] = (
            "x" * 5**comm.rank
        )


@pytest.mark.mpi
def test_ranks_agree_on_the_width_of_strings(tmp_path):
    run_function(3, write_strings, tmp_path / "a.bp")
    assert [len(text) for text in hs.File(tmp_path / "a.bp")["s"]] == [1, 5, 25]


def test_the_version_rises_only_when_it_must(tmp_path, adios2):
    path, versions = shutil.copytree(TESTS / "data" / "written-v1.bp", tmp_path / "a.bp"), []
    for name, value in (("bools", [True]), ("half", VALUES["half"]), ("more", [True])):
        with hs.File(path, "a") as f:
            f[name] = value
        with adios2.FileReader(str(path)) as reader:
            versions.append(reader.read_attribute("__hyperslab__/version"))
    assert versions == [1, 2, 2]
    assert hs.File(path)["mask"].dtype == bool


def test_a_block_that_does_not_fit_its_note_is_refused(tmp_path, adios2):
    with hs.File(tmp_path / "a.bp", "w") as f:
        f["r"] = np.ones(2, "i2,i2")
    with adios2.Stream(str(tmp_path / "a.bp"), "a") as stream:
        stream.write("r", np.ones((2, 3), "u1"), [2, 4], [0, 0], [2, 3])
    with pytest.raises(hs.CorruptFileError, match="note"):
        hs.File(tmp_path / "a.bp").steps[1]["r"][...]


def test_strings_of_fixed_length_may_have_another_in_each_step(tmp_path):
    steps = [np.array([b"e", b"p"]), np.array([b"ion", b"e", b""]), np.array([b"ab"])]
    with hs.File(tmp_path / "a.bp", "w") as f:
        for names in steps:
            f["names"] = names
            f.end_step()
    with hs.File(tmp_path / "a.bp") as f:
        for step, names in zip(f.steps, steps, strict=True):
            assert (step["names"].dtype, step["names"][...].tolist()) == (names.dtype, [*names])


def test_fields_are_written_by_name_as_in_h5py(library):
    dtype = np.dtype([("x", "f4"), ("n", "i2"), ("v", "f8", (2,))])
    with library.open("w") as f:
        rows = f.create_dataset("rows", (4,), dtype)
        rows["x"] = np.arange(4.0)
        rows[1:3, "n"] = 7
        rows[2:] = np.array([(8,), (9,)], [("n", "i2")])
        rows[0, "n", "x"] = np.array((5, 0.5), [("n", "i2"), ("x", "f4")])
        rows["v"] = np.array([([1, 2],)] * 4, [("v", "f8", (2,))])
        with pytest.raises(ValueError, match="other"):
            rows["other"] = 1
    with library.open() as f:
        assert f["rows"]["x", "n"].tolist() == [(0.5, 5), (1, 7), (2, 8), (3, 9)]
        assert f["rows"]["v"].tolist() == [[1, 2]] * 4
