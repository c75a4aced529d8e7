"""Times the decoding of one HDF5 chunk in memory, on one thread, for each filter beside h5py.

Run it as ``python benchmarks/decoders.py``. It needs hdf5plugin.
"""

import io
import time
from collections.abc import Callable
from typing import Any

import h5py
import hdf5plugin
import numpy as np
from numpy.typing import NDArray

from hyperslab._core import codec

GZIP = {"compression": "gzip", "compression_opts": 1, "shuffle": True}
FILTERS = {
    "gzip, libdeflate": GZIP,
    "gzip, zlib-ng": GZIP,
    "shuffle": {"shuffle": True},
    "fletcher32": {"fletcher32": True},
    "lzf": {"compression": "lzf", "shuffle": True},
    "zstd": {**hdf5plugin.Zstd(), "shuffle": True},
    "lz4": {**hdf5plugin.LZ4(), "shuffle": True},
    "bzip2": hdf5plugin.BZip2(),
    "blosc": hdf5plugin.Blosc("zstd", 1),
    "blosc2": hdf5plugin.Blosc2("zstd", 1),
    "bitshuffle": hdf5plugin.Bitshuffle(),
    "zfp": hdf5plugin.Zfp(accuracy=1e-3),
}


def field(edge: int) -> NDArray[np.float32]:
    """A smooth wave with noise, kept to 16 bits of precision."""
    x = np.arange(edge, dtype="f4") / 32
    wave = np.sin(x)[:, None, None] * np.cos(2 * x)[None, :, None] + np.sin(3 * x)
    wave += np.random.default_rng(0).random(wave.shape, dtype="f4") / 1000
    return (wave.view("u4") & 0xFFFFFF00).view("f4")


def best_microseconds(work: Callable[[], object]) -> float:
    times = []
    end = time.perf_counter() + 0.2
    while (start := time.perf_counter()) < end or len(times) < 3:
        work()
        times.append(time.perf_counter() - start)
    return min(times) * 1e6


def compare(array: NDArray[Any], options: dict[str, Any]) -> tuple[float, float]:
    memory = io.BytesIO()
    with h5py.File(memory, "w") as f:
        f.create_dataset("a", data=array, chunks=array.shape, **options)
    ours, theirs = np.empty_like(array), np.empty_like(array)
    with h5py.File("memory", "r", driver="fileobj", fileobj=memory, rdcc_nbytes=0) as f:
        dataset = f["a"].id
        skipped, stored = dataset.read_direct_chunk((0,) * array.ndim)
        plist = dataset.get_create_plist()
        applied = [plist.get_filter(i) for i in range(plist.get_nfilters()) if not skipped >> i & 1]
        filters = [(number, data) for number, _, data, _ in applied]
        times = (
            best_microseconds(lambda: codec.decode_hdf5_chunk(filters, stored, ours)),
            best_microseconds(lambda: dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, theirs)),
        )
    if not np.array_equal(ours, theirs):
        raise SystemExit(f"hyperslab and h5py disagree for {options}")
    return times


def main() -> None:
    for array in (field(48), field(10)):
        print(f"\n{f'{array.nbytes:,} bytes':18}{'hyperslab µs':>14}{'h5py µs':>10}{'ratio':>7}")
        for name, options in FILTERS.items():
            wanted = name != "gzip, zlib-ng"
            if codec.use_libdeflate(wanted) != wanted:
                raise SystemExit("the deflate package is missing")
            ours, theirs = compare(array, dict(options))
            print(f"{name:18}{ours:14.1f}{theirs:10.1f}{theirs / ours:7.1f}")


if __name__ == "__main__":
    main()
