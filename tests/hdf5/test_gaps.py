"""Cells that nobody wrote, in ordinary, virtual and external datasets."""

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.hdf5 import assert_reads_like_h5py, write

UNLIMITED = h5py.h5s.UNLIMITED


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("chunks", [None, (2,)])
@pytest.mark.parametrize("dtype", ["f4", "?", h5py.string_dtype()], ids=str)
def test_a_dataset_without_storage_warns(tmp_path, libver, chunks, dtype):
    with h5py.File(tmp_path / "a.h5", "w", libver=libver, userblock_size=512) as file:
        expected = file.create_dataset("x", (5,), dtype, chunks=chunks)[()]
    with hs.File(tmp_path / "a.h5") as file:
        coverage = file["x"].coverage()
        assert (coverage.missing_cells, coverage.exact) == (5, False)
        with pytest.warns(hs.CoverageWarning):
            assert file["x"][()].tolist() == expected.tolist()
        with pytest.raises(hs.CoverageError):
            file["x"].read(on_gap="raise")


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_gaps_that_are_meant_do_not_warn(tmp_path, libver):
    with h5py.File(tmp_path / "a.h5", "w", libver=libver) as file:
        file.create_dataset("filled", (3,), ">i2", fillvalue=-9)
        file.create_dataset("zero", (3,), "f4", fillvalue=0)
        for name, chunks in [("dimension", None), ("unlimited", (2,))]:
            dimension = file.create_dataset(name, (3,), ">f4", chunks=chunks)
            dimension.make_scale("This is a netCDF dimension but not a netCDF variable.         3")
    with hs.File(tmp_path / "a.h5") as file:
        assert file["filled"][()].tolist() == [-9] * 3
        for name in ["zero", "dimension", "unlimited"]:
            assert file[name][()].tolist() == [0] * 3
            assert file[name].coverage().missing_cells == 3


def part(folder, number, shape=(2, 6), **options):
    """A source whose cells are all different, and not zero."""
    data = 100 * (number + 1) + np.arange(np.prod(shape)).reshape(shape)
    write(folder / f"part{number}.h5", data=data, **options)
    return h5py.VirtualSource(f"part{number}.h5", "x", shape, "i8")


def join(folder, shape, mappings, name="all.h5", **options):
    layout = h5py.VirtualLayout(shape, "i8")
    for key, source in mappings:
        layout[key] = source
    with h5py.File(folder / name, "w") as file:
        file.create_virtual_dataset("x", layout, **options)
    return folder / name


def assert_gaps_are_the_zeros(path):
    assert_reads_like_h5py(path)
    with hs.File(path) as ours, h5py.File(path) as theirs:
        np.testing.assert_array_equal(ours["x"].coverage().mask(), theirs["x"][()] != 0)


@pytest.mark.parametrize(
    "keys",
    [
        [np.s_[0:2, :6], np.s_[3:5, 6:]],
        [np.s_[0:4:2, ::2], np.s_[1:5:2, 1::2]],
        [np.s_[0], np.s_[4]],
        [np.s_[[0, 3], :6], np.s_[[1, 2, 4], 8:]],
    ],
    ids=["boxes", "strided", "reshaped", "irregular"],
)
def test_unmapped_cells_are_gaps(tmp_path, keys):
    path = join(tmp_path, (5, 12), [(key, part(tmp_path, i)) for i, key in enumerate(keys)])
    assert_gaps_are_the_zeros(path)
    with hs.File(path) as file, pytest.warns(hs.CoverageWarning):
        file["x"][()]


def test_gaps_in_sources_show_through(tmp_path):
    with h5py.File(tmp_path / "holes.h5", "w") as file:
        file.create_dataset("x", (7, 8), "i8", chunks=(3, 3))[3:, 3:] = 5
        file.create_dataset("never", (4,), "i8")
    holes = h5py.VirtualSource("holes.h5", "x", (7, 8))
    never = h5py.VirtualSource("holes.h5", "never", (4,))
    inner = join(tmp_path, (2, 6, 4), [(0, holes[1:, ::2]), ((1, 0), never)], name="inner.h5")
    assert_gaps_are_the_zeros(inner)
    nested = h5py.VirtualSource("inner.h5", "x", (2, 6, 4))
    assert_gaps_are_the_zeros(join(tmp_path, (6, 5), [(np.s_[:, 1:], nested[0])]))


def test_overlapping_mappings(tmp_path):
    first, second = part(tmp_path, 0, (3, 12)), part(tmp_path, 1)
    path = join(tmp_path, (4, 6), [(np.s_[:3], first[:, ::2]), (np.s_[2:], second)])
    with hs.File(path) as ours, h5py.File(path) as theirs:
        coverage = ours["x"].coverage()
        assert (coverage.overlap_cells, coverage.conflicts()) == (6, 6)
        with pytest.warns(hs.CoverageWarning):
            np.testing.assert_array_equal(ours["x"][()], theirs["x"][()])
        with pytest.raises(hs.CoverageError):
            ours["x"].read(on_overlap="raise")


@pytest.mark.parametrize("fault", ["deleted", "renamed", "smaller", "truncated"])
def test_a_lost_source_is_an_error_only_where_it_is_mapped(tmp_path, fault):
    mappings = [(np.s_[:2], part(tmp_path, 0)), (np.s_[2:], part(tmp_path, 1)[:2])]
    path = join(tmp_path, (4, 6), mappings, fillvalue=-1)
    source = tmp_path / "part1.h5"
    if fault == "deleted":
        source.unlink()
    elif fault == "renamed":
        with h5py.File(source, "r+") as file:
            file.move("x", "y")
    elif fault == "smaller":
        part(tmp_path, 1, (1, 6))
    else:
        source.write_bytes(source.read_bytes()[:-8])
    with hs.File(path) as file:
        assert file["x"][1, 2] == 108
        with pytest.raises(hs.CorruptFileError, match=r"part1\.h5"):
            file["x"][()]


def test_a_virtual_dataset_that_is_its_own_source(tmp_path):
    path = join(tmp_path, (4,), [(np.s_[:], h5py.VirtualSource(".", "x", (4,)))])
    with hs.File(path) as file, pytest.raises(hs.Error, match="own source"):
        file["x"][()]


def unlimited_space(start, stride, count, block):
    space = h5py.h5s.create_simple((0, 6), (UNLIMITED, 6))
    space.select_hyperslab((start, 0), (count, 1), (stride, 1), (block, 6))
    return space


def write_virtual(path, mappings):
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    for virtual, name, source in mappings:
        creation.set_virtual(virtual, name, b"x", source)
    with h5py.File(path, "w") as file:
        space = h5py.h5s.create_simple((0, 6), (UNLIMITED, 6))
        h5py.h5d.create(file.id, b"x", h5py.h5t.STD_I64LE, space, dcpl=creation)
    return path


def test_unlimited_mappings_of_unequal_length(tmp_path):
    mappings = []
    for number, rows in enumerate([4, 2]):
        part(tmp_path, number, (rows, 6), maxshape=(None, 6))
        virtual, source = (
            unlimited_space(number, 2, UNLIMITED, 1),
            unlimited_space(0, 1, 1, UNLIMITED),
        )
        mappings.append((virtual, b"part%d.h5" % number, source))
    assert_gaps_are_the_zeros(write_virtual(tmp_path / "all.h5", mappings))


def test_numbered_sources(tmp_path):
    for number in range(3):
        part(tmp_path, number)
    mapping = unlimited_space(0, 3, UNLIMITED, 2), b"part%b.h5", h5py.h5s.create_simple((2, 6))
    assert_gaps_are_the_zeros(write_virtual(tmp_path / "all.h5", [mapping]))


@pytest.fixture
def external(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    segments = [("one.bin", 3, 10), ("two.bin", 0, h5py.h5f.UNLIMITED)]
    return write(tmp_path / "a.h5", data=np.arange(8, dtype=">i4"), external=segments)


def test_external_storage(external, monkeypatch):
    assert_reads_like_h5py(external, keys=[(), 2, np.s_[1::3]])
    monkeypatch.chdir("/")
    with hs.File(external) as file:
        assert file["x"][()].tolist() == list(range(8))


@pytest.mark.parametrize("kept_bytes", [None, 21])
def test_a_short_external_file_is_an_error(external, kept_bytes):
    second = external.with_name("two.bin")
    if kept_bytes is None:
        second.unlink()
    else:
        second.write_bytes(second.read_bytes()[:kept_bytes])
    with hs.File(external) as file:
        assert file["x"][1] == 1
        with pytest.raises(hs.CorruptFileError, match=r"two\.bin"):
            file["x"][()]
