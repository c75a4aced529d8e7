"""A writer against other writers, readers, its own forks and a kill. What it flushed is found."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import time

import h5py
import numpy as np
import pytest

import hyperslab as hs
from hyperslab._cli import main
from support.mpi import launch, run_script
from support.processes import finish, start_python

#: It runs each order that appears in its folder, on all ranks, and leaves the outcome there.
WRITER = """
import itertools, os, sys, time, traceback, numpy as np, hyperslab as hs
from pathlib import Path
comm, rank, size = None, 0, int(sys.argv[2])
if size > 1:
    from mpi4py.MPI import COMM_WORLD as comm
    rank = comm.rank

def write(number):
    rows = f.create_dataset(f"d{number}", (size, 1000), "i4")
    rows[rank] = number + rank + 1

def store():
    f.flush() if f.format == "hdf5" else f.end_step()

def fork(body):
    if (child := os.fork()) == 0:
        try:
            exec(body)
        except Exception:
            traceback.print_exc()
            os._exit(1)
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0

with hs.File(sys.argv[1], "w", comm=comm) as f:
    for number in itertools.count():
        while not Path(f"order{number}").exists():
            time.sleep(0.005)
        order, outcome = Path(f"order{number}").read_text(), "ok"
        if order == "leave":
            break
        try:
            exec(order)
        except Exception as error:
            outcome = f"{type(error).__name__}: {error}"
        Path(f"new{rank}").write_text(f"{os.getpid()} {outcome}")
        Path(f"new{rank}").rename(f"outcome{number}.{rank}")
"""


class Writer:
    def __init__(self, path, ranks, job):
        self.path, self.ranks, self._job = path, ranks, job
        self._orders = 0

    def _send(self, order):
        (self.path.parent / "new").write_text(order)
        (self.path.parent / "new").rename(self.path.parent / f"order{self._orders}")
        self._orders += 1

    def attempt(self, order):
        """The outcome on each rank."""
        places = [self.path.parent / f"outcome{self._orders}.{rank}" for rank in range(self.ranks)]
        self._send(order)
        deadline = time.monotonic() + 100
        while not all(place.exists() for place in places):
            assert self._job.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.005)
        told = [place.read_text().split(" ", 1) for place in places]
        self._processes = [int(process) for process, _ in told]
        return [outcome for _, outcome in told]

    def do(self, order):
        assert self.attempt(order) == ["ok"] * self.ranks

    def leave(self):
        self._send("leave")
        assert self._job.wait(100) == 0

    def kill(self):
        processes = [os.pidfd_open(process) for process in self._processes]
        for process in processes:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(process, signal.SIGKILL)
        for process in processes:
            assert select.select([process], [], [], 100)[0]
            os.close(process)

    def assert_stored(self, *numbers):
        with hs.File(self.path, on_gap="raise") as file:
            assert sorted(file) == [f"d{number}" for number in numbers]
            for number in numbers:
                rows = np.arange(self.ranks)[:, None] + np.full(1000, number + 1)
                np.testing.assert_array_equal(file[f"d{number}"][...], rows)

    def bytes(self):
        parts = sorted(self.path.rglob("*")) if self.path.is_dir() else [self.path]
        return {part: part.read_bytes() for part in parts if part.is_file()}


ALONE = [(suffix, 1) for suffix in ("h5", "bp5", "bp4")]
TOGETHER = [pytest.param((suffix, 2), marks=pytest.mark.mpi) for suffix in ("h5", "bp5")]


@pytest.fixture(params=ALONE + TOGETHER, ids=str)
def writer(request, tmp_path):
    suffix, ranks = request.param
    if suffix != "h5":
        pytest.importorskip("adios2")
    path = tmp_path / f"run.{suffix}"
    command = [sys.executable, "-c", WRITER, str(path), str(ranks)]
    with contextlib.ExitStack() as stack:
        if ranks > 1:
            job = stack.enter_context(launch(ranks, *command, cwd=tmp_path))
        else:
            job = stack.enter_context(subprocess.Popen(command, cwd=tmp_path))
            stack.callback(job.kill)
        yield Writer(path, ranks, job)


def assert_others_are_refused(writer, capsys):
    path, before = writer.path, writer.bytes()
    alias = path.with_name(f"alias{path.suffix}")
    alias.is_symlink() or alias.symlink_to(path)
    for name in (path, alias):
        for mode in ("w", "a", "r+") if path.suffix == ".h5" else ("w", "a"):
            with pytest.raises(BlockingIOError, match=name.name):
                hs.File(name, mode)
        with pytest.raises(FileExistsError):
            hs.File(name, "x")
    for format in ("hdf5", "bp5", "bp4"):
        with pytest.raises(OSError, match=path.name):
            hs.File(path, "w", format=format)
    with pytest.raises(OSError, match=path.name):
        hs.File(path, "w", locking=False)

    np.save(source := path.with_name("source.npy"), np.arange(3))
    for words in (["convert", "-f", source, path], ["dump", source, "-f", "-o", path]):
        assert main([str(word) for word in words]) == 2
        assert path.name in capsys.readouterr().err
    assert writer.bytes() == before


def test_another_writer_is_refused_the_whole_time(writer, capsys):
    for order in ("pass", "write(0)", "store()", "write(1)", "store()", "write(2)"):
        writer.do(order)
        assert_others_are_refused(writer, capsys)
    writer.leave()
    writer.assert_stored(0, 1, 2)
    hs.File(writer.path, "a").close()


@pytest.mark.mpi
def test_another_job_is_refused_on_all_its_ranks(writer, tmp_path):
    writer.do("write(0); store()")
    before = writer.bytes()
    (tmp_path / "rival.py").write_text(
        "import sys, pytest, hyperslab as hs; from mpi4py.MPI import COMM_WORLD as comm\n"
        "for mode in 'wa':\n"
        "    with pytest.raises((BlockingIOError, hs.UnsupportedError), match='run'):\n"
        "        hs.File(sys.argv[1], mode, comm=comm)\n"
    )
    run_script(2, tmp_path / "rival.py", writer.path)
    assert writer.bytes() == before
    writer.do("write(1)")
    writer.leave()
    writer.assert_stored(0, 1)


def test_a_second_writer_in_the_same_process_is_refused(writer):
    writer.do("write(0); store()")
    for outcome in writer.attempt("hs.File(f.filename, 'w', comm=comm)"):
        assert outcome.startswith(("BlockingIOError", "OSError"))
    writer.do("write(1)")
    writer.leave()
    writer.assert_stored(0, 1)


def test_a_reader_costs_no_data(writer):
    writer.do("write(0); store(); write(1)")
    if writer.path.suffix != ".h5":
        with hs.File(writer.path) as reader:
            writer.do("store()")
            assert (list(reader), reader["d0"][0, 0]) == (["d0"], 1)
    elif writer.ranks == 1:
        with pytest.raises(BlockingIOError):
            h5py.File(writer.path)
    else:
        with h5py.File(writer.path):
            for order in ("store()", "f.close()"):
                assert all("BlockingIOError" in outcome for outcome in writer.attempt(order))
    writer.do("write(2)")
    writer.leave()
    writer.assert_stored(0, 1, 2)


CHILD = """
assert f["d1"][rank, 0] == 2 + rank
for change in ("write(9)", "f['d1'][0] = 9", "f.attrs['a'] = 9", "del f['d1']", "store()"):
    with raises(RuntimeError, match="forked"):
        exec(change)
with raises(OSError):
    hs.File(f.filename, "w")
"""


def test_a_forked_child_leaves_the_file_alone(writer, capsys):
    writer.do("from pytest import raises; write(0); store(); write(1)")
    # A child of a rank must not finalise MPI, which a normal exit would do.
    ending = "\nos._exit(0)" if writer.ranks > 1 else ""
    for body in (CHILD, "f.close()"):
        writer.do(f"fork({body + ending!r})")
    assert_others_are_refused(writer, capsys)
    writer.do("store(); write(2)")
    writer.leave()
    writer.assert_stored(0, 1, 2)
    assert not hs.File(writer.path).writer_active


def test_a_kill_leaves_all_that_was_flushed(writer):
    writer.do("write(0); store(); write(1); store()")
    if writer.ranks > 1 or writer.path.suffix != ".h5":  # else HDF5 has it, and promises nothing
        writer.do("write(2)")
    writer.kill()
    writer.assert_stored(0, 1)
    with hs.File(writer.path, "a") as file:
        file["d3"] = np.arange(writer.ranks)[:, None] + np.full(1000, 4)
    writer.assert_stored(0, 1, 3)


def test_a_child_that_outlives_a_killed_writer_holds_no_lock(path):
    process = start_python(f"""
        import os, signal, sys, hyperslab as hs
        f = hs.File({str(path)!r}, "w")
        f["x"] = 1
        f.flush() if f.format == "hdf5" else f.end_step()
        parent = os.getpid()
        if os.fork() == 0:
            os.kill(parent, signal.SIGKILL)
            print(os.getpid(), flush=True)
        signal.pause()
    """)
    child = int(process.stdout.readline())
    try:
        process.wait(100)
        with hs.File(path, "a") as file:
            assert file["x"][()] == 1
    finally:
        os.kill(child, signal.SIGKILL)
        process.communicate()


def test_a_child_that_exits_later_writes_nothing(path):
    process = start_python(f"""
        import os, sys, numpy as np, hyperslab as hs
        readable, writable = os.pipe()
        with hs.File({str(path)!r}, "w") as f:
            f.create_dataset("x", data=np.zeros(5000), chunks=(100,))
            f.flush() if f.format == "hdf5" else f.end_step()
            if os.fork() == 0:
                os.read(readable, 1)
                sys.exit()
            f["x"][:] = 1
            for number in range(100):
                f[f"g/{{number}}"] = number
        os.write(writable, b"!")
        assert os.wait()[1] == 0
    """)
    finish(process)
    with hs.File(path, step=-1) as file:
        assert (file["x"][:].sum(), len(file["g"]), file.writer_active) == (5000, 100, False)


def test_a_disk_that_has_room_again_gets_the_cells(writer):
    limit = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({}, r.RLIM_INFINITY))"
    if writer.path.suffix == ".h5" and writer.ranks == 1:
        pytest.skip("HDF5 itself has the cells")
    writer.do("write(0); store(); write(1)")
    writer.do(limit.format(3000))
    for order in ("store()", "f.close()"):
        assert all(outcome.startswith("OSError") for outcome in writer.attempt(order))
    writer.do(limit.format("r.RLIM_INFINITY"))
    writer.do("store(); write(2)")
    writer.leave()
    writer.assert_stored(0, 1, 2)
