"""A rank fails, exits or drops its file while the others go on. The job must end."""

import sys
import textwrap
from contextlib import suppress

import numpy as np
import pytest

import hyperslab as hs
from hyperslab._cli import main
from support.mpi import mpirun

#: Only a job that hangs gets here.
TIMEOUT_SECONDS = 90
START = """
import sys, time, hyperslab as hs
from mpi4py import MPI
comm = MPI.COMM_WORLD
NAME, LEAVER = sys.argv[1], comm.rank == int(sys.argv[2])

def begin(name=NAME):
    f = hs.File(name, "w", comm=comm)
    f.create_dataset("first", (comm.size,), "i4")[comm.rank] = 1
    store(f)
    f.create_dataset("second", (comm.size,), "i4")[comm.rank] = 2
    return f

def store(f):
    f.flush() if f.format == "hdf5" else f.end_step()
"""


@pytest.fixture(params=[pytest.param(suffix, marks=pytest.mark.mpi) for suffix in ("h5", "bp")])
def run(request, tmp_path):
    if request.param == "bp":
        pytest.importorskip("adios2")

    def run(source, *, ranks=2, leaver=1, aborts=True):
        (tmp_path / "job.py").write_text(START + textwrap.dedent(source))
        command = [sys.executable, *["-m", "mpi4py"] * aborts, "job.py", run.path, leaver]
        return mpirun(ranks, *command, cwd=tmp_path, check=False, timeout=TIMEOUT_SECONDS)

    run.path = tmp_path / f"run.{request.param}"
    return run


def stored(path):
    with hs.File(path, on_gap="raise") as file:
        return {name: set(dataset[...].tolist()) for name, dataset in file.items()}


LEAVING = {
    "an exception in a with block": (
        "with begin():\n    LEAVER and 1 / 0\n    comm.allreduce(1)",
        "ZeroDivisionError",
    ),
    "a close in a finally block": (
        "f = begin()\ntry:\n    LEAVER and 1 / 0\n    comm.allreduce(1)\nfinally:\n    f.close()",
        "ZeroDivisionError",
    ),
    "an exception with several files open": (
        "kept = [begin(), *(begin(f'{i}.h5') for i in range(5))]\nLEAVER and 1 / 0\ncomm.Barrier()",
        "ZeroDivisionError",
    ),
    "sys.exit in a with block": (
        "with begin():\n    LEAVER and sys.exit('bad input')\n    comm.allreduce(1)",
        "bad input",
    ),
}


@pytest.mark.parametrize(("leaver", "case"), list(enumerate(LEAVING)))
def test_the_others_wait_in_a_call_of_the_users(run, leaver, case):
    source, told = LEAVING[case]
    job = run(source, leaver=leaver % 2)
    assert job.returncode != 0
    assert told in job.stderr
    assert stored(run.path) == {"first": {1}}


@pytest.mark.parametrize("leaver", [0, 2])
def test_the_others_get_an_error_in_a_call_of_ours(run, leaver):
    job = run(
        """
        try:
            with begin() as f:
                LEAVER and 1 / 0
                store(f)
        except RuntimeError as error:
            told = comm.gather(isinstance(error.__context__, ZeroDivisionError))
        comm.rank or print(*told)
        """,
        ranks=3,
        leaver=leaver,
        aborts=False,
    )
    expected = [str(rank == leaver) for rank in range(3)]
    assert (job.returncode, job.stdout.split()) == (0, expected), job.stderr
    assert stored(run.path) == {"first": {1}}


def test_ranks_that_close_store_the_cells_of_one_that_failed(run):
    job = run("with begin():\n    LEAVER and 1 / 0", aborts=False)
    assert "ZeroDivisionError" in job.stderr
    assert "rank 1 left because of an exception" in job.stderr
    assert stored(run.path) == {"first": {1}, "second": {2}}
    assert hs.File(run.path).writer_active == (run.path.suffix == ".bp")


def test_ranks_that_come_late_get_an_error_too(run):
    job = run("""
        try:
            with begin() as f:
                LEAVER and 1 / 0
                comm.recv(source=1)  # This comes when the other has stopped waiting.
                store(f)
        except ZeroDivisionError:
            comm.send(None, 0)
        except RuntimeError as error:
            print(error)
    """)
    assert (job.returncode, "rank 1" in job.stdout) == (0, True), job.stderr


@pytest.mark.parametrize("ending", ["", "MPI.Finalize()"])
def test_a_file_that_one_rank_drops_early_is_stored_in_the_end(run, ending):
    job = run(f"f = begin()\nif LEAVER:\n    del f\ncomm.Barrier()\n{ending}")
    assert (job.returncode, job.stderr) == (0, "")
    assert stored(run.path) == {"first": {1}, "second": {2}}
    assert not hs.File(run.path).writer_active


def test_a_slow_rank_is_waited_for_when_nothing_has_failed(run):
    job = run("""
        from hyperslab._writing import closing
        closing.PATIENCE_SECONDS = 0.05
        with begin(), hs.File("other.h5", "w", comm=comm):
            LEAVER and time.sleep(0.5)
        never_closed = begin("open.h5")
        LEAVER or time.sleep(0.5)
    """)
    assert (job.returncode, job.stderr) == (0, "")
    for path in (run.path, run.path.with_name("open.h5")):
        assert stored(path) == {"first": {1}, "second": {2}}


def test_ranks_that_fail_together_keep_their_cells(run):
    job = run("with begin():\n    1 / 0", aborts=False)
    assert "ZeroDivisionError" in job.stderr
    assert stored(run.path) == {"first": {1}, "second": {2}}
    assert hs.File(run.path).writer_active == (run.path.suffix == ".bp")


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt, SystemExit(3)])
def test_a_step_that_was_cut_short_is_kept_and_marked(bp, error, capsys):
    with suppress(ValueError, KeyboardInterrupt, SystemExit), hs.File(bp, "w") as f:
        f["u"], f["v"] = [0], [0]
        f.end_step()
        f["u"] = [1]
        raise error
    assert hs.File(bp)["u"].history[:, 0].tolist() == [0, 1]
    assert main(["check", str(bp)]) == 1
    assert "unfinished" in capsys.readouterr().out

    with hs.File(bp, "a") as f:
        f["u"] = np.array([2])
    assert (hs.File(bp)["u"].steps, main(["check", str(bp)])) == ((0, 1, 2), 0)


def test_an_exception_between_steps_cuts_none_short(bp):
    with suppress(ValueError), hs.File(bp, "w") as f:
        f["u"] = [0]
        f.end_step()
        raise ValueError
    assert main(["check", str(bp)]) == 0
