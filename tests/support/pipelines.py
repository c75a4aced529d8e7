"""Small pipelines, and the files that they read."""

from dataclasses import dataclass

import numpy as np

from hyperslab import DataNode, Pipeline, fn, types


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


@dataclass(frozen=True)
class Backend:
    """Runs operators in the core, or with a `device_id` as PyTorch's operations."""

    device_id: str | None = None

    def node(self, value):
        node = value if isinstance(value, DataNode) else types.Constant(np.asarray(value))
        return node if self.device_id is None else node.gpu()

    def pipeline(self, outputs, batch_size=2, **options):
        return pipeline_of(outputs, batch_size, device_id=self.device_id, **options)

    def run(self, outputs, batch_size=2, **options):
        """The first batch of each output, which must have been made here."""
        batches = self.pipeline(outputs, batch_size, **options).run()
        assert {batch.device for batch in batches} == {"cpu" if self.device_id is None else "gpu"}
        return [batch.as_cpu() for batch in batches]

    def apply(self, operator, *samples, layout=None):
        """The batch that `operator` makes of these samples."""
        node = self.node(fn.external_source([list(samples)], layout=layout))
        return self.run(operator(node), len(samples))[0]


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
