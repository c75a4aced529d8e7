"""Behaviour recorded from DALI. The cases in which hyperslab differs on purpose say so."""

import json
from pathlib import Path

import numpy as np
import pytest

from hyperslab import BatchIterator, fn
from support.pipelines import epoch_ids, ids, pipeline_of, reading, run_ids

CASES = json.loads((Path(__file__).parents[1] / "data/pipeline/dali-cases.json").read_text())


def cases(kind):
    return pytest.mark.parametrize("case", CASES[kind], ids=lambda case: case["id"])


def shard_of(files, case, shard, pipeline=None):
    options = {k: case[k] for k in ("stick_to_shard", "pad_last_batch", "num_shards") if k in case}
    options |= case.get("options", {})
    return reading(files[: case["files"]], case["batch_size"], pipeline, shard_id=shard, **options)


@cases("reader")
def test_reader(files, case):
    for shard, expected in enumerate(case["batches"]):
        pipe = shard_of(files, case, shard)
        assert run_ids(pipe, len(expected)) == expected
        assert pipe.epoch_size("r") == case["epoch_size_padded"]
        assert pipe.reader_meta("r") == {
            "epoch_size": case["epoch_size"],
            "epoch_size_padded": case["epoch_size_padded"],
            "number_of_shards": case["num_shards"],
            "shard_id": shard,
            "pad_last_batch": case["pad_last_batch"],
            "stick_to_shard": case["stick_to_shard"],
        }


@cases("iterator")
@pytest.mark.parametrize("pad_last_batch", [True, False])
def test_iterator(files, case, pad_last_batch):
    """DALI gives these epochs only with padding."""
    for shard, epochs in enumerate(case["epochs"]):
        pipe = shard_of(files, case | {"pad_last_batch": pad_last_batch}, shard)
        iterator = BatchIterator(
            pipe, ["x"], reader_name="r", last_batch_policy=case["last_batch_policy"]
        )
        assert [epoch_ids(iterator) for _ in epochs] == epochs
        assert len(iterator) == len(epochs[0])


@cases("shuffle")
def test_shuffle(files, case):
    pipes = [shard_of(files, case, shard) for shard in range(case["num_shards"])]
    orders = [[np.ravel(run_ids(pipe, 2)).tolist() for _ in range(3)] for pipe in pipes]
    assert [[len(set(epoch)) for epoch in shard] for shard in orders] == case["distinct"]
    for epoch in zip(*orders, strict=True):
        assert sorted(i for shard in epoch for i in set(shard)) == list(range(case["files"]))
    keeps = all(set(epoch) == set(shard[0]) for shard in orders for epoch in shard)
    assert keeps == case["shard_keeps_its_files"]
    assert all(epoch == shard[0] for shard in orders for epoch in shard) == case["order_repeats"]


@cases("roi")
def test_region(tmp_path, case):
    shape = case["array_shape"]
    array = np.arange(np.prod(shape), dtype="i4").reshape(shape)
    np.save(tmp_path / "a.npy", np.asarray(array, order=case["order"]))
    pipe = reading(tmp_path / "a.npy", 1, **case["args"])
    if case["expect"].get("error"):
        with pytest.raises(ValueError, match="fn.readers.numpy"):
            pipe.run()
    else:
        sample = pipe.run()[0][0]
        assert {"shape": [*sample.shape], "values": ids(sample)} == case["expect"]


def source_for(case):
    count, size = case["samples"], case["batch_size"]
    samples = [np.array([i]) for i in range(count)]
    batches = [samples[i : i + size] for i in range(0, count, size)]

    def generator():
        yield from batches

    def batch_callable(i):
        if i >= len(batches):
            raise StopIteration
        return batches[i]

    def sample_callable(info):
        if info.idx_in_epoch >= count:
            raise StopIteration
        return np.array([info.idx_in_epoch, info.idx_in_batch, info.iteration, info.epoch_idx])

    return {
        "batch_list": batches,
        "generator_function": generator,
        "generator_object": generator(),
        "batch_callable": batch_callable,
        "sample_list": samples,
        "sample_callable": sample_callable,
    }[case["source"]]


# DALI loses the samples of an incomplete last batch.
WITH_LAST_BATCH = {
    "external_source-11": [[0, 1], [2, 3], [4], *["stop"] * 5],
    "external_source-13": [[0, 1], [2, 3], [4], "stop"] * 2,
    "external_source-14": [
        run
        for e in range(2)
        for run in (
            [[0, 0, 0, e], [1, 1, 0, e]],
            [[2, 0, 1, e], [3, 1, 1, e]],
            [[4, 0, 2, e]],
            "stop",
        )
    ],
}


@cases("external_source")
def test_external_source(case):
    options = {"cycle": case["cycle"], "batch": not case["source"].startswith("sample")}
    if case["expect"].get("error"):
        with pytest.raises((TypeError, ValueError), match="cycle"):
            fn.external_source(source_for(case), **options)
        return
    pipe = pipeline_of(fn.external_source(source_for(case), **options), case["batch_size"])
    runs = []
    for _ in range(8):
        try:
            runs.append([sample.squeeze().tolist() for sample in pipe.run()[0]])
        except StopIteration:
            runs.append("stop")
            pipe.reset()
    assert runs == WITH_LAST_BATCH.get(case["id"], case["expect"]["runs"])


@cases("checkpoint")
def test_checkpoint(files, case):
    first = shard_of(files, case, case["shard_id"], {"enable_checkpointing": True})
    run_ids(first, case["runs_before"])
    second = shard_of(files, case, case["shard_id"], {"checkpoint": first.checkpoint()})
    assert run_ids(second, 4) == case["batches_after"]


@cases("discovery")
def test_discovery(tmp_path, case):
    for place, name in enumerate(case["tree"]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        with open(tmp_path / name, "wb") as file:
            np.save(file, place)
    pipe = pipeline_of(
        fn.readers.numpy(file_root=tmp_path, file_filter=case["file_filter"], name="r"), 1
    )
    if case["expect"].get("error"):
        with pytest.raises(ValueError, match="no file in .* matches"):
            pipe.build()
        return
    # DALI skips what lies deeper than one folder.
    expected = case["expect"]["order"] + ["sub/deep/y.npy"] * (case["file_filter"] == "*.npy")
    batches = [pipe.run()[0] for _ in range(pipe.epoch_size("r"))]
    assert [batch.source_info(0) for batch in batches] == expected
    assert [case["tree"][batch[0]] for batch in batches] == expected
