"""Sharding, shuffling and the iterator."""

import collections
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hyperslab as hs
from hyperslab import BatchIterator, fn
from support.pipelines import assert_same, epoch_ids, ids, pipeline_of, reading, run_ids

ORDERS = st.sampled_from(
    [
        {},
        {"stick_to_shard": True},
        {"random_shuffle": True},
        {"random_shuffle": True, "stick_to_shard": True, "initial_fill": 3},
        {"shuffle_after_epoch": True},
    ]
)


@st.composite
def layouts(draw):
    count = draw(st.integers(1, 60))
    options = draw(ORDERS) | {
        "num_shards": draw(st.integers(1, min(count, 6))),
        "pad_last_batch": draw(st.booleans()),
    }
    return count, draw(st.integers(1, 9)), options


quick = settings(max_examples=80, deadline=None, derandomize=True)


@quick
@given(layouts(), st.sampled_from(["partial", "fill", "drop"]))
def test_an_epoch_has_each_sample_once_and_equal_steps(files, layout, policy):
    count, size, options = layout
    shards = options["num_shards"]
    # Each shard has a seed of its own, as ranks often do.
    pipes = [
        reading(files[:count], size, {"seed": s}, shard_id=s, **options) for s in range(shards)
    ]
    if policy == "drop" and count // shards < size:
        with pytest.raises(ValueError, match="leaves nothing"):
            BatchIterator(pipes[0], ["x"], reader_name="r", last_batch_policy=policy)
        return
    iterators = [BatchIterator(p, ["x"], reader_name="r", last_batch_policy=policy) for p in pipes]
    for _ in range(3):
        epochs = [epoch_ids(iterator) for iterator in iterators]
        assert {len(epoch) for epoch in epochs} == {len(iterators[0])}
        seen = [[i for batch in epoch for i in batch] for epoch in epochs]
        if policy != "partial":
            assert {len(batch) for epoch in epochs for batch in epoch} == {size}
        if policy == "fill":
            seen = [set(shard) for shard in seen]
        together = sorted(itertools.chain(*seen))
        if policy == "drop":
            assert len(set(together)) == len(together) == count // shards // size * size * shards
        else:
            assert together == list(range(count))


def augmented(files, layout, shard, **pipeline):
    count, size, options = layout
    x = fn.readers.numpy(
        files=files[:count], name="r", shard_id=shard % options["num_shards"], **options
    )
    return pipeline_of(x + fn.random.uniform(range=(0, 0.5)), size, **pipeline)


@quick
@given(layouts(), st.integers(0, 5), st.integers(0, 25))
def test_a_checkpoint_resumes_the_stream(files, layout, shard, runs):
    first = augmented(files, layout, shard)
    run_ids(first, runs)
    second = augmented(files, layout, shard, checkpoint=first.checkpoint(), num_threads=1)
    assert run_ids(second, 12) == run_ids(first, 12)


@quick
@given(layouts(), st.integers(0, 5), st.integers(0, 25))
def test_a_checkpoint_resumes_an_iterator_in_mid_epoch(files, layout, shard, steps):
    first = augmented(files, layout, shard)
    iterator = BatchIterator(first, ["x"], reader_name="r")
    for _ in range(steps):
        next(iter(iterator))
    second = augmented(files, layout, shard, checkpoint=first.checkpoint(), prefetch_queue_depth=4)
    resumed = BatchIterator(second, ["x"], reader_name="r")
    rest = epoch_ids(resumed)
    assert len(rest) == len(resumed) - steps % len(resumed)
    assert [rest, epoch_ids(resumed)] == [epoch_ids(iterator), epoch_ids(iterator)]


@pytest.mark.parametrize("option", ["random_shuffle", "shuffle_after_epoch"])
def test_the_seed_alone_fixes_the_order(files, option):
    def order(seed, threads=2):
        pipeline = {"seed": seed, "num_threads": threads, "prefetch_queue_depth": threads}
        return run_ids(reading(files, 20, pipeline, **{option: True}), 6)

    assert order(1, threads=1) == order(1, threads=5)
    assert order(1) != order(2)
    assert order(None) != order(None)
    assert order(1)[:3] != order(1)[3:]


def test_a_readers_own_seed_outranks_the_pipelines(files):
    orders = [
        run_ids(reading(files, 20, {"seed": s}, random_shuffle=True, seed=5), 3) for s in (1, 2)
    ]
    assert orders[0] == orders[1]


def test_every_order_is_about_equally_likely(files):
    pipe = reading(files[:4], 4 * 1200, {"seed": 0}, random_shuffle=True)
    counts = collections.Counter(map(tuple, np.reshape(run_ids(pipe, 1), (-1, 4)).tolist()))
    assert len(counts) == 24
    # The 99.9th percentile of chi-squared with 23 degrees of freedom.
    assert sum((count - 50) ** 2 / 50 for count in counts.values()) < 49.7


def test_two_readers_shuffle_alike_and_share_epochs(files):
    x, y = (fn.readers.numpy(files=files[:7], random_shuffle=True, name=name) for name in "xy")
    iterator = BatchIterator(pipeline_of([x, y], 3), ["x", "y"], reader_name="x")
    for step in (step for _ in range(3) for step in iterator):
        assert ids(step["x"]) == ids(step["y"])


def test_a_loop_continues_after_a_break(files):
    iterator = BatchIterator(reading(files[:5]), ["x"], reader_name="r")
    assert ids(next(iterator)["x"]) == [0, 1]
    assert epoch_ids(iterator) == [[2, 3], [4]]
    with pytest.raises(StopIteration):
        next(iterator)
    assert epoch_ids(iterator) == [[0, 1], [2, 3], [4]]


def test_auto_reset_serves_callers_of_next(files):
    iterator = BatchIterator(reading(files[:2]), "x", reader_name="r", auto_reset=True)
    assert [next(iterator, None) is None for _ in range(4)] == [False, True, False, True]


def test_a_look_at_the_first_batch_costs_the_epoch_nothing(files):
    pipe = reading(files[:5])
    pipe.run()
    assert epoch_ids(BatchIterator(pipe, ["x"], reader_name="r")) == [[0, 1], [2, 3], [4]]
    dropping = BatchIterator(pipe, ["x"], reader_name="r", last_batch_policy="drop")
    assert epoch_ids(dropping) == [[0, 1], [2, 3]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("looks", [0, 1, 2, 3])
def test_a_look_warns_if_it_leaves_a_source_ahead_of_the_readers(files, looks):
    with hs.Pipeline(2) as pipe:
        labels = fn.external_source(lambda info: info.idx_in_epoch % 4, batch=False, name="y")
        pipe.set_outputs(fn.readers.numpy(files=files[:4], name="r"), labels)
    for _ in range(looks):
        pipe.run()
    if looks % 2:
        with pytest.warns(UserWarning, match="fn.external_source 'y' cannot go back"):
            BatchIterator(pipe, ["x", "y"], reader_name="r")
    else:
        steps = list(BatchIterator(pipe, ["x", "y"], reader_name="r"))
        assert [ids(s["x"]) for s in steps] == [s["y"].tolist() for s in steps] == [[0, 1], [2, 3]]


def test_an_empty_batch_keeps_its_type_and_shape(files):
    iterator = BatchIterator(reading(files[:10], 3, num_shards=3), ["x"], reader_name="r")
    assert_same(list(iterator)[-1]["x"], np.empty((0, 1), "i4"))


def test_a_list_of_pipelines_gives_a_list_of_dicts(files):
    pipes = [reading(files[:6], shard_id=s, num_shards=2) for s in range(2)]
    steps = [[ids(d["x"]) for d in step] for step in BatchIterator(pipes, ["x"], reader_name="r")]
    assert steps == [[[0, 1], [3, 4]], [[2], [5]]]


@pytest.mark.parametrize(("policy", "last"), [("partial", [[4]]), ("fill", [[4, 5]]), ("drop", [])])
def test_size_sets_the_epoch(files, policy, last):
    iterator = BatchIterator(reading(files), ["x"], size=5, last_batch_policy=policy)
    assert epoch_ids(iterator) == [[0, 1], [2, 3], *last]
    assert len(iterator) == len(epoch_ids(iterator)) == 2 + len(last)


def test_without_a_reader_name_only_a_source_ends_the_epoch(files):
    endless = BatchIterator(reading(files[:2]), ["x"])
    assert len(list(itertools.islice(endless, 9))) == 9
    with pytest.raises(TypeError, match="length of an epoch"):
        len(endless)
    source = fn.external_source(range(3), batch=False, cycle="raise")
    iterator = BatchIterator(pipeline_of(source), ["x"])
    assert [epoch_ids(iterator), epoch_ids(iterator)] == [[[0, 1], [2]]] * 2


@pytest.mark.parametrize("pad", [lambda x: x, lambda x: fn.cast(fn.pad(x), "f8") * 1])
def test_ragged_batches_are_padded_and_tell_their_extents(tmp_path, pad):
    np.save(tmp_path / "a.npy", np.ones((1, 3)))
    np.save(tmp_path / "b.npy", np.ones((2, 1)))
    pipe = pipeline_of(pad(fn.readers.numpy(file_root=tmp_path, name="r")))
    (step,) = BatchIterator(pipe, ["x"], reader_name="r")
    assert step["x"].tolist() == [[[1, 1, 1], [0, 0, 0]], [[1, 0, 0], [1, 0, 0]]]
    assert step.extents["x"].tolist() == [[1, 3], [2, 1]]
    assert step.source_info == {"x": ["a.npy", "b.npy"]}


def test_torch_shares_the_batchs_memory(files):
    torch = pytest.importorskip("torch")
    (batch,) = reading(files).run()
    assert torch.from_dlpack(batch).data_ptr() == batch[0].ctypes.data
    pipe = reading(files[:10], 3, num_shards=3)
    steps = list(BatchIterator(pipe, ["x"], reader_name="r", output="torch"))
    assert [(step["x"].dtype, step["x"].tolist()) for step in steps] == [
        (torch.int32, [[0], [1], [2]]),
        (torch.int32, []),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output_map": ["x", "y"]}, "2 names, but the pipeline has 1"),
        ({"reader_name": "other"}, "no reader named 'other'"),
        ({"reader_name": "r", "size": 4}, "cannot be used together"),
        ({"last_batch_policy": "keep"}, "'partial', 'fill', 'drop'"),
    ],
)
def test_wrong_iterator_arguments(files, options, message):
    with pytest.raises((ValueError, KeyError), match=message):
        BatchIterator(reading(files), **{"output_map": ["x"], **options})


def test_readers_that_drift_apart_warn(files, tmp_path):
    def build(*options):
        pipeline_of([fn.readers.numpy(**own) for own in options]).build()

    with pytest.warns(UserWarning, match="differ in length.*'x' has 7 samples, one has 8"):
        build({"files": files[:7], "name": "x"}, {"files": files[:8]})
    with pytest.warns(UserWarning, match="one has 60 samples in 2 shards"):
        build({"files": files}, {"files": files, "num_shards": 2})
    with hs.File(tmp_path / "a.bp", "w", on_gap="fill") as f:
        for step in range(5):
            f.create_dataset("u", (2,), "i4")[: 1 if step == 2 else 2] = step
            f.end_step()
    options = {"sample": "step", "written_only": True}
    nodes = [fn.readers.dataset(tmp_path / "a.bp", "u", steps=s, **options) for s in np.s_[:-1, 1:]]
    with pytest.warns(UserWarning, match="each leave out their own"):
        pipeline_of(nodes).build()


def test_seed_offsets_give_other_numbers_and_leave_the_shards_disjoint(files):
    def epoch(rank, offset):
        x = fn.readers.numpy(files=files, shard_id=rank, num_shards=2, random_shuffle=True)
        outputs = [x, fn.random.uniform(), fn.random.normal(seed=3)]
        return [*map(ids, pipeline_of(outputs, 30, seed=1, seed_offset=offset).run())]

    first, same, other = epoch(0, 0), epoch(1, 0), epoch(1, 1)
    assert first[1:] == same[1:]
    assert not {*first[1], *first[2]} & {*other[1], *other[2]}
    assert sorted(first[0] + other[0]) == list(range(60))
    assert other == epoch(1, 1)
