"""Pictures of openPMD, in its units."""

import h5py
import numpy as np
import pytest

from support.corpus import CORPUS, needs_corpus
from support.openpmd_series import NUMBERS, add_mesh, create, field, write_refined

figure = pytest.importorskip("matplotlib.figure")


@pytest.fixture
def plot(cli, monkeypatch):
    """Runs the command, and returns the axes that it has saved."""
    saved, save = [], figure.Figure.savefig
    monkeypatch.setattr(
        figure.Figure, "savefig", lambda *a, **k: saved.append(a[0]) or save(*a, **k)
    )

    def run(*words):
        outcome = cli("plot", *words, "-o", "out.png", "--dpi", 30)
        assert outcome.status == 0, outcome.err
        return saved.pop().axes[0]

    return run


@pytest.fixture
def signed(tmp_path):
    io = pytest.importorskip("openpmd_api")
    series = create(tmp_path / "a_%T.h5")
    iteration = series.write_iterations()[7]
    iteration.time, iteration.time_unit_SI = 12.0, 1e-15
    units = {"L": 1, "M": 1, "T": -3, "I": -1}
    add_mesh(
        iteration,
        "E",
        np.arange(-2.0, 22).reshape(4, 6),
        grid_spacing=[1.0, 2.0],
        grid_global_offset=[-2.0, 10.0],
        position=[0.5, 0.5],
        grid_unit_SI=1e-6,
        unit_SI=10.0,
        unit_dimension={getattr(io.Unit_Dimension, name): power for name, power in units.items()},
    )
    series.close()
    return tmp_path


def test_a_field_has_its_units_and_its_time(plot, signed):
    ax = plot(signed, "data/meshes/E")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("z (µm)", "x (µm)")
    np.testing.assert_allclose([ax.get_xlim(), ax.get_ylim()], [(10, 22), (-2, 2)])
    assert ax.get_title() == f"{signed.name}\nE, t = 12 fs, iteration 7"
    (image,) = ax.images
    assert (image.get_clim(), image.get_cmap().name) == ((-210, 210), "RdBu_r")
    assert image.colorbar.ax.get_ylabel() == "E (V/m)"


def test_index_axes_locate_blocks(plot, signed):
    ax = plot(signed, "data/meshes/E", "--index-axes", "--vmin", 1, "--cmap", "gray")
    assert (ax.get_xlabel(), ax.get_ylim()) == ("index on axis 1 (z)", (3.5, -0.5))
    assert (ax.images[0].get_clim(), ax.images[0].get_cmap().name) == ((1, 21), "gray")
    with h5py.File(signed / "a_7.h5") as file:
        count = file["data/7/meshes/E"].id.get_num_chunks()
    assert [text.get_text() for text in ax.get_legend().texts] == [f"{count} blocks"]


def test_a_refined_level_has_no_faults_marked(plot):
    ax = plot(write_refined("a_%T.bp5"), "data/meshes/rho_lvl1")
    assert [text.get_text() for text in ax.get_legend().texts] == ["NaN: not refined"]
    assert ax.images[0].get_array().count() == 16


def test_a_trace(plot, written_series):
    path = written_series("file", "bp5")
    ax = plot(path, "data/meshes/E/y[1, 2, 3]", "--step", "all")
    expected = [(n / 4, 3 * field(n, "y")[1, 2, 3]) for n in NUMBERS]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), expected)
    assert ax.get_xlabel() == "t (fs)"
    ax = plot(path, "data/meshes/E/y[1, 2]", "--step", "all")
    shown = ax.collections[0].get_array().compressed()
    np.testing.assert_allclose(shown, np.ravel([3 * field(n, "y")[1, 2] for n in NUMBERS]))


def test_particles_are_a_weighted_histogram(plot, written_series):
    path = written_series("file", "h5")
    ax = plot(path, "data/particles/e/position/x", "-i", 100)
    counts, edges, _ = ax.patches[0].get_data()
    assert (counts.sum(), edges[0], edges[-1]) == (9 * 4, ord("x") + 2, ord("x") + 3)
    assert plot(path, "data/particles/e", "-i", 50).collections[0].get_array().sum() == 8 * 4


@needs_corpus
@pytest.mark.parametrize("theta", [0, 0.7])
def test_azimuthal_modes_add_up_as_in_openpmd_viewer(plot, theta):
    viewer = pytest.importorskip("openpmd_viewer")
    folder = CORPUS / "warpx/cylindrical"
    theirs = viewer.OpenPMDTimeSeries(str(folder), backend="openpmd-api")
    expected, grid = theirs.get_field("E", "z", iteration=100, theta=theta)
    ax = plot(folder, "data/fields/E/z", "-i", 100, "--theta", theta)
    above, below = (image.get_array() for image in ax.images)
    expected = expected if grid.axes[0] == "r" else expected.T
    np.testing.assert_allclose(np.vstack([below[::-1], above]), expected, atol=1e-9 * above.max())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("z (µm)", "r (µm)")
