"""Time writing through hyperslab beside adios2 and h5py themselves.

Each run makes a new file, into the page cache. Contestants take turns, the best round counts, and
the two files must hold the same values. Files go to HYPERSLAB_BENCH_DIR (default: the temporary
folder).
"""

import argparse
import functools
import itertools
import shutil
import sys
import tempfile
import time
from pathlib import Path

import adios2
import h5py
import numpy as np

import hyperslab as hs
from inputs import BLOCK, EDGE, FOLDER, field

cube = functools.cache(field)
STEPS, VARIABLES, PARTS = 50, 20, 16
ROW = np.arange(64.0)


def tiles():
    for start in itertools.product(range(0, EDGE, BLOCK), repeat=3):
        yield list(start), tuple(slice(at, at + BLOCK) for at in start)


def tiled(io, path, **options):
    with io.File(path, "w") as f:
        dataset = f.create_dataset("E", cube().shape, cube().dtype, **options)
        for _, tile in tiles():
            dataset[tile] = cube()[tile]


def tiled_adios2(path):
    with adios2.Stream(path, "w") as stream:
        for start, tile in tiles():
            block = np.ascontiguousarray(cube()[tile])
            stream.write("E", block, [EDGE] * 3, start, list(block.shape))


def chunked(io, path):
    tiled(io, path, chunks=(BLOCK,) * 3)


def whole(io, path):
    with io.File(path, "w") as f:
        f["E"] = cube()


def whole_adios2(path):
    with adios2.Stream(path, "w") as stream:
        stream.write("E", cube(), [EDGE] * 3, [0] * 3, [EDGE] * 3)


def rows(io, path):
    with io.File(path, "w") as f:
        dataset = f.create_dataset("E", (10_000, len(ROW)), ROW.dtype)
        for row in range(len(dataset)):
            dataset[row] = ROW


def members(io, path):
    with io.File(path, "w") as f:
        f["E"] = ROW
        for member in range(2000):
            f[f"samples/{member}"] = ROW


def steps(io, path):
    with io.File(path, "w") as f:
        names = ["E", *map(str, range(1, VARIABLES))]
        datasets = [f.create_dataset(name, (64 * PARTS,), ROW.dtype) for name in names]
        for _ in range(STEPS):
            for dataset, part in itertools.product(datasets, range(PARTS)):
                dataset[64 * part : 64 * part + 64] = ROW
            f.end_step()


def steps_adios2(path):
    with adios2.Stream(path, "w") as stream:
        names = ["E", *map(str, range(1, VARIABLES))]
        for _ in stream.steps(STEPS):
            for name, part in itertools.product(names, range(PARTS)):
                stream.write(name, ROW, [64 * PARTS], [64 * part], [64])


#: By name: the writer for any module with h5py's interface, and adios2's if it is the peer.
WORKLOADS = {
    "cube-bp": (tiled, tiled_adios2),
    "cube-whole-bp": (whole, whole_adios2),
    "cube-h5": (chunked, None),
    "cube-contiguous-h5": (tiled, None),
    "cube-whole-h5": (whole, None),
    "steps-bp": (steps, steps_adios2),
    "rows-h5": (rows, None),
    "members-h5": (members, None),
}


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def race(name, folder, rounds):
    """The best times of hyperslab and of its peer, in milliseconds."""
    write, with_adios2 = WORKLOADS[name]
    contestants = [functools.partial(write, hs), with_adios2 or functools.partial(write, h5py)]
    path = Path(folder, "file.bp" if with_adios2 else "file.h5")
    best, written = [np.inf, np.inf], []
    cube()
    for turn in range(2 * rounds):
        start = time.perf_counter()
        contestants[turn % 2](str(path))
        best[turn % 2] = min(best[turn % 2], 1e3 * (time.perf_counter() - start))
        if turn < 2:
            with hs.File(path) as f:
                written.append(f["E"].history[-1])
        remove(path)
    if not np.array_equal(*written):
        sys.exit(f"{name}: the two files differ")
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if unknown := set(options.names) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(unknown)}")

    print("| Workload | hyperslab, ms | Peer, ms | Time ratio |")
    print("|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        for name in options.names or WORKLOADS:
            ours, theirs = race(name, folder, options.rounds)
            peer = "adios2" if WORKLOADS[name][1] else "h5py"
            print(
                f"| {name} | {ours:.0f} | {peer} {theirs:.0f} | {ours / theirs:.2f} |", flush=True
            )


if __name__ == "__main__":
    main()
