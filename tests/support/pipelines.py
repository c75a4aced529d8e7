"""Small pipelines, and the files that they read."""

import numpy as np

from hyperslab import Pipeline, fn


def numbered_files(folder, count):
    """Paths of files of which the i-th holds the int32 array [i]."""
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{i:04}.npy" for i in range(count)]
    for i, path in enumerate(paths):
        np.save(path, np.array([i], "i4"))
    return paths


def pipeline_of(outputs, batch_size=2, **options):
    pipe = Pipeline(batch_size, **{"num_threads": 2, **options})
    pipe.set_outputs(*(outputs if isinstance(outputs, list | tuple) else [outputs]))
    return pipe


def reading(files, batch_size=2, pipeline=None, **reader):
    node = fn.readers.numpy(files=files, name="r", **reader)
    return pipeline_of(node, batch_size, **(pipeline or {}))


def ids(batch):
    return np.asarray(batch).ravel().tolist()


def run_ids(pipe, runs):
    return [ids(pipe.run()[0]) for _ in range(runs)]


def epoch_ids(iterator):
    return [ids(step["x"]) for step in iterator]


def apply(operator, *samples, layout=None):
    """The batch that `operator` makes of these samples."""
    node = fn.external_source([list(samples)], layout=layout)
    return pipeline_of(operator(node), len(samples)).run()[0]


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
