"""The core's decoders against the filters of HDF5, h5py and hdf5plugin."""

import bz2
import struct
import zlib

import h5py
import hdf5plugin
import numpy as np
import pytest

import hyperslab as hs
from hyperslab._core import codec
from support.chunks import LOSSLESS, Chunk, write_chunk

DTYPES = ["u1", "<i2", ">f4", "f8", "c16", "S3", "V255", "V256", "V300", "i1,f8,u2"]
SHAPES = [(1,), (7,), (8,), (2099,), (33, 17), (1, 300), (9, 1, 31), (3, 5, 7, 11)]


def decode(chunk):
    out = np.empty_like(chunk.cells)
    codec.decode_hdf5_chunk(chunk.filters, chunk.stored, out)
    return out


def assert_decodes(array, **options):
    chunk = write_chunk(array, **options)
    assert decode(chunk).tobytes() == chunk.cells.tobytes(), (array.dtype, array.shape, options)
    return chunk


def compressible(rng, shape, dtype):
    """Runs and short patterns of every period, with some noise."""
    size = np.prod(shape) * np.dtype(dtype).itemsize
    pieces = [np.resize(rng.integers(0, 256, p), rng.integers(1, 400)) for p in range(1, 40)]
    values = np.resize(np.concatenate(pieces), size).astype("u1")
    values[rng.integers(0, size, size // 200)] = 7
    return values.view(dtype).reshape(shape)


@pytest.mark.parametrize("name", LOSSLESS)
def test_types_and_shapes(name):
    rng = np.random.default_rng(0)
    filtered = 0
    for i, dtype in enumerate(DTYPES):
        for shape in SHAPES[i % 2 :: 2]:
            chunk = assert_decodes(compressible(rng, shape, dtype), **LOSSLESS[name])
            filtered += bool(chunk.filters)
    assert filtered > 0 or name == "blosc-stored"


@pytest.mark.parametrize("name", LOSSLESS)
def test_large_constant_and_random_chunks(name):
    noise = np.random.default_rng(1).integers(0, 2**32, (3, 70, 100), "u4")
    wave = np.random.default_rng(1).normal(size=(35, 41, 67)).astype("f4").round(1)
    constants = [np.full((100, 700), value, "f4") for value in (0, np.nan, 3)]
    for array in (noise, wave, *constants):
        assert_decodes(array, **LOSSLESS[name])


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i8"])
@pytest.mark.parametrize(
    "mode",
    [
        {},
        {"rate": 7.5},
        {"precision": 12},
        {"accuracy": 0.01},
        {"reversible": True},
        {"minbits": 70, "maxbits": 900, "maxprec": 20, "minexp": -9},
    ],
    ids=str,
)
def test_zfp(dtype, mode):
    rng = np.random.default_rng(2)
    for shape in [(2,), (1001,), (33, 1, 18), (5, 6, 7), (5, 2, 9, 6), (2, 1, 3, 4, 5)]:
        array = rng.normal(0, 1000, shape).astype(dtype)
        assert assert_decodes(array, **hdf5plugin.Zfp(**mode)).filters


@pytest.mark.parametrize(
    "order",
    [
        "fletcher32 shuffle deflate",  # netCDF-4's
        "fletcher32 shuffle",
        "deflate shuffle",
        "deflate deflate fletcher32",
        "shuffle fletcher32 fletcher32",
    ],
)
def test_filters_in_any_order(order):
    for array in (np.arange(999.0), np.random.default_rng(3).integers(0, 2**63, 999)):
        plist = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        for name in order.split():
            getattr(plist, f"set_{name}")()
        assert len(assert_decodes(array, dcpl=plist).filters) == len(order.split())


@pytest.mark.parametrize("value", [0, 1, 255])
def test_fletcher32_where_its_sums_wrap(value):
    for size in [*range(1, 70), 719, 720, 721, 16383, 16384, 16385, 131070, 300_001]:
        assert_decodes(np.full(size, value, "u1"), fletcher32=True)


def test_fletcher32_of_old_hdf5_releases():
    chunk = write_chunk(np.arange(100.0), fletcher32=True)
    chunk.stored = chunk.stored[:-4] + np.frombuffer(chunk.stored[-4:], "u2").byteswap().tobytes()
    assert np.array_equal(decode(chunk), chunk.cells)


@pytest.fixture(params=[True, False], ids=["libdeflate", "zlib-ng"])
def _each_inflater(request):
    assert codec.use_libdeflate(request.param) == request.param
    yield
    codec.use_libdeflate(True)


@pytest.mark.usefixtures("_each_inflater")
@pytest.mark.parametrize(("number", "compress"), [(1, zlib.compress), (307, bz2.compress)])
def test_damaged_streams_say_why(number, compress):
    cells = np.arange(5000, dtype="u2")
    stored = compress(cells.tobytes())

    def read(stored, cells=cells):
        return decode(Chunk([(number, ())], stored, cells))

    assert np.array_equal(read(stored), cells)
    for arguments, cause in [
        ((stored[:100],), "cut short"),
        ((stored[:-1],), "cut short|does not end"),
        ((b"",), "at most 0"),
        ((stored[:-2] + bytes([stored[-2] ^ 1, stored[-1]]),), "check"),
        ((stored, cells[1:]), "9998 bytes expected"),
        ((stored, np.empty(5001, "u2")), "10000 bytes instead of 10002"),
    ]:
        with pytest.raises(hs.CorruptFileError, match=cause):
            read(*arguments)


def test_bzip2_streams_back_to_back_and_larger_than_a_piece():
    cells = np.random.default_rng(4).integers(0, 256, 1_100_000, "u1")
    stored = bz2.compress(cells[:5].tobytes()) + bz2.compress(cells[5:].tobytes())
    assert np.array_equal(decode(Chunk([(307, ())], stored, cells)), cells)


@pytest.mark.parametrize("shuffle", [0, 1])
@pytest.mark.parametrize("codec_name", ["lz4", "zstd"])
@pytest.mark.parametrize("byte", [b"\0", b"\xff"])
def test_a_hole_in_blosc_data_is_not_taken_for_runs(codec_name, shuffle, byte):
    cells = np.random.default_rng(5).integers(1, 5, 1 << 20).astype("f4")
    chunk = write_chunk(cells, **hdf5plugin.Blosc(codec_name, clevel=1, shuffle=shuffle))
    (third_block,) = struct.unpack_from("<I", chunk.stored, 24)
    chunk.stored = chunk.stored[:third_block].ljust(len(chunk.stored), byte)
    with pytest.raises(hs.CorruptFileError, match="streams do not fill"):
        decode(chunk)


def test_blosc_plugins_are_refused_by_name():
    with pytest.raises(hs.UnsupportedError, match="Snappy"):
        decode(write_chunk(np.zeros(1000), **hdf5plugin.Blosc("snappy")))
    header = struct.pack("<4B3I", 5, 1, 0x25, 8, 800, 800, 40)
    for rest, error, cause in [
        (bytes([35]) + bytes(15), hs.UnsupportedError, "plugin filter 35"),
        (bytes(15) + b"\x40", hs.CorruptFileError, "holds no values"),
    ]:
        with pytest.raises(error, match=cause):
            decode(Chunk([(32001, ())], header + rest + bytes(8), np.empty(100)))


@pytest.mark.large
def test_zlib_ng_goes_past_its_32_bit_counters():
    piece, pieces = bytes(1 << 20), 4100
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(piece) + packer.flush(zlib.Z_FULL_FLUSH)
    end = packer.compress(b"\1") + packer.flush()
    adler32 = zlib.adler32(b"\1", len(piece) * pieces % 65521 << 16 | 1)
    stored = b"\x78\x9c" + block * pieces + end + adler32.to_bytes(4)
    codec.use_libdeflate(False)
    try:
        cells = decode(Chunk([(1, ())], stored, np.empty(len(piece) * pieces + 1, "u1")))
    finally:
        codec.use_libdeflate(True)
    assert (np.count_nonzero(cells), cells[-1]) == (1, 1)
