"""Single .npy files, against NumPy."""

import os
import pickle
import struct

import numpy as np
import pytest

import hyperslab as hs

RECORD = [(("a title", "é"), ">f4", (2, 3)), ("in'ner\"", [("t", "<M8[ns]"), ("s", "U2")], (2,))]
DTYPES = [
    *[
        "?",
        "i1",
        "u1",
        "<i2",
        ">u2",
        "<i4",
        ">i8",
        "u8",
        "f2",
        ">f2",
        "<f4",
        ">f8",
        "g",
        "c8",
        ">c16",
        "G",
        "S1",
        "S7",
        "<U3",
        ">U2",
        "V5",
    ],
    *["M8[D]", ">m8[25ms]", "M8", "i1,f8,>u2"],
    RECORD,
    np.dtype([("a", "u1"), ("b", "f8"), ("c", "u2")], align=True),
    {"names": ["x"], "formats": ["i2"], "offsets": [3], "itemsize": 9},
    [((1.5, "titled by a number"), "i4"), ("nothing", "S0"), ("none", "f4", (0,))],
    [("nested", ("f4", (2,)), (3,))],
]


def filled(shape, dtype):
    dtype = np.dtype(dtype)
    raw = np.random.default_rng(0).integers(0, 256, (*shape, dtype.itemsize), "u1")
    return raw.view(dtype).reshape(shape)


def assert_same(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.dtype.descr == expected.dtype.descr
    for name in expected.dtype.names or ():  # a copy need not keep the padding
        assert_same(found[name], expected[name])
    assert expected.dtype.names or found.tobytes() == expected.tobytes()


def assert_reads_as_numpy(path):
    expected = np.load(path, max_header_size=10**7)
    with hs.File(path) as f:
        assert (f.format, list(f)) == ("npy", ["data"])
        assert (f["data"].dtype, f["data"].shape) == (expected.dtype, expected.shape)
        assert_same(f["data"][...], expected)
        assert f["data"].coverage().complete


def write_header(path, text, data=b"", version=1):
    length = struct.pack("<H" if version == 1 else "<I", len(text))
    path.write_bytes(b"\x93NUMPY" + bytes([version, 0]) + length + text.encode("latin1") + data)


def header_text(descr="'<i2'", shape="(2,)"):
    return f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "array.npy"


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_types_shapes_orders_and_versions(path, dtype):
    for i, shape in enumerate([(), (0,), (5,), (3, 0, 2), (4, 3), (2, 3, 4), (2, *[1] * 30, 3)]):
        for order in "CF":
            with open(path, "wb") as file:
                array = filled(shape, dtype).copy(order)
                np.lib.format.write_array(file, array, version=(i % 3 + 1, 0))
            assert_reads_as_numpy(path)


@pytest.mark.filterwarnings("ignore:Stored array in format")
@pytest.mark.parametrize(
    "array",
    [
        np.zeros((2, 3), []),
        np.zeros(4, "V0"),
        np.ones(3, [("ω", "f4")]),
        np.ones(2, [(f"field {i}", "u1") for i in range(5000)]),
    ],
    ids=["no fields", "no bytes", "version 3", "version 2"],
)
def test_unusual_records(path, array):
    np.save(path, array)
    assert_reads_as_numpy(path)


@pytest.mark.parametrize("order", "CF")
def test_indexing(path, order):
    array = np.arange(20 * 31 * 42, dtype=">i4").reshape(20, 31, 42).copy(order)
    np.save(path, array)
    keys = [3, (..., -1), (1, 2, 3), [7, 0, 7], array > 9000, np.s_[2:15:3, ::-2, None, 5:]]
    with hs.File(path) as f:
        for key in keys:
            assert np.array_equal(f["data"][key], array[key])
        assert not f["data"].coverage().exact
        assert np.array_equal(pickle.loads(pickle.dumps(f["data"]))[4], array[4])


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
@pytest.mark.parametrize(
    "text",
    [
        '{"shape":(2,),"fortran_order":False,"descr":"i2"}',
        "{'descr': '=i2', 'fortran_order': True, 'shape': (1, 2, ), }    \n",
        header_text("[(u'a', '<i2', (1L,))]", "(2L,)"),
        header_text("[('a', '|u1', 2)]"),
    ],
)
def test_headers_of_other_writers(path, text):
    write_header(path, text, b"\1\2\3\4 and whatever follows")
    assert_reads_as_numpy(path)


@pytest.mark.parametrize(
    ("text", "error", "cause"),
    [
        (header_text(shape="(-1,)"), hs.CorruptFileError, "a number"),
        (header_text(shape="(2.0,)"), hs.CorruptFileError, "expected"),
        (header_text(shape=(2**40, 2**40)), hs.CorruptFileError, "2\\^62"),
        (header_text(shape=(0, 2**40, 2**40)), hs.CorruptFileError, "2\\^62"),
        (header_text(shape=(2**50,)), hs.CorruptFileError, f"{2**51 - 4} bytes are missing"),
        (header_text(shape=(1,) * 33), hs.UnsupportedError, "32 axes"),
        (header_text("'<q7'"), hs.UnsupportedError, "<q7"),
        (header_text("'<M8[eon]'", "(0,)"), hs.CorruptFileError, "no valid dtype"),
        (header_text("[('a', 'u1'), ('a', 'u1')]"), hs.CorruptFileError, "no valid dtype"),
        (header_text("[(exit(1), 'i2')]"), hs.CorruptFileError, "no valid dtype"),
        (header_text("[('a', " * 5000), hs.UnsupportedError, "nested"),
        (header_text(f"[({'(' * 5000}{')' * 5000}, 'i2')]"), hs.CorruptFileError, "no valid"),
        ("{'descr': '<i2', 'shape': (2,)}", hs.CorruptFileError, "fortran_order"),
        (header_text() + " x", hs.CorruptFileError, "nothing more"),
    ],
    ids=lambda value: str(value)[:70],
)
def test_bad_headers(path, text, error, cause):
    write_header(path, text, bytes(4))
    with pytest.raises(error, match=f"array.npy.*{cause}"):
        hs.File(path)


@pytest.mark.filterwarnings("ignore")
def test_a_changed_header_is_refused_or_read_as_numpy_reads_it(path):
    text = header_text("[(('t', 'a'), '<i2', (2,)), ('b', [('c', '>M8[s]')])]", "(2, 3)")
    opened = 0
    for at in range(len(text)):
        for new in ["", *"01,'\\(]LOU\xe9\0"]:
            write_header(path, text[:at] + new + text[at + 1 :], bytes(range(256)))
            try:
                hs.File(path).close()
            except hs.Error:
                continue
            assert_reads_as_numpy(path)
            opened += 1
    assert opened > 30


def test_a_later_version_is_refused(path):
    write_header(path, header_text(), bytes(4), version=4)
    with pytest.raises(hs.UnsupportedError, match="version 4.0"):
        hs.File(path)


class MakesFolder:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (self.folder,)


@pytest.mark.parametrize("dtype", [object, [("id", "i4"), ("thing", object)]], ids=str)
def test_nothing_is_unpickled(path, dtype):
    array = np.zeros(1, dtype)
    (array if dtype is object else array["thing"])[0] = MakesFolder(path.parent / "unpickled")
    np.save(path, array)
    with pytest.raises(hs.UnsupportedError, match="array.npy.*pickled Python objects"):
        hs.File(path)
    assert not (path.parent / "unpickled").exists()


def test_a_file_cut_at_any_length(path):
    np.save(path, np.arange(12.0))
    size = path.stat().st_size
    for length in reversed(range(size)):
        os.truncate(path, length)
        cause = f"{size - length} bytes are missing" if length >= 128 else "truncated|empty"
        with pytest.raises(hs.CorruptFileError, match=f"array.npy.*({cause})"):
            hs.File(path)


@pytest.mark.parametrize("change", ["rewritten", "renamed over", "cut"])
def test_a_file_that_changes_while_open(path, change):
    np.save(path, np.arange(100.0))
    os.utime(path, (0, 0))  # a rewrite within one tick of the clock would leave no trace
    with hs.File(path) as f:
        dataset = f["data"]
        if change == "rewritten":
            np.save(path, np.arange(100))
        elif change == "renamed over":
            np.save(path.with_name("new.npy"), np.arange(100))
            path.with_name("new.npy").replace(path)
        else:
            os.truncate(path, 200)
        with pytest.raises(hs.CorruptFileError, match="while it was open|truncated"):
            dataset[...]
