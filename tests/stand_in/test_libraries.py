"""Libraries that are built on h5py, under `hyperslab run`. ci/libraries installs them."""

import subprocess
import sys
from importlib.util import find_spec

import h5py
import pytest

import hyperslab as hs
from support.openpmd_series import write_series


def outputs(folder, library, script, *paths):
    """What the script prints for the first path with h5py, and for each path with the stand-in."""
    if find_spec(library) is None:
        pytest.skip(f"needs {library}")
    (folder / "script.py").write_text(script)
    found = []
    for start, path in [([], paths[0]), *((["-m", "hyperslab", "run"], path) for path in paths)]:
        command = [sys.executable, *start, "script.py", str(path)]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        assert "CoverageWarning" not in result.stderr, result.stderr
        found.append(result.stdout)
    return found


NETCDF = """
import sys
import h5netcdf, h5py, netCDF4, numpy as np

with h5netcdf.File(sys.argv[1], "w") as f:
    f.dimensions = {"t": None, "y": 3, "x": 4}
    f.attrs.update(title="Zoë", sizes=[1, 2])
    f.create_variable("x", ("x",), data=np.arange(4.0))
    u = f.create_variable("g/u", ("t", "y", "x"), "f4", compression="gzip", fillvalue=-1)
    f.resize_dimension("t", 2)
    u[0, :, [1, 2]] = np.arange(6).reshape(3, 2)
    u.attrs["units"] = "m"
    f.create_variable("names", ("y",), h5py.string_dtype())[:] = np.array(list("abc"), object)
    kind = f.create_enumtype("u1", "kind", {"a": 1, "b": 2})
    f.create_variable("kinds", ("y",), kind, fillvalue=1)[:] = [1, 2, 2]
with h5netcdf.File(sys.argv[1], "r", decode_vlen_strings=True) as f:
    u = f["g/u"]
    print(dict(f.attrs), dict(u.attrs), u.dimensions, u.compression, u[0, :, [1, 2]].tolist())
    print(f["names"][:], f["kinds"].datatype.enum_dict, f["kinds"][:], list(f.dimensions))
with netCDF4.Dataset(sys.argv[1]) as f:
    print(f["g/u"][:].tolist(), f["g/u"].dimensions)
"""


def test_h5netcdf(tmp_path):
    expected, found = outputs(tmp_path, "h5netcdf", NETCDF, "a.nc")
    assert found == expected
    assert "[[0.0, 1.0], [2.0, 3.0], [4.0, 5.0]]" in found


ANNDATA = """
import sys
import anndata, numpy as np, pandas as pd, scipy.sparse

columns = {"kind": pd.Categorical(list("abab")), "n": pd.array([1, None, 3, 4], "Int64")}
obs = pd.DataFrame(columns | {"text": list("éxyz")}, index=list("pqrs"))
data = anndata.AnnData(scipy.sparse.csr_matrix(np.eye(4, 3)), obs)
data.layers["dense"], data.raw = np.arange(12.0).reshape(4, 3), data
records = np.rec.fromarrays([["x", "yy"], [1.0, 2.0]], names="name,score")
data.uns = {"log1p": {"base": None}, "text": "t", "list": ["a"], "empty": {}, "records": records}
for compression in (None, "gzip", "lzf"):
    data.write_h5ad(sys.argv[1], compression=compression)
    read = anndata.read_h5ad(sys.argv[1])
    print(read.obs, read.obs.dtypes, read.uns, read.layers["dense"], read.raw.X.toarray())
backed = anndata.read_h5ad(sys.argv[1], backed="r")
print(backed[[2, 0]].X.toarray(), backed.file.is_open)
backed.file.close()
print(backed.file.is_open)
"""


def test_anndata(tmp_path):
    expected, *found = outputs(tmp_path, "anndata", ANNDATA, "a.h5ad", "a.bp")
    assert found == [expected] * 2
    assert "'base': None" in expected
    with hs.File(tmp_path / "a.bp") as f:
        assert (f.format, h5py.is_hdf5(tmp_path / "a.h5ad")) == ("bp5", True)


YT = """
import sys
import yt

yt.set_log_level(40)
series = yt.load(sys.argv[1])
for dataset in [series] if hasattr(series, "all_data") else series:
    cells = dataset.all_data()
    fields = [("openPMD", "E_x"), ("openPMD", "rho"), ("io", "particle_position_x")]
    print(dataset.current_time, dataset.field_list, [cells[field].sum() for field in fields])
"""


@pytest.mark.parametrize("encoding", ["file", "group"])
def test_yt_loads_openpmd(tmp_path, encoding):
    paths = [write_series(tmp_path / kind, encoding, kind) for kind in ("h5", "bp5")]
    expected, *found = outputs(tmp_path, "yt", YT, *(path.replace("%T", "*") for path in paths))
    assert found == [expected] * 2
    assert expected.count("E_x") == 3
