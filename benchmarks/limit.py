"""The machine's limit for a workload: plain threaded pread of as many bytes, and nothing else."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import hyperslab as hs
from machine import files_of
from workloads import EPOCHS

REQUEST_BYTES = 512 << 10
THREADS = len(os.sched_getaffinity(0))
POOL = ThreadPoolExecutor(THREADS)


def limit_of(workload):
    """A function of the path, like the contestants."""
    path = workload.path()
    if workload.read is None:
        return read_samples(files_of(path), workload.share)
    with hs.File(path) as f:
        result_bytes = np.asarray(workload.read(f)).nbytes
        size_bytes = f.counters["bytes_read"] + f.counters["metadata_bytes"]
    return read_file(max(files_of(path), key=os.path.getsize), size_bytes, result_bytes)


def read_file(name, size_bytes, result_bytes):
    """As much as the result holds goes into fresh memory, and the rest through a small buffer."""
    wrap_bytes = max(os.path.getsize(name) - REQUEST_BYTES, 1)
    offsets = range(0, size_bytes, REQUEST_BYTES)
    length = -(-len(offsets) // THREADS)

    def run(_path):
        descriptor, result = os.open(name, os.O_RDONLY), np.empty(result_bytes, "u1")

        def read_share(thread):
            spare = np.empty(REQUEST_BYTES, "u1")
            for offset in offsets[thread * length : (thread + 1) * length]:
                kept = result[offset : offset + REQUEST_BYTES]
                target = kept if len(kept) == REQUEST_BYTES else spare
                os.preadv(descriptor, [target], offset % wrap_bytes)

        list(POOL.map(read_share, range(THREADS)))
        os.close(descriptor)

    return run


def read_samples(names, share):
    size_bytes = int(os.path.getsize(names[0]) * share)
    # Python's threads would spend longer passing the interpreter lock than reading a small file.
    threads = THREADS if size_bytes > REQUEST_BYTES else 1

    def read_share(thread):
        target = np.empty(size_bytes, "u1")
        for name in EPOCHS * names[thread::threads]:
            descriptor = os.open(name, os.O_RDONLY)
            os.preadv(descriptor, [target], 0)
            os.close(descriptor)

    return lambda _path: list(POOL.map(read_share, range(threads)))
