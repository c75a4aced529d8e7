""".npz archives, against NumPy."""

import io
import os
import struct
import zipfile

import numpy as np
import pytest

import hyperslab as hs
from support.corpus import corpus_files

ARRAYS = {
    "scalar": np.float32(2.5),
    "empty": np.zeros((3, 0), "i2"),
    "fortran": np.arange(24, dtype=">i4").reshape(2, 3, 4).copy("F"),
    "text": np.array(["é", "beta"]),
    "run/1/énergie": np.linspace(0, 1, 5000),
    "run/2/records": np.ones(3, [(f"field {i}", "f4") for i in range(300)]),
}

each_writer = pytest.mark.parametrize("save", [np.savez, np.savez_compressed])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "arrays.npz"


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def assert_reads_as_numpy(path):
    with hs.File(path) as f, np.load(path) as expected:
        found = []
        f.visititems(lambda name, item: found.append(name) if hasattr(item, "shape") else None)
        assert (f.format, sorted(found)) == ("npz", sorted(expected))
        for name, array in expected.items():
            assert (f[name].dtype, f[name].shape) == (array.dtype, array.shape)
            assert f[name][...].tobytes() == array.tobytes()


@each_writer
def test_members_in_folders(path, save):
    save(path, **ARRAYS)
    assert_reads_as_numpy(path)
    with hs.File(path) as f:
        assert list(f) == ["empty", "fortran", "run", "scalar", "text"]
        assert list(f["run"]) == ["1", "2"]
        assert np.array_equal(f["run/1"]["énergie"][10::7], ARRAYS["run/1/énergie"][10::7])
        assert f["text"].compression == (None if save is np.savez else "gzip")


def test_an_archive_of_nothing(path):
    np.savez(path)
    assert_reads_as_numpy(path)


@each_writer
def test_zip64_and_a_stream_that_cannot_seek(path, save, monkeypatch):
    class Pipe(io.BytesIO):
        def seek(self, *arguments):
            raise OSError

    pipe = Pipe()
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 100)
        save(pipe, **ARRAYS)
    assert b"PK\6\6" in pipe.getvalue()
    assert b"PK\7\10" in pipe.getvalue()
    path.write_bytes(pipe.getvalue())
    assert_reads_as_numpy(path)


def test_a_large_stored_member_is_read_in_part(path):
    array = np.arange(1_200_000.0)
    np.savez(path, a=array)
    with hs.File(path) as f:
        assert np.array_equal(f["a"][1000:2000], array[1000:2000])
        assert f._store.storage.counters()["bytes_read"] < 100_000


@each_writer
def test_names_that_collide_stay_reachable(path, save):
    save(path, **{"/a": 1, "a": 2, "a/b/c": 3, "g//x": 4, "": 5})
    with hs.File(path) as f:
        assert list(f) == ["a", "a/b/c", "a~2", "g", "~2"]
        assert [f[name][()] for name in ["a~2", "a", "a/b/c", "g/x", "~2"]] == [1, 2, 3, 4, 5]


@each_writer
def test_pickled_members_are_listed_and_refused(path, save):
    save(path, settings={"dt": 0.1}, x=np.arange(3))
    with hs.File(path) as f:
        assert [(d.dtype.kind, d.shape) for d in f.values()] == [("O", ()), ("i", (3,))]
        with pytest.raises(hs.UnsupportedError, match="arrays.npz: /settings: .*pickled"):
            f["settings"][()]
        assert list(f["x"]) == [0, 1, 2]


def test_archives_of_other_tools(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.mkdir("folder")
        archive.writestr("./folder/x.npy", npy_bytes([1, 2]), zipfile.ZIP_DEFLATED)
        archive.writestr("notes.txt", b"hello", zipfile.ZIP_DEFLATED)
        archive.writestr("bzip2.npy", npy_bytes([1, 2]), zipfile.ZIP_BZIP2)
        archive.writestr("short.npy", npy_bytes([1, 2])[:-3])
    with hs.File(path) as f:
        assert list(f["folder/x"]) == [1, 2]
        assert f["notes.txt"][...].tobytes() == b"hello"
        with pytest.raises(hs.UnsupportedError, match="/bzip2: zip compression method 12"):
            f["bzip2"]
        with pytest.raises(hs.CorruptFileError, match="/short: .* 3 bytes are missing"):
            f["short"]


def test_a_zip_archive_without_arrays(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("notes.txt", b"hello")
    with pytest.raises(hs.UnsupportedError, match="holds no .npy file"):
        hs.File(path)


@each_writer
def test_an_archive_cut_at_any_length(path, save):
    save(path, a=np.arange(5), b=np.ones(2))
    for length in reversed(range(path.stat().st_size)):
        os.truncate(path, length)
        with pytest.raises(hs.CorruptFileError, match="arrays.npz.*(truncated|empty)"):
            hs.File(path)


@each_writer
def test_a_changed_byte_never_changes_a_value(path, save):
    array = np.arange(6.0).reshape(2, 3)
    save(path, a=array)
    content = path.read_bytes()
    for at in range(len(content)):
        for change in (0x01, 0xFF):
            path.write_bytes(content[:at] + bytes([content[at] ^ change]) + content[at + 1 :])
            try:
                with hs.File(path) as f:
                    found = [item[...] for item in f.values()]
            except hs.Error:
                continue
            assert len(found) == 1, at
            assert (found[0].dtype, found[0].tolist()) == (array.dtype, array.tolist()), at


def test_a_member_that_lies_about_its_size(path):
    header = npy_bytes(np.zeros(1, "u1"))[:128].replace(b"(1,), }" + b" " * 9, b"(4000000000,), }")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", header + bytes(1000))
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"PK\1\2") + 24, 4_000_000_128)
    path.write_bytes(content)
    with hs.File(path) as f, pytest.raises(hs.CorruptFileError, match="decode to at most"):
        f["a"][0]


def test_an_archive_that_is_replaced_while_open(path):
    np.savez(path, a=np.arange(3), b=np.arange(4))
    with hs.File(path) as f:
        np.savez(path, b=np.arange(40), a=np.arange(30))
        with pytest.raises(hs.CorruptFileError, match="while it was open"):
            f["b"][...]


@pytest.mark.parametrize("file", corpus_files("**/*.npy", "**/*.npz"))
def test_the_corpus(file):
    try:
        expected = np.load(file)
    except (ValueError, EOFError, zipfile.BadZipFile):
        with pytest.raises(hs.Error, match=f"{file.name}.*(truncated|empty|pickled)"):
            hs.File(file)
        return
    if file.suffix == ".npz":
        expected.close()
        assert_reads_as_numpy(file)
    else:
        with hs.File(file) as f:
            found = f["data"][...]
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert found.tobytes() == expected.tobytes()
