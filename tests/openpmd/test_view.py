"""openPMD in BP looks as it does in HDF5, and the tools for HDF5 take it."""

import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.openpmd_series import NUMBERS


def contents(root):
    """All that a reader can tell apart, the classes of values included."""

    def described(value):
        return type(value), value.dtype.type, value.dtype, value.shape, value.tolist()

    found = {}

    def add(name, item):
        is_dataset = isinstance(item, h5py.Dataset | hs.Dataset)
        found[name] = described(item[...]) if is_dataset else list(item)
        found.update({(name, key): described(value) for key, value in item.attrs.items()})

    add("", root)
    root.visititems(add)
    return found


@pytest.mark.parametrize("suffix", ["bp4", "bp5"])
@pytest.mark.parametrize("encoding", ["file", "group"])
def test_bp_equals_hdf5(written_series, encoding, suffix):
    paths = [written_series(encoding, each).replace("%T", "50") for each in ("h5", suffix)]
    with h5py.File(paths[0]) as expected, hs.File(paths[1]) as f:
        assert contents(f) == contents(expected)


@pytest.mark.parametrize("suffix", ["bp4", "bp5"])
def test_each_step_of_a_variable_based_series_equals_its_iteration(written_series, suffix):
    path = written_series("variable", suffix)
    with h5py.File(written_series("group", "h5")) as groups, hs.File(path) as f:
        for number, step in zip(NUMBERS, f.steps, strict=True):
            found = contents(step["data"])
            assert found.pop(("", "snapshot"))[-1] in (number, [number])
            assert found == contents(groups[f"data/{number}"])


def test_a_step_of_a_group_based_series_holds_one_iteration(written_series):
    with hs.File(written_series("group", "bp5")) as f:
        assert [list(step["data"]) for step in f.steps] == [[str(n)] for n in NUMBERS]


@pytest.mark.parametrize("suffix", ["bp4", "bp5"])
def test_records_vanish_and_axes_stay_arrays(tmp_path, suffix):
    io = pytest.importorskip("openpmd_api")
    path = str(tmp_path / f"line.{suffix}")
    series = io.Series(path, io.Access.create, '{"iteration_encoding": "variable_based"}')
    for number, names in enumerate([("stored", "constant"), ("later",)]):
        iteration = series.write_iterations()[number]
        for name in names:
            mesh = iteration.meshes[name]
            mesh.reset_dataset(io.Dataset(np.dtype("f8"), [3]))
            mesh.make_constant(1.0) if name == "constant" else mesh.store_chunk(np.ones(3))
        iteration.close()
    series.close()
    with hs.File(path) as f:
        assert [list(s["data/meshes"]) for s in f.steps] == [["constant", "stored"], ["later"]]
        assert "data/meshes/constant" not in f.steps[1]
        attributes = f["data/meshes/constant"].attrs
        for name in ("shape", "position", "gridSpacing", "gridGlobalOffset", "axisLabels"):
            assert attributes[name].shape == (1,)


@pytest.mark.parametrize("name", ["s_%T.bp4", "s_%T.bp5", "s.bp5"])
def test_an_empty_iteration_and_odd_attributes(tmp_path, name):
    io = pytest.importorskip("openpmd_api")
    paths = [str(tmp_path / name), str((tmp_path / name).with_suffix(".h5"))]
    for path in paths:
        series = io.Series(path, io.Access.create)
        series.date = "today"
        for key, value in {"none": "", "one": ["a"], "blanks": ["", ""], "z": 1j, "n": 3}.items():
            series.set_attribute(key, value)
        series.iterations[0].meshes["empty"]["x"].make_empty(np.dtype("f8"), 1)
        series.iterations[0].close()
        series.iterations[1].close()
        series.close()
    for number in "01":
        bp, hdf5 = (path.replace("%T", number) for path in paths)
        with hs.File(bp) as f, h5py.File(hdf5) as expected:
            assert list(f[f"data/{number}"]) == ["meshes"]
            assert contents(f) == contents(expected)


def validate(path):
    pytest.importorskip("openpmd_validator")
    command = ["-m", "hyperslab", "run", "-m", "openpmd_validator.check_h5", "-i", str(path)]
    return subprocess.run([sys.executable, *command], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("encoding", "suffix"), [("file", "bp4"), ("file", "bp5"), ("group", "bp5")]
)
def test_the_validator_accepts(written_series, encoding, suffix):
    result = validate(written_series(encoding, suffix).replace("%T", "100"))
    assert "Result: 0 Errors" in result.stdout, result.stdout + result.stderr
    assert result.returncode == 0


def test_the_validator_catches_a_removed_attribute(written_series, tmp_path):
    path = Path(
        shutil.copytree(written_series("file", "bp5").replace("%T", "0"), tmp_path / "s.bp")
    )
    records = path / "md.0"
    records.write_bytes(records.read_bytes().replace(b"/E/gridSpacing", b"/E/gridSpaXing"))
    result = validate(path)
    assert "Attribute gridSpacing (required) does NOT exist" in result.stdout
    assert result.returncode != 0
