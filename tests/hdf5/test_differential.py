"""Types, chunk indexes, filters and indices, against h5py."""

import subprocess
import sys

import h5py
import hdf5plugin
import numpy as np
import pytest

import hyperslab as hs
from support.chunks import LOSSLESS
from support.hdf5 import assert_reads_like_h5py, assert_same, call_hdf5, creation_list, write
from support.indices import random_index

LIBVERS = ["earliest", "latest"]
NUMBERS = [
    order + code
    for order in "<>"
    for code in ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
]
OTHER_FIXED = [
    "?",
    "<c8",
    ">c16",
    "g",
    "S5",
    "V3",
    [("a", "<i2"), ("b", ">f8"), ("c", "S3"), ("d", "u1", (2, 2))],
    np.dtype([("a", "u1"), ("inner", [("b", "<f4"), ("c", "?")])], align=True),
    h5py.enum_dtype({"low": 0, "high": 1}, basetype="i2"),
    h5py.string_dtype("utf-8", 4),
    h5py.opaque_dtype(np.dtype("M8[s]")),
]


def sample(dtype, shape, seed=0):
    numbers = np.random.default_rng(seed).integers(0, 100, shape)
    dtype = np.dtype(dtype)
    if dtype.kind == "V" and not dtype.names:
        return np.repeat(numbers.astype("u1"), dtype.itemsize, axis=-1).view(dtype)
    return numbers.astype(dtype)


@pytest.mark.parametrize("libver", LIBVERS)
@pytest.mark.parametrize("dtype", NUMBERS + OTHER_FIXED, ids=str)
def test_the_core_reads_fixed_size_types(tmp_path, dtype, libver):
    data = sample(dtype, (7, 5))
    path = tmp_path / "a.h5"
    with h5py.File(path, "w", libver=libver) as file:
        file.create_dataset("x", data=data, dtype=dtype)
        file.create_dataset("z", data=data, dtype=dtype, chunks=(3, 2), compression="gzip")
        file.create_dataset("c", data=data, dcpl=creation_list(layout=h5py.h5d.COMPACT))
        file.create_dataset("scalar", data=data[1, 1, ...], dtype=dtype)
        file.create_dataset("empty", (0, 3), dtype)
    for name in "xzc":
        assert_reads_like_h5py(path, name, [(), 2, (3, 4), np.s_[1::2, 1:4]])
    assert_reads_like_h5py(path, "scalar", [(), ...])
    assert_reads_like_h5py(path, "empty")
    with hs.File(path) as file:
        assert file["z"]._node.core_reads


@pytest.fixture(scope="module", params=LIBVERS)
def converted(request, tmp_path_factory):
    """Datasets whose stored bytes are not NumPy's cells."""
    path = tmp_path_factory.mktemp("converted") / "a.h5"
    words = np.array([["a" * (i + j) for i in range(4)] for j in range(5)], object)
    with h5py.File(path, "w", libver=request.param) as file:
        file.create_dataset("text", data=words, dtype=h5py.string_dtype())
        file.create_dataset("zipped", data=words, dtype=h5py.string_dtype(), compression="gzip")
        file["word"] = "wörd"
        ragged = file.create_dataset("ragged", (5,), h5py.vlen_dtype("i4"))
        for i in range(5):
            ragged[i] = np.arange(i + 1)
        file.create_dataset("vectors", (5, 4), np.dtype(("f4", (3,))))[...] = sample(
            "f4", (5, 4, 3)
        )
        mixed = np.dtype([("n", "i4"), ("name", h5py.string_dtype())])
        file["mixed"] = np.array([(i, "b" * i) for i in range(5)], mixed)
        file["null"] = h5py.Empty("f4")
        file.create_dataset("references", data=[ragged.ref, file.ref], dtype=h5py.ref_dtype)

        space = h5py.h5s.create_simple((3,))
        for name, padding in [("spaces", h5py.h5t.STR_SPACEPAD), ("c", h5py.h5t.STR_NULLTERM)]:
            kind = h5py.h5t.C_S1.copy()
            kind.set_size(4)
            kind.set_strpad(padding)
            cells = np.array([b"a   ", b"b\0cd", b"xyz\0"])
            h5py.h5d.create(file.id, name.encode(), kind, space).write(space, space, cells, kind)
        narrow = h5py.h5t.STD_I32LE.copy()
        narrow.set_precision(12)
        narrow.set_offset(4)
        h5py.h5d.create(file.id, b"narrow", narrow, space).write(space, space, np.array([-7, 0, 9]))
    return path


CONVERTED = ["text", "zipped", "ragged", "vectors", "mixed", "spaces", "c", "narrow"]


@pytest.mark.parametrize("name", [*CONVERTED, "word", "null", "references"])
def test_types_that_need_conversion(converted, name):
    assert_reads_like_h5py(converted, name, [(), ...])


@pytest.mark.parametrize("name", CONVERTED)
def test_converted_types_take_numpy_indices(converted, name):
    rng = np.random.default_rng(1)
    with hs.File(converted) as ours, h5py.File(converted) as theirs:
        whole, shape = theirs[name][()], theirs[name].shape
        for key in [rng.random(shape) < 0.5, *(random_index(rng, shape) for _ in range(40))]:
            places = np.arange(np.prod(shape)).reshape(shape)[key]
            cells = whole.reshape(-1, *whole.shape[len(shape) :])
            assert_same(ours[name][key], cells[places if np.isscalar(places) else (places, ...)])
        with pytest.raises(IndexError):
            ours[name][shape[0]]


@pytest.mark.parametrize("libver", LIBVERS)
@pytest.mark.parametrize("seed", range(60))
def test_random_chunking(tmp_path, seed, libver):
    """Every kind of chunk index, filled in part, with the coverage that the writes imply."""
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 10, rng.integers(1, 5)).tolist())
    chunks = tuple(int(rng.integers(1, extent + 1)) for extent in shape)
    limits = tuple([n, n, n + 5, None][rng.integers(4)] for n in shape)
    early = rng.random() < 0.25
    filters = {
        "compression": [None, None, "gzip", "lzf"][rng.integers(4)],
        "shuffle": rng.random() < 0.3,
        "fletcher32": rng.random() < 0.3,
    }
    written = np.full(shape, early)
    path = tmp_path / "a.h5"
    with h5py.File(path, "w", libver=libver, userblock_size=int(rng.choice([0, 512]))) as file:
        dataset = file.create_dataset(
            "x",
            shape,
            rng.choice(NUMBERS),
            chunks=chunks,
            maxshape=limits,
            fillvalue=[None, 101][rng.integers(2)],
            dcpl=creation_list(early=early),
            **filters,
        )
        share = rng.choice([0.1, 0.6, 1])
        for number, chunk in enumerate(dataset.iter_chunks()):
            if rng.random() < share:
                dataset[chunk] = sample(dataset.dtype, written[chunk].shape, number)
                written[chunk] = True

    with hs.File(path, on_gap="fill") as ours, h5py.File(path) as theirs:
        whole = theirs["x"][()]
        for key in [(), *(random_index(rng, shape) for _ in range(10))]:
            assert_same(ours["x"][key], whole[key])
        np.testing.assert_array_equal(ours["x"].coverage().mask(), written)
        assert ours["x"].coverage().outside_cells == 0
        for name in ["chunks", "maxshape", "fillvalue", *filters]:
            assert getattr(ours["x"], name) == getattr(theirs["x"], name)


@pytest.mark.parametrize("libver", LIBVERS)
@pytest.mark.parametrize("rows", [2, 6])
@pytest.mark.parametrize("limits", [(6, None, 4), (9, 8, None), (7, None, 9)])
def test_an_unlimited_axis_that_is_not_the_first(tmp_path, limits, rows, libver):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w", libver=libver) as file:
        dataset = file.create_dataset("x", (6, 8, 4), "i4", chunks=(2, 3, 2), maxshape=limits)
        dataset[:rows] = sample("i4", (rows, 8, 4))
    assert_reads_like_h5py(path)


FILTERS = {**LOSSLESS, "zfp": hdf5plugin.Zfp(accuracy=0.01)}


@pytest.mark.parametrize("libver", LIBVERS)
def test_filters_need_no_plugin(tmp_path, libver):
    data = sample("f4", (50, 37))
    # Noise does not shrink, so filters that may be skipped are.
    data[:16] = np.random.default_rng(0).random((16, 37))
    with h5py.File(tmp_path / "a.h5", "w", libver=libver) as file:
        for name, options in FILTERS.items():
            file.create_dataset(name, data=data, chunks=(16, 16), **options)
    with h5py.File(tmp_path / "a.h5") as file:
        np.savez(tmp_path / "expected.npz", **{name: file[name][()] for name in file})
    script = """
import sys; sys.modules["hdf5plugin"] = None
import numpy as np, hyperslab as hs
with hs.File("a.h5") as file:
    for name, expected in np.load("expected.npz").items():
        np.testing.assert_array_equal(file[name][()], expected, name)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("libver", LIBVERS)
@pytest.mark.parametrize(
    "options",
    [{"compression": "szip"}, {"scaleoffset": 0}, hdf5plugin.Blosc(cname="snappy")],
    ids=["szip", "scale-offset", "snappy"],
)
def test_filters_that_h5py_decodes(tmp_path, options, libver):
    if options.get("compression") == "szip" and "szip" not in h5py.filters.encode:
        pytest.skip("this h5py cannot write SZIP")
    path = write(tmp_path / "a.h5", libver, data=sample("i4", (50, 37)), chunks=(16, 16), **options)
    assert_reads_like_h5py(path, keys=[(), np.s_[40:, 30:], 7])
    with hs.File(path) as ours, h5py.File(path) as theirs:
        block = ours["x"].blocks[-1]
        assert_same(block.read(), theirs["x"][block.box.slices])


@pytest.mark.parametrize("libver", LIBVERS)
def test_a_chunk_that_skipped_a_filter(tmp_path, libver):
    path = write(tmp_path / "a.h5", libver, data=np.arange(8), chunks=(4,), compression="gzip")
    with h5py.File(path, "r+") as file:
        file["x"].id.write_direct_chunk((4,), np.arange(10, 14).tobytes(), filter_mask=1)
    with hs.File(path) as file:
        assert file["x"][()].tolist() == [0, 1, 2, 3, 10, 11, 12, 13]


@pytest.mark.parametrize("libver", LIBVERS)
def test_an_unknown_filter_is_named(tmp_path, libver):
    options = {"compression": 40123, "allow_unknown_filter": True}
    path = write(tmp_path / "a.h5", libver, shape=(4,), dtype="u1", chunks=(4,), **options)
    with h5py.File(path, "r+") as file:
        file["x"].id.write_direct_chunk((0,), b"abc")
    with hs.File(path) as file, pytest.raises(hs.UnsupportedError, match=r"a\.h5.*40123"):
        file["x"][()]


def test_a_converted_type_needs_no_plugin(tmp_path):
    """As in the tables of PyTables: C strings in records, under Blosc."""
    text = h5py.h5t.C_S1.copy()
    text.set_size(4)
    record = h5py.h5t.create(h5py.h5t.COMPOUND, 8)
    record.insert(b"n", 0, h5py.h5t.STD_I32BE)
    record.insert(b"name", 4, text)
    cells = np.array([(i, b"a\0bc") for i in range(500)], record.dtype)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        record.commit(file.id, b"record")
        options = {"chunks": (300,), **hdf5plugin.Blosc()}
        dataset = file.create_dataset("x", (500,), file["record"], **options)
        dataset.id.write(h5py.h5s.ALL, h5py.h5s.ALL, cells, record)
    script = """
import sys; sys.modules["hdf5plugin"] = None
import hyperslab as hs
assert hs.File("a.h5")["x"][()].tolist() == [(i, b"a") for i in range(500)]
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("add_filter", ["set_shuffle", "set_deflate"])
def test_edge_chunks_that_were_not_filtered(tmp_path, add_filter):
    creation = creation_list()
    creation.set_chunk((4, 4))
    getattr(creation, add_filter)()
    call_hdf5("H5Pset_chunk_opts", creation, 2)
    space = h5py.h5s.create_simple((6, 7))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        h5py.h5d.create(file.id, b"x", h5py.h5t.STD_I32LE, space, creation)
        file["x"][...] = sample("i4", (6, 7))
        assert file["x"].id.read_direct_chunk((4, 4))[1][:12] == file["x"][4, 4:].tobytes()
    assert_reads_like_h5py(tmp_path / "a.h5")


def test_a_netcdf_file(tmp_path):
    netcdf = pytest.importorskip("netCDF4")
    with netcdf.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 5)
        file.createDimension("t", None)
        file.createVariable("u", "f4", ("x", "t"), zlib=True)[:, :3] = np.arange(15).reshape(5, 3)
        file.createVariable("unwritten", "i2", ("x",))
    with hs.File(tmp_path / "a.nc") as ours, h5py.File(tmp_path / "a.nc") as theirs:
        for name in theirs:
            assert_same(ours[name][()], theirs[name][()])
        assert ours["u"].dims[0][0].name == "/x"
