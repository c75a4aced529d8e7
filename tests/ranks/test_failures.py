"""One rank's failure is that of all, and the job can go on afterwards."""

import os
import sys

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.collective import Case, run_cases
from support.layouts import tiled, write_steps
from support.mpi import launcher, run_function
from support.processes import run_python

pytestmark = pytest.mark.mpi
ROWS = np.arange(60.0).reshape(30, 2)
METHODS = ("distribute", "pieces", "stats", "histogram")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """In each file the fault is in the last rows, which go to the last rank."""
    folder = tmp_path_factory.mktemp("failures")
    shape, blocks = tiled(ROWS, (1, 2))
    write_steps(folder / "gap.bp", [{"E": (shape, blocks[:-1]), "F": ROWS, "G": ROWS}])
    write_steps(folder / "short.bp", [{"E": (shape, blocks)}])
    os.truncate(folder / "short.bp/data.0", ROWS.nbytes - 8)
    with h5py.File(folder / "damaged.h5", "w") as file:
        dataset = file.create_dataset("E", data=ROWS, chunks=(1, 2), compression="gzip")
        dataset.id.write_direct_chunk((29, 0), b"not deflated at all")
    return folder


def failures(folder, last):
    """Per name: a case, the exception's class, and words of its message."""
    gap, here = folder / "gap.bp", f"rank {last}: "
    for method in METHODS:
        yield f"gap-{method}", Case(gap, "E", method), hs.CoverageError, here
        yield f"short-{method}", Case(folder / "short.bp", "E", method), hs.CorruptFileError, here
        wrong = {last: {"sel": 30}}
        yield f"index-{method}", Case(gap, "F", method, {}, wrong), IndexError, here + "index 30"
        other = {last: {"sel": np.s_[1:]}}
        yield f"sel-{method}", Case(gap, "F", method, {}, other), ValueError, "differ: sel is"
    for method in ("distribute", "stats"):
        damaged = Case(folder / "damaged.h5", "E", method)
        yield f"damaged-{method}", damaged, hs.CorruptFileError, here
    shared = Case(folder / "damaged.h5", "E", "read_collective")
    yield "damaged-shared", shared, hs.CorruptFileError, "block 29"
    for name, sel in (("rows", np.s_[29:]), ("points", np.s_[[0, 29], [1, 0]])):
        case = Case(gap, "E", "read_collective", {"sel": 0}, {last: {"sel": sel}})
        yield f"gap-{name}", case, hs.CoverageError, here
    for name, change, error, words in [
        ("halo", {"halo": 1}, ValueError, f"(1, 1) on rank {last}"),
        ("halo-type", {"halo": 1.5}, TypeError, here + "halo must be"),
        ("method", {"method": "stats"}, ValueError, "call is 'distribute'"),
        ("dataset", {"name": "G"}, ValueError, "dataset is '/F'"),
        ("policy", {"on_gap": "ignore"}, ValueError, here + "on_gap must be"),
    ]:
        yield name, Case(gap, "F", "distribute", {}, {last: change}), error, words
    yield "grid", Case(gap, "F", "distribute", {"grid": (7, 1)}), ValueError, "grid (7, 1)"
    strict = Case(gap, "E", "distribute", {"on_gap": "warn", "filter": "error"})
    yield "warning-as-error", strict, hs.CoverageWarning, "never written"
    yield "no-file", Case(folder / "none.bp", "E", "stats"), FileNotFoundError, "none.bp"


@pytest.mark.parametrize("ranks", [2, 3, 5])
def test_all_ranks_raise_the_same_exception(folder, ranks):
    expected = list(failures(folder, ranks - 1))
    afterwards = Case(folder / "gap.bp", "F", "stats")
    *results, (_, survivors) = run_cases(ranks, [*(item[1] for item in expected), afterwards])
    for (name, _, error, words), (_, outcomes) in zip(expected, results, strict=True):
        assert all(isinstance(outcome.error, error) for outcome in outcomes), (name, outcomes)
        (message,) = {str(outcome.error) for outcome in outcomes}
        assert words in message, name
    assert [outcome.value.sum for outcome in survivors] == [ROWS.sum()] * ranks


def misuse(comm, folder):
    from mpi4py import MPI

    from hyperslab._ranks import on_root

    class Unpicklable(KeyError):
        pass

    def fail():
        raise Unpicklable("local")

    path, errors = folder / "gap.bp", {}
    for name, work in {
        "names": lambda: hs.File(path if comm.rank else folder / "short.bp", comm=comm),
        "threads": lambda: hs.File(path, comm=comm, threads=1 - comm.rank),
        "step": lambda: hs.File(path, comm=comm, step=4),
        "not-a-comm": lambda: hs.File(path, comm="world"),
        "null": lambda: hs.File(path, comm=MPI.COMM_NULL),
        "unpicklable": lambda: on_root(comm, fail),
    }.items():
        try:
            work()
        except (KeyError, ValueError, TypeError, IndexError) as error:
            errors[name] = str(error)
    return errors


def test_opening_fails_on_all_ranks(folder):
    for errors in run_function(2, misuse, folder):
        assert "differ: name is" in errors["names"]
        assert errors["threads"].startswith("rank 1: threads must be")
        assert "has no step 4" in errors["step"]
        assert "must be an mpi4py communicator" in errors["not-a-comm"]
        assert "COMM_NULL" in errors["null"]
        assert "rank 0: local" in errors["unpicklable"]


def test_the_wrong_launcher_is_noticed(folder):
    launcher()
    output = run_python(f"""
        import os, hyperslab as hs
        from mpi4py import MPI
        os.environ["OMPI_COMM_WORLD_SIZE"] = "4"
        hs.File({str(folder / "gap.bp")!r}, comm=MPI.COMM_SELF)
        try:
            hs.File({str(folder / "gap.bp")!r}, comm=MPI.COMM_WORLD)
        except hs.Error as error:
            print(error)
    """)
    assert "started 4 ranks, but MPI's world has 1" in output
    assert "pip install" in output
    assert "HYPERSLAB_IGNORE_LAUNCHER=1" in output


@pytest.mark.parametrize(
    ("variables", "runs"),
    [
        ({}, False),
        ({"SLURM_PTY_PORT": "40000"}, True),
        ({"SLURM_PTY_PORT": "40000", "SLURM_PROCID": "1"}, False),
        ({"HYPERSLAB_IGNORE_LAUNCHER": "1"}, True),
    ],
    ids=str,
)
def test_a_command_that_inherits_the_variables_of_srun(tmp_path, variables, runs):
    launcher()
    np.save(tmp_path / "a.npy", np.arange(3))
    variables = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0", **variables}
    script = f"""
        import os
        from hyperslab._cli import main
        os.environ.update({variables!r})
        print(main(["check", "a.npy"]))
    """
    assert run_python(script, cwd=tmp_path).split()[-1] == ("0" if runs else "2")


@pytest.mark.parametrize(
    ("sabotage", "advice"),
    [
        ("sys.modules['mpi4py'] = None", "hyperslab[mpich]"),
        (f"os.environ['MPI4PY_LIBMPI'] = {sys.prefix + '/no-libmpi.so'!r}", "pip install mpich"),
    ],
    ids=["mpi4py", "library"],
)
def test_missing_mpi_says_what_to_install(folder, sabotage, advice):
    launcher()
    output = run_python(f"""
        import os, sys, hyperslab as hs
        {sabotage}
        try:
            hs.File({str(folder / "gap.bp")!r}, driver="mpio")
        except ImportError as error:
            print(error)
    """)
    assert advice in output
