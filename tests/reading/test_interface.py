"""One file in BP4, BP5 and HDF5 behaves as it does in h5py."""

import copy
import pickle

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.indices import assert_same
from support.layouts import tiled, write_steps

FIELD = np.arange(6 * 8 * 10, dtype="f4").reshape(6, 8, 10)
ARRAYS = {"fields/E/x": FIELD, "fields/rho": FIELD[0].astype("i2"), "ids": np.arange(5)}
ATTRIBUTES = {"version": np.int32(3), "fields/E/x/unitSI": 2.5, "fields/spacing": np.ones(3)}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("interface")
    with h5py.File(folder / "hdf5", "w") as f:
        for name, array in ARRAYS.items():
            f.create_dataset(name, data=array, chunks=(3, 4, 5) if array.ndim == 3 else None)
        f["time"], f["title"] = 1.5, "a wave"
        for name, value in ATTRIBUTES.items():
            owner, _, last = name.rpartition("/")
            f[owner or "/"].attrs[last] = value
    step = {**ARRAYS, "fields/E/x": tiled(FIELD, (3, 4, 5)), "time": 1.5, "title": "a wave"}
    attributes = {name: np.asarray(value) for name, value in ATTRIBUTES.items()}
    for engine in ("bp4", "bp5"):
        write_steps(folder / f"{engine}.bp", [step], engine.upper(), attributes)
    return {"hdf5": folder / "hdf5", "bp4": folder / "bp4.bp", "bp5": folder / "bp5.bp"}


@pytest.fixture(params=["bp4", "bp5", "hdf5"])
def f(request, paths):
    with hs.File(paths[request.param]) as opened:
        assert opened.format == request.param
        yield opened


@pytest.fixture
def reference(paths):
    with h5py.File(paths["hdf5"]) as opened:
        yield opened


def visited(group):
    found = []
    group.visititems(lambda path, member: found.append((path, member.name, type(member).__name__)))
    return found


def read_direct(f):
    target = np.zeros((4, 20))
    f["fields/rho"].read_direct(target, np.s_[2:4], np.s_[1:3, ::2])
    return target


ANSWERS = [
    lambda f: (list(f), len(f), list(reversed(f)), list(f["fields"].keys())),
    lambda f: [(name, member.name) for name, member in f["fields"].items()],
    lambda f: [member.name for member in f.values()],
    lambda f: [name in f for name in ("fields/E", "/ids", b"time", "fields/B", "/", "", ".")],
    lambda f: (f.get("absent"), f.get("absent", 4), f.get("ids", getclass=True).__name__),
    lambda f: (f["fields"]["/ids"].name, f["fields//E/"].name, f[b"fields/./rho"].name),
    lambda f: (f.name, f.parent.name, f["fields/E/x"].parent.name, f["ids"].file == f),
    lambda f: (f["fields/E"] == f["fields"]["E"], f["ids"] == f["time"], f["/"] == f, f.mode),
    lambda f: len({f["ids"], f["/ids"], f["time"]}),
    lambda f: (visited(f), visited(f["fields"])),
    lambda f: f.visit(lambda path: path if path.endswith("x") else None),
    lambda f: [(d.shape, d.dtype, d.ndim, d.size, d.nbytes) for d in (f["ids"], f["time"])],
    lambda f: (len(f["fields/E/x"]), f["ids"].len(), bool(f["time"]), f["ids"].maxshape),
    lambda f: (f["fields/E/x"].chunks, f["fields/E/x"].compression, f["ids"].fillvalue),
    lambda f: list(f["fields/E/x"].iter_chunks()),
    lambda f: list(f["fields/E/x"].iter_chunks(np.s_[2:4, 0:3, 4:6])),
    lambda f: (f["title"][()], f["title"].asstr()[()], f["title"].shape),
    lambda f: (sorted(f.attrs), dict(f["fields/E/x"].attrs), len(f["ids"].attrs)),
    lambda f: (f.attrs.get("absent"), "version" in f.attrs, "unitSI" in f.attrs),
    lambda f: (f.require_group("fields").name, f.require_dataset("ids", 5, "i8").name),
]
VALUES = [
    lambda f: f["time"][()],
    lambda f: f["time"][...],
    lambda f: f["ids"][-1],
    lambda f: f["fields/E/x"][()],
    lambda f: f["fields/E/x"][1, ..., 2:9:3],
    lambda f: f["fields/E/x"][:, [0, 3, 7]],
    lambda f: f["fields/E/x"][FIELD % 7 == 0],
    lambda f: f["fields/E/x"][4:2],
    lambda f: f["fields/E/x"][h5py.MultiBlockSlice(stride=3, block=2), 0],
    lambda f: f["fields/E/x"].astype("i1")[1],
    lambda f: f["ids"].astype("f2")[3],
    lambda f: np.asarray(f["fields/rho"]),
    lambda f: np.array(f["fields/rho"], "f8"),
    lambda f: np.stack(list(f["fields/E/x"])),
    lambda f: next(iter(f["ids"])),
    lambda f: f.attrs["version"],
    lambda f: f["fields"].attrs["spacing"],
    read_direct,
]
MISTAKES = [
    lambda f: f["absent"],
    lambda f: f["ids/below"],
    lambda f: f[3],
    lambda f: f.attrs["absent"],
    lambda f: f["ids"][5],
    lambda f: f["ids"][0, 0],
    lambda f: f["ids"][1.5],
    lambda f: f["ids"][..., ...],
    lambda f: f["ids"][::0],
    lambda f: f["ids"]["field"],
    lambda f: f["ids"][np.ones(4, bool)],
    lambda f: f["time"][0],
    lambda f: len(f["time"]),
    lambda f: list(f["time"]),
    lambda f: f["ids"].asstr(),
    lambda f: np.asarray(f["ids"], copy=False),
    lambda f: f["ids"].read_direct(np.zeros(3)),
    lambda f: f["ids"].no_such_thing,
    lambda f: f.create_group("new"),
    lambda f: f["ids"].__setitem__(0, 1),
    lambda f: f.attrs.__setitem__("new", 1),
    lambda f: f.require_dataset("ids", 6, "i8"),
]


@pytest.mark.parametrize("ask", ANSWERS)
def test_answers(f, reference, ask):
    assert ask(f) == ask(reference)


@pytest.mark.parametrize("read", VALUES)
def test_values(f, reference, read):
    assert_same(read(f), read(reference))


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistakes_raise_what_h5py_raises(f, reference, mistake):
    with pytest.raises(Exception) as expected:
        mistake(reference)
    with pytest.raises(expected.type):
        mistake(f)


def test_attribute_paths(f):
    for name in ("fields/E/x/unitSI", "/fields/E/x/unitSI", b"fields//E/x/unitSI"):
        assert f.attrs[name] == 2.5
    assert f["ids"].attrs["/version"] == f["fields"].attrs["E/x/unitSI"] + 0.5


def test_results_are_fresh_and_writable(f):
    f["ids"][...][:] = 0
    f["fields"].attrs["spacing"][:] = 0
    assert f["ids"][4] == 4
    assert f["fields"].attrs["spacing"].all()


def test_a_missing_name_suggests_near_ones(f):
    with pytest.raises(KeyError, match="Did you mean 'fields/rho'"):
        f["fields/roh"]
    with pytest.raises(KeyError, match="Did you mean 'unitSI'"):
        f["fields/E/x"].attrs["unitsi"]


def test_boxes_and_out(f):
    dataset, box = f["fields/E/x"], hs.Box((1, 2, 3), (2, 3, 4))
    assert_same(dataset[box], FIELD[1:3, 2:5, 3:7])
    for out in (np.empty((2, 3, 4), "f4"), np.empty((4, 3, 2), "f4").T, np.empty((2, 3, 4), "c16")):
        assert dataset.read(box, out=out) is out
        np.testing.assert_array_equal(out, FIELD[box.slices])
    with pytest.raises(ValueError, match="shape"):
        dataset.read(box, out=np.empty(24, "f4"))
    with pytest.raises(IndexError, match="out of range"):
        dataset[hs.Box((5, 0, 0), (2, 1, 1))]


def test_blocks(f):
    blocks = f["fields/E/x"].blocks
    assert len(blocks) == 8
    for block in blocks:
        assert_same(block.read(), FIELD[block.box.slices])
        assert (block.stored_bytes, block.codec) == (3 * 4 * 5 * 4, None)
        if f.format != "hdf5":
            assert (block.min, block.max, block.writer) == (
                block.read().min(),
                block.read().max(),
                0,
            )
    assert blocks.touching(np.s_[4, :, 0]) == [blocks[4], blocks[-2]]
    assert blocks.layout()[0].tolist() == [list(block.box.start) for block in blocks]


def test_read_many(f):
    names = ["ids", "time", "title", "fields/E/x", "ids"]
    for values, name in zip(f.read_many(names), names, strict=True):
        assert type(values) is type(f[name][()])
        np.testing.assert_array_equal(values, f[name][()])
    with pytest.raises(TypeError, match="not a dataset"):
        f.read_many(["fields"])


def test_pickling_and_copying(f, monkeypatch, tmp_path):
    pickled = pickle.dumps([f, f["fields"], f["fields/E/x"], f["fields/E/x"].blocks[1]])
    copied = copy.copy(f["ids"])
    f.close()
    monkeypatch.chdir(tmp_path)
    file, group, dataset, block = pickle.loads(pickled)
    assert (file.format, group.name, copied.name) == (f.format, "/fields", "/ids")
    assert_same(dataset[...], FIELD)
    assert_same(block.read(), FIELD[:3, :4, 5:])


def test_a_closed_file(f):
    dataset, group = f["ids"], f["fields"]
    assert dataset[1] == 1
    f.close()
    f.close()
    assert not any([f, dataset, group])
    assert "closed" in repr(dataset)
    for use in (lambda: dataset[1], lambda: list(group), lambda: f["ids"], lambda: dict(f.attrs)):
        with pytest.raises(ValueError, match="is closed"):
            use()


def test_a_dataset_outlives_its_file_object(paths):
    assert hs.File(paths["bp5"])["ids"][2] == 2


def test_reprs_and_completion(f):
    assert f.filename in repr(f)
    assert "'/fields/E/x': shape (6, 8, 10), type float32" in repr(f["fields/E/x"])
    assert f["fields"]._ipython_key_completions_() == ["E", "rho"]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"mode": "q"}, ValueError),
        ({"on_gap": "zero"}, ValueError),
        ({"on_overlap": "first"}, ValueError),
        ({"threads": 0}, ValueError),
        ({"format": "zarr"}, ValueError),
        ({"format": "hdf5"}, hs.CorruptFileError),
        ({"format": "bp4"}, hs.CorruptFileError),
        ({"step": 1}, IndexError),
        ({"on_gaps": "fill"}, TypeError),
    ],
    ids=str,
)
def test_wrong_arguments(paths, options, error):
    with pytest.raises(error):
        hs.File(paths["bp5"], **options)


def test_record_fields(tmp_path):
    records = np.array([(1, 2.5, b"a"), (3, 4.5, b"b")], [("n", "i2"), ("x", "f8"), ("s", "S1")])
    with h5py.File(tmp_path / "a.h5", "w") as f:
        f["r"] = records
    with h5py.File(tmp_path / "a.h5") as reference, hs.File(tmp_path / "a.h5") as f:
        for read in (
            lambda d: d["x"],
            lambda d: d[1, "n"],
            lambda d: d["s", "n"],
            lambda d: d.fields(["x"])[:1],
            lambda d: d[0],
        ):
            assert_same(read(f["r"]), read(reference["r"]))
