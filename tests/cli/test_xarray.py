import pickle

import numpy as np
import pytest

import hyperslab as hs
from support.layouts import write_steps

xarray = pytest.importorskip("xarray")


def open_dataset(path, **options):
    # By class, so that a source tree that was never installed is tested too.
    from hyperslab._interop.xarray_backend import HyperslabBackend

    return xarray.open_dataset(path, engine=HyperslabBackend, **options)


def test_steps_are_a_dimension_and_only_selected_cells_are_read(sim, cube):
    with open_dataset(sim, group="fields") as fields:
        assert fields.E.dims == ("step", "dim_0", "dim_1", "dim_2")
        assert (fields.step.values.tolist(), fields.E.attrs) == ([0, 1, 2], {"unit": "V/m"})
        np.testing.assert_array_equal(fields.E.sel(step=1), cube + 1)
        with pytest.raises(hs.CoverageError):
            fields.E.load()
    with open_dataset(sim, group="fields", step=1) as fields:
        assert fields.E.shape == cube.shape


@pytest.mark.parametrize("seed", range(4))
def test_indexing_equals_that_of_an_array_in_memory(sim, cube, seed):
    rng = np.random.default_rng(seed)
    cells = np.stack([cube + step for step in range(3)])
    cells[2, 3:, 4:, :5] = np.nan
    with open_dataset(sim, group="fields", on_gap="mask", cache=False) as fields:
        model = xarray.DataArray(cells, dims=fields.E.dims)
        for _ in range(40):
            picks = {}
            for name, size in model.sizes.items():
                kinds = [
                    int(rng.integers(-size, size)),
                    slice(int(rng.integers(size)), None, int(rng.choice([-2, 1, 3]))),
                    rng.integers(size, size=rng.integers(1, 4)),
                    xarray.DataArray(rng.integers(size, size=3), dims="point"),
                ]
                picks[name] = kinds[rng.integers(4)]
            np.testing.assert_array_equal(fields.E[picks], model[picks], strict=True)


def test_datasets_of_other_steps_and_changing_shapes(tmp_path):
    steps = [{"all": s, "grows": np.ones(s + 1)} for s in range(4)]
    steps[1]["odd"] = steps[3]["odd"] = ((3,), [((0,), np.array([5, 6], "i2"))])
    steps[2]["once"] = np.eye(2)
    path = write_steps(tmp_path / "a.bp", steps)
    with pytest.warns(UserWarning, match="/grows is left out.*step="):
        data = open_dataset(path, on_gap="mask")
    assert data["all"].values.tolist() == [0, 1, 2, 3]
    assert data.odd.step_1.values.tolist() == [1, 3]
    np.testing.assert_array_equal(data.odd, [[5, 6, np.nan]] * 2)
    assert data.once.shape == (2, 2)
    filled = open_dataset(path, on_gap="fill", fill_value=-1, drop_variables="grows")
    assert filled.odd[0].values.tolist() == [5, 6, -1]


@pytest.mark.parametrize("suffix", ["bp", "h5"])
def test_openpmd_meshes_have_labels_and_coordinates(tmp_path, suffix):
    openpmd = pytest.importorskip("openpmd_api")
    values, path = np.arange(12.0).reshape(3, 4), str(tmp_path / f"a.{suffix}")
    series = openpmd.Series(path, openpmd.Access.create)
    meshes = series.iterations[7].meshes
    for name, part, position in ("E", "x", [0, 0.5]), ("E", "y", [0, 0]), ("rho", None, [0, 0]):
        mesh = meshes[name]
        mesh.axis_labels, mesh.grid_spacing, mesh.grid_global_offset = ["y", "x"], [2, 1], [10, 0]
        mesh.set_attribute("gridUnitSI", 1e-6)
        component = mesh[part or openpmd.Mesh_Record_Component.SCALAR]
        component.position = position
        component.reset_dataset(openpmd.Dataset(values.dtype, values.shape))
        component.make_constant(2.5) if part == "y" else component.store_chunk(values)
    series.close()

    with open_dataset(path, group="data/7/meshes") as data:
        assert dict(data.sizes) == {"y": 3, "x": 4}
        assert list(data) == ["E_x", "E_y", "rho"]
        np.testing.assert_allclose(data.y, [10e-6, 12e-6, 14e-6])
        np.testing.assert_allclose(data.x_E_x - data.x, 0.5e-6)
        assert data.E_x.sel(y=12e-6, x=3e-6, method="nearest") == 7
        assert (data.E_y == 2.5).all()
        assert data.E_x.attrs["axisLabels"] == ["y", "x"]
    with open_dataset(path, group="data/7/meshes/E", drop_variables=["E_y"]) as data:
        np.testing.assert_allclose(data.E_x.x, np.arange(0.5, 4) * 1e-6)


def test_fortran_order_reverses_the_labels(tmp_path):
    with hs.File(tmp_path / "a.h5", "w") as file:
        file["rho"] = np.zeros((1, 2, 3))
        file["rho"].attrs.update(
            axisLabels=["z", "r"], gridSpacing=[5, 1], dataOrder="F", geometry="thetaMode"
        )
    with open_dataset(tmp_path / "a.h5") as data:
        assert (data.rho.dims, data.z.values.tolist()) == (("mode", "r", "z"), [0, 5, 10])


def test_netcdf_opens_as_with_its_own_library(tmp_path):
    pytest.importorskip("netCDF4")
    time = np.array(["2020-01-01", "2020-02-01"], "M8[ns]")
    variables = {"u": (("time", "x"), [[1, np.nan, 3], [4, 5, 6]], {"units": "K"}), "n": 3}
    original = xarray.Dataset(variables, {"time": time}, {"title": "t", "version": 2})
    packing = {"u": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -9}}
    original.to_netcdf(tmp_path / "a.nc", engine="netcdf4", encoding=packing)
    with open_dataset(tmp_path / "a.nc") as data:
        xarray.testing.assert_identical(data, original)


def test_dask_chunks_follow_the_blocks_and_pickle(sim, cube):
    pytest.importorskip("dask.array")
    with open_dataset(sim, group="fields", chunks={}) as fields:
        assert fields.E.data.chunksize == (1, 3, 4, 5)
        copy = pickle.loads(pickle.dumps(fields))
    assert copy.E[0].sum().compute() == cube.sum()


def test_a_tree_has_every_group(sim):
    from hyperslab._interop.xarray_backend import HyperslabBackend

    with xarray.open_datatree(sim, engine=HyperslabBackend, drop_variables="parts") as tree:
        assert tree["time"].values.tolist() == [0, 0.5, 1]
        assert tree["fields/E"][1, 0, 0, 0] == 1


def test_a_tree_s_groups_may_differ_in_shapes_and_steps(tmp_path):
    from hyperslab._interop.xarray_backend import HyperslabBackend

    steps = [{"a": np.ones(2), "g/b": np.ones(3)} for _ in range(3)]
    del steps[1]["g/b"]
    with xarray.open_datatree(
        write_steps(tmp_path / "a.bp", steps), engine=HyperslabBackend
    ) as tree:
        assert (tree["a"].dims, tree["g/b"].dims) == (("step", "dim_0"), ("step_1", "dim_1"))
