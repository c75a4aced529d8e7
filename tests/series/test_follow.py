"""Following real writers, each in a process of its own."""

import contextlib
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import h5py
import numpy as np
import pytest

import hyperslab as hs
from hyperslab import openpmd
from support.mpi import run_function
from support.openpmd_series import add_mesh, create, write_numbers
from support.processes import finish, start_python

RHO = "data/meshes/rho"
LAST = 4
RUNS = [
    ("variable", "a.bp5"),
    ("variable", "a.bp4"),
    ("group", "a.bp5"),
    ("file", "a_%T.bp5"),
    ("file", "a_%T.bp4"),
    ("file", "a_%T.h5"),
]
runs = pytest.mark.parametrize(("encoding", "name"), RUNS)

# It leaves each iteration half written until the follower has seen the one before.
WRITER = """
    import os, signal, time
    import numpy as np
    from support.openpmd_series import add_mesh, create

    series = create({path!r}, {encoding!r})
    for number in range({last} + 1):
        iteration = series.write_iterations()[number]
        mesh = add_mesh(iteration, "rho", np.full(2, float(number)), shape=[4])
        series.flush('adios2.engine.preferred_flush_target = "disk"' if {on_disk} else "")
        while number and not os.path.exists({seen!r} + str(number - 1)):
            time.sleep(0.01)
        if number == {killed_in}:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.1)
        mesh.store_chunk(np.full(2, float(number)), [2], [2])
        iteration.close()
        print(number, flush=True)
    series.close()
"""


@contextlib.contextmanager
def writing(folder, encoding, name, killed_in=None):
    """The path of a run that has finished its first iteration."""
    pytest.importorskip("openpmd_api")
    path = str(folder / "out" / name)
    script = WRITER.format(
        path=path,
        encoding=encoding,
        last=LAST,
        seen=str(folder / "seen"),
        killed_in=killed_in,
        # In one BP4 file, nothing tells a flush from the end of a step.
        on_disk=name != "a.bp4",
    )
    with start_python(script) as writer:
        try:
            assert writer.stdout.readline() == "0\n", writer.stderr.read()
            yield path
            if killed_in is None:
                finish(writer)
        finally:
            writer.kill()


def acknowledge(path, number):
    Path(path).parent.with_name(f"seen{number}").touch()


def watch(comm, path, timeout):
    """The sum of each step, and the error that ended it."""
    sums = []
    with hs.File(path, series=True, comm=comm, on_gap="raise") as file:
        try:
            for step in file.follow(timeout, LAST if "%T" in path else None):
                sums.append(float(step[RHO].reduce("sum")))
                acknowledge(path, step.iteration)
        except TimeoutError as error:
            return sums, str(error)
    return sums, None


def watch_on(ranks, *arguments):
    return [watch(None, *arguments)] if ranks == 1 else run_function(ranks, watch, *arguments)


@runs
def test_each_step_comes_once_and_whole(tmp_path, encoding, name):
    with writing(tmp_path, encoding, name) as path:
        assert watch(None, path, 60) == ([0, 4, 8, 12, 16], None)


@pytest.mark.mpi
@pytest.mark.parametrize(("encoding", "name"), [RUNS[0], RUNS[3], RUNS[5]])
def test_on_two_ranks(tmp_path, encoding, name):
    with writing(tmp_path, encoding, name) as path:
        assert watch_on(2, path, 60) == [([0, 4, 8, 12, 16], None)] * 2


@pytest.mark.parametrize(
    ("ranks", "encoding", "name"),
    [(1, *RUNS[0]), (1, *RUNS[3]), (1, *RUNS[5]), pytest.param(2, *RUNS[0], marks=pytest.mark.mpi)],
)
def test_a_killed_writer_s_half_step_never_comes(tmp_path, ranks, encoding, name):
    with writing(tmp_path, encoding, name, killed_in=1) as path:
        for sums, error in watch_on(ranks, path, 1):
            assert sums == [0]
            assert "no new step for 1 s" in error
            assert "was killed" in error


@pytest.mark.parametrize(("encoding", "name"), [RUNS[0], RUNS[3]])
def test_read_linear_waits_and_warns_if_it_gives_up(tmp_path, encoding, name):
    with writing(tmp_path, encoding, name, killed_in=2) as path:
        series, numbers = openpmd.Series(path, openpmd.Access.read_linear, timeout=3), []

        def read():
            for iteration in series.read_iterations():
                numbers.append(iteration.iteration_index)
                acknowledge(path, numbers[-1])

        with pytest.warns(RuntimeWarning, match="gives up.*was killed"):
            read()
    assert numbers == [0, 1]


def test_read_linear_ends_at_once_on_files_of_long_ago(tmp_path, monkeypatch):
    pattern = write_numbers(tmp_path / "a_%T.h5", [0, 1])
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    with warnings.catch_warnings(action="error"):
        iterations = openpmd.Series(pattern, openpmd.Access.read_linear).read_iterations()
        assert ([each.iteration_index for each in iterations], sum(pauses)) == ([0, 1], 0)


@pytest.mark.parametrize(("encoding", "name"), [RUNS[0], RUNS[1], RUNS[3]])
def test_a_new_step_costs_the_same_however_long_the_run(tmp_path, encoding, name):
    writer, costs = create(tmp_path / name, encoding), []
    steps = None
    for number in range(100, 220):
        iteration = writer.write_iterations()[number]
        add_mesh(iteration, "rho", np.full(4, float(number)))
        iteration.close()
        if steps is None:
            file = hs.File(tmp_path / name, series=True)
            steps = file.follow(timeout=30)
        before = file.counters
        assert next(steps)[RHO][0] == number
        costs.append(
            [file.counters[key] - before[key] for key in ("metadata_bytes", "tables_built")]
        )
    writer.close()
    assert np.all(np.array(costs[-10:]) <= 1.1 * np.max(costs[40:50], axis=0))


def test_polling_slows_down(tmp_path, monkeypatch):
    class Enough(Exception):
        pass

    def sleep(seconds):
        pauses.append(seconds)
        if len(pauses) == 30:
            raise Enough

    pauses = []
    steps = hs.File(write_numbers(tmp_path / "a_%T.h5", [0])).follow()
    next(steps)
    monkeypatch.setattr(time, "sleep", sleep)
    with pytest.raises(Enough):
        next(steps)
    assert pauses == sorted(pauses)
    assert (pauses[0], pauses[-1]) == (0, 1)


def test_the_steps_of_a_plain_file(tmp_path):
    pytest.importorskip("adios2")
    with hs.File(tmp_path / "a.bp", "w") as writer:
        writer["u"] = [0]
        writer.end_step()
        steps = hs.File(tmp_path / "a.bp").follow(timeout=30)
        assert next(steps)["u"][0] == 0
        writer["u"] = [1]
        writer.end_step()
        with pytest.raises(ValueError, match="open for writing"):
            writer.follow()
    assert [step["u"][0] for step in steps] == [1]


SWMR_WRITER = """
    import os, time
    import h5py

    with h5py.File({path!r}, "w", libver="latest") as file:
        rows = file.create_dataset("u", (1, 2), "f8", maxshape=(None, 2), chunks=(1, 2))
        rows[0] = 0
        file.swmr_mode = True
        print(flush=True)
        for number in range(1, 4):
            while not os.path.exists({seen!r} + str(number)):
                time.sleep(0.01)
            rows.resize(number + 1, axis=0)
            rows[number] = number
            rows.flush()
"""


def watch_rows(comm, path):
    seen = []
    with hs.File(path, comm=comm, on_gap="raise") as file:
        for root in file.follow(timeout=60):
            seen.append(root["u"][:, 0].tolist())
            if comm is not None:
                comm.barrier()
            acknowledge(path, len(seen))
    return seen


@pytest.mark.parametrize("ranks", [1, pytest.param(2, marks=pytest.mark.mpi)])
def test_swmr(tmp_path, ranks):
    (path := tmp_path / "out" / "a.h5").parent.mkdir()
    with start_python(SWMR_WRITER.format(path=str(path), seen=str(tmp_path / "seen"))) as writer:
        try:
            writer.stdout.readline()
            seen = [watch_rows(None, path)] if ranks == 1 else run_function(2, watch_rows, path)
            finish(writer)
        finally:
            writer.kill()
    assert seen == [[list(range(count)) for count in range(1, 5)]] * ranks


def test_a_closed_hdf5_file_is_one_step(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["u"] = [3]
    assert [step["u"][0] for step in hs.File(tmp_path / "a.h5").follow()] == [3]


@pytest.mark.parametrize(("encoding", "name"), [RUNS[0], RUNS[3]])
def test_check_begins_before_the_run_and_ends_at_its_first_fault(tmp_path, encoding, name):
    command = [sys.executable, "-m", "hyperslab", "check", "--follow", "--timeout", "60"]
    pipes = {"stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, tmp_path / name], **pipes) as check:
        writer = create(tmp_path / name, encoding)
        for number, length in enumerate([4, 4, 3]):
            iteration = writer.write_iterations()[number]
            add_mesh(iteration, "rho", np.ones(length), shape=[4])
            iteration.close()
            assert f" {number}" in check.stdout.readline()
        assert "never written" in check.stdout.read()
        assert check.wait() == 1
    writer.close()
