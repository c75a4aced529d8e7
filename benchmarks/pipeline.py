"""The pipeline's operators, dataset reader and growth: `python benchmarks/pipeline.py [PART...]`.

run.py has the .npy reader beside DALI. Every figure is the best of three runs, with a warm cache.
"""

import itertools
import os
import resource
import sys
import time
from pathlib import Path

import h5py
import numpy as np

import hyperslab as hs
import inputs
from hyperslab import fn

THREADS = 2


def best_seconds(work):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def drain(define, batch_size, batches, threads=THREADS):
    with hs.Pipeline(batch_size, threads) as pipe:
        pipe.set_outputs(*define())
    for _ in range(batches):
        pipe.run()


def compare(name, ours, peer, theirs):
    a, b = best_seconds(ours), best_seconds(theirs)
    print(f"{name:24} {a * 1e3:7.1f} ms   {peer} {b * 1e3:7.1f} ms   {b / a:.2f}x", flush=True)


def operators():
    """On one thread, 64 samples of 64³ float32 into batches of 4. Ours includes one more copy."""
    rng = np.random.default_rng(0)
    cube = rng.random((64, 64, 64), "f4") * 255
    cases = {
        "cast to uint8": (
            lambda x: fn.cast(x, "u1"),
            lambda a: a.clip(0, 255).round().astype("u1"),
        ),
        "cast to float16": (lambda x: fn.cast(x, "f2"), lambda a: a.astype("f2")),
        "x * 2.0 + 1.0": (lambda x: x * 2.0 + 1.0, lambda a: a * 2.0 + 1.0),
        "normalize": (fn.normalize, lambda a: (a - a.mean()) / a.std()),
        "normalize, 4 channels": (
            lambda x: fn.normalize(fn.reshape(x, (-1, 4)), axes=0),
            lambda a: ((b := a.reshape(-1, 4)) - b.mean(0)) / b.std(0),
        ),
        "flip the last axis": (lambda x: fn.flip(x, axis=2), lambda a: a[..., ::-1]),
        "transpose": (fn.transpose, lambda a: a.T),
        "pad": (lambda x: fn.pad(x, shape=72), lambda a: np.pad(a, (0, 8))),
        "stack": (
            lambda x: fn.stack(x[:32], x[32:], axis=1),
            lambda a: np.stack([a[:32], a[32:]], 1),
        ),
        "stack, channels last": (
            lambda x: fn.stack(x[:32], x[32:], axis=-1),
            lambda a: np.stack([a[:32], a[32:]], -1),
        ),
        "mean over a plane": (
            lambda x: fn.reductions.mean(x, axes=(1, 2)),
            lambda a: a.mean((1, 2)),
        ),
        "max along the first axis": (lambda x: fn.reductions.max(x, axes=0), lambda a: a.max(0)),
        "sum, 4 channels": (
            lambda x: fn.reductions.sum(fn.reshape(x, (-1, 4)), axes=0),
            lambda a: a.reshape(-1, 4).sum(0),
        ),
        "std_dev": (fn.reductions.std_dev, np.std),
        "log": (lambda x: hs.math.log(x + 1.0), lambda a: np.log(a + 1.0)),
        "exp": (lambda x: hs.math.exp(x * 0.1), lambda a: np.exp(a * 0.1)),
        "sqrt": (hs.math.sqrt, np.sqrt),
        "pow": (lambda x: hs.math.pow(x, 1.4), lambda a: a**1.4),
        "clamp": (lambda x: hs.math.clamp(x, 9.0, 99.0), lambda a: a.clip(9, 99)),
        "random.normal": (fn.random.normal, lambda a: rng.standard_normal(a.shape, "f4")),
    }
    batch = np.empty((4, 72**3), "f4")

    def with_numpy(function):
        for i in range(64):
            result = function(cube)
            batch[i % 4].view(result.dtype)[: result.size].reshape(result.shape)[...] = result

    for name, (ours, theirs) in cases.items():
        compare(
            name,
            lambda ours=ours: drain(lambda: [ours(fn.set_layout(cube, "DHW"))], 4, 16, 1),
            "NumPy",
            lambda theirs=theirs: with_numpy(theirs),
        )


def datasets():
    """One shuffled epoch of rows and labels, in batches of 100."""
    names = ["raw/input", "raw/output"]
    order = np.random.default_rng(0).permutation(inputs.ROWS)[:20_000].reshape(-1, 100).tolist()

    def with_h5py():
        with h5py.File(inputs.rows_h5()) as f:
            for dataset in (f[name] for name in names):
                for batch in order:
                    np.stack([dataset[i] for i in batch])

    def define():
        return fn.readers.dataset(inputs.rows_h5(), names, random_shuffle=True)

    compare("20,000 HDF5 rows", lambda: drain(define, 100, 200), "h5py ", with_h5py)


def growth():
    """One shuffled epoch of ten times the samples, from build to end, in a process of its own."""
    folder, rows = Path(inputs.small_samples()), inputs.rows_h5()
    names = sorted(path.name for path in folder.iterdir())
    readers = {
        "files": lambda n: fn.readers.numpy(
            file_root=folder, files=names * (n // len(names)), random_shuffle=True
        ),
        "patches": lambda n: fn.readers.dataset(
            rows, "raw/input", patch_shape=(1, 16), random_patches=n
        ),
    }
    for (name, reader), count in itertools.product(readers.items(), (20_000, 200_000)):
        if os.fork() == 0:
            before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            seconds = best_seconds(lambda r=reader, n=count: drain(lambda: [r(n)], 100, n // 100))
            grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
            print(f"{count:7} {name:16} {seconds * 1e3:7.1f} ms   +{grown >> 10} MiB", flush=True)
            os._exit(0)
        os.wait()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (growth, operators, datasets)}
    for name in sys.argv[1:] or parts:
        parts[name]()
