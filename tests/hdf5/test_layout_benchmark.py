"""The layout benchmark, at a size that times nothing worth knowing."""

import subprocess
import sys
from pathlib import Path

import h5py

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "layouts.py"


def run(folder, *options):
    command = [sys.executable, SCRIPT, folder, "--samples", "5", *options]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_it_fills_the_table_and_resumes(tmp_path):
    first = run(tmp_path, "--layouts", "groups")
    assert first.returncode == 0, first.stderr
    rest = run(tmp_path)
    assert rest.returncode == 0, rest.stderr
    measured = [line for line in rest.stdout.splitlines() if line.endswith("us per sample")]
    assert {line.split()[0] for line in measured} == {"arrays", "datasets"}
    rows = [line.split("|") for line in rest.stdout.splitlines() if line.startswith("| ")][2:]
    assert len(rows) == 3 * 5 * 6
    assert all(row[column].strip().endswith("x)") for row in rows for column in (5, 7))


def test_it_notices_wrong_values(tmp_path):
    one_file = ["--formats", "hdf5", "--layouts", "arrays", "--codecs", "none"]
    run(tmp_path, "--write-only", *one_file)
    with h5py.File(tmp_path / "layouts-5" / "arrays-none.h5", "r+") as file:
        file["raw/label"][3] = 77
    assert "wrong values" in run(tmp_path, *one_file).stderr
