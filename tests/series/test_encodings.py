"""One body for each of openPMD's encodings and back ends."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hyperslab as hs
from hyperslab import fn
from support.mpi import run_function
from support.openpmd_series import NUMBERS, field, positions
from support.pipelines import pipeline_of

E_Y = "data/meshes/E/y"
FIELDS = np.stack([field(number, "y") for number in NUMBERS])


@pytest.fixture
def run(series_path):
    with hs.File(series_path, series=True) as file:
        yield file


def test_steps_are_iterations(run):
    assert (run.iterations, len(run.steps), run.writer_active) == (NUMBERS, 3, False)
    assert (list(run), sorted(run["data"])) == (["data"], ["meshes", "particles"])
    assert run[E_Y].steps == (0, 1, 2)
    for number, step in zip(NUMBERS, run.steps, strict=True):
        assert step.iteration == step[E_Y].iteration == number
        assert step["data"].attrs["time"] == number / 4
        assert "snapshot" not in step["data"].attrs
        assert step["data/meshes/E/z"].attrs["value"] == 1.5 + number
        assert (step[E_Y].name, step[E_Y].parent.name) == (f"/{E_Y}", "/data/meshes/E")
        np.testing.assert_array_equal(step[E_Y][...], field(number, "y"), strict=True)
        np.testing.assert_array_equal(step["data/particles/e/position/x"], positions(number, "x"))


def test_all_have_the_same_names(run, written_series):
    def names(file):
        found = []
        file.visit(found.append)
        return sorted(found)

    with hs.File(written_series("file", "h5")) as other:
        assert names(run) == names(run.steps[2]) == names(other)


def test_a_history_is_an_array(run):
    history = run[E_Y].history
    for index in (..., np.s_[:, 3, 5, 0], np.s_[::-2, 1:3], np.s_[[2, 0], 1], np.s_[-1, ..., 2]):
        np.testing.assert_array_equal(history[index], FIELDS[index], strict=True)
    np.testing.assert_allclose(history.reduce("mean", axis=0), FIELDS.mean(0))
    assert history.coverage().complete
    with pytest.raises(ValueError, match="shape"):
        run["data/particles/e/position/x"].history[...]


def test_one_step(series_path):
    with hs.File(series_path, series=True, step=-1) as file:
        assert (file.iteration, file[E_Y][0, 0, 0]) == (100, FIELDS[2, 0, 0, 0])
    with pytest.raises(IndexError, match="no step 3"):
        hs.File(series_path, series=True, step=3)


def test_the_folder_and_a_pointer_stand_for_it(series_path, tmp_path):
    pointer = tmp_path / "run.pmd"
    pointer.write_text(f"\ufeff{os.path.relpath(series_path, tmp_path)} \r\n")
    folder = os.path.dirname(series_path)
    for name in (folder, folder + "/", pointer):
        with hs.File(name) as file:
            np.testing.assert_array_equal(file[E_Y].history[...], FIELDS)


def test_following_a_finished_run(run):
    assert [step.iteration for step in run.follow(until=100)] == [0, 50, 100]
    assert [step.iteration for step in run.follow(until=70)] == [0, 50]


def test_pickles_and_threads(run):
    parts = run, run.steps[1][E_Y], run[E_Y].history
    file, dataset, history = pickle.loads(pickle.dumps(parts))
    assert (file.iterations, dataset.iteration) == (NUMBERS, 50)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(
            list(pool.map(history.__getitem__, [0, 1, 2] * 8))[:3], FIELDS
        )


def test_closing_closes_all(run):
    dataset, history = run.steps[1][E_Y], run[E_Y].history
    dataset[0], history[:, 0]
    run.close()
    for held in (dataset, history):
        with pytest.raises(ValueError, match="closed"):
            held[0]


def test_dask(run):
    array = pytest.importorskip("dask.array").from_array(run[E_Y].history, chunks=2)
    np.testing.assert_array_equal(array.compute(), FIELDS)
    np.testing.assert_array_equal(run.steps[2][E_Y].to_dask().compute(), FIELDS[2])


def test_the_pipeline_takes_a_sample_from_each_iteration(run, series_path):
    for source in [run, series_path] if "%T" in series_path else [run]:
        batch = pipeline_of(fn.readers.dataset(source, E_Y, sample="step"), 3).run()[0]
        np.testing.assert_array_equal(np.asarray(batch), FIELDS)


@pytest.mark.parametrize("kind", ["memory", "zip"])
def test_in_another_file_system(series_path, tmp_path, kind):
    from pathlib import Path

    from support.filesystems import copy_of

    filesystem, folder = copy_of(Path(series_path).parent, kind, tmp_path)
    for name in (folder, f"{folder}/{os.path.basename(series_path)}"):
        with hs.File(name, series=True, filesystem=filesystem) as file:
            np.testing.assert_array_equal(file[E_Y].history[...], FIELDS)


def _read_together(comm, paths):
    listings, list_folder = [], os.listdir
    os.listdir = lambda path: listings.append(path) or list_folder(path)
    results = []
    for path in paths:
        listings.clear()
        with hs.File(path, series=True, comm=comm) as file:
            assert (file.iterations, len(listings)) == (NUMBERS, "%T" in path and comm.rank == 0)
            history = file[E_Y].history
            np.testing.assert_allclose(history.reduce("sum", axis=0), FIELDS.sum(0))
            np.testing.assert_array_equal(history[:, 1], FIELDS[:, 1])
            results.append([step[E_Y].stats().max for step in file.follow(until=100)])
    return results


@pytest.mark.mpi
def test_on_ranks_of_which_one_lists_the_folder(written_series):
    kinds = [
        ("file", "h5"),
        ("file", "bp5"),
        ("group", "h5"),
        ("group", "bp4"),
        ("variable", "bp5"),
    ]
    results = run_function(2, _read_together, [written_series(*kind) for kind in kinds])
    assert results == [[FIELDS.max((1, 2, 3)).tolist()] * len(kinds)] * 2
