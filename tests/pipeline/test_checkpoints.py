import json
from pathlib import Path

import numpy as np
import pytest

import hyperslab as hs
from hyperslab import fn
from support.pipelines import ids, pipeline_of, reading, run_ids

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
    ]:
        with pytest.raises(ValueError, match="checkpoint is damaged"):
            hs.Pipeline(2, checkpoint=bad)
    with pytest.raises(hs.UnsupportedError, match="has version 2"):
        hs.Pipeline(2, checkpoint=good.replace(b'"version": 1', b'"version": 2'))


def test_a_list_restarts_with_a_warning():
    source = fn.external_source([[0], [1]])
    first = pipeline_of(source)
    first.run()
    with pytest.warns(UserWarning, match="starts from its beginning"):
        assert run_ids(pipeline_of(source, checkpoint=first.checkpoint()), 1) == [[0]]
