"""Several ranks: scaling, a comparison with ADIOS2, memory, writing, and the planner.

    python benchmarks/ranks.py [NAME ...] [--adios2-env DIR]

`halo` compares with an MPI build of ADIOS2 if DIR holds one, such as conda-forge's:

    micromamba create -p DIR -c conda-forge "adios2=*=mpi_mpich*" mpi4py
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import inputs
from machine import resident_bytes

MIB = 1 << 20


def job(ranks, worker, *arguments, environment=sys.prefix):
    """What ``worker(comm, *arguments)`` returns on each rank, with one thread each."""
    programs = Path(environment, "bin")
    call = json.dumps([worker.__name__, *arguments])
    command = [programs / "mpirun", "-n", str(ranks), programs / "python", "-m", "mpi4py"]
    settings = os.environ | {"HYPERSLAB_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output([*command, __file__, "--worker", call], env=settings)
    return json.loads(output)


def timed(comm, work, repeats):
    """The slowest rank's median seconds, after a run that fills the caches, and the result."""
    seconds = []
    for _ in range(repeats + 1):
        result = None
        comm.Barrier()
        started = time.perf_counter()
        result = work()
        seconds.append(max(comm.allgather(time.perf_counter() - started)))
    return statistics.median(seconds[1:]), result


def checksum(array):
    return int(array.view("u4").sum(dtype="u8"))


def with_hyperslab(comm, path, name, halo, repeats):
    import hyperslab as hs

    def read():
        with hs.File(path, comm=comm) as f:
            return f[name].distribute(halo=halo)

    seconds, part = timed(comm, read, repeats)
    return {
        "seconds": seconds,
        "start": [at - before for at, (before, _) in zip(part.box.start, part.halo, strict=True)],
        "count": part.data.shape,
        "part_bytes": part.data.nbytes,
        "peak_bytes": resident_bytes(),
        "checksum": checksum(part.data),
    }


def with_adios2(comm, path, name, parts, repeats):
    import adios2

    def read():
        with adios2.FileReader(path, comm) as f:
            return f.read(name, parts[comm.rank]["start"], parts[comm.rank]["count"])

    seconds, data = timed(comm, read, repeats)
    return {"seconds": seconds, "checksum": checksum(data)}


def analyse(comm, path, name, question, repeats):
    import hyperslab as hs

    def ask():
        with hs.File(path, comm=comm) as f:
            if question == "projection":
                return f[name].reduce("mean", axis=0)
            table = hs.Columns({"E": f[name]}).assign(w=lambda c: c["E"] ** 2)
            return table.histogram("E", 100, (-2, 2), weights="w")[0]

    seconds, result = timed(comm, ask, repeats)
    return {"seconds": seconds, "sum": float(result.sum()), "peak_bytes": resident_bytes()}


def write_gzip(comm, folder, repeats):
    import hyperslab as hs

    cube = inputs.field()
    rows = slice(*(len(cube) * rank // comm.size for rank in (comm.rank, comm.rank + 1)))
    options = {"chunks": (inputs.BLOCK,) * 3, "compression": "gzip", "shuffle": True}

    paths = (f"{folder}/{comm.size}-{run}.h5" for run in range(repeats + 1))

    def write():
        with hs.File(path := next(paths), "x", comm=comm) as f:
            f.create_dataset("E", cube.shape, cube.dtype, **options)[rows] = cube[rows]
        return path

    seconds, path = timed(comm, write, repeats)
    with hs.File(path) as f:
        assert np.array_equal(f["E"][...], cube)
    return seconds


def writing(options):
    with tempfile.TemporaryDirectory(dir=inputs.FOLDER) as folder:
        alone, shared = (job(n, write_gzip, folder, options.repeats)[0] for n in (1, 2))
    print(f"gzip cube: 1 rank {alone:.2f} s, 2 ranks {shared:.2f} s: {alone / shared:.2f} times")


def scaling(options):
    source = inputs.cube_blosc_bp(), "data/0/meshes/E/x"
    one, two = (job(ranks, with_hyperslab, *source, 0, options.repeats) for ranks in (1, 2))
    assert one[0]["checksum"] == two[0]["checksum"] + two[1]["checksum"]
    alone, shared = one[0]["seconds"], two[0]["seconds"]
    print(f"Blosc cube: 1 rank {alone:.3f} s, 2 ranks {shared:.3f} s: {alone / shared:.2f} times")


def halo(options):
    source = inputs.cube_bp(), "E"
    ours = job(2, with_hyperslab, *source, 1, options.repeats)
    seconds = ours[0]["seconds"]
    print(f"plain cube, open and distribute(halo=1) on 2 ranks: {seconds:.3f} s")
    if options.adios2_env:
        peer = job(2, with_adios2, *source, ours, options.repeats, environment=options.adios2_env)
        assert [rank["checksum"] for rank in peer] == [rank["checksum"] for rank in ours]
        theirs = peer[0]["seconds"]
        print(f"  ADIOS2 with MPI, the same boxes: {theirs:.3f} s: {theirs / seconds:.2f} times")


def memory(options):
    rank = job(2, with_hyperslab, inputs.cube_blosc_bp(), "data/0/meshes/E/x", 1, 1)[0]
    part, peak = rank["part_bytes"] / MIB, rank["peak_bytes"] / MIB
    print(f"Blosc cube, distribute(halo=1) on 2 ranks: part {part:.0f} MiB, peak {peak:.0f} MiB")


def analysis(options):
    with tempfile.TemporaryDirectory(dir=inputs.FOLDER) as folder:
        path, plane = f"{folder}/large.npy", np.random.default_rng(0).random((1024, 1024), "f4")
        np.lib.format.open_memmap(path, "w+", "f4", (1024,) * 3)[:] = plane
        os.sync()
        for question in ("projection", "histogram"):
            one, two = (job(n, analyse, path, "data", question, options.repeats) for n in (1, 2))
            assert np.isclose(one[0]["sum"], two[0]["sum"])
            alone, shared = one[0]["seconds"], two[0]["seconds"]
            peak = max(rank["peak_bytes"] for rank in one + two) / MIB
            print(
                f"{question} of 4 GiB: 1 rank {alone:.2f} s, 2 ranks {shared:.2f} s: "
                f"{alone / shared:.2f} times; peak {peak:.0f} MiB a rank"
            )


def planner(options):
    """A simulation: one process plans as single ranks would, with no file and no MPI."""
    from hyperslab import Box, _core

    edge, block = 100, 32
    starts = np.indices([edge] * 3).reshape(3, -1).T * block
    rows = np.column_stack([starts, np.full_like(starts, block), np.zeros(len(starts), int)])
    region = Box([0] * 3, [edge * block] * 3)
    for ranks in (64, 512, 4096):
        table = _core.Table.from_outline("simulation", "/E", region.count, rows)
        started = time.perf_counter()
        split = _core.ranks.Decomposition(table, region, ranks, (), (1, 1, 1), ())
        box = split.picks_of(ranks // 2)
        coverage = _core.Coverage(table, [(*axis, 1) for axis in zip(*box, strict=True)])
        seconds = time.perf_counter() - started
        assert coverage.missing_cells == 0
        sizes = np.array([split.picks_of(rank).size for rank in range(ranks)])
        print(
            f"simulated, {len(table)} blocks on {ranks} ranks: one rank plans in {seconds:.2f} s; "
            f"parts are within {abs(sizes / sizes.mean() - 1).max():.1%} of the mean"
        )


def main():
    benchmarks = {run.__name__: run for run in (scaling, halo, memory, analysis, writing, planner)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(benchmarks))
    parser.add_argument("--adios2-env", metavar="DIR")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--worker", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - benchmarks.keys():
        parser.error(f"no benchmark is called {min(unknown)}")
    if options.worker is None:
        for name in options.names or benchmarks:
            benchmarks[name](options)
        return

    from mpi4py import MPI

    worker, *arguments = options.worker
    results = MPI.COMM_WORLD.gather(globals()[worker](MPI.COMM_WORLD, *arguments))
    if results is not None:
        print(json.dumps(results))


if __name__ == "__main__":
    main()
