import gc
import itertools

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hyperslab as hs
from hyperslab import BatchIterator, fn
from support.layouts import write_steps
from support.pipelines import assert_same, pipeline_of

FIELD = np.arange(12 * 10, dtype="f4").reshape(12, 10)


def write_bp(path, steps):
    """Each step maps names to (array, the slices of its blocks)."""

    def stored(array, blocks):
        return array.shape, [([s.start or 0 for s in b], array[b].copy()) for b in blocks]

    write_steps(path, [{name: stored(*value) for name, value in step.items()} for step in steps])
    return path


HALVES = [np.s_[:5, :], np.s_[5:, :]]


def epoch(files, datasets, batch_size=4, **options):
    """All samples of one epoch, for each dataset."""
    nodes = fn.readers.dataset(files, list(datasets), name="r", **options)
    pipe = pipeline_of(nodes, batch_size, seed=1)
    runs = [pipe.run() for _ in range(-(-pipe.epoch_size("r") // batch_size))]
    samples = [[s for batch in batches for s in batch] for batches in zip(*runs, strict=True)]
    return [own[: pipe.epoch_size("r")] for own in samples]


@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"chunks": (5, 4), "compression": "gzip"},
        {"chunks": (5, 4), "scaleoffset": 0},
        {"dtype": ">f4"},
    ],
    ids=["contiguous", "gzip", "decoded by h5py", "big-endian"],
)
def test_rows_stay_aligned_over_files_and_shards(tmp_path, storage):
    paths = [tmp_path / "a.h5", tmp_path / "b.h5"]
    for path, rows in zip(paths, [slice(7), slice(7, None)], strict=True):
        with h5py.File(path, "w") as f:
            f.create_dataset("x", data=FIELD[rows], **storage)
            f["y"] = np.arange(12)[rows]
    seen = []
    for shard in range(2):
        options = {"shard_id": shard, "num_shards": 2, "roi_start": 2, "roi_shape": 3}
        nodes = fn.readers.dataset(paths, ["x", "y"], random_shuffle=True, name="r", **options)
        steps = BatchIterator(pipeline_of(nodes, 4), ["x", "y"], reader_name="r")
        del nodes
        gc.collect()  # the pipeline alone must keep its files open
        for step in steps:
            assert_same(step["x"], FIELD[step["y"], 2:5])
            seen += step["y"].tolist()
    assert sorted(seen) == list(range(12)) != seen


def test_datasets_that_only_h5py_reads(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as f:
        f["source"] = FIELD
        layout = h5py.VirtualLayout(FIELD.shape, "f4")
        layout[...] = h5py.VirtualSource(f["source"])
        f.create_virtual_dataset("virtual", layout)
        f["text"] = ["a", "bc"]
    assert_same(np.array(epoch(tmp_path / "a.h5", ["virtual"])[0]), FIELD)
    with pytest.raises(hs.UnsupportedError, match="text holds cells of varying length"):
        epoch(tmp_path / "a.h5", ["text"])


def test_steps(tmp_path):
    steps = [{"E": (FIELD[: 12 - t] + t, HALVES), "B": (FIELD - t, HALVES)} for t in range(3)]
    del steps[1]["B"]
    path = write_bp(tmp_path / "a.bp", steps)
    for t, sample in enumerate(epoch(path, "E", sample="step")[0]):
        assert_same(sample, FIELD[: 12 - t] + t)
    assert len(epoch(path, "E")[0]) == 12 + 11 + 10
    with hs.File(path, step=1) as f:
        assert_same(np.array(epoch(f, "E")[0]), FIELD[:11] + 1)
    e, b = epoch(path, "EB", sample="step", steps=[2, 0])
    assert [e[0][0, 0], b[0][0, 0], e[1][0, 0], b[1][0, 0]] == [2, -2, 0, 0]
    with pytest.raises(ValueError, match="only one of .*E and /B has step 1"):
        epoch(path, "EB", sample="step")
    with pytest.raises(ValueError, match="/B has no step 1"):
        epoch(path, "B", steps=1)
    with pytest.raises(ValueError, match=r"must agree on the axes .*\(10, 10\) .* \(12, 10\)"):
        epoch(path, "EB", steps=2)


def test_members(tmp_path):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as f:
        for i in range(5):
            f[f"in/case{i}/m_{i}"] = np.arange(i)
            f[f"out/case{i}"] = -i
            f[f"shifted/case{i + 1}"] = 0
            f[f"runs/{i}/a"], f[f"runs/{i}/b"] = i, 2 * i
        for name in ("deep1/a/1", "deep1/a/2", "deep2/a/2", "deep2/a/3"):
            f[name] = 0
        f["in/loop"] = f["in"]
    x, y = epoch(path, ["in", "/out"], sample="member")
    assert [(len(a), b) for a, b in zip(x, y, strict=True)] == [(i, -i) for i in range(5)]
    assert epoch(path, ["runs/[13]/a", "runs/[13]/b"], sample="member") == [[1, 3], [2, 6]]
    for names, message in [
        (["in", "shifted"], "'case0' would go with 'case1'"),
        (["deep1", "deep2"], "'a/1' would go with 'a/2'"),
        (["in", "runs"], "there are 5 and 10"),
        (["absent"], "no dataset at or below 'absent'"),
    ]:
        with pytest.raises(ValueError, match=message):
            epoch(path, names, sample="member")
    with pytest.raises(ValueError, match="/in is a group"):
        epoch(path, ["in"])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.booleans(), min_size=20, max_size=20),
    st.tuples(st.integers(1, 6), st.integers(1, 5)),
    st.tuples(st.integers(1, 5), st.integers(1, 5)),
    st.sampled_from(["drop", "shift"]),
)
def test_written_patches_match_a_brute_force_search(tmp_path_factory, chunks, shape, stride, edges):
    path = tmp_path_factory.mktemp("patches") / "a.h5"
    written = np.reshape(chunks, (4, 5)).repeat(3, 0).repeat(2, 1)
    with h5py.File(path, "w") as f:
        dataset = f.create_dataset("E", FIELD.shape, "f4", chunks=(3, 2))
        for chunk in dataset.iter_chunks():
            if written[chunk].all():
                dataset[chunk] = FIELD[chunk]
    starts = [
        sorted({*range(0, n - size + 1, step), *[n - size] * (edges == "shift")})
        for n, size, step in zip(FIELD.shape, shape, stride, strict=True)
    ]
    boxes = [np.s_[i : i + shape[0], j : j + shape[1]] for i, j in itertools.product(*starts)]
    expected = [FIELD[box] for box in boxes if written[box].all()]
    options = {"patch_shape": shape, "patch_stride": stride, "patch_edges": edges}
    if expected:
        assert_same(np.array(epoch(path, "E", written_only=True, **options)[0]), np.array(expected))
    else:
        with pytest.raises(ValueError, match="no sample that is fully written"):
            epoch(path, "E", written_only=True, **options)


@pytest.fixture(scope="module")
def holed(tmp_path_factory):
    """Nobody wrote E[5:, 6:]. C has channels, and is complete."""
    step = {
        "E": (FIELD, [np.s_[:5, :], np.s_[5:, :6]]),
        "C": (np.stack([FIELD, -FIELD]), [np.s_[:, :, :]]),
    }
    return write_bp(tmp_path_factory.mktemp("holed") / "a.bp", [step])


def test_coverage_applies(holed):
    pipe = pipeline_of(fn.readers.dataset(holed, "E", patch_shape=(5, 5)), 4)
    (batch,) = pipeline_of(fn.readers.dataset(holed, "E"), 3).run()
    assert batch.source_info(2) == f"{holed}: /E at step 0 [2]"
    with pytest.raises(hs.CoverageError, match="a.bp: /E") as caught:
        pipe.run()
    assert caught.value.coverage.missing_cells == 20
    filled = FIELD.copy()
    filled[5:, 6:] = -1
    assert_same(np.array(epoch(holed, "E", on_gap="fill", fill_value=-1)[0]), filled)
    with pytest.warns(hs.CoverageWarning, match="a.bp: /E"):
        epoch(holed, "E", on_gap="warn")
    with pytest.raises(ValueError, match="no mask"):
        epoch(holed, "E", on_gap="mask")
    assert len(epoch(holed, "E", written_only=True)[0]) == 5


def test_random_patches_are_aligned_new_each_epoch_and_reach_every_written_place(holed):
    options = {"patch_shape": (4, 3), "patch_axes": (-2, -1), "written_only": True}
    nodes = fn.readers.dataset(holed, ["C", "E"], random_patches=700, name="r", **options)
    iterator = BatchIterator(pipeline_of(nodes, 700, seed=0), ["c", "e"], reader_name="r")
    (first,), (second,) = iterator, iterator
    assert_same(first["c"], np.stack([first["e"], -first["e"]], axis=1))
    corners = [10 * i + j for i in range(9) for j in range(8) if i + 4 <= 5 or j + 3 <= 6]
    assert sorted(set(first["e"][:, 0, 0])) == corners
    assert (first["e"] != second["e"]).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample": "block"}, "'row', 'step', 'member', 'patch'"),
        ({"sample": "patch"}, "needs a patch_shape"),
        ({"sample": "row", "patch_shape": 2}, "sample='row' and patch_shape"),
        ({"patch_shape": (2, 0)}, "positive extent"),
        ({"patch_shape": (2, 2, 2)}, r"shape \(12, 10\), so it cannot be divided"),
        ({"patch_shape": 13}, "there is no sample"),
        ({"patch_shape": (2, 2), "patch_stride": (1, 1, 1)}, "equally long"),
    ],
)
def test_wrong_arguments(holed, options, message):
    with pytest.raises(ValueError, match=message):
        pipeline_of(fn.readers.dataset(holed, "E", **options)).build()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", ["S2", "?", [("name", "S2"), ("mass", ">f8")]], ids=str)
def test_text_and_records(tmp_path, dtype):
    values = np.arange(5).astype(dtype)
    with h5py.File(tmp_path / "a.h5", "w") as f:
        f["x"] = values
    (batch,) = pipeline_of(fn.readers.dataset(tmp_path / "a.h5", "x"), 5).run()
    assert_same(batch.as_array(), values)
