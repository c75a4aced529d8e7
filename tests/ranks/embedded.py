"""Runs the C++ example on 2 ranks, for ci/embed: ``python tests/ranks/embedded.py PROGRAM``."""

import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.layouts import tiled, write_steps
from support.mpi import mpirun

program = sys.argv[1]
field = np.arange(48.0).reshape(8, 6)
shape, blocks = tiled(field, (4, 3))

with tempfile.TemporaryDirectory() as folder:
    path = write_steps(
        f"{folder}/sim.bp", [{"fields/E": (shape, blocks), "B": (shape, blocks[1:])}]
    )
    np.save(f"{folder}/big-endian.npy", field.astype(">f8"))

    for source in ([path, "fields/E"], [f"{folder}/big-endian.npy", "data"]):
        lines = mpirun(2, program, *source).stdout.splitlines()
        assert {"rank 0 read [0:4, 0:6]", "rank 1 read [4:8, 0:6]"} <= set(lines), lines
        assert f"sum {field.sum():f}, largest {field.max():f}" in lines, lines

    gap = mpirun(2, program, path, "B", check=False)
    assert (gap.returncode, "gap [0:4, 0:3]" in gap.stdout) == (1, True), gap

    with open(f"{path}/data.0", "r+b") as subfile:
        subfile.truncate(field.nbytes - 8)
    short = mpirun(2, program, path, "fields/E", check=False)
    assert (short.returncode, short.stderr.count("rank 1: ")) == (2, 1), short

print("the C++ example works on 2 ranks")
