"""netCDF-4 through xarray and on the command line, against netCDF's own library."""

import json
import subprocess
import sys

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.corpus import corpus_files

netCDF4 = pytest.importorskip("netCDF4")
xarray = pytest.importorskip("xarray")
pytestmark = pytest.mark.filterwarnings("ignore:Duplicate dimension names", "ignore:.*decod")

FILES = [
    file
    for file in corpus_files("public/*/*.nc", "public/pyfive/h5netcdf_test.hdf5")
    if file.values[0] is None or h5py.is_hdf5(file.values[0])
]


def groups_of(group):
    return [group.path, *(path for child in group.groups.values() for path in groups_of(child))]


def assert_same_attributes(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, value in theirs.items():
        assert type(ours[name]) is type(value), name
        assert getattr(ours[name], "dtype", None) == getattr(value, "dtype", None), name


def assert_identical(path, **options):
    with netCDF4.Dataset(path) as file:
        groups = groups_of(file)
    for group in groups:
        with (
            xarray.open_dataset(path, engine="netcdf4", group=group, **options) as theirs,
            xarray.open_dataset(path, engine="hyperslab", group=group, **options) as ours,
        ):
            xarray.testing.assert_identical(ours, theirs)
            assert_same_attributes(ours.attrs, theirs.attrs)
            for name, variable in theirs.variables.items():
                assert ours[name].dtype == variable.dtype, name
                assert_same_attributes(ours[name].attrs, variable.attrs)


@pytest.mark.parametrize("path", FILES)
@pytest.mark.parametrize("decode_cf", [True, False])
def test_public_files(path, decode_cf):
    assert_identical(path, decode_cf=decode_cf)


@pytest.fixture(scope="module", params=["NETCDF4", "NETCDF4_CLASSIC"])
def odd(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("netcdf") / "odd.h5"
    with netCDF4.Dataset(path, "w", format=request.param) as file:
        for name, size in {"t": None, "x": 3, "y": 3, "z": 4, "chars": 5}.items():
            file.createDimension(name, size)
        file.createVariable("t", "f8", "t")[:] = [0, 1]
        file.createVariable("x", "f8", ("y", "x"))[:] = 1
        file.createVariable("z", "i2", ("z", "y"))[:] = 2
        file.createVariable("square", "f4", ("x", "x"))[:] = np.eye(3)
        file.createVariable("long", "f4", ("t", "y"), zlib=True)[:5] = 3
        file.createVariable("short", "f4", ("t", "x"), fill_value=-1)[:2] = [4, 5, 6]
        file.createVariable("none", "i4", "t")
        file.createVariable("unfilled", "i2", "t", fill_value=False)[:1] = 7
        file.createVariable("big", ">f4", "y", endian="big", least_significant_digit=1)[:] = 0.5
        file.createVariable("name", "S1", ("y", "chars"), fill_value=b" ")[0, :2] = [b"a", b"b"]
        file.createVariable("scalar", "i1")[...] = 3
        for item in (file, file["scalar"]):
            item.setncatts({"empty": "", "no_numbers": np.zeros(0, "f4"), "one": np.int16(1)})
            item.setncatts({"two": np.array([1.5, 2]), "a": "a"})
        if request.param == "NETCDF4":
            file.setncatts({"größe": "grün", "texts": ["a", "bc"]})
            file.setncattr_string("text", "one")
            file.createVariable("words", str, "t")[1] = "zwölf"
            file.createVariable("word", str)[...] = "only"
            kind = file.createEnumType("u1", "kind", {"a": 0, "b": 1, "none": 255})
            file.createVariable("kinds", kind, "y", fill_value=255)[:2] = [0, 1]
            inner = file.createGroup("inner")
            inner.createDimension("x", 2)
            inner.createDimension("u", None)
            inner.createVariable("longest", "u8", ("t", "x"))[:7] = 8
            inner.createVariable("both", "f4", ("u", "t"))[:5, :7] = 9
            inner.createVariable("more", "f4", "u")[:4] = 9
    return path


@pytest.mark.parametrize("decode_cf", [True, False])
def test_dimensions_records_text_and_attributes(odd, decode_cf):
    assert_identical(odd, decode_cf=decode_cf)


def test_a_file_of_an_old_version(odd, tmp_path):
    """Those have no mark of netCDF."""
    (path := tmp_path / "old.h5").write_bytes(odd.read_bytes())
    with h5py.File(path, "r+") as file:
        for name in {"_NCProperties", "_nc3_strict"} & file.attrs.keys():
            del file.attrs[name]
    with (
        xarray.open_dataset(odd, engine="netcdf4") as theirs,
        xarray.open_dataset(path, engine="hyperslab") as ours,
    ):
        xarray.testing.assert_identical(ours, theirs)


def test_parts_of_a_short_variable(odd):
    with (
        xarray.open_dataset(odd, engine="netcdf4", cache=False) as theirs,
        xarray.open_dataset(odd, engine="hyperslab", cache=False) as ours,
    ):
        for key in [3, (1, 2), np.s_[::-1, 1], np.s_[3:], ([4, 0, 1], [2, 0]), np.s_[:0]]:
            xarray.testing.assert_identical(ours["short"][key], theirs["short"][key])
        assert ours.encoding["unlimited_dims"] == theirs.encoding["unlimited_dims"]
    options = {"on_gap": "raise", "drop_variables": ["t", "words"]}
    with xarray.open_dataset(odd, engine="hyperslab", **options) as strict:
        assert strict["short"][1, 0] == 4
        with pytest.raises(hs.CoverageError, match="short"):
            strict["short"].load()


def test_xarray_needs_no_h5py_for_dimensions(tmp_path):
    xarray.Dataset({"u": ("s", [1.0, 2])}, {"s": ["ion", "e"]}).to_netcdf(
        tmp_path / "a.nc", engine="netcdf4"
    )
    script = """
import sys; sys.modules["h5py"] = None
import xarray
assert xarray.open_dataset("a.nc", engine="hyperslab").u.sel(s="e") == 2
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def run(folder, *arguments):
    command = [sys.executable, "-m", "hyperslab", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return json.loads(done.stdout or "{}"), done.stderr


@pytest.fixture(params=[1e20, np.nan, None], ids=["number", "nan", "default"])
def land(request, tmp_path):
    """Of 12 cells, 3 hold the fill value and 4 lie in a chunk that was never written."""
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("y", 3)
        file.createDimension("x", 4)
        t = file.createVariable("t", "f4", ("y", "x"), fill_value=request.param, chunksizes=(1, 4))
        t[:2] = np.ma.masked_equal([[1, 2, 3, 0], [4, 5, 0, 0]], 0)
        file.createVariable("w", "i2", ("y", "x"), fill_value=-1)[:] = [-1, 2, 2, 2]
    return tmp_path


def test_stats_counts_fill_values_as_missing(land):
    found, said = run(land, "stats", "a.nc", "--json")
    t, w = found["datasets"]
    assert [t[name] for name in ("count", "nans", "missing", "max", "mean")] == [5, 0, 7, 5, 3]
    assert (w["count"], w["missing"], w["min"]) == (9, 3, 2)
    assert "/t: cells that hold" in said
    assert "/w: cells that hold _FillValue (-1) count as missing" in said
    found, _ = run(land, "stats", "a.nc", "t", "--axis", "0", "--json")
    assert (found["mean"], found["missing"]) == ([2.5, 3.5, 3, None], 7)


def test_hist_leaves_fill_values_out(land):
    for arguments, counts in [
        (["t"], [2, 3]),
        (["t[1]"], [1, 1]),
        (["t", "--weights", "w"], [4, 2]),
    ]:
        found, said = run(land, "hist", "a.nc", *arguments, "--bins", "2", "--json")
        assert (found["counts"], found["edges"][-1]) == (counts, 5)
        assert "count as missing" in said


def test_plot_leaves_fill_values_out(land):
    pytest.importorskip("matplotlib").use("agg")
    assert "count as missing" in run(land, "plot", "a.nc", "t", "-o", "a.png")[1]
    with hs.File(land / "a.nc") as file:
        ax = file["t"].coverage().plot()
    assert ax.images[0].get_clim() == (1, 5)
    assert any(text.get_text().startswith("missing") for text in ax.get_legend().texts)
