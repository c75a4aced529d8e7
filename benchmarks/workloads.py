"""What is timed: each workload as hyperslab and as its peers do it, from opening to closing."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module

import numpy as np

import inputs

EDGE = inputs.EDGE
ROW_ORDER = np.random.default_rng(3).permutation(inputs.ROWS)
MEMBER_NAMES = [inputs.member_name(i) for i in np.random.default_rng(4).permutation(inputs.MEMBERS)]
CORNERS = np.random.default_rng(5).integers(0, EDGE - 16, (500, 3)).tolist()
POINTS = tuple(np.random.default_rng(6).integers(0, EDGE, (3, 200_000)))
EPOCHS = 2
CROP_START, CROP_EDGE = 32, 64


@dataclass
class Workload:
    what: str
    path: Callable[[], str]
    #: Each takes the path.
    peers: dict[str, Callable]
    ours: Callable
    #: For a file: what `ours` does once it is open.
    read: Callable | None = None
    #: For a folder of samples: the share of each file that must be read.
    share: float = 1
    #: How far results may differ, since the peers round their sums more.
    tolerance: float = 0


def with_file(library, read):
    def run(path):
        opener = "FileReader" if library == "adios2" else "File"
        with getattr(import_module(library), opener)(path) as f:
            return read(f)

    return run


def of_file(what, path, read, **peers):
    return Workload(what, path, peers, with_file("hyperslab", read), read)


def bp(what, path, read, adios2_read):
    return of_file(what, path, read, adios2=with_file("adios2", adios2_read))


def hdf5(what, path, read, **peers):
    return of_file(what, path, read, h5py=with_file("h5py", read), **peers)


def openpmd_api(path):
    io = import_module("openpmd_api")
    series = io.Series(path, io.Access.read_only)
    values = series.iterations[0].meshes["E"]["x"].load_chunk()
    series.close()
    return values


def probe_by_adios2(folder):
    def line(number):
        with import_module("adios2").FileReader(f"{folder}/sim_{number}.bp5") as f:
            return f.read(f"/data/{number}/meshes/E/y", [0, 3, 5], [32, 1, 1]).ravel()

    return [line(number) for number in sorted(int(name[4:-4]) for name in os.listdir(folder))]


def probe_by_openpmd_api(folder):
    io, lines = import_module("openpmd_api"), []
    series = io.Series(
        f"{folder}/sim_%T.bp5", io.Access.read_only, {"defer_iteration_parsing": True}
    )
    for number in series.iterations:
        iteration = series.iterations[number].open()
        lines.append(iteration.meshes["E"]["y"][:, 3, 5])
        iteration.close()
    return lines


def hidefix(path):
    return import_module("hidefix").Index(path)["E"][()]


def patches(f):
    cube = f["E"]
    return [cube[i : i + 16, j : j + 16, k : k + 16] for i, j, k in CORNERS]


@cache
def sparse_mask():
    return np.random.default_rng(8).random((EDGE,) * 3, dtype="f4") < 0.01


def mean_over(what, axis):
    workload = bp(
        what,
        inputs.cube_bp,
        lambda f: f["E"].reduce("mean", axis),
        lambda f: f.read("E").mean(axis),
    )
    return replace(workload, tolerance=1e-4)


def gamma(c):
    return np.sqrt(1 + c["ux"] ** 2 + c["uz"] ** 2)


def phase_space(f):
    table = import_module("hyperslab").Columns(f).where(uz=(0, None)).assign(gamma=gamma)
    return table.histogram(["x", "gamma"], 256, [(-4, 4), (1, 5)], weights="w")[0]


def phase_space_by_blocks(f):
    boost = import_module("boost_histogram")
    histogram = boost.Histogram(boost.axis.Regular(256, -4, 4), boost.axis.Regular(256, 1, 5))
    for block in range(inputs.WRITERS):
        c = {name: f.read(name, block_id=block) for name in ("x", "ux", "uz", "w")}
        forward = c["uz"] >= 0
        c = {name: values[forward] for name, values in c.items()}
        histogram.fill(c["x"], gamma(c), weight=c["w"])
    return histogram.values()


def random_rows(f):
    rows = f["raw/input"]
    return [rows[i] for i in ROW_ORDER]


def from_file_object(library):
    def run(path):
        with open(path, "rb") as stream:
            return with_file(library, random_rows)(stream)

    return run


def samples(what, path, batch_size, crop=False):
    def with_pipeline(library, **options):
        def run(folder):
            top = __import__(library, fromlist=["fn"])
            region = {"roi_start": [CROP_START] * 3, "roi_shape": [CROP_EDGE] * 3} if crop else {}
            pipe = top.Pipeline(batch_size=batch_size, num_threads=2, **options)
            with pipe:
                pipe.set_outputs(top.fn.readers.numpy(file_root=folder, name="r", **region))
            pipe.build()
            batches = EPOCHS * pipe.epoch_size("r") // batch_size
            return [float(pipe.run()[0].as_array()[-1].flat[-1]) for _ in range(batches)]

        return run

    def load(name):
        region = (slice(CROP_START, CROP_START + CROP_EDGE),) * 3
        return np.load(name, mmap_mode="r")[region] if crop else np.load(name)

    def numpy_loop(folder):
        names = EPOCHS * sorted(entry.path for entry in os.scandir(folder))
        return [
            float(np.stack([load(name) for name in names[i : i + batch_size]])[-1].flat[-1])
            for i in range(0, len(names), batch_size)
        ]

    peers = {"NumPy": numpy_loop, "DALI": with_pipeline("nvidia.dali", device_id=None)}
    share = (CROP_EDGE / 128) ** 2 if crop else 1
    return Workload(what, path, peers, with_pipeline("hyperslab"), share=share)


WORKLOADS = {
    "bp-whole": bp("the whole cube", inputs.cube_bp, lambda f: f["E"][...], lambda f: f.read("E")),
    "bp-plane": bp(
        "one plane across the fastest axis",
        inputs.cube_bp,
        lambda f: f["E"][:, :, EDGE // 2 + 8],
        lambda f: f.read("E", [0, 0, EDGE // 2 + 8], [EDGE, EDGE, 1])[:, :, 0],
    ),
    "bp-stride": bp(
        "every 4th cell on each axis",
        inputs.cube_bp,
        lambda f: f["E"][::4, ::4, ::4],
        lambda f: f.read("E")[::4, ::4, ::4].copy(),
    ),
    "bp-patches": bp(
        "500 random patches of 16³",
        inputs.cube_bp,
        patches,
        lambda f: [f.read("E", corner, [16] * 3) for corner in CORNERS],
    ),
    "bp-history": bp(
        "200 cells of one of 20 variables over 500 steps",
        inputs.steps_bp,
        lambda f: f["g/v7"].history[:, 100:300],
        lambda f: f.read("g/v7", [100], [200], step_selection=[0, inputs.STEPS]).reshape(-1, 200),
    ),
    "series-probe": of_file(
        "a line of one of 9 fields over 100 files",
        inputs.series_folder,
        lambda f: f["data/meshes/E/y"].history[:, :, 3, 5],
        adios2=probe_by_adios2,
        **{"openPMD-api": probe_by_openpmd_api},
    ),
    "bp-points": bp(
        "200,000 scattered cells",
        inputs.cube_bp,
        lambda f: f["E"][POINTS],
        lambda f: f.read("E")[POINTS],
    ),
    "bp-mask": bp(
        "a mask of 1% of the cube",
        inputs.cube_bp,
        lambda f: f["E"][sparse_mask()],
        lambda f: f.read("E")[sparse_mask()],
    ),
    "sum-project": mean_over("the cube's mean along its first axis", 0),
    "sum-profile": mean_over("the mean of each of the cube's planes", (1, 2)),
    "sum-particles": replace(
        bp(
            "a weighted 2-D histogram of 8 million particles, with a cut and a formula",
            inputs.particles_bp,
            phase_space,
            phase_space_by_blocks,
        ),
        tolerance=1e-9,
    ),
    "bp-blosc": of_file(
        "the whole cube, Blosc with zstd",
        inputs.cube_blosc_bp,
        lambda f: f["data/0/meshes/E/x"][...],
        **{"openPMD-api": openpmd_api},
    ),
    "h5-gzip": hdf5(
        "the whole cube, shuffle and gzip",
        inputs.cube_gzip_h5,
        lambda f: f["E"][...],
        hidefix=hidefix,
    ),
    "h5-rows": hdf5("70,000 rows, one by one at random", inputs.rows_h5, random_rows),
    "h5-iterate": hdf5("70,000 rows by iteration", inputs.rows_h5, lambda f: list(f["raw/input"])),
    "h5-members": hdf5(
        "20,000 small datasets by path",
        inputs.members_h5,
        lambda f: [f[name][()] for name in MEMBER_NAMES],
    ),
    "h5-file-object": Workload(
        "h5-rows, from a file object",
        inputs.rows_h5,
        {"h5py": from_file_object("h5py")},
        from_file_object("hyperslab"),
        random_rows,
    ),
    "h5-one-row": hdf5(
        "one row of 70,000 chunks, libver='latest'", inputs.log_h5, lambda f: f["x"][7]
    ),
    "h5-attributes": hdf5(
        "3 attributes of 2,000 groups",
        inputs.attributes_h5,
        lambda f: [dict(group.attrs)["number"] for group in f.values()],
    ),
    "h5-virtual": hdf5("500 virtual mappings", inputs.virtual_h5, lambda f: f["v"][...]),
    "npy-small": samples("2 epochs of 20,000 files of 3 KiB", inputs.small_samples, 100),
    "npy-large": samples("2 epochs of 64 files of 8 MiB", inputs.large_samples, 4),
    "npy-crop": samples("the same, cropped to 64³", inputs.large_samples, 4, crop=True),
}
