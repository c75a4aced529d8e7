"""`hyperslab run`: scripts that import h5py."""

import subprocess
import sys
import textwrap

import h5py
import numpy as np
import pytest

from support.layouts import write_steps


def run(folder, script, *command):
    (folder / "script.py").write_text(textwrap.dedent(script))
    command = [sys.executable, "-m", "hyperslab", "run", *command]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def test_a_script_reads_bp_and_hdf5_and_keeps_h5pys_other_names(tmp_path):
    write_steps(tmp_path / "a.bp", [{"g/x": np.arange(4)}])
    with h5py.File(tmp_path / "a.h5", "w") as f:
        f["g/x"] = np.arange(5)
    (tmp_path / "beside.py").write_text("from h5py import Dataset, File, Group")
    script = """
        import os, pathlib, sys
        import h5py, h5py.h5t, h5py.version
        from beside import Dataset, File, Group

        assert __name__ == "__main__" and sys.argv[0] == "script.py" and sys.argv[1] == "-v"
        assert h5py.string_dtype().kind == "O" and h5py.h5t.STD_I8LE.get_size() == 1
        for name in sys.argv[2:]:
            assert os.path.isfile(name) and pathlib.Path(name).is_file() and not os.path.isfile(".")
            with File(name, "r") as f:
                assert type(f["g"]) is Group and isinstance(f["g/x"], Dataset)
                print(h5py.is_hdf5(name), f["g/x"][...].sum())
        sys.exit(3)
    """
    result = run(tmp_path, script, "script.py", "-v", "a.bp", "a.h5")
    assert (result.stdout, result.stderr, result.returncode) == ("True 6\nTrue 10\n", "", 3)


def test_a_failure_shows_the_scripts_own_traceback(tmp_path):
    result = run(tmp_path, "raise OSError('no luck')", "-m", "script")
    assert result.returncode == 1
    assert result.stderr.count('File "') == 1
    assert "OSError: no luck" in result.stderr


def test_a_missing_target_is_a_wrong_call(tmp_path):
    for command in (["absent.py"], ["-m", "absent.module"]):
        result = run(tmp_path, "", *command)
        assert result.returncode == 2
        assert command[-1] in result.stderr


def test_the_classes_are_h5pys_wherever_a_library_looks(tmp_path):
    script = """
        import os, pickle
        import h5py, h5py._hl.files
        from h5py._hl.dataset import Dataset
        from h5py._hl import base, group

        assert h5py.__name__ == "h5py" and Dataset is h5py.Dataset is h5py._hl.dataset.Dataset
        assert pickle.loads(pickle.dumps(h5py._hl.files.File)) is h5py.File
        for name in ("a.h5", "a.bp", "a.bp"):
            with h5py.File(name, "w") as f:
                x = f.create_dataset("x", data=[1])
                assert type(x) is Dataset and isinstance(f, group.Group)
                assert isinstance(x, base.HLObject) and isinstance(x.attrs, h5py.AttributeManager)
                assert x.__module__ == type(x).__module__ == "h5py._hl.dataset"
    """
    result = run(tmp_path, script, "script.py")
    assert (result.stderr, result.returncode) == ("", 0)


@pytest.mark.parametrize("first", ["h5py", "hyperslab.h5py", "hyperslab; hyperslab.SoftLink"])
def test_workers_get_the_stand_in_and_other_programs_do_not(tmp_path, first):
    write_steps(tmp_path / "a.bp", [{"x": np.arange(4)}])
    script = f"""
        import multiprocessing, subprocess, sys
        import {first}
        import h5py

        def total(dataset):
            with h5py.File("a.bp") as f:
                return int(f["x"][:].sum() + dataset[3]), type(dataset) is h5py.Dataset

        if __name__ == "__main__":
            for method in ("fork", "spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.apply(total, [h5py.File("a.bp")["x"]]), flush=True)
            code = "import h5py, sys; print('hyperslab' in sys.modules)"
            subprocess.run([sys.executable, "-c", code], check=True)
    """
    result = run(tmp_path, script, "script.py")
    assert (result.stdout, result.stderr) == ("(9, True)\n" * 3 + "False\n", "")
