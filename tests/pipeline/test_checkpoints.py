import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hyperslab as hs
from hyperslab import fn
from support.pipelines import epoch_ids, ids, pipeline_of, reading, run_ids

DATA = Path(__file__).parents[1] / "data" / "pipeline"


def stored_graph(files, folder):
    """All that a checkpoint has to reproduce. The stored files come from this graph."""
    np.save(folder / "field.npy", np.arange(400).reshape(20, 20))
    shards = {"shard_id": 1, "num_shards": 3}
    patches = {"patch_shape": (4, 4), "random_patches": 9}
    return [
        fn.readers.numpy(files=files[:23], random_shuffle=True, **shards),
        fn.readers.numpy(files=files[:23], random_shuffle=True, initial_fill=3, seed=4, **shards),
        fn.readers.numpy(files=files[:11], shuffle_after_epoch=True, pad_last_batch=True, **shards),
        fn.readers.dataset(folder / "field.npy", "data", **patches)[0, 0],
        fn.random.uniform(range=(0, 1000), dtype="i4"),
        fn.random.uniform(values=[2, 3, 5]) + 10 * fn.random.coin_flip(),
        fn.external_source(lambda info: info.idx_in_epoch, batch=False),
    ]


@pytest.mark.filterwarnings("ignore:the pipeline's readers differ")
def test_a_stored_checkpoint_of_version_1_resumes_to_the_same_samples(files, tmp_path):
    """It was taken after five batches with seed 7. Never write these files anew."""
    stored = (DATA / "checkpoint-1.json").read_bytes()
    expected = json.loads((DATA / "checkpoint-1-batches.json").read_text())
    resumed = pipeline_of(stored_graph(files, tmp_path), 3, checkpoint=stored)
    seeded = pipeline_of(stored_graph(files, tmp_path), 3, seed=7)
    run_ids(seeded, 5)
    for pipe in (resumed, seeded):
        assert [[ids(batch) for batch in pipe.run()] for _ in expected] == expected


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (11, {}, "samples was 10, and is 11"),
        (10, {"batch_size": 3}, "batch_size was 2, and is 3"),
        (10, {"num_shards": 2}, "num_shards was 1, and is 2"),
        (10, {"random_shuffle": True}, "shuffle was none"),
    ],
)
def test_another_pipelines_checkpoint_is_refused(files, count, options, message):
    checkpoint = reading(files[:10]).checkpoint()
    with pytest.raises(ValueError, match=message):
        reading(files[:count], pipeline={"checkpoint": checkpoint}, **options).build()


def test_damaged_and_newer_checkpoints_are_refused(files):
    good = reading(files).checkpoint()
    cut = [good[:length] for length in range(len(good))]
    for bad in [
        *cut,
        b"\xff",
        b"[]",
        good.replace(b"[0, 0]", b"[0, -1]"),
        good.replace(b"[0, 0]", b"[0]"),
        good.replace(b'"lead": null', b'"lead": 1'),
        good.replace(b'"delivered": 0', b'"delivered": 1'),
        good.replace(b'"digest"', b'"other"'),
    ]:
        with pytest.raises(ValueError, match="checkpoint is damaged"):
            hs.Pipeline(2, checkpoint=bad)
    with pytest.raises(hs.UnsupportedError, match="has version 3"):
        hs.Pipeline(2, checkpoint=good.replace(b'"version": 2', b'"version": 3'))


def test_a_list_restarts_with_a_warning():
    source = fn.external_source([[0], [1]])
    first = pipeline_of(source)
    first.run()
    with pytest.warns(UserWarning, match="starts from its beginning"):
        assert run_ids(pipeline_of(source, checkpoint=first.checkpoint()), 1) == [[0]]


def windows_graph(folder):
    """The stored files of version 2 come from this graph."""
    for run, times in enumerate((5, 4)):
        np.save(folder / f"run{run}.npy", 100 * run + np.arange(times * 4).reshape(times, 4))
    options = {"window": 2, "time_axis": 0, "patch_shape": 2, "random_shuffle": True, "name": "r"}
    window = fn.readers.dataset(folder / "run*.npy", "data", **options)
    return window[:, 0] + 1000 * fn.random.normal(shape=2, stddev=50, dtype="i8")


def test_a_stored_checkpoint_of_version_2_resumes_to_the_same_samples(tmp_path):
    """It was taken after two steps with seed 7 and offset 1. Never write these files anew."""
    stored = (DATA / "checkpoint-2.json").read_bytes()
    expected = json.loads((DATA / "checkpoint-2-batches.json").read_text())
    for options, skipped in [({"checkpoint": stored}, 0), ({"seed": 7, "seed_offset": 1}, 2)]:
        pipe = pipeline_of(windows_graph(tmp_path), 3, **options)
        steps = hs.BatchIterator(pipe, "x", reader_name="r")
        assert [epoch_ids(steps)[skipped:], epoch_ids(steps)] == expected


def test_a_checkpoint_knows_its_files_wherever_their_folder_is(tmp_path, monkeypatch):
    for name in ("a/0", "a/1", "a/2", "a/3", "b/0", "b/1", "b/2"):
        (tmp_path / "old" / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "old" / name, np.array([[int(name[-1])]]))
    readers = {
        "numpy": lambda root: fn.readers.numpy(file_root=root),
        "dataset": lambda root: fn.readers.dataset(f"{root}/*/*.npy", "data"),
    }
    checkpoints = {}
    for kind, reader in readers.items():
        pipe = pipeline_of(reader(tmp_path / "old"))
        pipe.run()
        checkpoints[kind] = pipe.checkpoint()
    shutil.move(tmp_path / "old", tmp_path / "new")
    monkeypatch.chdir(tmp_path)

    def resumed(kind):
        return run_ids(pipeline_of(readers[kind]("./new"), checkpoint=checkpoints[kind]), 1)

    assert resumed("numpy") == resumed("dataset") == [[2, 3]]
    for old, new, message in [
        ("b/2", "b/7", "it had other files"),
        ("a/3", "a/7", r"first files were .*'a/3.npy'\], and are .*'a/7.npy'"),
    ]:
        shutil.move(f"new/{old}.npy", f"new/{new}.npy")
        for kind in readers:
            with pytest.raises(ValueError, match=f"checkpoint is of other data.*{message}"):
                resumed(kind)


@pytest.mark.parametrize(
    "change",
    [
        {"datasets": [b"p"]},
        {"steps": np.s_[1:]},
        {"window": 3, "window_stride": 1},
        {"patch_shape": (4, 2)},
    ],
    ids=str,
)
def test_as_many_other_samples_are_refused(tmp_path, change):
    with hs.File(tmp_path / "a.bp", "w") as f:
        for _ in range(5):
            f["u"] = f["p"] = np.zeros((4, 4))
            f.end_step()
    options = {"datasets": "u", "steps": np.s_[:4], "window": 2, "window_stride": 2}
    options |= {"files": tmp_path / "a.bp", "patch_shape": (2, 4)}
    checkpoint = pipeline_of(fn.readers.dataset(**options)).checkpoint()
    with pytest.raises(ValueError, match="of other data"):
        pipeline_of(fn.readers.dataset(**options | change), checkpoint=checkpoint).build()


def counting(length):
    def source(info):
        if info.idx_in_epoch >= length:
            raise StopIteration
        return [100 * info.epoch_idx + info.idx_in_epoch]

    return fn.external_source(source, batch=False)


def events(iterator):
    """What a training loop sees: steps, and the end of each epoch."""
    while True:
        yield from (ids(step["x"]) for step in iterator)
        yield "end"


@settings(max_examples=250, deadline=None, derandomize=True)
@given(
    st.sampled_from(["reader", "size", "source", "source and size", "source and reader"]),
    st.sampled_from(["partial", "fill", "drop"]),
    st.tuples(st.integers(3, 9), st.integers(1, 3), st.integers(2, 3)),
    st.integers(0, 14),
    st.booleans(),
    st.booleans(),
)
def test_a_resumed_loop_is_the_uninterrupted_one(files, kind, policy, sizes, count, peeks, closes):
    length, batch_size, depth = sizes
    if kind.startswith("source and"):
        length -= length % batch_size

    def start(**options):
        x = counting(length) if "source" in kind else 0
        if kind != "source":
            x = x + 1000 * fn.readers.numpy(files=files[:length], random_shuffle=True, name="r")
        pipe = pipeline_of(
            x + fn.random.uniform(), batch_size, prefetch_queue_depth=depth, **options
        )
        if peeks and kind == "reader":
            pipe.run()
        ends = (
            {"reader_name": "r"} if "reader" in kind else {"size": length} if "size" in kind else {}
        )
        return pipe, events(hs.BatchIterator(pipe, "x", last_batch_policy=policy, **ends))

    expected = list(itertools.islice(start(seed=1)[1], count + 20))
    pipe, loop = start(seed=1)
    assert list(itertools.islice(loop, count)) == expected[:count]
    if closes:
        pipe.close()
    # After an epoch's last step, a loop has only to find that it is over.
    rest = expected[count + (expected[count] == "end" and kind != "source") :]
    assert list(itertools.islice(start(checkpoint=pipe.checkpoint())[1], len(rest))) == rest


def test_run_goes_on_as_the_iterator_left_it(files):
    first = reading(files[:5])
    next(hs.BatchIterator(first, "x", reader_name="r"))
    second = reading(files[:5], pipeline={"checkpoint": first.checkpoint()})
    assert run_ids(second, 3) == run_ids(first, 3) == [[2, 3], [4], [0, 1]]


def test_a_look_before_the_checkpoint_costs_the_epoch_nothing(files):
    first = reading(files[:5])
    first.run()
    second = reading(files[:5], pipeline={"checkpoint": first.checkpoint()})
    assert epoch_ids(hs.BatchIterator(second, "x", reader_name="r")) == [[0, 1], [2, 3], [4]]


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ({"reader_name": "r"}, {"reader_name": "r", "last_batch_policy": "drop"}),
        ({"size": 5}, {"size": 2}),
    ],
)
def test_another_end_for_a_begun_epoch_warns(files, then, now):
    first = reading(files[:5])
    next(hs.BatchIterator(first, "x", **then))
    second = reading(files[:5], pipeline={"checkpoint": first.checkpoint()})
    with pytest.warns(UserWarning, match="middle of an epoch"):
        assert epoch_ids(hs.BatchIterator(second, "x", **now)) == [[2, 3]]


def test_a_batch_that_ctrl_c_gave_back_is_not_skipped():
    interrupts = [KeyboardInterrupt]

    def interrupted(number):
        if interrupts:
            raise interrupts.pop()
        return [number]

    outputs = [fn.external_source(lambda number: [number]), fn.external_source(interrupted)]
    first = pipeline_of(outputs, 1)
    with pytest.raises(KeyboardInterrupt):
        first.run()
    second = pipeline_of(outputs, 1, checkpoint=first.checkpoint())
    assert [*map(ids, second.run())] == [*map(ids, first.run())] == [[0], [0]]
