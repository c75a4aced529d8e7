"""What varies between the steps of a run varies in xarray."""

import os
import pickle

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.corpus import CORPUS, needs_corpus
from support.layouts import tiled, write_steps
from support.openpmd_series import NUMBERS, add_mesh, create, field, write_refined

xarray = pytest.importorskip("xarray")


def open_meshes(path, group="data/meshes", **options):
    return xarray.open_dataset(path, engine="hyperslab", group=group, **options)


def test_all_encodings_give_one_dataset(series_path, written_series):
    with open_meshes(series_path, series=True) as meshes:
        assert meshes.E_y.dims == ("step", "x", "y", "z")
        assert meshes.iteration.values.tolist() == list(NUMBERS)
        np.testing.assert_allclose(meshes.time, np.array(NUMBERS) / 4 * 1e-15)
        np.testing.assert_array_equal(meshes.E_y, [field(n, "y") for n in NUMBERS])
        assert meshes.E_z[:, 0, 0, 0].values.tolist() == [1.5 + n for n in NUMBERS]
        xarray.testing.assert_equal(meshes, open_meshes(written_series("file", "h5")))
        xarray.testing.assert_equal(
            meshes.isel(step=1).drop_vars("step"), open_meshes(series_path, series=True, step=1)
        )


@pytest.mark.parametrize(("name", "encoding"), [("a.bp5", "variable"), ("a_%T.h5", "file")])
def test_a_moving_window_and_changing_units(tmp_path, name, encoding):
    series = create(tmp_path / name, encoding)
    for number in range(3):
        z = 100.0 * number + np.arange(4.0)
        iteration = series.write_iterations()[number]
        add_mesh(iteration, "rho", z, grid_global_offset=[z[0]], unit_SI=number + 1.0)
        iteration.close()
    series.close()
    with open_meshes(tmp_path / name) as meshes:
        assert meshes.z.dims == ("step", "z")
        np.testing.assert_array_equal(meshes.z, meshes.rho)
        assert meshes.rho_unitSI.values.tolist() == [1, 2, 3]
        assert not {"unitSI", "gridGlobalOffset"} & meshes.rho.attrs.keys()


def test_each_step_is_decoded_by_its_own_attributes(tmp_path):
    for number in (1, 2):
        with h5py.File(tmp_path / f"{number}.h5", "w") as file:
            file["u"] = np.array([1, 2, 3], "i2")
            file["u"].attrs.update(scale_factor=10.0 * number, _FillValue=np.int16(number))
    with open_meshes(tmp_path, None) as data:
        np.testing.assert_array_equal(data.u, [[np.nan, 20, 30], [20, np.nan, 60]])


def test_a_refined_level_has_nan_beside_its_patch(tmp_path):
    with open_meshes(write_refined(tmp_path / "a_%T.bp5")) as meshes:
        assert (int(meshes.rho_lvl1.count()), float(meshes.rho_lvl1.sum())) == (32, 64)
    with pytest.raises(hs.CoverageError):
        open_meshes(tmp_path, on_gap="raise").load()


@pytest.mark.parametrize("chunks", [None, {}])
def test_variables_outlive_their_file(written_series, chunks):
    with open_meshes(os.path.dirname(written_series("file", "bp5")), chunks=chunks) as meshes:
        E_y = meshes.E_y
    for held in (pickle.loads(pickle.dumps(E_y)), E_y):
        np.testing.assert_array_equal(held[2], field(100, "y"))


def test_tiny_blocks_share_a_chunk(tmp_path):
    cells = np.arange(60.0 * 60).reshape(60, 60)
    path = write_steps(tmp_path / "a.bp", [{"u": tiled(cells, (2, 3))}])
    with open_meshes(path, None, chunks={}) as data:
        rows, columns = data.u.chunks
        assert (len(rows) * len(columns) <= 64, rows[0] % 2, columns[0] % 3) == (True, 0, 0)
        np.testing.assert_array_equal(data.u, cells)


def test_fortran_s_constants_and_the_units_of_axes(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["f/x"] = np.zeros((7, 2))
        file.create_group("f/y").attrs.update(value=1.0, shape=[2, 7])
        file.create_group("f/z").attrs.update(value=2.0, unitSI=1.0)
        file["f"].attrs.update(
            axisLabels=[b"r", b"p"],
            dataOrder="F",
            gridSpacing=[1.0, 10.0],
            gridUnitSI=[1e-6, 2.0],
            gridUnitDimension=[1.0, 0, 0, 0, 0, 0, 0, 1, 1, -1, 0, 0, 0, 0],
        )
    with open_meshes(tmp_path / "a.h5", None) as data:
        assert data.f_x.sizes == data.f_y.sizes == data.f_z.sizes == {"p": 7, "r": 2}
        assert (data.r.units, data.r[1], data.p[1]) == ("m", 1e-6, 20)
        assert data.p.units == "kg m/s"


@needs_corpus
def test_warpx_s_window_moves_as_openpmd_api_says():
    io = pytest.importorskip("openpmd_api")
    folder = CORPUS / "warpx/wakefield"
    theirs = io.Series(str(folder / "openpmd_%T.bp5"), io.Access.read_only)
    with xarray.open_dataset(folder / "paraview.pmd", group="data/fields") as fields:
        for step, number in enumerate(theirs.iterations):
            E = theirs.iterations[number].open().meshes["E"]
            values = E["y"].load_chunk()
            theirs.flush()
            np.testing.assert_array_equal(fields.E_y[step], values)
            first = E.grid_global_offset[0] + E["y"].position[0] * E.grid_spacing[0]
            np.testing.assert_allclose(fields.z[step, 0], first)
