"""`hyperslab demo`: find a misplaced block in a small BP dataset, and reduce the sound part.

The dataset beside this file comes from examples/write_misplaced_block.py.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np

import hyperslab as hs
from hyperslab._ranks import launch

SAMPLE = Path(__file__).with_name("sample.bp")


def main() -> int:
    comm = launch.launched_world()
    with hs.File(SAMPLE, comm=comm) as f:
        field = f["fields/E"]
        coverage = field.coverage()
        faults = [*coverage.gaps, *(overlap.box for overlap in coverage.overlaps)]
        sound = np.s_[: min(box.start[0] for box in faults)]

        part = field.distribute(sound)
        share = f"{part.box}, sum {part.data.sum(dtype=float):.3f}"
        shares = [share] if comm is None else comm.gather(share)
        stats = field.stats(sound)
        if comm is None or comm.rank == 0:
            _explain(field, coverage)
            print(f"\nThe first {sound.stop} rows are sound. Each rank reads its part of them:")
            for rank, line in enumerate(shares):
                print(f"  rank {rank}: {line}")
            print(
                f"Over all ranks: {stats.count} cells, sum {stats.sum:.3f}, "
                f"mean {stats.mean:.3f}, from {stats.min:.3f} to {stats.max:.3f}"
            )
    return 0


def _explain(field: hs.Dataset, coverage: hs.Coverage) -> None:
    writers = {block.writer for block in field.blocks}
    print(
        f"{field.name} is {field.dtype} of shape {field.shape}, written as {len(field.blocks)} "
        f"blocks by {len(writers)} ranks.\nOne of them misplaced a block "
        "(. written once, a blank never, # twice):\n"
    )
    for row in coverage.mask()[::4, ::2]:
        print("  |" + "".join(" .#"[writes] for writes in row) + "|")
    try:
        field[...]
    except hs.CoverageError as error:
        print("\nSo reading all of it raises CoverageError:\n")
        print(str(error).replace(field.file.filename, SAMPLE.name))
