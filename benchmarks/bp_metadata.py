"""How opening a BP dataset and reading one variable grow with its steps, variables and blocks.

Each size is measured in a process of its own, for its peak memory.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

# Steps, variables, and blocks per variable and step: the usual size, then ten times as many.
SIZES = {
    "steps": [(500, 20, 2), (5000, 20, 2)],
    "variables": [(2, 1000, 1), (2, 10_000, 1)],
    "blocks": [(1, 1, 100_000), (1, 1, 1_000_000)],
}


def write(path, engine, steps, variables, blocks):
    from adios2 import bindings

    adios = bindings.ADIOS()
    io = adios.DeclareIO("metadata")
    io.SetEngine(engine)
    cells = np.ones((1, 2, 2))
    shape, origin, count = [blocks, 2, 2], [0, 0, 0], list(cells.shape)
    defined = [io.DefineVariable(f"g/v{n}", cells, shape, origin, count) for n in range(variables)]
    writer = io.Open(path, bindings.Mode.Write)
    for _ in range(steps):
        writer.BeginStep()
        for variable in defined:
            for block in range(blocks):
                variable.SetSelection([[block, 0, 0], count])
                writer.Put(variable, cells, bindings.Mode.Sync)
        writer.EndStep()
    writer.Close()


def measure(path):
    import hyperslab as hs

    seconds = []
    for _ in range(3):
        start = time.process_time()
        with hs.File(path, threads=1) as f:
            assert f["g/v0"].history[:, -1].all()
        seconds.append(time.process_time() - start)
    peak_kib = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return min(seconds), int(peak_kib) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", nargs="+", default=["BP5", "BP4"])
    parser.add_argument("--grow", nargs="+", default=list(SIZES), choices=SIZES)
    options = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    print("engine   steps variables    blocks    CPU ms  peak MiB")
    for engine in options.engines:
        for size in (size for grown in options.grow for size in SIZES[grown]):
            with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as pool:
                write(f"{folder}/a.bp", engine, *size)
                seconds, peak_mib = pool.submit(measure, f"{folder}/a.bp").result()
            steps, variables, blocks = size
            print(
                f"{engine:6}{steps:8}{variables:10}{blocks:10}{seconds * 1e3:10.1f}{peak_mib:10.0f}"
            )


if __name__ == "__main__":
    main()
