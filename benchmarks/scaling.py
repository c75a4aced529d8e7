"""Time and memory of a job, and of the same job at ten times the size.

Each size runs in a process of its own. Memory is the growth of its peak resident size.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from pathlib import Path

import numpy as np

import hyperslab as hs
from machine import resident_bytes


def write_steps(path, count):
    import adios2

    with adios2.Stream(path, "w") as stream:
        for _ in stream.steps(count):
            for block in range(8):
                stream.write("v", np.ones(64), [512], [64 * block], [64])


def write_variables(path, count):
    import adios2

    with adios2.Stream(path, "w") as stream:
        for i in range(count):
            stream.write(f"g{i % 100}/v{i}", np.ones(64), [64], [0], [64])


def irregular_boxes(count):
    """A cube, cut again and again at random places, in random order."""
    rng = np.random.default_rng(0)
    lo, hi = np.zeros((1, 3), int), np.full((1, 3), 1 << 20)
    while len(lo) < count:
        cut = rng.permutation(len(lo))[: count - len(lo)]
        lengths = hi[cut] - lo[cut]
        axis = (lengths * rng.uniform(0.3, 1, lengths.shape)).argmax(axis=1)
        at = lo[cut, axis] + (lengths[range(len(cut)), axis] * rng.uniform(0.2, 0.8, len(cut)))
        upper_lo, upper_hi = lo[cut], hi[cut]
        upper_lo[range(len(cut)), axis] = hi[cut, axis] = at.astype(int)
        lo, hi = np.concatenate([lo, upper_lo]), np.concatenate([hi, upper_hi])
    order = rng.permutation(count)
    return lo[order], hi[order] - lo[order]


def check_irregular_blocks(count):
    # The cells of a million such blocks fit on no disk, so this table has only their boxes.
    starts, counts = irregular_boxes(count)
    rows = np.column_stack([starts, counts, np.zeros(count, int)])
    table = hs._core.Table.from_outline("none", "/v", (1 << 20,) * 3, rows)
    return lambda: hs._core.Coverage(table, [(0, 1 << 20, 1)] * 3).missing_cells


def write_blocks(path, count):
    import adios2

    with adios2.Stream(path, "w") as stream:
        for block in np.random.default_rng(0).permutation(count).tolist():
            start = [4 * (block // 100), 4 * (block % 100)]
            stream.write("v", np.ones((4, 4)), [4 * count // 100, 400], start, [4, 4])


def write_samples(path, count):
    os.mkdir(path)
    for i in range(count):
        np.save(f"{path}/{i}.npy", np.ones(64))


def read_variables(path):
    with hs.File(path) as f:
        return [dataset[...] for group in f.values() for dataset in group.values()]


def read_samples(path):
    with hs.Pipeline(batch_size=50, num_threads=2) as pipe:
        pipe.set_outputs(hs.fn.readers.numpy(file_root=path, name="r"))
    return sum(1 for _ in hs.BatchIterator(pipe, ["x"], reader_name="r"))


#: name: (the usual count, the writer, the job)
JOBS = {
    "steps": (1_000, write_steps, lambda path: hs.File(path)["v"].history[...]),
    "variables": (2_000, write_variables, read_variables),
    "blocks": (50_000, write_blocks, lambda path: hs.File(path)["v"][...]),
    "samples": (5_000, write_samples, read_samples),
    "irregular blocks": (100_000, None, None),
}


def measure(name, path, count):
    """The best time in seconds, and the memory in bytes."""
    read = JOBS[name][2]
    job = (lambda: read(path)) if read else check_irregular_blocks(count)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, best = resident_bytes("VmRSS:"), np.inf
    for _ in range(3):
        start = time.perf_counter()
        job()
        best = min(best, time.perf_counter() - start)
    return best, resident_bytes("VmHWM:") - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="JOB", help=f"of: {', '.join(JOBS)}")
    names = parser.parse_args().names or JOBS
    print("| Job | Count | ms | MiB | Ten times: ms | MiB | Time ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in names:
        usual, write, _ = JOBS[name]
        results = []
        for count in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as folder:
                path = f"{folder}/input.bp"
                if write:
                    write(path, count)
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    results.append(pool.apply(measure, (name, path, count)))
        cells = " | ".join(f"{1e3 * seconds:.0f} | {size / 2**20:.0f}" for seconds, size in results)
        print(f"| {name} | {usual:,} | {cells} | {results[1][0] / results[0][0]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
