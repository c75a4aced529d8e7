import json
from typing import NamedTuple

import h5py
import numpy as np
import pytest

from hyperslab._cli import main
from support.layouts import tiled, write_steps


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)

    def is_refusal(self, words):
        """One line that has the words, and no output."""
        lines = self.err.splitlines()
        return (self.status, self.out, len(lines)) == (2, "", 1) and words in lines[0]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in the test's folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HYPERSLAB_TRACEBACK", raising=False)

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as exit:
            status = exit.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def cube():
    return np.arange(6 * 8 * 10, dtype="f4").reshape(6, 8, 10)


@pytest.fixture(scope="session")
def sim(tmp_path_factory, cube):
    """Three steps of cube + step. The last lacks the block at [3:6, 4:8, 0:5]."""
    steps = []
    for step in range(3):
        shape, blocks = tiled(cube + step, (3, 4, 5))
        kept = [block for block in blocks if step < 2 or block[0] != (3, 4, 0)]
        parts = None, [(None, np.arange(3.0) + step), (None, np.arange(5.0))]
        steps.append({"fields/E": (shape, kept), "time": np.float64(step / 2), "parts": parts})
    attributes = {"fields/E/unit": "V/m", "author": "nobody"}
    return write_steps(tmp_path_factory.mktemp("sim") / "sim.bp", steps, attributes=attributes)


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """Names and values that a browser, a terminal, matplotlib or a spreadsheet would interpret."""
    path = tmp_path_factory.mktemp("hostile") / "<i>.h5"
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset(
            "<img src=x onerror=alert(1)>\x1b[2J$\\frac$", (4, 4), "f4", chunks=(2, 2)
        )
        dataset[:2] = 1
        dataset.attrs["<b>\x1b[31m"] = "<script>alert(2)</script>\x1b]0;title\x07\nnext"
        file["words"] = [b"=1+1", b"@SUM(A1)", b"-2", b"a,b", b"<u>\x1b[1m"]
        file[b"caf\xe9"] = [1, 2]
    return path
