"""Feeding a training job, beside PyTorch's DataLoader: `python benchmarks/training.py [PART...]`.

Contestants take turns. Each keeps its workers and open files, and its best of five epochs counts.
"""

import functools
import glob
import itertools
import os
import sys
import time

import h5py
import numpy as np
import torch

import hyperslab as hs
import inputs
from hyperslab import fn

WORKERS = 2
RUNS, TIMES, EDGE = 8, 36, 256
WINDOW, BATCH = 5, 32
FIELDS = ["u", "p"]
LAYOUTS = {
    "contiguous": {},
    "a chunk per time": {"chunks": (1, EDGE, EDGE)},
    "chunks of 64²": {"chunks": (1, 64, 64)},
    "the same, gzip": {"chunks": (1, 64, 64), "compression": "gzip", "shuffle": True},
}


def runs_as(number, layout):
    """A layout of None is BP, with a step for each time and four blocks in each."""

    @inputs.kept_as(f"runs_{number}")
    def write(folder):
        os.makedirs(folder)
        wave = inputs.field()[:, :EDGE, :EDGE]
        for run in range(RUNS):
            fields = {name: wave[run * TIMES :][:TIMES] + i for i, name in enumerate(FIELDS)}
            if layout is None:
                write_steps(f"{folder}/{run}.bp", fields)
                continue
            with h5py.File(f"{folder}/{run}.h5", "w") as f:
                for name, values in fields.items():
                    f.create_dataset(name, data=values, **layout)

    return write()


def write_steps(path, fields):
    import adios2

    half = EDGE // 2
    with adios2.Stream(path, "w") as stream:
        for step in stream.steps(TIMES):
            for name, y, x in itertools.product(fields, (0, half), (0, half)):
                block = fields[name][step.current_step(), y : y + half, x : x + half].copy()
                stream.write(name, block, [EDGE, EDGE], [y, x], [half, half])


class Windows(torch.utils.data.Dataset):
    def __init__(self, folder, patch):
        self.paths, self.patch = sorted(glob.glob(f"{folder}/*.h5")), patch
        corners = range(0, EDGE - patch + 1, patch)
        self.places = [*itertools.product(range(RUNS), range(TIMES - WINDOW + 1), corners, corners)]

    @functools.cached_property
    def datasets(self):
        return [[f[name] for name in FIELDS] for f in map(h5py.File, self.paths)]

    def __len__(self):
        return len(self.places)

    def __getitem__(self, index):
        run, t, y, x = self.places[index]
        box = np.s_[t : t + WINDOW, y : y + self.patch, x : x + self.patch]
        fields = np.stack([dataset[box] for dataset in self.datasets[run]], axis=1)
        return fields[:-1], fields[-1]


def loader_of(dataset, batch_size, **options):
    options = {"num_workers": WORKERS, "shuffle": True, "persistent_workers": True, **options}
    return torch.utils.data.DataLoader(dataset, batch_size, **options)


def our_windows(folder, patch, time_axis):
    with hs.Pipeline(BATCH, WORKERS) as pipe:
        windows = fn.readers.dataset(
            f"{folder}/*",
            FIELDS,
            window=WINDOW,
            time_axis=time_axis,
            patch_shape=(patch, patch),
            random_shuffle=True,
            name="r",
        )
        fields = fn.stack(windows, axis=1)
        pipe.set_outputs(fields[:-1], fields[-1])
    return hs.BatchIterator(pipe, ["x", "y"], reader_name="r", output="torch")


def checksum(batches):
    """Of a corner of every sample, whatever their order."""
    pairs = (batch.values() if isinstance(batch, dict) else batch for batch in batches)
    return sorted(v for x, y in pairs for v in (x[:, 1, 0, 0, 0] - y[:, 1, -1, -1]).tolist())


def best_of(epochs):
    """The seconds of each contestant, whose results must agree."""
    seconds = [float("inf")] * len(epochs)
    for _ in range(5):
        results = []
        for i, epoch in enumerate(epochs):
            start = time.perf_counter()
            results.append(epoch())
            seconds[i] = min(seconds[i], time.perf_counter() - start)
        assert all(result == results[0] for result in results)
    return seconds


def windows():
    """Shuffled windows of two fields, as input and target. The loader reads HDF5 in every row."""
    for patch, (number, name) in itertools.product((64, 32), enumerate([*LAYOUTS, "BP"])):
        folder = runs_as(number, LAYOUTS.get(name))
        peer = Windows(folder if name in LAYOUTS else runs_as(0, {}), patch)
        # The workers fork before the pipeline has threads.
        iter(loader := loader_of(peer, BATCH))
        contestants = [our_windows(folder, patch, 0 if name in LAYOUTS else None), loader]
        ours, theirs = best_of([functools.partial(checksum, c) for c in contestants])
        rates = f"{len(peer) / ours:7.0f} samples/s   DataLoader {len(peer) / theirs:6.0f}"
        print(f"{patch}² {name:18} {rates}   {theirs / ours:.1f}x", flush=True)


class Files(torch.utils.data.Dataset):
    def __init__(self, folder):
        self.paths = sorted(glob.glob(f"{folder}/*.npy"))

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return np.load(self.paths[index])


def gpu():
    """Large .npy files into the GPU's memory. The bus's limit is a copy from pinned memory."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    pinned, workers = device == "cuda", min(os.cpu_count(), 8)
    files = Files(inputs.large_samples())
    iter(loader := loader_of(files, 4, num_workers=workers, pin_memory=pinned, shuffle=False))
    with hs.Pipeline(4, workers, device) as pipe:
        pipe.set_outputs(fn.readers.numpy(files=files.paths, device="gpu", name="r"))
    steps = hs.BatchIterator(pipe, "x", reader_name="r")
    whole = torch.from_numpy(np.stack(list(files)))
    whole = whole.pin_memory() if pinned else whole

    def corners(tensors):
        return torch.cat([x[:, -1, -1, -1].clone() for x in tensors]).tolist()

    def copied(batches):
        return corners(x.to(device, non_blocking=True, copy=True) for x in batches)

    epochs = {
        "hyperslab": lambda: corners(step["x"] for step in steps),
        "DataLoader": lambda: copied(loader),
        "a bare copy": lambda: copied(whole.split(4)),
    }
    for name, seconds in zip(epochs, best_of(list(epochs.values())), strict=True):
        print(f"to {device}, {workers} workers: {name:12} {whole.nbytes / seconds / 1e9:5.1f} GB/s")


if __name__ == "__main__":
    torch.set_num_threads(1)
    parts = {part.__name__: part for part in (windows, gpu)}
    for name in sys.argv[1:] or parts:
        parts[name]()
