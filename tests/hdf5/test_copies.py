"""From HDF5 to HDF5, a copy stays what it was."""

import subprocess
import sys

import h5py
import numpy as np
import pytest

import hyperslab as hs
from hyperslab._cli import main
from support.likeness import likeness
from support.mpi import mpirun

FIELD = np.round(np.random.default_rng(0).random((700, 500)), 1)


def convert(*words):
    return main(["convert", *map(str, words)])


def write_everything(path):
    with h5py.File(path, "w", userblock_size=1024, track_order=True, libver="latest") as f:
        f["z"], f["a"], f["null"] = FIELD, 1.5, h5py.Empty("f4")
        f.attrs["z"], f.attrs["a"], f.attrs["null"] = "text", np.bytes_("fixed"), h5py.Empty("i2")
        f.create_dataset("packed", data=FIELD, compression="gzip", maxshape=(None, 500))
        f.create_dataset("sparse", (10**3, 10**3), "i2", chunks=(10, 10), fillvalue=7)[5] = 1
        g = f.create_group("unordered", track_order=False)
        g["texts"], g["é"], g["same"], g["up"] = ["a", "π"], [1], f["z"], f
        g["soft"], g["dangling"] = h5py.SoftLink("/packed"), h5py.SoftLink("/nothing")
        g["type"] = np.dtype([("x", "f4"), ("e", h5py.enum_dtype({"on": 1, "off": 0}))])
        g["type"].attrs["about"] = "a point"
        f.create_dataset("early", (3,), g["type"])[...] = np.ones(3, g["type"].dtype)
        f.attrs.create("typed", np.ones(1, g["type"].dtype), dtype=g["type"])
        ragged = f.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))
        ragged[0], ragged[1] = [1], [2, 3]
        f.create_dataset("array", (2,), "(2,3)f4")[...] = np.ones((2, 2, 3))
        terminated = h5py.h5t.C_S1.copy()
        terminated.set_size(2)
        for name, stored in (("bits", h5py.h5t.STD_B16BE), ("terminated", terminated)):
            made = h5py.h5d.create(f.id, name.encode(), stored, h5py.h5s.create_simple((2,)))
            made.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([b"ab", b"cd"]), stored)
        f.create_dataset("refs", (3,), h5py.ref_dtype)[:2] = [g.ref, g["type"].ref]
        f.create_dataset("regions", (1,), h5py.regionref_dtype)[0] = f["z"].regionref[2, 3:5]
        f["rows"] = np.array([(1, f["a"].ref)], [("n", "i4"), ("to", h5py.ref_dtype)])
        g.attrs["ref"] = f["packed"].ref
        f["x"] = np.arange(700)
        f["x"].make_scale("x")
        for name in ("z", "packed"):
            f[name].dims[0].attach_scale(f["x"])
        f["z"].dims[1].label = "y"
    with open(path, "r+b") as file:
        file.write(b"a header that another program needs")
    return path


def test_matlabs_names_of_fields_keep_their_letters(tmp_path):
    letter = h5py.h5t.C_S1.copy()  # Terminated, though it has no room for a terminator.
    names, letters = h5py.h5t.vlen_create(letter), np.frombuffer(b"time", "S1")
    lists = np.array([[4, letters.ctypes.data], [1, letters.ctypes.data]], np.uintp).view("V16")
    with h5py.File(tmp_path / "a.h5", "w") as f:
        made = h5py.h5a.create(f.id, b"MATLAB_fields", names, h5py.h5s.create_simple((2,)))
        made.write(lists.ravel(), names)
    assert convert(tmp_path / "a.h5", tmp_path / "b.h5") == 0
    with h5py.File(tmp_path / "b.h5") as f:
        assert [name.tobytes() for name in f.attrs["MATLAB_fields"]] == [b"time", b"t"]


@pytest.mark.parametrize("ranks", [1, pytest.param(2, marks=pytest.mark.mpi)])
@pytest.mark.parametrize(
    "flags", [[], ["--compression", "lzf"], ["--compression", "none"]], ids=str
)
def test_everything_is_kept(tmp_path, flags, ranks):
    source, copy = write_everything(tmp_path / "a.h5"), tmp_path / "b.h5"
    if ranks == 1:
        assert convert(source, copy, *flags) == 0
    else:
        mpirun(ranks, sys.executable, "-m", "hyperslab", "convert", source, copy, *flags)
    assert copy.read_bytes()[:1024] == source.read_bytes()[:1024]
    with h5py.File(source) as old, h5py.File(copy) as new:
        assert likeness(new, storage=not flags) == likeness(old, storage=not flags)
        assert new["early"].id.get_type() == new["unordered/type"].id
        assert new["sparse"].id.get_num_chunks() == 100
        wanted = flags[1] if flags else "gzip"
        assert new["packed"].compression == (None if wanted == "none" else wanted)


def test_a_reference_to_what_is_left_out_is_refused(tmp_path, capsys):
    source = write_everything(tmp_path / "a.h5")
    flags = ["-x", "packed", "-x", "*/soft"]
    assert convert(source, tmp_path / "b.h5", *flags) == 2
    assert "/unordered/ref" in capsys.readouterr().err
    assert convert(source, tmp_path / "b.h5", *flags, "-x", "*/ref") == 0
    with h5py.File(tmp_path / "b.h5") as new:
        assert [new[row[0]].name for row in new["x"].attrs["REFERENCE_LIST"]] == ["/z"]


def test_a_chosen_dataset_brings_its_scales_and_its_type(tmp_path):
    source = write_everything(tmp_path / "a.h5")
    assert convert(source, tmp_path / "b.h5", "-d", "packed", "-d", "early", "-x", "typed") == 0
    with h5py.File(tmp_path / "b.h5") as new:
        assert list(new) == ["packed", "unordered", "early", "x"]
        assert new["packed"].dims[0][0] == new["x"]
    assert convert(source, tmp_path / "c.h5", "-d", "unordered/same", "-x", "*/ref") == 0
    assert h5py.File(tmp_path / "c.h5")["unordered/same"].dims[0][0][-1] == 699


def test_lossy_chunks_are_not_encoded_again(tmp_path):
    hdf5plugin = pytest.importorskip("hdf5plugin")
    with h5py.File(tmp_path / "a.h5", "w") as f:
        f.create_dataset("u", data=FIELD, **hdf5plugin.Zfp(rate=5))
        f.create_dataset("gaps", (20,), "f4", chunks=(10,), **hdf5plugin.Bitshuffle())[:10] = 1
    assert convert(tmp_path / "a.h5", tmp_path / "b.h5", "--fill-value", 3) == 0
    assert convert(tmp_path / "b.h5", tmp_path / "c.h5", "--compression", "zstd:5") == 0
    with h5py.File(tmp_path / "a.h5") as old, h5py.File(tmp_path / "c.h5") as new:
        np.testing.assert_array_equal(new["u"], old["u"])
        assert (new["gaps"][9:11].tolist(), new["u"].filter_ids) == ([1, 3], (32015,))


def test_virtual_and_external_datasets_get_their_cells(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with h5py.File("part.h5", "w") as part, h5py.File("a.h5", "w") as f:
        part["u"] = np.arange(3)
        with f.build_virtual_dataset("v", (4,), "i8", fillvalue=-1) as layout:
            layout[1:] = h5py.VirtualSource(part["u"])
        f.create_dataset("e", data=[5, 6], external="cells.bin")
        f["linked"] = h5py.ExternalLink("part.h5", "/u")
    assert convert("a.h5", "b.h5") == 0
    for name in ("part.h5", "cells.bin"):
        (tmp_path / name).unlink()
    cells = {name: dataset[:].tolist() for name, dataset in h5py.File("b.h5").items()}
    assert cells == {"v": [-1, 0, 1, 2], "e": [5, 6], "linked": [0, 1, 2]}


WRITE_NETCDF = """
import sys, netCDF4, numpy as np
with netCDF4.Dataset(sys.argv[1], "w") as f:
    f.title = "a run"
    for name, length in (("t", None), ("x", 600), ("y", 500), ("letters", 3)):
        f.createDimension(name, length)
    f.createVariable("t", "f8", "t")[:] = [0, 1]
    f.createVariable("u", "f4", ("t", "x", "y"), zlib=True, fill_value=-1)[:2, :9] = 1
    f.createVariable("large", "f8", ("x", "y"))[:] = 2
    f.createVariable("unwritten", "i4", "x")
    f.createVariable("name", "S1", "letters")[:] = np.array(list("abc"), "S1")
    f.createVariable("words", str, "t")[:] = np.array(["a", "π"], object)
    point = f.createCompoundType(np.dtype([("a", "f4"), ("b", "i2")]), "point")
    f.createGroup("g").createVariable("p", point, "t")[:] = np.ones(2, point.dtype)
    f.createVariable("e", f.createEnumType("u1", "kind", {"a": 0, "b": 1}), "t")[:] = [1, 0]
"""
SHOW_NETCDF = """
import sys, netCDF4
def show(group):
    print(group)
    for variable in group.variables.values():
        print(variable, variable[:].tolist())
    for below in group.groups.values():
        show(below)
with netCDF4.Dataset(sys.argv[1]) as f:
    show(f)
"""


def netcdf(script, path):
    """In a process of its own, since its wheel has another HDF5."""
    pytest.importorskip("netCDF4")
    command = [sys.executable, "-c", script, str(path)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def netcdf_file(tmp_path_factory):
    netcdf(WRITE_NETCDF, path := tmp_path_factory.mktemp("netcdf") / "a.nc")
    return path, netcdf(SHOW_NETCDF, path)


@pytest.mark.parametrize("flags", [[], ["--compression", "gzip:1"]], ids=str)
def test_netcdf_stays_netcdf(netcdf_file, tmp_path, flags):
    assert convert(netcdf_file[0], tmp_path / "b.nc", *flags) == 0
    assert netcdf(SHOW_NETCDF, tmp_path / "b.nc") == netcdf_file[1]


def test_one_variable_of_netcdf_keeps_its_dimensions(netcdf_file, tmp_path):
    assert convert(netcdf_file[0], tmp_path / "b.nc", "-d", "u") == 0
    assert "float32 u(t, x, y)" in netcdf(SHOW_NETCDF, tmp_path / "b.nc")


def test_netcdf_goes_to_bp_only_without_its_dimensions(netcdf_file, tmp_path, capsys):
    assert convert(netcdf_file[0], tmp_path / "b.bp") == 2
    assert "DIMENSION_LIST" in capsys.readouterr().err
    assert convert(netcdf_file[0], tmp_path / "b.bp", "--lossy") == 0
    assert "a netCDF dimension" in capsys.readouterr().err
    assert hs.File(tmp_path / "b.bp")["words"].asstr()[1] == "π"


def test_group_copy_keeps_netcdf_member_by_member(netcdf_file, tmp_path):
    with hs.File(netcdf_file[0]) as old, hs.File(tmp_path / "b.nc", "w", track_order=True) as new:
        new.attrs.update(old.attrs)
        for name in old:
            old.copy(name, new)
    assert netcdf(SHOW_NETCDF, tmp_path / "b.nc") == netcdf_file[1]


def test_group_copy_keeps_references_within_the_tree(tmp_path):
    source = write_everything(tmp_path / "a.h5")
    with hs.File(source) as old, hs.File(tmp_path / "b.h5", "w") as new:
        new.copy(old, "all", exclude=["sparse", "unordered/texts", "null"])
    with h5py.File(tmp_path / "b.h5") as new:
        tree = new["all"]
        assert tree["z"].dims[0][0] == tree["packed"].dims[0][0] == tree["x"]
        assert new[tree["refs"][0]] == tree["unordered"]
        assert new[tree["rows"][0]["to"]] == tree["a"]
        assert new[tree["unordered"].attrs["ref"]] == tree["packed"]
        assert not {"sparse", "null", "texts"} & {*tree, *tree.attrs, *tree["unordered"]}
