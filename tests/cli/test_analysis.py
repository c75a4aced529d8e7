"""``stats --axis`` and ``hist``."""

import json
import sys

import h5py
import numpy as np
import pytest

from support.layouts import write_steps
from support.mpi import mpirun
from support.openpmd_series import positions, write_series

X, UZ, W = np.random.default_rng(0).random((3, 5000)) * [[2], [900], [1]] - [[1], [0], [0]]
PHASE_SPACE = "p/x p/u/z --bins 4,3 --range -1:1,0:900 --weights w --where u/z=300: --where x=:.5"


@pytest.fixture
def particles(tmp_path):
    with h5py.File(tmp_path / "p.h5", "w") as file:
        file.update({"p/x": X, "p/u/z": UZ, "p/w": W, "p/short": W[:5]})
    return tmp_path / "p.h5"


def phase_space():
    kept = (UZ >= 300) & (X < 0.5)
    return np.histogram2d(X[kept], UZ[kept], (4, 3), [(-1, 1), (0, 900)], weights=W[kept])


def test_stats_along_axes(cli, sim, cube):
    found = cli("stats", sim, "fields/E[1:, ::2]", "--axis", "0,-1", "--json").json
    for name in ("min", "max", "sum", "mean", "std"):
        assert found[name] == pytest.approx(getattr(np, name)(cube[1:, ::2], (0, 2)), rel=1e-6)
    assert (found["count"], found["nans"]) == ([50] * 4, [0] * 4)
    assert found["index"] == {"axis1": [0, 2, 4, 6]}
    words = "stats", sim, "fields/E[:, 7, 4:6]", "--axis=0", "--step=2", "--only=count,max"
    assert cli(*words).out == "axis2  count  max\n    4      3  236\n    5      6  477\n"
    words = "stats", sim, "fields/E[5, 7]", "--axis", "0", "--step=2", "--only=count"
    assert cli(*words).out == "count\n    5\n"
    words = "stats", sim, "fields/E[5, :, :1]", "--axis=1", "--step=2", "--only=mean"
    assert cli(*words).out.splitlines()[-1].split() == ["7", "--"]
    assert cli("stats", sim, "fields/E", "--axis", "3").is_refusal("sim.bp")
    assert cli("stats", sim, "fields/E", "--axis", "x").is_refusal("--axis")


def test_hist_in_every_form(cli, particles):
    counts, x_edges, y_edges = phase_space()
    words = "hist", particles, *PHASE_SPACE.split()
    np.testing.assert_allclose(cli(*words, "--json").json["counts"], counts)
    np.testing.assert_allclose(np.loadtxt(cli(*words).out.splitlines()[1:])[:, 4], counts.ravel())
    for suffix in ("npy", "npz", "csv", "png"):
        assert cli(*words, "-o", f"h.{suffix}") == (0, "", "")
    np.testing.assert_allclose(np.load("h.npy"), counts)
    with np.load("h.npz") as saved:
        np.testing.assert_equal((saved["x_edges"], saved["y_edges"]), (x_edges, y_edges))
    rows = np.genfromtxt("h.csv", delimiter=",", names=True)
    assert (rows["y_high"][-1], rows["count"][-1]) == pytest.approx((900, counts[-1, -1]))
    assert particles.with_name("h.png").read_bytes().startswith(b"\x89PNG")
    assert cli(*words, "-o", "h.npy").is_refusal("--force")

    found = cli("hist", particles, "p/x[::2]", "--json").json
    np.testing.assert_equal((found["counts"], found["edges"]), np.histogram(X[::2]))
    assert cli("hist", particles, "p/x", "--log", "-o", "line.svg") == (0, "", "")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("p/x --where x", "NAME=LOW:HIGH"),
        ("p/x --where x=1", "LOW:HIGH"),
        ("p/x --range 1:", "both"),
        ("p/x --bins 3,4", "1-D"),
        ("p/x --weights nothing", "nothing"),
        ("p/x --weights short", "'short' has (5,)"),
        ("p/x[:5] --weights w", "selection"),
        ("p/x -o h.doc", "must end in"),
        ("x --species beam", "no species 'beam'"),
    ],
)
def test_hist_refuses(cli, particles, words, cause):
    assert cli("hist", particles, *words.split()).is_refusal(cause)


def test_hist_of_gaps_and_of_a_species(cli, sim, tmp_path):
    assert cli("hist", sim, "fields/E", "--step=2").is_refusal("--on-gap mask")
    found = cli("hist", sim, "fields/E", "--step=2", "--on-gap=mask", "--json").json
    assert sum(found["counts"]) == 420
    path = write_series(tmp_path / "run", "variable", "bp5")
    words = ["position_x", "--species", "e", "-w", "weighting", "--step", "1", "--json"]
    counts, edges = np.histogram(positions(50, "x") + 2)
    found = cli("hist", path, *words).json
    assert (found["counts"], found["edges"]) == ((4 * counts).tolist(), edges.tolist())


@pytest.mark.mpi
def test_ranks_share_the_work_and_one_speaks(particles, sim, cube):
    command = sys.executable, "-m", "hyperslab"
    job = mpirun(3, *command, "hist", particles, *PHASE_SPACE.split(), "--json")
    np.testing.assert_allclose(json.loads(job.stdout)["counts"], phase_space()[0])
    job = mpirun(2, *command, "stats", sim, "fields/E", "--axis=1,2", "--json")
    assert json.loads(job.stdout)["sum"] == cube.sum((1, 2)).tolist()


def test_hist_refuses_local_arrays_that_do_not_line_up(cli, tmp_path):
    blocks = [(None, np.ones(n)) for n in (2, 3)]
    path = write_steps(tmp_path / "a.bp", [{"x": (None, blocks), "w": (None, blocks[::-1])}])
    assert cli("hist", path, "x", "--weights", "w").is_refusal("blocks of different shapes")
