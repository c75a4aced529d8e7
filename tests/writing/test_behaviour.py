"""One suite for h5py itself and for hyperslab with each format."""

import numpy as np
import pytest

from support.indices import assert_same

NUMBER_TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16"]


def before_and_after_closing(library, write):
    """Yields the file while it is still open for writing, and again for reading."""
    with library.open("w") as f:
        write(f)
        yield f
    with library.open() as f:
        yield f


def text(value):
    """String attributes are str in h5py and np.bytes_ in BP."""
    return value.decode() if isinstance(value, bytes) else value


def test_an_empty_file(library):
    for f in before_and_after_closing(library, lambda f: None):
        assert (list(f), dict(f.attrs), f.name) == ([], {}, "/")


def test_arrays_and_scalars_keep_their_type(library):
    arrays = {name: (np.arange(6) - 1).reshape(2, 3).astype(name) for name in NUMBER_TYPES}

    def write(f):
        for name, array in arrays.items():
            f[f"array/{name}"] = array
            f[f"scalar/{name}"] = array[0, 0]
            f[f"one/{name}"] = array[0, :1]

    for f in before_and_after_closing(library, write):
        for name, array in arrays.items():
            assert_same(f["array"][name][...], array)
            assert_same(f["scalar"][name][()], array[0, 0])
            assert_same(f["one"][name][...], array[0, :1])


def test_attributes_keep_their_type_and_shape(library):
    values = {
        f"{name} {shape}": np.arange(np.prod(shape)).reshape(shape).astype(name)[()]
        for name in NUMBER_TYPES
        for shape in [(), (1,), (3,), (2, 3), (1, 1), (0,), (2, 0)]
    }

    def write(f):
        f.attrs.update(values)
        f.create_dataset("g/d", data=[1]).attrs.update(values)

    for f in before_and_after_closing(library, write):
        for owner in (f, f["g/d"]):
            assert list(owner.attrs) == sorted(values)
            for name, value in values.items():
                assert_same(owner.attrs[name], value)


def test_python_values(library):
    values = {"int": 3, "float": 0.5, "bool": True, "complex": 1j, "list": [[1, 2], [3, 4]]}

    def write(f):
        f.update(values)
        f.attrs.update(values)

    for f in before_and_after_closing(library, write):
        for name, value in values.items():
            assert_same(f[name][()], np.array(value)[()])
            assert_same(f.attrs[name], np.array(value)[()])


def test_strings(library):
    def write(f):
        f["text"], f["bytes"], f["empty"], f["fixed"] = "Å ray", b"abc", "", np.bytes_("abc")
        f.create_dataset("later", (), library.io.string_dtype())[()] = "set"
        f.attrs.update(text="Å ray", empty="", fixed=np.bytes_("abc"), list=["x", "", "yz"])
        f.attrs.update(one=["x"], table=np.array([[b"a", b"bc"], [b"d", b"e"]]))

    for f in before_and_after_closing(library, write):
        stored = [f[name][()] for name in ("text", "bytes", "empty", "fixed", "later")]
        assert stored == ["Å ray".encode(), b"abc", b"", b"abc", b"set"]
        assert f["text"].asstr()[()] == "Å ray"
        assert [text(f.attrs[name]) for name in ("text", "empty")] == ["Å ray", ""]
        assert_same(f.attrs["fixed"], np.bytes_("abc"))
        assert list(map(text, f.attrs["list"])) == ["x", "", "yz"]
        assert list(map(text, f.attrs["one"])) == ["x"]
        assert_same(f.attrs["table"], np.array([[b"a", b"bc"], [b"d", b"e"]]))


def test_groups_survive_even_when_empty(library):
    def write(f):
        f.create_group("a/b/c")
        f.create_group("é x").create_group("/from root")
        f.require_group("a").require_group("exists")
        f["a/gone/d"] = 1
        del f["a/gone/d"]

    for f in before_and_after_closing(library, write):
        names = []
        f.visit(names.append)
        assert names == ["a", "a/b", "a/b/c", "a/exists", "a/gone", "from root", "é x"]
        assert all(isinstance(f[name], library.io.Group) for name in names)
        assert (len(f["a/b/c"]), dict(f["a/b/c"].attrs)) == (0, {})
        assert f["a/b/c"].parent == f["/a/b"]


def test_datasets_without_cells(library):
    shapes = {"none": (0,), "rows": (0, 3), "columns": (3, 0), "both": (0, 0)}

    def write(f):
        for name, shape in shapes.items():
            f[name] = np.empty(shape, "i2")
        f.create_dataset("unwritten", (2, 3), "i2")

    for f in before_and_after_closing(library, write):
        for name, shape in {**shapes, "unwritten": (2, 3)}.items():
            assert_same(f[name][...], np.zeros(shape, "i2"))


def test_data_is_copied_and_converted_at_the_call(library):
    def write(f):
        source = np.arange(12.0).reshape(3, 4)
        f["plain"], f["transposed"], f["strided"] = source, source.T, source[::2, ::-1]
        f.create_dataset("reshaped", (2, 6), "i2", source)
        f.create_dataset("clipped", (3,), "i1")[:] = np.array([-1000, 5, 1000])
        f.create_dataset("broadcast", (2, 4), "f4")[...] = source[None, :1]
        f.create_dataset("direct", (4,), "f8").write_direct(source, np.s_[1], np.s_[:])
        source[...] = -1

    source = np.arange(12.0).reshape(3, 4)
    for f in before_and_after_closing(library, write):
        assert_same(f["plain"][...], source)
        assert_same(f["transposed"][...], source.T)
        assert_same(f["strided"][...], source[::2, ::-1])
        assert_same(f["reshaped"][...], source.reshape(2, 6).astype("i2"))
        assert f["clipped"][...].tolist() == [-128, 5, 127]
        assert f["broadcast"][...].tolist() == [[0, 1, 2, 3]] * 2
        assert_same(f["direct"][...], source[1])


def test_fill_value_and_resizing(library):
    def write(f):
        f.create_dataset("filled", (5,), "i4", fillvalue=7)[1:3] = 1
        log = f.create_dataset("log", (0, 2), "i4", maxshape=(None, 2))
        for row in range(4):
            log.resize(row + 1, axis=0)
            log[-1] = row + 1
        log.resize((2, 2))
        log.resize((3, 2))

    for f in before_and_after_closing(library, write):
        assert f["filled"][...].tolist() == [7, 1, 1, 7, 7]
        assert f["log"][...].tolist() == [[1, 1], [2, 2], [0, 0]]


def test_writing_chunk_by_chunk(library):
    def write(f):
        for name, chunks in [("given", (2, 3)), ("guessed", True)]:
            dataset = f.create_dataset(name, (5, 4), "i4", chunks=chunks)
            for chunk in dataset.iter_chunks():
                dataset[chunk] += 1

    for f in before_and_after_closing(library, write):
        assert (f["given"].chunks, f["given"][...].sum(), f["guessed"][...].sum()) == (
            (2, 3),
            20,
            20,
        )


def test_moving_copying_and_replacing(library):
    def write(f):
        f["g/d"] = np.arange(3)
        f["g/d"].attrs["unit"] = 2
        f["g/sub/e"] = 1.5
        f.copy("g", "copy")
        f.copy(f["g"], f.create_group("into"), shallow=True, without_attrs=True)
        f.move("g/d", "moved/d")
        del f["g/sub"]
        f["g/sub"] = [True]
        f.create_dataset_like("like", f["moved/d"], dtype="f4")[:] = 4
        f.attrs["changed"], f.attrs["deleted"] = 1, 1
        f.attrs["changed"] = [0.5, 1]
        del f.attrs["deleted"]

    for f in before_and_after_closing(library, write):
        assert [list(f[name]) for name in ("g", "copy/sub", "into/g/sub")] == [["sub"], ["e"], []]
        for name, attributes in [("moved", {"unit": 2}), ("copy", {"unit": 2}), ("into/g", {})]:
            assert (f[name]["d"][...].tolist(), dict(f[name]["d"].attrs)) == ([0, 1, 2], attributes)
        assert_same(f["like"][...], np.full(3, 4, "f4"))
        assert_same(f["g/sub"][...], np.array([True]))
        assert {name: value.tolist() for name, value in f.attrs.items()} == {"changed": [0.5, 1]}


def test_appending(library):
    with library.open("a") as f:
        f["g/old"] = np.arange(3)
        f["g/old"].attrs["flag"] = True
    with library.open("a") as f:
        assert f["g/old"][1:].tolist() == [1, 2]
        assert f["g/old"].attrs["flag"] is np.True_
        f["g/new"] = f["g/old"][...] * 2
    with library.open() as f:
        assert {name: d[...].tolist() for name, d in f["g"].items()} == {
            "new": [0, 2, 4],
            "old": [0, 1, 2],
        }
    with library.open("w") as f:
        assert list(f) == []


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda f: f.create_group("g")),
        (ValueError, lambda f: f.create_group("/")),
        (ValueError, lambda f: f.create_group("d/below")),
        (ValueError, lambda f: f.create_dataset("d", data=1)),
        (OSError, lambda f: f.__setitem__("d", 1)),
        (TypeError, lambda f: f.create_dataset("d/below", data=1)),
        (TypeError, lambda f: f.create_dataset("new")),
        (TypeError, lambda f: f.create_dataset("new", data=1, colour="red")),
        (TypeError, lambda f: f.create_dataset("new", data={"a": 1})),
        (ValueError, lambda f: f.create_dataset("new", (5,), data=[1, 2])),
        (ValueError, lambda f: f.create_dataset("new", (5,), "f4", maxshape=(4,))),
        (TypeError, lambda f: f.require_group("d")),
        (TypeError, lambda f: f.require_dataset("g", (1,), "f4")),
        (TypeError, lambda f: f.require_dataset("d", (4,), "i8")),
        (TypeError, lambda f: f.require_dataset("d", (3,), "i4", exact=True)),
        (KeyError, lambda f: f.__delitem__("absent")),
        (KeyError, lambda f: f.attrs.__delitem__("absent")),
        (ValueError, lambda f: f.move("absent", "new")),
        (ValueError, lambda f: f.move("d", "g")),
        (TypeError, lambda f: f.attrs.__setitem__("new", None)),
        (IndexError, lambda f: f["d"].__setitem__(3, 1)),
        (TypeError, lambda f: f["d"].__setitem__(slice(2), [1, 2, 3])),
        (ValueError, lambda f: f["d"].__setitem__(0, "text")),
        (TypeError, lambda f: f["d"].resize((4,))),
    ],
)
def test_a_wrong_call_raises_and_changes_nothing(library, error, call):
    def write(f):
        f["d"] = np.arange(3)
        f.create_group("g")
        with pytest.raises(error):
            call(f)

    for f in before_and_after_closing(library, write):
        assert (list(f), list(f.attrs), f["d"][...].tolist()) == (["d", "g"], [], [0, 1, 2])


def test_modes(library):
    library.open("x").close()
    for mode in ("x", "w-"):
        with pytest.raises(FileExistsError):
            library.open(mode)
    with library.open() as f, pytest.raises((ValueError, OSError)):
        f["d"] = 1
    with library.open("w") as f:
        assert f.mode == "r+"
        with pytest.raises(OSError):
            library.open("w")
    with pytest.raises(ValueError):
        f.create_group("closed")
    library.path = library.path.parent / "absent" / library.path.name
    with pytest.raises(FileNotFoundError):
        library.open("w")
