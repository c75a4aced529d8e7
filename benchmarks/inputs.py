"""The files that the workloads read, written once by the peers' own writers."""

import functools
import itertools
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np

#: The cube's edge and its blocks' edge: by default 216 MiB of float32 in 512 blocks.
EDGE, BLOCK = map(int, os.environ.get("HYPERSLAB_BENCH_CUBE", "384,48").split(","))
FOLDER = Path(os.environ.get("HYPERSLAB_BENCH_DIR", tempfile.gettempdir()))
STEPS = 500
ITERATIONS = 100
ROWS = 70_000
MEMBERS = 20_000
PARTICLES, WRITERS = 1 << 23, 64


def kept_as(name):
    """Turns ``write(path)`` into a function that gives the path, writing only the first time."""

    def decorate(write):
        @functools.cache
        def path():
            target = FOLDER / f"hyperslab-bench-{EDGE}-{BLOCK}" / name
            finished = target.with_name(f"{name}.done")
            if not finished.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.rmtree(target, ignore_errors=True)
                write(str(target))
                finished.touch()
            return str(target)

        return path

    return decorate


def field():
    """A smooth wave with noise in its low bits, as simulation fields have."""
    x = np.linspace(0, 12, EDGE, dtype="f4")
    wave = np.sin(x)[:, None, None] * np.cos(2 * x)[None, :, None] + np.sin(3 * x)[None, None, :]
    wave += np.random.default_rng(0).random(wave.shape, dtype="f4") * np.float32(1e-3)
    return (wave.view("u4") & np.uint32(0xFFFFFF00)).view("f4")


def blocks_of(cube):
    """Pairs of a start and a contiguous block."""
    for start in itertools.product(range(0, EDGE, BLOCK), repeat=3):
        yield list(start), np.ascontiguousarray(cube[tuple(slice(s, s + BLOCK) for s in start)])


def digits(count):
    """Sparse images of 784 pixels, and their labels."""
    rng = np.random.default_rng(1)
    pixels = rng.integers(0, 256, (count, 784), dtype="u1")
    pixels *= rng.random(pixels.shape, dtype="f4") < 0.2
    return pixels.astype("f4") / 255, rng.integers(0, 10, (count, 1))


@kept_as("cube.bp")
def cube_bp(path):
    import adios2

    with adios2.Stream(path, "w") as stream:
        for start, block in blocks_of(field()):
            stream.write("E", block, [EDGE] * 3, start, list(block.shape))


@kept_as("cube_blosc.bp")
def cube_blosc_bp(path):
    write_blosc(path, field())


def write_blosc(path, cube):
    import openpmd_api as io

    parameters = {"clevel": "1", "compressor": "zstd", "doshuffle": "BLOSC_SHUFFLE"}
    options = {"adios2": {"dataset": {"operators": [{"type": "blosc", "parameters": parameters}]}}}
    series = io.Series(path, io.Access.create, str(options).replace("'", '"'))
    component = series.iterations[0].meshes["E"]["x"]
    component.reset_dataset(io.Dataset(np.dtype("f4"), [EDGE] * 3))
    for start, block in blocks_of(cube):
        component.store_chunk(block, start, block.shape)
    series.close()


@kept_as("particles.bp")
def particles_bp(path):
    import adios2

    rng, count = np.random.default_rng(7), PARTICLES // WRITERS
    with adios2.Stream(path, "w") as stream:
        for first in range(0, PARTICLES, count):
            columns = *rng.normal(size=(3, count)), rng.random(count)
            for name, values in zip(("x", "ux", "uz", "w"), columns, strict=True):
                stream.write(name, values, [PARTICLES], [first], [count])


@kept_as("steps.bp")
def steps_bp(path):
    import adios2

    with adios2.Stream(path, "w") as stream:
        for step in stream.steps(STEPS):
            for variable, block in np.ndindex(20, 16):
                values = np.full(64, step.current_step() + variable + block, "f8")
                stream.write(f"g/v{variable}", values, [1024], [64 * block], [64])


@kept_as("series")
def series_folder(path):
    import openpmd_api as io

    series = io.Series(f"{path}/sim_%T.bp5", io.Access.create)
    for number in range(0, 10 * ITERATIONS, 10):
        iteration = series.iterations[number]
        for mesh, axis in itertools.product("EBJ", "xyz"):
            component = iteration.meshes[mesh][axis]
            component.reset_dataset(io.Dataset(np.dtype("f4"), [32, 16, 16]))
            for top in range(0, 32, 4):
                block = np.full((4, 16, 16), number + top, "f4")
                component.store_chunk(block, [top, 0, 0], block.shape)
        iteration.close()
    series.close()


@kept_as("cube_gzip.h5")
def cube_gzip_h5(path):
    import h5py

    with h5py.File(path, "w") as f:
        f.create_dataset("E", data=field(), chunks=(BLOCK,) * 3, compression=1, shuffle=True)


@kept_as("rows.h5")
def rows_h5(path):
    import h5py

    with h5py.File(path, "w") as f:
        f["raw/input"], f["raw/output"] = digits(ROWS)


def member_name(i):
    return f"raw/input/example{i}/m_{i}_0"


@kept_as("members.h5")
def members_h5(path):
    import h5py

    with h5py.File(path, "w") as f:
        for i, image in enumerate(digits(MEMBERS)[0]):
            f[member_name(i)] = image


@kept_as("log.h5")
def log_h5(path):
    import h5py

    with h5py.File(path, "w", libver="latest") as f:
        f.create_dataset("x", data=np.arange(8.0 * ROWS).reshape(-1, 8), chunks=(1, 8))


@kept_as("attributes.h5")
def attributes_h5(path):
    import h5py

    with h5py.File(path, "w") as f:
        for i in range(2000):
            f.create_group(f"g{i}").attrs.update(number=i, unit="m", spacing=[0.5, 0.25])


@kept_as("virtual.h5")
def virtual_h5(path):
    import h5py

    with h5py.File(path, "w") as f:
        source = h5py.VirtualSource(f.create_dataset("raw", data=digits(500)[0]))
        layout = h5py.VirtualLayout(source.shape, "f4")
        for row in range(500):
            layout[row] = source[499 - row]
        f.create_virtual_dataset("v", layout)


@kept_as("samples_small")
def small_samples(path):
    os.makedirs(path)
    for i, image in enumerate(digits(MEMBERS)[0]):
        np.save(f"{path}/{i:06}.npy", image.reshape(28, 28))


@kept_as("samples_large")
def large_samples(path):
    os.makedirs(path)
    rng = np.random.default_rng(2)
    for i in range(64):
        np.save(f"{path}/{i:06}.npy", rng.random((128, 128, 128), dtype="f4"))
