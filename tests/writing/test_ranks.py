"""Writing from 1, 2 and 3 ranks, read back by adios2, h5py and openPMD-api.

Starting ranks is slow, so one job for each number of ranks runs all the writers below.
"""

import fcntl
import os
import resource
import sys
import warnings

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.indices import assert_same
from support.mpi import mpirun, run_function
from support.operations import apply_randomly, snapshot

pytestmark = pytest.mark.mpi

FIELD = np.arange(6 * 8 * 5, dtype="f4").reshape(6, 8, 5)
WRITERS = []


def writer(function):
    WRITERS.append(function)
    return function


def share(comm, length):
    return slice(length * comm.rank // comm.size, length * (comm.rank + 1) // comm.size)


@writer
def fields(comm, path):
    options = {"compression": "gzip"} if path.suffix == ".h5" else {}
    with hs.File(path, "w", driver="mpio", comm=comm) as f:
        for axis, length in enumerate(FIELD.shape):
            part = (*[slice(None)] * axis, share(comm, length))
            f.create_dataset(f"split/{axis}", FIELD.shape, "f4")[part] = FIELD[part]
            assert_same(f[f"split/{axis}"][part], FIELD[part])
        combed = f.create_dataset("combed", FIELD.shape, "f4", **options)
        combed[comm.rank :: comm.size] = FIELD[comm.rank :: comm.size]
        f._store.release_memory()
        rows = share(comm, 6)
        ghosts = slice(max(rows.start - 1, 0), rows.stop + 1)
        f.create_dataset("ghosts", FIELD.shape, "f4")[ghosts] = FIELD[ghosts]
        idle = f.create_dataset("idle", FIELD.shape, "f4")
        f.create_dataset("filled", (4,), "i4", fillvalue=9)[comm.rank] = comm.rank
        f["alike"], f["scalar"], f["text"], f.attrs["all"] = FIELD, 2.5, "words", [True, False]
        f.create_group("empty")
        if comm.rank == comm.size - 1:
            idle[...] = FIELD
            f["last/only"] = FIELD
            f["last"].attrs["unit"] = np.bytes_("m")


@writer
def in_stages(comm, path):
    for stages in ([0, 1], [2]):
        with hs.File(path, "a", comm=comm) as f:
            for stage in stages:
                name = f"x{stage}" if f.format == "hdf5" else "x"
                x = f.create_dataset(name, (6,), "i8")
                x[share(comm, 6)] = stage * 10 + np.arange(6)[share(comm, 6)]
                f.attrs["stage"] = stage
                f.flush() if f.format == "hdf5" else f.end_step()
                assert x[...].tolist() == [stage * 10 + i for i in range(6)]
        if comm.rank == 0 and stages == [0, 1] and path.suffix == ".bp":
            hs.File(path, "a")["serial"] = [1]
        comm.Barrier()


@writer
def large(comm, path):
    """Rank 0 alone has so much that it writes in several batches."""
    with hs.File(path, "w", comm=comm) as f:
        dataset = f.create_dataset("d", (8, 10 << 20), "u1")
        for row in range(8):
            if comm.rank == (0 if row < 7 else comm.size - 1):
                dataset[row] = row
                f._store.release_memory()


@writer
def random_operations(comm, path):
    rng = np.random.default_rng(comm.size)
    with h5py.File(path.with_name(f"model{comm.rank}.h5"), "w") as model:
        with hs.File(path, "w", comm=comm, on_gap="fill") as f:
            for _ in range(4):
                apply_randomly(rng, 30, model, f, moves=False)
                f.flush()
                assert snapshot(f) == snapshot(model)
        assert snapshot(hs.File(path, on_gap="fill")) == snapshot(model)


@writer
def misplaced(comm, path, **options):
    with hs.File(path, "w", comm=comm, **options) as f:
        start = 4 * comm.rank - (comm.rank == comm.size - 1 > 0)
        f.create_dataset("d", (4 * comm.size,), "i4")[start : start + 4] = comm.rank + 1


@writer
def misplaced_raising(comm, path):
    misplaced(comm, path, on_gap="raise", on_overlap="last")


@writer
def unequal_values(comm, path):
    with hs.File(path, "w", comm=comm) as f:
        f["scalar"] = f.attrs["rank"] = comm.rank


@writer
def unequal_shapes(comm, path):
    with hs.File(path, "w", comm=comm) as f:
        f["sound"] = [1]
        f.create_dataset("shape", (4 + comm.rank,), "f4")[...] = 1
        f.create_dataset("type", (4,), "f8" if comm.rank else "f4")[...] = 1


@writer
def one_rank_fails(comm, path):
    with hs.File(path, "w", comm=comm) as f:
        finish = f.flush if f.format == "hdf5" else f.end_step
        f["first"] = [1]
        finish()
        if comm.rank == comm.size - 1:
            raise ZeroDivisionError
        finish()


@writer
def one_disk_is_full(comm, path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with hs.File(path, "w", comm=comm) as f:
            f["first"] = [1]
            f.flush() if f.format == "hdf5" else f.end_step()
            if comm.rank == comm.size - 1:
                resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
            f.create_dataset("large", (comm.size, 1 << 20), "f4")[comm.rank] = 1
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@writer
def existing(comm, path):
    hs.File(path, "w", comm=comm).close()
    hs.File(path, "x", comm=comm)


@writer
def series(comm, path):
    text = np.bytes_
    with hs.File(path, "w", comm=comm) as f:
        f.attrs.update(openPMD=text("1.1.0"), openPMDextension=np.uint32(0))
        if f.format != "hdf5":  # openPMD-api cannot read the bools of h5py
            f.attrs["flag"] = True
        f.attrs.update(basePath=text("/data/%T/"), iterationFormat=text("/data/%T/"))
        f.attrs.update(iterationEncoding=text("groupBased"), meshesPath=text("meshes/"))
        for number in (0, 50):
            f.create_group(f"data/{number}").attrs.update(time=0.5 * number, dt=0.5, timeUnitSI=1.0)
            mesh = f.create_group(f"data/{number}/meshes/E")
            mesh.attrs.update(geometry=text("cartesian"), dataOrder=text("C"), gridUnitSI=1.0)
            mesh.attrs.update(axisLabels=np.array([b"z", b"y", b"x"]), timeOffset=np.float32(0))
            mesh.attrs.update(gridSpacing=np.ones(3), gridGlobalOffset=np.zeros(3))
            mesh.attrs["unitDimension"] = np.zeros(7)
            x = mesh.create_dataset("x", FIELD.shape, "f4")
            x[share(comm, 6)] = FIELD[share(comm, 6)] + number
            constant = mesh.create_group("y")
            constant.attrs.update(value=2.0, shape=np.array(FIELD.shape, np.uint64))
            for component in (x, constant):
                component.attrs.update(unitSI=3.0, position=np.zeros(3))
            if f.format != "hdf5":
                f.end_step()


def run_writers(comm, folder):
    """By file name, the exception and the warnings of its writer."""
    outcomes = {}
    for function in WRITERS:
        for name in (f"{function.__name__}.bp", f"{function.__name__}.h5"):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", hs.CoverageWarning)
                try:
                    function(comm, folder / name)
                    error = None
                except (hs.Error, OSError, ZeroDivisionError) as raised:
                    error = raised
            outcomes[name] = error, [str(warning.message) for warning in caught]
            comm.Barrier()
    return outcomes


class Job:
    def __init__(self, ranks, folder):
        self.ranks = ranks
        self.folder = folder
        self._outcomes = run_function(ranks, run_writers, folder)

    def outcomes(self, name):
        return [outcomes[name] for outcomes in self._outcomes]

    def warnings(self, name):
        """Those of rank 0, which warns for all."""
        (error, messages), *others = self.outcomes(name)
        assert (error, others) == (None, [(None, [])] * (self.ranks - 1))
        return messages

    def clean(self, name):
        """The path of a file whose writer had nothing to complain of."""
        assert self.outcomes(name) == [(None, [])] * self.ranks
        return self.folder / name


@pytest.fixture(scope="module", params=[1, 2, 3])
def job(request, tmp_path_factory):
    pytest.importorskip("adios2")
    return Job(request.param, tmp_path_factory.mktemp("ranks"))


@pytest.fixture
def several(job):
    if job.ranks == 1:
        pytest.skip("one rank cannot disagree")
    return job


@pytest.fixture(params=["bp", "h5"])
def suffix(request):
    return request.param


ARRAYS = ["split/0", "split/1", "split/2", "combed", "ghosts", "idle", "alike", "last/only"]


@pytest.mark.parametrize(("io", "suffix"), [(hs, "bp"), (hs, "h5"), (h5py, "h5")])
def test_hyperslab_and_h5py_read_back(job, io, suffix):
    with io.File(job.clean(f"fields.{suffix}")) as f:
        for name in ARRAYS:
            assert_same(f[name][...], FIELD)
        assert f["filled"][...].tolist() == [*range(job.ranks), *[9] * (4 - job.ranks)]
        assert (f["scalar"][()], f["text"][()], list(f["empty"])) == (2.5, b"words", [])
        assert (f.attrs["all"].dtype, f["last"].attrs["unit"]) == (bool, b"m")


def test_adios2_reads_back(job, adios2):
    with adios2.FileReader(str(job.clean("fields.bp"))) as reader:
        for name in ARRAYS:
            assert np.array_equal(reader.read(name), FIELD)
        assert (reader.read("scalar"), reader.read("text")) == (2.5, "words")
        assert reader.read_attribute("last/unit") == "m"
    with adios2.Stream(str(job.clean("in_stages.bp")), "r") as stream:
        steps = [{n: s.read(n).tolist() for n in s.available_variables()} for s in stream.steps()]
    x = [{"x": list(range(first, first + 6))} for first in (0, 10, 20)]
    assert steps == [x[0], x[1], {"serial": [1]}, x[2]]
    with adios2.FileReader(str(job.clean("large.bp"))) as reader:
        assert reader.read("d", [0, 5], [8, 1]).ravel().tolist() == list(range(8))


def test_openpmd_api_reads_back(job, suffix):
    api = pytest.importorskip("openpmd_api")
    opened = api.Series(str(job.clean(f"series.{suffix}")), api.Access.read_only)
    assert list(opened.iterations) == [0, 50]
    assert suffix == "h5" or opened.get_attribute("flag") is True
    for number, iteration in opened.iterations.items():
        mesh = iteration.meshes["E"]
        x, y = mesh["x"].load_chunk(), mesh["y"].load_chunk()
        opened.flush()
        assert np.array_equal(x, FIELD + number)
        assert np.array_equal(y, np.full(FIELD.shape, 2))
        assert (iteration.time, mesh["x"].unit_SI) == (0.5 * number, 3)
        assert mesh.axis_labels == ["z", "y", "x"]
    opened.close()


def test_each_rank_writes_its_own_blocks(job):
    path = job.clean("fields.bp")
    with hs.File(path) as f:
        assert [block.writer for block in f["split/1"].blocks] == list(range(job.ranks))
        assert (len(f["split/1"].blocks.files()), len(f["alike"].blocks)) == (job.ranks, 1)
        assert not f.writer_active
    assert not [name for name in os.listdir(path) if name.startswith(".")]


def test_stages_large_data_and_random_operations(job, suffix):
    job.clean(f"random_operations.{suffix}")
    with hs.File(job.clean(f"large.{suffix}")) as f:
        assert f["d"][:, -1].tolist() == list(range(8))
    with hs.File(job.clean(f"in_stages.{suffix}")) as f:
        stages = f["x"].history[:] if suffix == "bp" else np.array([d[...] for d in f.values()])
        assert np.array_equal(stages, np.add.outer([0, 10, 20], range(6)))
        assert f.steps[-1].attrs["stage"] == 2


def test_a_misplaced_block_is_named_with_its_rank(several, suffix):
    last, end = several.ranks - 1, 4 * several.ranks
    gap, overlap = several.warnings(f"misplaced.{suffix}")
    assert f"gap [{end - 1}:{end}]" in gap
    assert f"rank {last}" in gap
    assert f"[{end - 5}:{end - 4}] has different values from rank {last - 1} and" in overlap
    for error, messages in several.outcomes(f"misplaced_raising.{suffix}"):
        assert (error.coverage.gaps, messages) == ([hs.Box([end - 1], [1])], [])
    with hs.File(several.folder / f"misplaced_raising.{suffix}", on_overlap="last") as f:
        assert f["d"][end - 6 : end - 1].tolist() == [last] + [last + 1] * 4


def test_unequal_values_are_warned_of(several, suffix):
    scalar, attribute = several.warnings(f"unequal_values.{suffix}")
    assert "/scalar" in scalar
    assert "'rank'" in attribute
    with hs.File(several.folder / f"unequal_values.{suffix}") as f:
        assert (f["scalar"][()], f.attrs["rank"]) == (several.ranks - 1, 0)


def test_unequal_declarations_raise_on_all_ranks(several, suffix):
    for error, _ in several.outcomes(f"unequal_shapes.{suffix}"):
        assert isinstance(error, ValueError)
        assert "rank 1 has a dataset of shape (5,)" in str(error)
        assert "rank 1 has a dataset of shape (4,) and type float64" in str(error)
    assert list(hs.File(several.folder / f"unequal_shapes.{suffix}")) == ["sound"]


def test_a_failure_on_one_rank_reaches_all(several, suffix):
    for name, kind in [
        ("one_rank_fails", RuntimeError),
        ("one_disk_is_full", OSError),
        ("existing", FileExistsError),
    ]:
        assert all(isinstance(error, kind) for error, _ in several.outcomes(f"{name}.{suffix}"))
    for name in ("one_rank_fails", "one_disk_is_full"):
        with hs.File(several.folder / f"{name}.{suffix}") as f:
            assert (len(f.steps), f["first"][0]) == (1, 1)


@pytest.mark.parametrize("ending", ["", "comm.rank and 1 / 0"])
def test_ranks_that_never_close(tmp_path, adios2, ending):
    (tmp_path / "job.py").write_text(
        "import hyperslab as hs; from mpi4py.MPI import COMM_WORLD as comm\n"
        "f = hs.File('run.bp', 'w', comm=comm)\n"
        "for step in range(3):\n"
        "    step and f.end_step()\n"
        "    f.create_dataset('x', (2,), 'i4')[comm.rank] = step\n" + ending
    )
    job = mpirun(2, sys.executable, "-m", "mpi4py", "job.py", cwd=tmp_path, check=False)
    assert (job.returncode == 0) == (not ending), job.stderr
    folder = os.open(tmp_path / "run.bp", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)  # The launcher may return before a rank it killed is gone.
    os.close(folder)
    assert hs.File(tmp_path / "run.bp").writer_active == bool(ending)
    hs.File(tmp_path / "run.bp", "a")["x"] = np.full(2, 3, "i4")
    assert hs.File(tmp_path / "run.bp")["x"].history[:, 1].tolist() == [0, 1, 2, 3]


def write_unevenly(comm, path):
    """Rank 1 hands its cells to adios2 in several flushes, and rank 0 in one."""
    with hs.File(path, "w", comm=comm) as f:
        f.create_dataset("small", (2, 4), "f8")[comm.rank] = comm.rank + 1
        f.end_step()
        big = f.create_dataset("big", (9_000_004,), "f8")
        big[np.s_[4:] if comm.rank else np.s_[:4]] = 1
        f.flush()


def test_a_restart_by_adios2_keeps_the_earlier_steps(tmp_path, adios2):
    run_function(2, write_unevenly, path := tmp_path / "run.bp")
    adios = adios2.Adios()
    io = adios.declare_io("restart")
    io.set_parameter("AppendAfterSteps", "1")
    with adios2.Stream(io, str(path), "a") as stream:
        stream.write("other", np.full(8, -7.0), [8], [0], [8])
    with hs.File(path) as f:
        assert (sorted(f), len(f.steps)) == (["other", "small"], 2)
        assert f["small"][...].tolist() == [[1] * 4, [2] * 4]
