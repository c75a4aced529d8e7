"""Chunks as HDF5's own filters store them."""

import io
from dataclasses import dataclass

import h5py
import hdf5plugin
import numpy as np

_BLOSC_CODECS = ("blosclz", "lz4", "lz4hc", "zlib", "zstd")

#: Options of `create_dataset` for each filter that loses nothing.
LOSSLESS = {
    "gzip": {"compression": "gzip"},
    "shuffle": {"shuffle": True},
    "fletcher32": {"fletcher32": True},
    "shuffle-gzip-fletcher32": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"compression": "lzf"},
    "shuffle-lzf": {"compression": "lzf", "shuffle": True},
    "zstd": hdf5plugin.Zstd(),
    "lz4": hdf5plugin.LZ4(),
    "lz4-blocks": hdf5plugin.LZ4(nbytes=500),
    "bzip2": hdf5plugin.BZip2(),
    **{f"bitshuffle-{c}": hdf5plugin.Bitshuffle(cname=c) for c in ("none", "lz4", "zstd")},
    "bitshuffle-blocks": hdf5plugin.Bitshuffle(nelems=64),
    **{f"blosc-{c}": hdf5plugin.Blosc(c, shuffle=i % 3) for i, c in enumerate(_BLOSC_CODECS)},
    "blosc-stored": hdf5plugin.Blosc(clevel=0),
    **{f"blosc2-{c}": hdf5plugin.Blosc2(c, filters=i % 4) for i, c in enumerate(_BLOSC_CODECS)},
}


@dataclass
class Chunk:
    filters: list[tuple[int, tuple[int, ...]]]  # those that were applied, with their client data
    stored: bytes
    cells: np.ndarray  # what they decode to


def write_chunk(array, **options):
    """Stores the array as one chunk."""
    memory = io.BytesIO()
    with h5py.File(memory, "w") as f:
        f.create_dataset("a", data=array, chunks=array.shape, **options)
    with h5py.File(memory) as f:
        skipped, stored = f["a"].id.read_direct_chunk((0,) * array.ndim)
        plist = f["a"].id.get_create_plist()
        filters = [plist.get_filter(i) for i in range(plist.get_nfilters()) if not skipped >> i & 1]
        lossy = any(number == hdf5plugin.ZFP_ID for number, *_ in filters)
        cells = f["a"][...] if lossy else array
    return Chunk([(number, data) for number, _, data, _ in filters], stored, cells)
