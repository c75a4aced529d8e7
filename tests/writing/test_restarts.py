"""Killed writers, full disks, power cuts, and starting again from an earlier step."""

import os
import random
import re
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

import hyperslab as hs
from support.processes import run_python, start_python

RUN = """
    import itertools, numpy as np, hyperslab as hs
    f = hs.File("a.bp", "a")
    for step in itertools.count(len(f.steps)):
        f.create_dataset("x", data=np.arange(30_000) + step, compression="lz4")
        f[f"only{step}"] = f.attrs["step"] = step
        f.end_step()
        print(step, flush=True)
"""


def assert_whole(path, at_least):
    with hs.File(path) as f:
        assert (len(f.steps) >= at_least, f.damage) == (True, None)
        for number, step in enumerate(f.steps):
            assert (
                step["x"][-1] - 29_999 == step[f"only{number}"][()] == step.attrs["step"] == number
            )


def test_a_writer_killed_at_random_moments_loses_no_finished_step(tmp_path):
    rng = random.Random(0)
    for _ in range(6):
        writer = start_python(RUN, tmp_path)
        first = writer.stdout.readline()
        time.sleep(rng.random() / 50)
        writer.kill()
        finished = (first + writer.stdout.read()).split()
        writer.communicate()
        assert_whole(tmp_path / "a.bp", int(finished[-1]) + 1)


def test_a_disk_that_is_full_at_any_byte_loses_no_finished_step(tmp_path):
    """Each limit hits another file, or another place in it."""
    run_python(
        """
        import os, resource, numpy as np, hyperslab as hs
        failures = 0
        for size in (1, 200):
            with hs.File(f"{size}.bp", "w") as f:
                for step in range(60):
                    f["x"], f[f"only{step}"] = np.full(size, step), step
                    sizes = sorted(part.stat().st_size for part in os.scandir(f.filename))
                    limit = sizes[step % len(sizes)] + step % 7 * 9
                    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
                    try:
                        f.end_step()
                    except OSError:
                        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
                        failures += 1
                        assert len(hs.File(f.filename).steps) == step
                        f.end_step()
            assert hs.File(f"{size}.bp")["x"].history[:, -1].tolist() == list(range(60))
        assert failures > 100
        """,
        tmp_path,
    )


def write_counting(path, steps, mode="w", **options):
    with hs.File(path, mode, **options) as f:
        for step in steps:
            f["x"], f[f"only{step}"], f.attrs["last"] = np.full(1000, step), step, step
            f.end_step()


def test_a_restart_cuts_steps_off(bp, adios2):
    write_counting(bp, range(5))
    with hs.File(bp, "a", keep_steps=2) as f:
        assert (list(f), f.attrs["last"], f["x"][0]) == (["only0", "only1", "x"], 1, 1)
    assert (len(hs.File(bp).steps), hs.File(bp).writer_active) == (2, False)
    write_counting(bp, [7], "a", keep_steps=2)
    assert hs.File(bp)["x"].history[:, 0].tolist() == [0, 1, 7]
    with adios2.FileReader(str(bp)) as reader:
        assert reader.read("x", step_selection=[0, 3])[::1000].tolist() == [0, 1, 7]
    if bp.suffix == ".bp5":
        assert (bp / "data.0").stat().st_size == 3 * 8000
    write_counting(bp, [9], "a", keep_steps=0)
    assert list(hs.File(bp)) == ["only9", "x"]


def test_a_restart_goes_back_to_before_damage(bp):
    write_counting(bp, range(4))
    os.truncate(bp / "md.0", (bp / "md.0").stat().st_size - 10)
    for kept in (None, 4):
        with pytest.raises(hs.CorruptFileError, match="keep_steps is at most 3"):
            hs.File(bp, "a", keep_steps=kept)
    write_counting(bp, [8], "a", keep_steps=3)
    assert hs.File(bp)["x"].history[:, 0].tolist() == [0, 1, 2, 8]


@pytest.mark.parametrize(
    ("name", "mode", "options", "error"),
    [
        ("a.bp", "a", {"keep_steps": 3}, ValueError),
        ("a.bp", "a", {"keep_steps": -1}, ValueError),
        ("a.bp", "w", {"keep_steps": 1}, ValueError),
        ("a.bp", "w", {"subfiles": 0}, ValueError),
        ("a.bp", "r", {"sync": True}, ValueError),
        ("missing.bp", "a", {"keep_steps": 1}, FileNotFoundError),
        ("a.h5", "a", {"keep_steps": 0}, hs.UnsupportedError),
        ("a.h5", "w", {"subfiles": 2}, hs.UnsupportedError),
    ],
)
def test_a_wrong_option_changes_nothing(tmp_path, name, mode, options, error):
    write_counting(tmp_path / "a.bp", range(2))
    before = {path: path.is_dir() or path.read_bytes() for path in tmp_path.rglob("*")}
    with pytest.raises(error):
        hs.File(tmp_path / name, mode, **options)
    assert {path: path.is_dir() or path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_what_a_killed_rank_of_the_first_release_left_is_removed(tmp_path):
    write_counting(tmp_path / "a.bp", range(2))
    (tmp_path / "a.bp" / ".writer-1").mkdir()
    (tmp_path / "a.bp" / ".writer-1" / "md.0").touch()
    write_counting(tmp_path / "a.bp", [2], "a")
    assert sorted(os.listdir(tmp_path / "a.bp")) == ["data.0", "md.0", "md.idx", "mmd.0"]


def system_calls(folder, script):
    """The writes to files and the syncs, as pairs of "write" or "sync" and a name."""
    if shutil.which("strace") is None:
        pytest.skip("needs strace")
    log, traced = folder / "log", "trace=pwrite64,write,fsync,fdatasync"
    command = ["strace", "-f", "-y", "-o", log, "-e", traced, sys.executable, "-c", script]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if "ptrace" in done.stderr.lower():
        pytest.skip("tracing is not allowed here")
    assert done.returncode == 0, done.stderr
    calls = re.findall(rf"(write|sync)(?:64)?\(\d+<{folder}([^>]*)>", log.read_text())
    return [(call, name or "/") for call, name in calls]


@pytest.mark.parametrize("sync", [False, True])
def test_the_index_names_only_what_has_reached_the_disk(tmp_path, sync):
    script = f"""import hyperslab as hs
f = hs.File("a.bp", "w", sync={sync})
for step in range(3):
    f[f"x{{step}}"] = range(9)
    f.end_step()
    open("finished", "wb", 0).write(b".")
"""
    unsynced, order = {"/", "/a.bp"}, []
    for call, name in system_calls(tmp_path, script):
        if call == "sync":
            unsynced.discard(name)
            continue
        order.append(os.path.basename(name))
        if name.endswith(("md.idx", "finished")):
            assert (not unsynced) == sync
        unsynced |= {name} - {"/finished"}
    assert order == ["data.0", "mmd.0", "md.0", "md.idx", "finished"] * 3 + ["md.idx"]


@pytest.mark.parametrize("name", ["a.h5", "a.bp4"])
def test_the_other_formats_are_synced_too(tmp_path, adios2, name):
    script = f"""import hyperslab as hs
f = hs.File("{name}", "w", sync=True)
f["x"] = range(9)
f.flush() if f.format == "hdf5" else f.end_step()
open("finished", "wb", 0).write(b".")
"""
    calls = system_calls(tmp_path, script)
    last_calls = {name: call for call, name in calls[: calls.index(("write", "/finished"))]}
    assert set(last_calls.values()) == {"sync"}
    assert "/" in last_calls
