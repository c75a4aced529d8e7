"""A read looks up only the chunks that it touches, in every kind of index."""

import io
import pickle
import resource
import subprocess
import sys

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.hdf5 import assert_same, creation_list
from support.indices import random_index

#: By kind of index: the version of the format, the limits, and the signature that shows it.
INDEXES = {
    "btree1": ("earliest", (None, 40), b"TREE\1"),
    "implicit": ("latest", (700, 50), b"OHDR"),
    "fixed": ("latest", (700, 50), b"FAHD"),
    "extensible": ("latest", (None, 50), b"EASB"),
    "extensible-turned": ("latest", (700, None), b"EASB"),
    "btree2": ("latest", (None, None), b"BTIN"),
}
SHAPE, CHUNKS = (601, 40), (2, 3)


def write(path, kind, rng, share, **options):
    """Returns the cells, of which the unwritten ones are 0."""
    libver, limits, signature = INDEXES[kind]
    cells = 1 + np.arange(np.prod(SHAPE), dtype="i4").reshape(SHAPE)
    creation = creation_list(early=kind == "implicit")
    with h5py.File(path, "w", libver=libver) as file:
        x = file.create_dataset(
            "x", SHAPE, "i4", chunks=CHUNKS, maxshape=limits, dcpl=creation, **options
        )
        if share == 1 or kind == "implicit":
            x[...] = cells
            return cells
        for row in rng.permutation(range(0, SHAPE[0], 2)):
            # A long stretch stays empty, so that whole pages and nodes are missing.
            if rng.random() < share and not 100 < row < 400:
                first, last = np.sort(rng.integers(0, 15, 2)) * 3
                x[row : row + 2, first:last] = cells[row : row + 2, first:last]
        cells = x[...]
    assert signature in path.read_bytes()
    return cells


@pytest.mark.parametrize("kind", INDEXES)
@pytest.mark.parametrize("share", [0.5, 1])
@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}], ids=["plain", "gzip"])
def test_any_index_finds_its_chunks(tmp_path, kind, share, options):
    rng = np.random.default_rng(3)
    cells = write(tmp_path / "a.h5", kind, rng, share, **options)
    for key in [*(random_index(rng, SHAPE) for _ in range(40)), rng.random(SHAPE) < 0.01, ...]:
        with hs.File(tmp_path / "a.h5", on_gap="fill") as file:
            assert_same(file["x"][key], cells[key])
        with hs.File(tmp_path / "a.h5") as file:
            coverage = file["x"].coverage(key)
        np.testing.assert_array_equal(coverage.mask(), cells[key] != 0)
        assert not any(cells[gap.slices].any() for gap in coverage.gaps)
        assert pickle.loads(pickle.dumps(coverage)).missing_cells == coverage.missing_cells


def test_an_extensible_array_with_pages(tmp_path):
    rows = np.array([0, 3, 4, 5000, 131_000, 140_000, 141_025, 300_000, 2**31])
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        x = file.create_dataset("x", (2**31 + 9,), "i8", chunks=(1,), maxshape=(None,))
        for row in rows:
            x[row] = row
    with hs.File(tmp_path / "a.h5", on_gap="raise") as file:
        assert file["x"][rows].tolist() == rows.tolist()
        assert not file["x"].coverage(rows + 2).mask().any()
        assert [block.box.start[0] for block in file["x"].blocks] == rows.tolist()


@pytest.fixture(scope="module", params=["earliest", "latest"])
def log(request, tmp_path_factory):
    """50,000 chunks, of which the last 1,000 were never written."""
    path = tmp_path_factory.mktemp("log") / "a.h5"
    with h5py.File(path, "w", libver=request.param) as file:
        x = file.create_dataset("x", (50_000, 4), "i4", chunks=(1, 4), maxshape=(None, 4))
        for first in range(0, 49_000, 1000):
            x[first : first + 1000] = np.arange(first, first + 1000)[:, None]
    return path


QUESTIONS = {
    "row": lambda x: x[777][0] == 777,
    "rows": lambda x: x[[40_000, 3], 1].tolist() == [40_000, 3],
    "points": lambda x: x[[40_000, 3], [0, 1]].tolist() == [40_000, 3],
    "stride": lambda x: x[:40_001:20_000, 0].tolist() == [0, 20_000, 40_000],
    "coverage": lambda x: x.coverage(np.s_[48_999:49_002]).gaps[0].start == (49_000, 0),
    "gap": lambda x: x.read(49_500, on_gap="mask").mask.all(),
    "stats": lambda x: x.stats(np.s_[10:13]).mean == 11,
    "history": lambda x: x.history[0, 5, 0] == 5,
}


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_small_question_builds_no_table(log, question):
    with hs.File(log) as file:
        assert QUESTIONS[question](file["x"])
        assert file.counters["tables_built"] == 0
        assert file.counters["metadata_bytes"] < 100_000


def test_a_gap_is_reported_without_the_whole_table(log):
    with hs.File(log) as file:
        with pytest.raises(hs.CoverageError, match=r"beside the block at \[48999:49000") as caught:
            file["x"].read(np.s_[48_999:49_001], on_gap="raise")
        assert file.counters["tables_built"] == 0
        coverage = caught.value.coverage
        assert coverage.blocks_beside(coverage.gaps[0]) == [48_999]
        assert file["x"].coverage().missing_cells == 4000
        assert file.counters["tables_built"] == 1


class Counting(io.BytesIO):
    read_bytes = 0

    def readinto(self, room):
        self.read_bytes += len(room)
        return super().readinto(room)


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_reading_after_writing_looks_up_little(log, mode):
    stream = Counting(log.read_bytes())
    with hs.File(stream, mode) as file:
        x = file["x"]
        for row in (49_100, 49_200):
            assert not x.coverage(row).complete
            if mode == "r+":
                x[row] = 5
                assert x.read(row, on_gap="raise").tolist() == [5] * 4
            assert x[row - 9000][0] == row - 9000
    assert stream.read_bytes < 300_000


@pytest.mark.parametrize(
    "options", [{"driver": "core", "backing_store": False}, {"driver": "family", "memb_size": 4096}]
)
def test_coverage_under_a_driver_that_hides_the_file(tmp_path, options):
    with hs.File(tmp_path / "a%d.h5", "w", libver="latest", **options) as file:
        for name, limits in [("x", None), ("turned", (6, None))]:
            x = file.create_dataset(name, (6, 5), "i4", chunks=(2, 2), maxshape=limits, fillvalue=0)
            x[2:4, 2:] = 1
            np.testing.assert_array_equal(x.coverage().mask(), x[...])


@pytest.mark.parametrize("attribute", ['"m"', "file.ref"])
def test_more_open_files_than_descriptors(tmp_path, attribute):
    script = f"""
import resource, h5py, hyperslab as hs
for i in range(150):
    with h5py.File(f"{{i}}.h5", "w") as file:
        file["x"], file["none"] = [i], h5py.Empty("f4")
        file.attrs["a"] = {attribute}
resource.setrlimit(resource.RLIMIT_NOFILE, (64, {resource.getrlimit(resource.RLIMIT_NOFILE)[1]}))
files = [hs.File(f"{{i}}.h5") for i in range(150)]
held = [(file["x"], file["none"], file.attrs["a"]) for file in files]
for i, (x, none, value) in enumerate(held):
    assert x[0] == i and none[()] == h5py.Empty("f4") and value and x.id.shape == (1,)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_a_fill_value_that_is_never_applied_is_not_declared(tmp_path, libver):
    with h5py.File(tmp_path / "a.h5", "w", libver=libver) as file:
        file.create_dataset("x", (4,), "f4", chunks=(2,), fillvalue=7, fill_time="never")[:2] = 1
    for mode in ("r", "r+"):
        with hs.File(tmp_path / "a.h5", mode) as file:
            assert (file["x"].fillvalue, file["x"]._node.default_on_gap()) == (7, "warn")
            with pytest.warns(hs.CoverageWarning):
                assert file["x"].read(on_gap="warn").tolist() == [1, 1, 0, 0]
