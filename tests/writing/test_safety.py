"""Nothing is lost: not to a crash, a full disk, a forgotten close or a wrong path."""

import os
import signal

import numpy as np
import pytest

import hyperslab as hs
from support.processes import run_python, start_python


@pytest.mark.parametrize("names", [["notes.txt"], ["data.0"], ["md.idx", "thesis.tex"]])
@pytest.mark.parametrize("mode", ["w", "a"])
def test_a_folder_that_is_no_dataset_is_left_alone(path, names, mode):
    path.mkdir()
    for name in names:
        (path / name).write_text("precious " * 20)
    with pytest.raises(OSError):
        hs.File(path, mode)
    assert {part.name: part.read_text() for part in path.iterdir()} == dict.fromkeys(
        names, "precious " * 20
    )


def test_replacing_a_dataset_keeps_other_files_in_its_folder(bp):
    hs.File(bp, "w")["old"] = 1
    (bp / "notes.txt").write_text("precious")
    hs.File(bp, "w")["new"] = 1
    assert (list(hs.File(bp)), (bp / "notes.txt").read_text()) == (["new"], "precious")


def test_a_file_left_open_is_closed_at_exit_but_not_by_a_child(path):
    run_python(f"""
        import os, sys, hyperslab as hs
        f = hs.File({str(path)!r}, "w")
        f["before"] = 1
        f.flush() if f.format == "hdf5" else f.end_step()
        if os.fork() == 0:
            os._exit(0) if f.format == "hdf5" else sys.exit()
        os.wait()
        assert f.format == "hdf5" or hs.File(f.filename).writer_active
        f["after"] = 2
    """)
    with hs.File(path) as f:
        assert (list(f), f.writer_active) == (["after", "before"], False)
        assert len(f.steps) == (1 if f.format == "hdf5" else 2)


def test_a_killed_writer_leaves_its_finished_steps(bp):
    writer = start_python(f"""
        import itertools, numpy as np, hyperslab as hs
        f = hs.File({str(bp)!r}, "w")
        for step in itertools.count():
            f["x"] = np.full(5000, step)
            f.end_step()
            if step == 2:
                print(flush=True)
    """)
    writer.stdout.readline()
    writer.kill()
    writer.communicate()
    assert writer.returncode == -signal.SIGKILL
    with hs.File(bp, "a") as f:
        count = len(f.steps)
        f["x"] = np.full(5000, count)
    assert count >= 3
    assert hs.File(bp)["x"].history[:, -1].tolist() == list(range(count + 1))


def test_appending_after_a_step_that_was_cut_short(bp, adios2):
    with hs.File(bp, "w") as f:
        for step in range(3):
            f["x"], f[f"only{step}"] = [step], step
            f.end_step()
    os.truncate(bp / "md.idx", (bp / "md.idx").stat().st_size - 5)
    with (bp / "md.idx").open("r+b") as index:  # as a killed writer leaves it
        index.seek(39 if bp.suffix == ".bp5" else 38)
        index.write(b"\1")
    hs.File(bp, "a")["x"] = [7]
    assert hs.File(bp)["x"].history[:, 0].tolist() == [0, 1, 7]
    with adios2.FileReader(str(bp)) as reader:
        assert reader.read("x", step_selection=[0, 3]).ravel().tolist() == [0, 1, 7]


def test_a_full_disk_raises(path):
    output = run_python(f"""
        import errno, os, resource, numpy as np, hyperslab as hs
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        try:
            with hs.File({str(path)!r}, "w") as f:
                f["small"] = [1, 2]
                f.flush() if f.format == "hdf5" else f.end_step()
                f["large"] = np.ones(1 << 20)
        except OSError as error:
            print(errno.errorcode[error.errno])
    """)
    assert output.split() == ["EFBIG"]
    if path.suffix != ".h5":
        hs.File(path, "a")["later"] = 3
        assert [{k: d[...].tolist() for k, d in s.items()} for s in hs.File(path).steps] == [
            {"small": [1, 2]},
            {"later": 3},
        ]


def test_a_disk_that_fills_up_under_small_writes_raises(path):
    """Here the libraries fail in their buffers and destructors, and not in the call."""
    output = run_python(f"""
        import gc, resource, numpy as np, hyperslab as hs
        for limit in (300, 9000):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            try:
                with hs.File({str(path.parent)!r} + f"/{{limit}}{path.suffix}", "w") as f:
                    for step in range(20):
                        f[f"x{{step}}"] = np.arange(300)
                        f.format == "hdf5" or f.end_step()
            except OSError:
                print(limit)
            f = None
            gc.collect()
    """)
    assert output.split() == ["300", "9000"]


@pytest.mark.parametrize(("flush", "most_mib"), [(False, 240), (True, 120)])
def test_a_step_is_held_once_or_after_flush_not_at_all(tmp_path, adios2, flush, most_mib):
    path = tmp_path / "large.bp"
    output = run_python(f"""
        import adios2, numpy as np, hyperslab as hs
        from support.processes import peak_bytes
        before = peak_bytes()
        with hs.File({str(path)!r}, "w") as f:
            dataset = f.create_dataset("d", (200, 1 << 20), "u1")
            for step in range(2):
                for row in [*range(200), 3]:
                    dataset[row] = row + step
                    if {flush}:
                        f.flush()
                assert dataset[:, 5].tolist() == list(range(step, 200 + step))
                f.end_step()
        print(peak_bytes() - before)
    """)
    assert int(output) < most_mib << 20
    assert np.array_equal(hs.File(path)["d"].history[:, :, -1], np.add.outer([0, 1], range(200)))


@pytest.mark.parametrize(("limit_mib", "spills"), [(4, True), (64, False)])
def test_cells_leave_memory_at_a_quarter_of_the_cgroups_limit(bp, monkeypatch, limit_mib, spills):
    """The C++ tests cover the reading of the limit."""
    monkeypatch.setattr(hs._core, "cgroup_memory_bytes", lambda: limit_mib << 20)
    with hs.File(bp, "w") as f:
        f["u"] = np.ones(2 << 20, "u1")
        assert f._store.draft.scratch.has_spilled == spills
    assert hs.File(bp)["u"][:].all()
