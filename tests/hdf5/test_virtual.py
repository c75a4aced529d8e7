"""Random mappings of virtual datasets against h5py, and what reading them costs."""

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.hdf5 import assert_same
from support.indices import random_index

SHAPE = (24, 9, 10)


def random_runs(rng, count, extent):
    """An index of `count` cells on an axis."""
    kind = rng.integers(4)
    if kind == 0 and count % 2 == 0 and 3 * count // 2 <= extent:
        return h5py.MultiBlockSlice(0, 3, count // 2, 2)
    step = int(rng.integers(1, (extent - 1) // max(count - 1, 1) + 1)) if kind == 1 else 1
    start = int(rng.integers(extent - (count - 1) * step))
    return slice(start, start + (count - 1) * step + 1, step)


def add_source(rng, file, name, dtype):
    """Its written cells are not 0."""
    shape = tuple(rng.integers(4, 12, rng.integers(2, 4)).tolist())
    chunks = tuple(int(rng.integers(1, n + 1)) for n in shape) if rng.random() < 0.7 else None
    options = [{}, {"compression": "gzip"}, {"scaleoffset": 0}][rng.integers(3) if chunks else 0]
    if np.dtype(dtype).kind == "f":
        options.pop("scaleoffset", None)
    x = file.create_dataset(name, shape, dtype, chunks=chunks, **options)
    cells = rng.integers(1, 100, shape)
    for chunk in x.iter_chunks() if chunks else [...]:
        if rng.random() < 0.85:
            x[chunk] = cells[chunk]
    return shape


def write(rng, folder, libver):
    """Each mapping has 4 rows of its own. Returns whether gaps show exactly."""
    layout, is_exact = h5py.VirtualLayout(SHAPE, "i4"), True
    with h5py.File(folder / "a.h5", "w", libver=libver) as own:
        for part in range(SHAPE[0] // 4):
            dtype = rng.choice(["i4", "i4", "i4", ">i4", "u1", "f8"])
            if rng.random() < 0.5:
                where, shape = ".", add_source(rng, own, f"s{part}", dtype)
            else:
                with h5py.File(folder / (where := f"part%{part}.h5"), "w", libver=libver) as other:
                    shape = add_source(rng, other, f"s{part}", dtype)
            counts = rng.integers(1, np.minimum(shape, (4, 9, 10)[-len(shape) :]) + 1).tolist()
            source = h5py.VirtualSource(where.replace("%", "%%"), f"s{part}", shape, dtype)
            source = source[tuple(map(random_runs, [rng] * 3, counts, shape))]
            rows = counts[0] if len(counts) == 3 else 1
            if rng.random() < 0.15 and counts[-2] <= 10 and counts[-1] <= 9:
                is_exact, counts[-2:] = False, counts[:-3:-1]
            key = map(random_runs, [rng] * 2, counts[-2:], SHAPE[1:])
            layout[(slice(4 * part, 4 * part + rows), *key)] = source
        own.create_virtual_dataset("v", layout)
    return is_exact


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("seed", range(40))
def test_random_mappings(tmp_path, libver, seed):
    rng = np.random.default_rng(seed)
    is_exact = write(rng, tmp_path, libver)
    with h5py.File(tmp_path / "a.h5") as file:
        cells = file["v"][...]
    assert cells.any()
    with hs.File(tmp_path / "a.h5", on_gap="fill") as file:
        v = file["v"]
        for key in [*(random_index(rng, SHAPE) for _ in range(8)), ...]:
            assert_same(v[key], cells[key])
            mask = v.coverage(key).mask()
            assert (mask >= (cells[key] != 0)).all()
            assert not is_exact or (mask == (cells[key] != 0)).all()
        assert v.stats().sum == cells.sum()
        for block in v.blocks[::5]:
            assert_same(block.read(), cells[block.box.slices])
    with hs.File(tmp_path / "a.h5", "r+") as file:
        assert_same(file["v"][...], cells)
        np.testing.assert_array_equal(file["v"].coverage().mask(), mask)


@pytest.fixture(params=["earliest", "latest"])
def frames(request, tmp_path):
    """Interleaved from four files, without the sources' ghost cells."""
    cells = np.arange(400 * 6, dtype="f4").reshape(400, 6)
    layout = h5py.VirtualLayout((400, 4), "f4")
    for i in range(4):
        with h5py.File(tmp_path / f"{i}.h5", "w", libver=request.param) as file:
            file.create_dataset("x", data=cells[i::4], chunks=(10, 6), compression="gzip")
        layout[i::4] = h5py.VirtualSource(f"{i}.h5", "x", (100, 6))[:, 1:-1]
    with h5py.File(tmp_path / "a.h5", "w", libver=request.param) as file:
        file.create_virtual_dataset("v", layout)
    return tmp_path / "a.h5", cells[:, 1:-1]


def test_sources_are_opened_when_needed(frames):
    path, cells = frames
    (path.parent / "3.h5").write_bytes(b"no HDF5")
    with hs.File(path) as file:
        assert_same(file["v"][2::4], cells[2::4])
        assert not file._store._opened
        with pytest.raises(hs.CorruptFileError, match=r"3\.h5"):
            file["v"][3]


def test_a_source_that_changes_while_open(frames):
    path, cells = frames
    with hs.File(path) as file:
        assert_same(file["v"][...], cells)
        with open(path.parent / "1.h5", "ab") as source:
            source.write(b"more")
        with pytest.raises(hs.CorruptFileError, match=r"1\.h5.*while it was open"):
            file["v"][...]


def test_from_a_file_object_sources_are_on_the_disk(frames, monkeypatch):
    path, cells = frames
    monkeypatch.chdir(path.parent)
    with open(path, "rb") as stream, hs.File(stream) as file:
        assert_same(file["v"][...], cells)


def test_a_source_that_this_process_is_writing(tmp_path):
    layout = h5py.VirtualLayout((3,), "i8")
    layout[:] = h5py.VirtualSource("source.h5", "x", (3,))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("v", layout)
    with h5py.File(tmp_path / "source.h5", "w") as source, hs.File(tmp_path / "a.h5") as file:
        source["x"] = [1, 2, 3]
        assert file["v"][...].tolist() == [1, 2, 3]


@pytest.mark.parametrize("dtype", [h5py.string_dtype(), "S3", [("a", "u1"), ("b", "f4")]], ids=str)
def test_other_types_than_numbers(tmp_path, dtype):
    cells = np.array(["1", "22", "133"]).astype(dtype)
    with h5py.File(tmp_path / "source.h5", "w") as file:
        file.create_dataset("x", data=cells, dtype=dtype)
    layout = h5py.VirtualLayout((2,), dtype)
    layout[:] = h5py.VirtualSource("source.h5", "x", (3,))[::2]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        expected = file.create_virtual_dataset("v", layout)[...]
    with hs.File(tmp_path / "a.h5") as file:
        assert_same(file["v"][...], expected)
    (tmp_path / "source.h5").unlink()
    with hs.File(tmp_path / "a.h5") as file, pytest.raises(hs.CorruptFileError, match="source.h5"):
        file["v"][...]


def test_another_fill_value_of_a_source_is_data(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        source = file.create_dataset("x", (6,), "i4", chunks=(2,), fillvalue=9)
        source[2:4] = 1
        layout = h5py.VirtualLayout((8,), "i4")
        layout[1:7] = h5py.VirtualSource("./a.h5", "x", (6,))
        file.create_virtual_dataset("v", layout, fillvalue=-1)
    with hs.File(tmp_path / "a.h5", locking=False) as file:
        assert file["v"][...].tolist() == [-1, 9, 9, 1, 1, 9, 9, -1]
        assert file["v"].coverage().missing_cells == 2


@pytest.mark.parametrize("shape", [(3, 5), (5, 6)])
def test_a_whole_source_of_another_size_is_refused(tmp_path, shape):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = np.ones(shape)
        layout = h5py.VirtualLayout((4, 5), "f8")
        layout[:] = h5py.VirtualSource(".", "x", (4, 5))
        file.create_virtual_dataset("v", layout)
    with hs.File(tmp_path / "a.h5") as file, pytest.raises(hs.CorruptFileError, match="not fit"):
        file["v"][0]


def test_an_unlimited_mapping_in_a_dataset_of_fixed_size(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("source", data=np.arange(4), maxshape=(None,))
        target, source = (h5py.h5s.create_simple((n,), (h5py.h5s.UNLIMITED,)) for n in (10, 4))
        for space in (target, source):
            space.select_hyperslab((0,), (h5py.h5s.UNLIMITED,), (1,), (1,))
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        creation.set_virtual(target, b".", b"source", source)
        fixed = h5py.h5s.create_simple((10,))
        h5py.h5d.create(file.id, b"v", h5py.h5t.NATIVE_INT64, fixed, creation)
    with h5py.File(tmp_path / "a.h5") as theirs, hs.File(tmp_path / "a.h5") as ours:
        assert (ours["v"].shape, ours["v"].maxshape) == (theirs["v"].shape, theirs["v"].maxshape)
        assert ours["v"][...].tolist() == theirs["v"][...].tolist() == [0, 1, 2, 3]
