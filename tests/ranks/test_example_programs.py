import numpy as np
import pytest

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
