"""Time writing through hyperslab beside adios2, openPMD-api and h5py.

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
from inputs import BLOCK, EDGE, FOLDER, field, write_blosc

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


def gzipped(io, path):
    with io.File(path, "w") as f:
        options = {"chunks": (BLOCK,) * 3, "compression": "gzip", "compression_opts": 1}
        f.create_dataset("E", data=cube(), shuffle=True, **options)


def zstd(io, path):
    tiled(io, path, compression="zstd", compression_opts=1)


def zstd_openpmd(path):
    write_blosc(path, cube())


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


#: By name: the writer for any module with h5py's interface, and the peer's if that is not h5py.
WORKLOADS = {
    "cube-bp": (tiled, "adios2", tiled_adios2),
    "cube-whole-bp": (whole, "adios2", whole_adios2),
    "cube-zstd-bp": (zstd, "openPMD-api", zstd_openpmd),
    "steps-bp": (steps, "adios2", steps_adios2),
    "cube-gzip-h5": (gzipped, "h5py", None),
    "cube-h5": (chunked, "h5py", None),
    "cube-contiguous-h5": (tiled, "h5py", None),
    "cube-whole-h5": (whole, "h5py", None),
    "rows-h5": (rows, "h5py", None),
    "members-h5": (members, "h5py", None),
}


def size_of(path):
    return sum(part.stat().st_size for part in (path.iterdir() if path.is_dir() else [path]))


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def race(name, folder, rounds):
    """The best times of hyperslab and of its peer in milliseconds, and the ratio of their sizes."""
    write, _, peer = WORKLOADS[name]
    contestants = [functools.partial(write, hs), peer or functools.partial(write, h5py)]
    path = Path(folder, "file.bp" if peer else "file.h5")
    best, written, sizes = [np.inf, np.inf], [], []
    cube()
    for turn in range(2 * rounds):
        start = time.perf_counter()
        contestants[turn % 2](str(path))
        best[turn % 2] = min(best[turn % 2], 1e3 * (time.perf_counter() - start))
        if turn < 2:
            with hs.File(path) as f:
                written.append(f["E" if "E" in f else "data/0/meshes/E/x"].history[-1])
            sizes.append(size_of(path))
        remove(path)
    if not np.array_equal(*written):
        sys.exit(f"{name}: the two files differ")
    return *best, sizes[0] / sizes[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if unknown := set(options.names) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(unknown)}")

    print("| Workload | hyperslab, ms | Peer, ms | Speed-up | Size ratio |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        for name in options.names or WORKLOADS:
            ours, theirs, size = race(name, folder, options.rounds)
            times = f"{ours:.0f} | {WORKLOADS[name][1]} {theirs:.0f} | {theirs / ours:.2f}"
            print(f"| {name} | {times} | {size:.2f} |", flush=True)


if __name__ == "__main__":
    main()
