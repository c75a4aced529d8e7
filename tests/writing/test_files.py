"""Opening, closing and the check for gaps, in every format."""

import io

import h5py
import numpy as np
import pytest

import hyperslab as hs
import hyperslab.h5py as stand_in
from support.indices import assert_same


def test_an_empty_writer_closes(path):
    hs.Writer(path).close()
    assert list(hs.File(path)) == []


def test_a_declared_group_and_the_owner_of_an_attribute_are_found(path):
    def check(f):
        assert isinstance(f["group1"], hs.Group)
        assert f["/group2"] == f["group2"] == f["/group2/"]
        assert f.attrs["group2/testAttr"] == f["group2"].attrs["testAttr"] == 3

    with hs.Writer(path) as f:
        f.declare_group("group1")
        f.attrs["/group2/testAttr"] = 3
        check(f)
    check(hs.File(path))


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("a.bp", None, "bp5"),
        ("a.bp4", None, "bp4"),
        ("a.bp", "bp4", "bp4"),
        ("a.HDF5", None, "hdf5"),
        ("a.dat", None, "hdf5"),
        ("a.h5", "bp", "bp5"),
    ],
)
def test_the_format_is_given_or_follows_the_content_or_the_suffix(
    tmp_path, adios2, name, given, expected
):
    hs.File(tmp_path / name, "w", format=given)["first"] = 1
    hs.File(tmp_path / name, "a")["second"] = 2
    with pytest.raises(ValueError, match="cannot be added"):
        hs.File(tmp_path / name, "a", format="bp5" if expected != "bp5" else "bp4")
    with hs.File(tmp_path / name) as f:
        assert (f.format, list(f)) == (expected, ["first", "second"])


@pytest.mark.parametrize(("name", "mode"), [("a.npy", "w"), ("a.bp3", "w"), ("a.bp", "r+")])
def test_what_cannot_be_written_is_refused(tmp_path, name, mode):
    with pytest.raises(hs.UnsupportedError, match=name):
        hs.File(tmp_path / name, mode)
    assert list(tmp_path.iterdir()) == []


def write_with_gap(path, **options):
    with hs.File(path, "w", **options) as f:
        f.create_dataset("g/d", (4, 6), "i4")[:, :4] = 1
        f.move("g", "fields")


def test_gaps_are_reported_once_the_data_is_stored(path):
    with pytest.warns(hs.CoverageWarning, match=r"(?s)/fields/d.*gap \[0:4, 4:6\]") as caught:
        write_with_gap(path)
    assert [warning.filename for warning in caught] == [__file__]
    write_with_gap(path, on_gap="fill")
    with pytest.raises(hs.CoverageError) as raised:
        write_with_gap(path, on_gap="raise")
    assert raised.value.coverage.gaps == [hs.Box((0, 4), (4, 2))]
    assert hs.File(path)["fields/d"][:, :4].sum() == 16


def test_a_step_with_a_gap_does_not_end_the_run(bp):
    with hs.File(bp, "w", on_gap="raise") as f:
        dataset = f.create_dataset("d", (2,), "i4")
        dataset[0] = 1
        with pytest.raises(hs.CoverageError, match="step 0"):
            f.end_step()
        dataset[:] = 2
    assert hs.File(bp)["d"].history[:, 0].tolist() == [1, 2]


def test_growing_a_dataset_can_leave_a_gap(path):
    f = hs.File(path, "w")
    f.create_dataset("d", data=[1, 2], maxshape=(None,)).resize((3,))
    with pytest.warns(hs.CoverageWarning, match=r"gap \[2:3\]"):
        f.close()


def test_no_gap_is_reported_where_there_is_none(path):
    with hs.File(path, "w", on_gap="raise") as f:
        f.create_dataset("filled", (4,), "f4", fillvalue=0)
        f.create_dataset("deleted", (4,), "f4")
        del f["deleted"]
        f["deleted"] = [1]
        f.create_dataset("shrunk", (4,), "f4", maxshape=(4,))[:2] = 1
        f["shrunk"].resize((2,))
    assert hs.File(path)["filled"][...].tolist() == [0] * 4


def test_copying_between_formats(tmp_path, path, adios2):
    with hs.File(path, "w") as f:
        f["g/big"] = np.arange(5_000_000, dtype="f4").reshape(2, -1)
        f["g/text"], f["g"].attrs["flag"] = "words", True
    for other in (tmp_path / "other.bp", tmp_path / "other.h5"):
        with hs.File(path) as source, hs.File(other, "w") as out:
            source.copy("g", out, "copy")
        with hs.File(other) as f:
            assert_same(f["copy/big"][...], hs.File(path)["g/big"][...])
            assert (f["copy/text"][()], dict(f["copy"].attrs)) == (b"words", {"flag": True})


def test_hdf5_keeps_all_of_h5pys_features(tmp_path):
    records = np.array([(1, 0.5), (2, 1.5)], [("a", "i4"), ("b", "f8")])
    with hs.File(tmp_path / "a.h5", "w", libver="latest") as f:
        f.create_dataset("zipped", data=np.arange(100), compression="gzip", shuffle=True)
        f.create_dataset("records", data=records)["b"] = [7, 8]
        f.create_dataset("ragged", (2,), hs.vlen_dtype("i4"))[:] = [[1], [2, 3]]
        f.create_dataset("names", (2,), hs.string_dtype())[::-1] = ["b", "a"]
        f.create_dataset("raw", (4,), "u1", chunks=(4,)).id.write_direct_chunk((0,), b"abcd")
        f["soft"], f["hard"], f["type"] = hs.SoftLink("/zipped"), f["zipped"], np.dtype("i2")
        f["x"] = np.arange(100.0)
        f["x"].make_scale("x")
        f["zipped"].dims[0].attach_scale(f["x"])
        f.attrs["reference"] = f["x"].ref
        with f.build_virtual_dataset("virtual", (2,), "f8") as layout:
            layout[:] = hs.VirtualSource(".", "x", (100,))[10:12]
        with pytest.raises(hs.UnsupportedError, match="no steps"):
            f.end_step()
    with hs.File(tmp_path / "a.h5", "r+") as f:
        f["hard"][0] = -1
    with h5py.File(tmp_path / "a.h5") as f:
        assert (f["soft"].compression, f["soft"][:2].tolist()) == ("gzip", [-1, 1])
        assert f["records"][...].tolist() == [(1, 7), (2, 8)]
        assert (f["ragged"][1].tolist(), f["names"][:].tolist()) == ([2, 3], [b"a", b"b"])
        assert f["zipped"].dims[0][0] == f[f.attrs["reference"]] == f["x"]
        assert (f["virtual"][:].tolist(), f["type"].dtype) == ([10, 11], "i2")


def test_file_objects_and_drivers(tmp_path):
    buffer = io.BytesIO()
    with hs.File(buffer, "w") as f:
        f["d"] = [1, 2]
    with hs.File(buffer) as f:
        assert (f.mode, f["d"][::-1].tolist()) == ("r", [2, 1])
        with pytest.raises(io.UnsupportedOperation):
            f["d"][0] = 3
    with hs.File(tmp_path / "memory.h5", "w", driver="core", backing_store=False) as f:
        f["d"] = 5
        assert f["d"][()] == 5
    assert list(tmp_path.iterdir()) == []


def test_appending_takes_the_options_of_a_new_file(tmp_path):
    for name in "uv":
        with hs.File(tmp_path / "a.h5", "a", userblock_size=512, track_order=True) as f:
            f[name] = 1
    with hs.File(tmp_path / "a.h5") as f:
        assert (list(f), f.userblock_size) == (["u", "v"], 512)


@pytest.mark.parametrize("options", [{"userblock_size": 512}, {"fs_strategy": "page"}])
def test_reading_ignores_the_options_of_a_new_file(tmp_path, options):
    with hs.File(tmp_path / "a.h5", "w", **options) as f:
        f["u"] = 1
    with hs.File(tmp_path / "a.h5", **options) as f:
        assert f["u"][()] == 1
    for module, mode in (hs, "r+"), (stand_in, "r"), (h5py, "r"), (h5py, "r+"):
        with pytest.raises(ValueError):
            module.File(tmp_path / "a.h5", mode, **options)
