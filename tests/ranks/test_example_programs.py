import numpy as np
import pytest

from support.layouts import tiled, write_steps
from support.mpi import TESTS, run_script

pytestmark = pytest.mark.mpi
EXAMPLES = TESTS.parent / "examples"


def test_field_energy(stored, field):
    path, _ = stored["hdf5-gzip"]
    job = run_script(2, EXAMPLES / "field_energy.py", path, "gzip", "edges", "--cell-volume=3")
    expected = 8.8541878e-12 * 3 * np.sum(field.astype("f8") ** 2)
    assert float(job.stdout.split()[1]) / expected == pytest.approx(1)


def test_gradient(stored, field):
    slopes = [(np.roll(field, -1, axis) - np.roll(field, 1, axis)) / 2 for axis in range(3)]
    magnitude = np.linalg.norm(slopes, axis=0)
    cell = tuple(map(int, np.unravel_index(magnitude.argmax(), field.shape)))
    job = run_script(3, EXAMPLES / "gradient.py", *stored["bp5"])
    assert job.stdout == f"steepest slope {magnitude.max():.6g} per cell at {cell}\n"


def test_planar_profile(stored, field):
    job = run_script(2, EXAMPLES / "planar_profile.py", *stored["bp5"], "--axis=1")
    expected = [np.arange(10), field.mean((0, 2)), field.std((0, 2))]
    np.testing.assert_allclose(np.loadtxt(job.stdout.splitlines()).T, expected, rtol=1e-5)


def test_time_average(field, tmp_path):
    path = write_steps(tmp_path / "a.bp", [{"u": tiled(field * t, (5, 5, 5))} for t in range(4)])
    run_script(2, EXAMPLES / "time_average.py", path, "u", tmp_path / "u.npy", "--skip=1")
    np.testing.assert_allclose(np.load(tmp_path / "u.npy"), 2 * field, rtol=1e-6)


def test_spectrum(tmp_path):
    io = pytest.importorskip("openpmd_api")
    x, y, *u = np.random.default_rng(0).normal(size=(5, 1000))
    mass, charge = 9.1093837139e-31, -1.602176634e-19
    records = {"position": (x, y), "momentum": np.multiply(u, mass * 299792458)}
    series = io.Series(str(tmp_path / "a.h5"), io.Access.create)
    species = series.iterations[5].particles["e"]
    for record, components in records.items():
        for name, values in zip("xyz", components, strict=False):
            species[record][name].reset_dataset(io.Dataset(values.dtype, [1000]))
            species[record][name].store_chunk(values)
    for record, value in {"mass": mass, "charge": charge, "weighting": 1e6}.items():
        species[record].reset_dataset(io.Dataset(x.dtype, [1000]))
        species[record].make_constant(value)
    series.close()

    job = run_script(2, EXAMPLES / "spectrum.py", tmp_path / "a.h5", "e", "--radius=1")
    energies = 0.51099895 * (np.sqrt(1 + np.square(u).sum(0)) - 1)
    counts, edges = np.histogram(energies[np.hypot(x, y) < 1], 20)
    expected = [edges[:-1], edges[1:], counts * charge * 1e18]
    np.testing.assert_allclose(np.loadtxt(job.stdout.splitlines()).T, expected, rtol=1e-7)
