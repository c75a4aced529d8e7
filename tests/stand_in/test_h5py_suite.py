"""The scores of docs/from-h5py.md do not fall."""

import json
import os
import re
import subprocess
import sys

from support.processes import TESTS


def results(kind, folder):
    settings = {"PYTHONPATH": str(TESTS), "TMPDIR": str(folder)}
    settings |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-m", "support.h5py_suite", kind, str(folder)]
    subprocess.run(command, cwd=folder, env=os.environ | settings, check=True, capture_output=True)
    return json.loads((folder / f"{kind}.json").read_text())


def test_scores(tmp_path):
    page = (TESTS.parent / "docs" / "from-h5py.md").read_text()
    counted = [
        test for test, (why, opened) in results("h5py", tmp_path).items() if opened and not why
    ]
    for kind in ("hdf5", "bp"):
        stated = int(re.search(rf"^\| {kind.upper()} \| (\d+) of", page, re.MULTILINE)[1])
        found = results(kind, tmp_path)
        failures = [f"{test}: {found[test][0]}" for test in counted if found[test][0]]
        assert len(counted) - len(failures) >= stated, "\n".join(failures)
