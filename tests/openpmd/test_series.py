"""hyperslab.openpmd, against what openPMD-api wrote and what it reads."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import hyperslab as hs
import hyperslab.openpmd as io
from support.mpi import run_function
from support.openpmd_series import NUMBERS, field, positions


def test_values(series_path):
    with io.Series(series_path, access=io.Access_Type.read_only) as series:
        assert list(series.iterations) == list(NUMBERS)
        assert series.author == "Zoë"
        for number, iteration in series.iterations.items():
            assert iteration.time == number / 4
            assert iteration.get_attribute("converged") is (number == 50)
            mesh, species = iteration.meshes["E"], iteration.particles["e"]
            np.testing.assert_array_equal(mesh["y"][:, :, :], field(number, "y"), strict=True)
            np.testing.assert_array_equal(
                mesh["x"].load_chunk([1, 2, 0], [2, 3, 5]), field(number, "x")[1:3, 2:5]
            )
            np.testing.assert_array_equal(
                mesh["z"][1, ::2], np.full((3, 5), 1.5 + number), strict=True
            )
            assert mesh["z"][...].flags.writeable
            rho = iteration.meshes["rho"]
            np.testing.assert_array_equal(rho[io.Mesh_Record_Component.SCALAR][:], rho.load_chunk())
            np.testing.assert_array_equal(rho[2], field(number, "r")[2])
            x = positions(number, "x")
            np.testing.assert_array_equal(species["position"]["x"].load_chunk(), x)
            np.testing.assert_array_equal(species["charge"][:], np.full(len(x), -1.0), strict=True)
            assert mesh["y"].dataset.coverage().complete
            assert mesh["z"].dataset is None
            series.flush()
            iteration.close()


def survey(module, path):
    series = module.Series(path, module.Access.read_only)
    iteration = series.iterations[50].open()
    species = iteration.particles["e"]
    found = [series.openPMD, series.meshes_path, iteration.dt, iteration.time_unit_SI]
    found += [list(iteration.meshes), list(iteration.particles), list(species)]
    for mesh in (iteration.meshes["E"], iteration.meshes["rho"]):
        found += [mesh.axis_labels, mesh.grid_spacing, mesh.grid_global_offset, mesh.grid_unit_SI]
        found += [mesh.data_order, mesh.geometry_string, mesh.unit_dimension, mesh.time_offset]
    for record in (iteration.meshes["E"], iteration.meshes["rho"], species["charge"]):
        found += [record.scalar, list(record), len(record), sorted(record.attributes)]
        for _, part in record.items():
            found += [part.shape, part.ndim, part.dtype, part.constant, part.empty, part.unit_SI]
            if ".bp" in path:  # As a set: openPMD-api lists a variable's chunks of all steps.
                found += [{(*c.offset, *c.extent, c.source_id) for c in part.available_chunks()}]
    series.close()
    return found


def test_metadata_equals_openpmd_apis(series_path):
    assert survey(io, series_path) == survey(pytest.importorskip("openpmd_api"), series_path)


def test_iterations_open_lazily(written_series, tmp_path):
    folder = shutil.copytree(Path(written_series("file", "bp5")).parent, tmp_path / "run")
    (folder / "sim_0.bp5" / "md.0").unlink()
    series = io.Series(folder / "sim_%T.%E")
    assert [iteration.iteration_index for iteration in series.iterations.values()] == [0, 50, 100]
    assert series.iterations[100].time == 25
    with pytest.raises(hs.CorruptFileError, match="sim_0.bp5.*md.0"):
        series.iterations[0].open()
    series.close()
    with pytest.raises(ValueError, match="closed"):
        series.iterations[100].open()


def test_padding_in_patterns(written_series):
    path = written_series("file", "h5")
    assert list(io.Series(path.replace("%T", "%02T")).iterations) == [50, 100]
    assert list(io.Series(path.replace("%T", "50")).iterations) == [50]
    with pytest.raises(FileNotFoundError, match="%06T"):
        io.Series(path.replace("%T", "%06T"))


def test_wrong_calls(written_series, tmp_path):
    path = written_series("group", "bp5")
    with pytest.raises(hs.UnsupportedError, match="only reads"):
        io.Series(path, io.Access.create)
    np.save(tmp_path / "other.npy", [1])
    with pytest.raises(hs.Error, match="not an openPMD file"):
        io.Series(tmp_path / "other.npy")
    series = io.Series(path, io.Access.read_only, "{}")
    with pytest.raises(KeyError, match=r"no iteration 1 among \[0, 50, 100\]"):
        series.iterations[1]
    mesh = series.iterations[0].meshes["E"]
    with pytest.raises(TypeError, match="choose one of its components"):
        mesh[0]
    for axis in "xz":
        with pytest.raises(IndexError, match="does not lie within"):
            mesh[axis].load_chunk([3, 0, 0], [2, 6, 5])


@pytest.mark.parametrize("suffix", ["bp4", "bp5"])
def test_a_gapped_mesh_reads_the_same_every_time(tmp_path, suffix):
    api = pytest.importorskip("openpmd_api")
    path = str(tmp_path / f"gap_%T.{suffix}")
    series = api.Series(path, api.Access.create)
    mesh = series.iterations[0].meshes["E"]
    for axis in "xy":
        mesh[axis].reset_dataset(api.Dataset(np.dtype("f4"), [1, 60, 50]))
    for row in (0, 35):
        mesh["y"].store_chunk(np.ones((1, 25, 50), "f4"), [0, row, 0], [1, 25, 50])
    series.close()

    def read(axis, **options):
        with io.Series(path, **options) as series:
            return series.iterations[0].meshes["E"][axis][:, :, :]

    messages = set()
    for _ in range(10):
        with pytest.raises(hs.CoverageError) as caught:
            read("y")
        messages.add(str(caught.value))
        assert caught.value.coverage.missing_cells == 500
        assert read("y", on_gap="fill").sum() == 2500
    assert len(messages) == 1
    with pytest.raises(hs.Error, match="stored no data"):
        read("x")


def distributed_sums(comm, path):
    with io.Series(path, io.Access.read_only, comm) as series:
        assert comm.rank or series.author == "Zoë"
        parts = [i.meshes["E"]["x"].dataset.distribute() for i in series.read_iterations()]
    return [float(part.data.sum()) for part in parts]


@pytest.mark.mpi
def test_ranks_share_a_mesh(written_series):
    sums = np.array(run_function(2, distributed_sums, written_series("file", "bp5")))
    assert sums.all()
    assert sums.sum(axis=0).tolist() == [field(number, "x").sum() for number in NUMBERS]
