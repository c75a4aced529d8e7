"""Random trees of groups, attributes and types in every form of the file, against h5py."""

import ctypes

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.hdf5 import assert_file_reads_like_h5py, assert_same, call_hdf5

LIBVERS = ["earliest", "v108", "v110", "v112", "v114", "latest"]
LEAVES = [
    *("u1", "<i2", ">i4", "<u8", "<f2", ">f4", "<f8", "g", "?", "<c8", ">c16", "S1", "S7", "V3"),
    h5py.string_dtype(),
    h5py.string_dtype("ascii"),
    h5py.string_dtype("utf-8", 5),
    h5py.enum_dtype({"low": 0, "mid": 7, "hoch": 99}, basetype=">i2"),
    h5py.opaque_dtype(np.dtype("M8[s]")),
    h5py.vlen_dtype("f4"),
    h5py.vlen_dtype("u1"),
]


def random_type(rng, depth=0):
    if depth < 2 and rng.random() < 0.3:
        names = rng.permutation(["a", "b", "größe", "long" * 5])[: rng.integers(1, 5)].tolist()
        fields = [(name, random_type(rng, depth + 1)) for name in names]
        return np.dtype(fields, align=rng.random() < 0.5 and not np.dtype(fields).hasobject)
    leaf = np.dtype(LEAVES[rng.integers(len(LEAVES))])
    if depth and not leaf.hasobject and rng.random() < 0.2:
        return np.dtype((leaf, (2, 3)[rng.integers(2) :]))
    return leaf


def fill_randomly(rng, cells):
    base = h5py.check_vlen_dtype(cells.dtype)
    for name in cells.dtype.names or ():
        fill_randomly(rng, cells[name])
    if cells.dtype.names:
        return cells
    for place in np.ndindex(cells.shape):
        count = rng.choice([0, 1, 5, 300])
        if base in (str, bytes):
            cells[place] = ("ä" if base is str else "a").encode() * count
        elif base is not None:
            cells[place] = rng.integers(0, 99, count + 1).astype(base)
        else:
            cells[place] = rng.bytes(3) if cells.dtype.kind == "V" else int(rng.integers(99))
    return cells


def random_cells(rng, shapes=((), (1,), (0,), (3,), (2, 3))):
    return fill_randomly(rng, np.zeros(shapes[rng.integers(len(shapes))], random_type(rng)))


def add_attributes(rng, item):
    for number in rng.permutation(rng.choice([0, 2, 8, 9, 40], p=[0.5, 0.3, 0.1, 0.05, 0.05])):
        cells = random_cells(rng)
        item.attrs.create(f"é{number}", cells, dtype=cells.dtype)
    for name in list(item.attrs)[::5]:
        del item.attrs[name]


def add_members(rng, group, depth=0):
    add_attributes(rng, group)
    for number in rng.permutation(rng.choice([0, 3, 9, 14]) if depth else 12):
        name, order = f"m{number}" + "x" * rng.choice([0, 0, 300]), bool(rng.random() < 0.4)
        if depth < 2 and rng.random() < 0.25:
            add_members(rng, group.create_group(name, track_order=order), depth + 1)
            continue
        cells = random_cells(rng)
        options = {"chunks": True, "compression": "gzip"} if cells.size > 1 and order else {}
        made = group.create_dataset(name, cells.shape, cells.dtype, track_order=order, **options)
        if cells.size:
            made.id.write(h5py.h5s.ALL, h5py.h5s.ALL, cells)
        add_attributes(rng, made)
    for name in list(group)[::7]:
        del group[name]


@pytest.mark.parametrize("libver", LIBVERS)
@pytest.mark.parametrize("seed", range(6))
def test_random_trees(tmp_path, libver, seed):
    rng = np.random.default_rng([seed, LIBVERS.index(libver)])
    with h5py.File(tmp_path / "a.h5", "w", libver=(libver, "latest"), track_order=seed > 2) as file:
        add_members(rng, file)
    assert assert_file_reads_like_h5py(tmp_path / "a.h5") == []


def create(path, creation, libver):
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(getattr(h5py.h5f, f"LIBVER_{libver.upper()}"), h5py.h5f.LIBVER_LATEST)
    return h5py.File(h5py.h5f.create(bytes(path), fcpl=creation, fapl=access))


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("widths", [(4, 4), (4, 8), (8, 4)], ids=str)
def test_narrow_addresses_and_lengths(tmp_path, libver, widths):
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_sizes(*widths)
    call_hdf5("H5Pset_istore_k", creation, 4)  # which takes a superblock of version 1
    with create(tmp_path / "a.h5", creation, libver) as file:
        add_members(np.random.default_rng(1), file)
        file.create_dataset("grid", data=np.arange(900).reshape(30, 30), chunks=(2, 2))
    assert assert_file_reads_like_h5py(tmp_path / "a.h5") == []


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_messages_that_objects_share(tmp_path, libver):
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    call_hdf5("H5Pset_shared_mesg_nindexes", creation, 2)
    call_hdf5("H5Pset_shared_mesg_index", creation, 0, 1 << 1 | 1 << 3, 1)
    call_hdf5("H5Pset_shared_mesg_index", creation, 1, 1 << 5 | 1 << 11 | 1 << 12, 1)
    with create(tmp_path / "a.h5", creation, libver) as file:
        for name in "abc":
            made = file.create_dataset(name, data=np.arange(9), compression="gzip", fillvalue=3)
            made.attrs.update({f"n{i}": [i, 1.5] for i in range(4 if name == "a" else 20)})
    assert b"SMTB" in (tmp_path / "a.h5").read_bytes()
    assert assert_file_reads_like_h5py(tmp_path / "a.h5") == []


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_committed_types(tmp_path, libver):
    with h5py.File(tmp_path / "a.h5", "w", libver=libver) as file:
        file["type"] = np.dtype([("n", "i2"), ("text", h5py.string_dtype())])
        cells = np.array([(1, "one"), (2, "two")], file["type"].dtype)
        file.create_dataset("x", data=cells, dtype=file["type"])
        file["x"].attrs.create("same", cells, dtype=file["type"])
    assert assert_file_reads_like_h5py(tmp_path / "a.h5") == ["type"]


def test_heaps_and_trees_of_several_levels(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        file["x"] = 1
        many = file.create_group("many", track_order=True)
        for number in np.random.default_rng(0).permutation(6000):
            many[f"{number:0120}"] = file["x"]
        file["x"].attrs.update({f"n{i}": np.arange(i % 90) for i in range(2500)})
        file.attrs.update({f"huge{i}": np.arange(9000 + i) for i in range(3)})
    assert assert_file_reads_like_h5py(tmp_path / "a.h5") == []
    with hs.File(tmp_path / "a.h5") as file:
        assert file[f"many/{4321:0120}"][()] == 1
        assert len(file["x"].attrs["n1234"]) == 1234 % 90
        assert ("n2500" in file["x"].attrs, "many/1" in file) == (False, False)
        assert file.counters["metadata_bytes"] < (tmp_path / "a.h5").stat().st_size / 8


def test_a_group_with_compressed_names_is_left_to_h5py(tmp_path):
    creation = h5py.h5p.create(h5py.h5p.GROUP_CREATE)
    call_hdf5("H5Pset_deflate", creation, 6)
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        group = h5py.Group(h5py.h5g.create(file.id, b"g", gcpl=creation))
        for i in range(20):
            group.create_dataset(f"x{i}", (4,), "i4", chunks=(2,))[:2] = i
        file["plain"] = 1
    assert len(assert_file_reads_like_h5py(tmp_path / "a.h5")) == 21
    with hs.File(tmp_path / "a.h5") as file:
        assert file["g/x3"].coverage().missing_cells == 2
        assert ("g/x3" in file, "g/y" in file) == (True, False)


@pytest.mark.parametrize("name", ["COMPLEX_IEEE_F32BE", "COMPLEX_IEEE_F64LE", "STD_B16BE"])
def test_types_that_h5py_does_not_choose_itself(tmp_path, name):
    kind, space = getattr(h5py.h5t, name), h5py.h5s.create_simple((3,))
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        cells = np.array([1, 2, 300]).astype(kind.dtype)
        h5py.h5d.create(file.id, b"x", kind, space).write(space, space, cells, kind)
    assert assert_file_reads_like_h5py(tmp_path / "a.h5") == []


def test_sequences_and_arrays_of_strings(tmp_path):
    record = np.dtype([("names", h5py.string_dtype(), (2,)), ("n", "u1")])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["records"] = np.array([(["a", "bc"], 1), (["", "d"], 2)], record)
        file.create_dataset("pairs", (2,), np.dtype((h5py.string_dtype(), (2,))))
        rows = file.create_dataset("rows", (2,), h5py.vlen_dtype([("a", "u1"), ("b", "f8")]))
        rows[0] = np.array([(1, 2.5), (3, 4.5)], [("a", "u1"), ("b", "f8")])
    assert assert_file_reads_like_h5py(tmp_path / "a.h5") == []


def test_sequences_in_the_other_byte_order(tmp_path):
    """h5py gives their bytes unswapped."""
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (1,), h5py.vlen_dtype(">i4"))[0] = np.array([1, 2], ">i4")
    with hs.File(tmp_path / "a.h5") as file:
        assert file["x"][0].tolist() == [1, 2]


def test_strings_with_a_fill_value(tmp_path):
    """HDF5 itself gives them only with leave to write."""
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (4,), h5py.string_dtype(), fillvalue="x" * 500, chunks=(2,))[0] = (
            "y"
        )
        expected = file["x"][...]
    with hs.File(tmp_path / "a.h5") as file:
        assert_same(file["x"][...], expected)
        assert file["x"].fillvalue == b"x" * 500


def test_the_names_that_h5py_is_told_to_use_for_complex_numbers(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["z"] = np.array([(1, 2)], [("re", "f8"), ("im", "f8")])
    h5py.get_config().complex_names = ("re", "im")
    try:
        with hs.File(tmp_path / "a.h5") as file:
            assert_same(file["z"][()], np.array([1 + 2j]))
    finally:
        h5py.get_config().complex_names = ("r", "i")


def test_a_tag_cannot_make_pointers_of_bytes(tmp_path):
    kind = h5py.h5t.create(h5py.h5t.OPAQUE, ctypes.sizeof(ctypes.c_void_p))
    kind.set_tag(b"NUMPY:|O")
    space = h5py.h5s.create_simple((1,))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        h5py.h5d.create(file.id, b"x", kind, space).write(space, space, np.array([77]), kind)
    with hs.File(tmp_path / "a.h5") as file:
        assert file["x"][()].view(np.intp) == 77
