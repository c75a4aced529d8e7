"""Runs the C++ examples on 2 ranks, for ci/embed: ``python tests/ranks/embedded.py FOLDER``."""

import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import adios2
import h5py
import numpy as np

import hyperslab as hs

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import openpmd_series
from support.layouts import tiled, write_steps
from support.mpi import mpirun

program, read_mesh, write_wave = (
    f"{sys.argv[1]}/{name}" for name in ("read_part", "read_mesh", "write_wave")
)
field = np.arange(48.0).reshape(8, 6)
shape, blocks = tiled(field, (4, 3))

with tempfile.TemporaryDirectory() as folder:
    path = write_steps(
        f"{folder}/sim.bp", [{"fields/E": (shape, blocks), "B": (shape, blocks[1:])}]
    )
    np.save(f"{folder}/big-endian.npy", field.astype(">f8"))

    with h5py.File(f"{folder}/a.h5", "w", libver="latest") as file:
        file.create_dataset("E", data=field, chunks=(1, 1), maxshape=(None, 6), compression="gzip")
        layout = h5py.VirtualLayout(field.shape, "f8")
        layout[:] = h5py.VirtualSource(file["E"])
        file.create_virtual_dataset("virtual", layout)
    others = [("big-endian.npy", "data"), ("a.h5", "E"), ("a.h5", "virtual")]

    for source in [(path, "fields/E"), *((f"{folder}/{file}", name) for file, name in others)]:
        lines = mpirun(2, program, *source).stdout.splitlines()
        assert {"rank 0 read [0:4, 0:6]", "rank 1 read [4:8, 0:6]"} <= set(lines), lines
        assert f"sum {field.sum():f}, largest {field.max():f}" in lines, lines

    gap = mpirun(2, program, path, "B", check=False)
    assert (gap.returncode, "gap [0:4, 0:3]" in gap.stdout) == (1, True), gap

    with open(f"{path}/data.0", "r+b") as subfile:
        subfile.truncate(field.nbytes - 8)
    short = mpirun(2, program, path, "fields/E", check=False)
    assert (short.returncode, short.stderr.count("rank 1: ")) == (2, 1), short


def integrals(*arguments):
    """Rows of the iteration, the time and the integral."""
    lines = mpirun(2, read_mesh, *map(str, arguments)).stdout.splitlines()
    return np.array([line.split()[1::2] for line in lines], float)


def check_series(folder, encoding, suffix):
    path = openpmd_series.write_series(folder / f"{encoding}-{suffix}", encoding, suffix)
    cell_volume = 0.5 * 0.25 * 2.0 * 1e-18
    sums = {
        "E/y": lambda number: 3 * openpmd_series.field(number, "y").sum(),
        "E/z": lambda number: (1.5 + number) * 120,
        "rho": lambda number: openpmd_series.field(number, "r").sum(),
    }
    for name, total in sums.items() if encoding == "file" else list(sums.items())[:1]:
        rows = [(n, n / 4 * 1e-15, total(n) * cell_volume) for n in openpmd_series.NUMBERS]
        np.testing.assert_allclose(integrals(path, name), rows, rtol=1e-6)


def check_following(path, encoding):
    """The reader starts after the first iteration, and waits for the others."""
    series = openpmd_series.create(path, encoding)
    with ThreadPoolExecutor(1) as pool:
        for number in (0, 10, 20):
            iteration = series.write_iterations()[number]
            openpmd_series.add_mesh(iteration, "rho", np.full(4, float(number)))
            iteration.close()
            if number == 0:
                reader = pool.submit(integrals, path, "rho", 20)
            time.sleep(0.4)
        series.close()
        assert reader.result()[:, ::2].tolist() == [[0, 0], [10, 40], [20, 80]], path


def check_restart(path, encoding):
    openpmd_series.write_numbers(path, [0, 10], encoding)
    openpmd_series.write_numbers(path, [10, 20], encoding, "append", plus=1)
    with hs.File(path, series=True) as file:
        expected = [[step.iteration, step["data/meshes/rho"][...].sum()] for step in file.steps]
    assert integrals(path, "rho")[:, ::2].tolist() == expected == [[0, 0], [10, 44], [20, 84]]


with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
    for suffix in ("bp5", "bp4", "h5"):
        for encoding in ("file", "group", *["variable"] * (suffix == "bp5")):
            check_series(Path(folder), encoding, suffix)
    for name, encoding in [("a_%T.h5", "file"), ("b_%06T.bp5", "file"), ("c.bp5", "variable")]:
        check_following(f"{folder}/{name}", encoding)
    for encoding in ("group", "variable"):
        check_restart(f"{folder}/{encoding}.bp5", encoding)
    Path(folder, "run.pmd").write_text("\ufeffa_%T.%E\r\n")
    assert integrals(f"{folder}/run.pmd", "rho")[:, 0].tolist() == [0, 10, 20]

with tempfile.TemporaryDirectory() as folder:
    path = f"{folder}/wave.bp"
    mpirun(2, write_wave, path, "4")
    mpirun(3, write_wave, path, "5", "2")  # A restart on other ranks.
    y, x = np.ogrid[:256, :256]
    with hs.File(path) as file:
        waves = [np.sin(0.05 * x + 0.02 * y - 0.1 * step) for step in range(5)]
        np.testing.assert_allclose(file["fields/u"].history[...], waves, atol=1e-12)
        assert (file["fields/u"].compression, file.writer_active) == ("blosc", False)
        with adios2.FileReader(path) as peer:
            assert peer.read("time", step_selection=[0, 5]).tolist() == [0, 0.5, 1, 1.5, 2]
            assert peer.read_attribute("fields/u/unit") == "m"
            crests = [len(step["crests"].blocks) for step in file.steps]
            assert [*map(len, peer.all_blocks_info("crests"))] == crests == [2, 2, 3, 3, 3]
    with hs.File(path, "a") as file:
        file["time"] = 2.5
    assert hs.File(path)["time"].history[-2:].tolist() == [2, 2.5]

print("the C++ examples work on 2 ranks")
