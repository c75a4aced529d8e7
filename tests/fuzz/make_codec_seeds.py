"""Writes the seeds of the codec and .npy fuzz targets: PYTHONPATH=tests python THIS_FILE.

Every seed named sound-* of adios_operator and hdf5_filter decodes to CELLS, which
tests/cpp/test_codec.cpp relies on.
"""

import bz2
import io
import struct
import zlib
from pathlib import Path

import blosc2
import hdf5plugin
import numpy as np

from support.chunks import LOSSLESS, write_chunk

CELLS = (np.arange(270) // 3 % 13).astype("<f4").reshape(5, 6, 9)

# Places in `filter_keys` of codec_case.hpp.
OPERATOR, OLD_BLOSC, OLD_ZFP = 4, 5, 6
HDF5_IDS = {1: 1, 307: 3, 2: 7, 3: 8, 32000: 9, 32015: 10, 32004: 11}
HDF5_IDS |= {32001: 12, 32026: 13, 32008: 14, 32013: 15}


def save(target, name, content):
    folder = Path(__file__).parent / "inputs" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"sound-{name}").write_bytes(content)


def case(filters, stored):
    """The layout that codec_case.hpp reads."""
    codec = b"".join(struct.pack(f"<BB{len(p)}Q", number, len(p), *p) for number, p in filters)
    return bytes([len(filters)]) + codec + b"f\4" + bytes([CELLS.ndim, *CELLS.shape]) + stored


def hdf5_seeds():
    lossy = {"zfp": hdf5plugin.Zfp(reversible=True), "zfp-rate": hdf5plugin.Zfp(rate=24)}
    for name, options in (LOSSLESS | lossy).items():
        chunk = write_chunk(CELLS, **options)
        filters = [(HDF5_IDS[number], data) for number, data in chunk.filters]
        if filters:
            save("hdf5_filter", name, case(filters, chunk.stored))
    stream = write_chunk(CELLS, compression="lzf").stored
    save("lzf", "cells", struct.pack("<H", CELLS.nbytes) + stream)


def adios_seeds():
    def operator(name, number, body, order="<", width=8):
        codec = [(OPERATOR, (order == ">", width, 4, 0))]
        save("adios_operator", name, case(codec, bytes([number, 1, 0, 0]) + body))

    def blosc(cells):
        return write_chunk(cells, **hdf5plugin.Blosc()).stored

    size, plain = struct.pack("<Q", CELLS.nbytes), CELLS.tobytes()
    framings = {
        "bare": blosc(CELLS),
        "plain": struct.pack("<II", 0, 0) + plain,
        "chunks": struct.pack("<II", 0, 2) + blosc(CELLS[:3]) + blosc(CELLS[3:]),
        "blocks": blosc2.compress2(CELLS, typesize=4, blocksize=256, nthreads=1),
    }
    for name, chunks in framings.items():
        operator(f"blosc-{name}", 0, size + b"\2\0\0" + chunks)
        save("adios_operator", f"old-blosc-{name}", case([(OLD_BLOSC, ())], chunks))

    appended = b"\0\1\0\0" + size + b"\2\0\0" + framings["chunks"]
    save("adios_operator", "old-blosc-appended", case([(OLD_BLOSC, ())], appended))

    first, second = bz2.compress(plain[:600]), bz2.compress(plain[600:])
    for name, order, code in [("bzip2", "<", "Q"), ("bzip2-big-endian-32-bit", ">", "I")]:
        start = 4 + 2 * struct.calcsize(code) + 32
        table = (0, 600, start, len(first), 600, len(plain) - 600, start + len(first), len(second))
        header = struct.pack(f"{order}2{code}8I", len(plain), 2, *table)
        operator(name, 1, header + first + second, order, struct.calcsize(code))
    operator("null", 127, size + plain)

    for mode, (key, value) in enumerate([("accuracy", 0.001), ("precision", 30), ("rate", 24)]):
        # ADIOS2 takes the first axis for the fastest, and HDF5's filter the last.
        turned = CELLS.reshape(CELLS.shape[::-1])
        stream = write_chunk(turned, **hdf5plugin.Zfp(**{key: value})).stored
        header = struct.pack("<4QI4B", CELLS.ndim, *CELLS.shape, 9, 1, 0, 1, 1)
        header += b"".join(bytes([len(text)]) + text.encode() for text in (key, str(value)))
        operator(f"zfp-{key}", 7, header + stream)
        codec = [(OLD_ZFP, (mode, int(np.float64(value).view("u8")), 0))]
        save("adios_operator", f"old-zfp-{key}", case(codec, stream))

    # The codec expects four axes, but this writer merged the first two.
    stream = write_chunk(CELLS.reshape(3, 3, 30), **hdf5plugin.Zfp(accuracy=0.001)).stored
    header = struct.pack("<5QI4B", 4, 5, 6, 3, 3, 9, 1, 0, 1, 1) + b"\10accuracy\0050.001"
    operator("zfp-merged-axes", 7, header + stream)


def npy_seeds():
    record = [(("title", "é"), "<f4", (2, 3)), ("inner", [("t", "<M8[ns]"), ("s", "U2")])]
    arrays = {
        "fortran": (np.ones((2, 3), ">i2", order="F"), (1, 0)),
        "scalar": (np.complex64(1j), (2, 0)),
        "record": (np.zeros(1, np.dtype(record, align=True)), (1, 0)),
        "unicode-name": (np.zeros(2, [("ω", "S3")]), (3, 0)),
    }
    for name, (array, version) in arrays.items():
        file = io.BytesIO()
        np.lib.format.write_array(file, np.asarray(array), version)
        save("npy", name, file.getvalue())
        save("npy", f"{name}-deflated", zlib.compress(file.getvalue(), wbits=-15))


if __name__ == "__main__":
    hdf5_seeds()
    adios_seeds()
    npy_seeds()
