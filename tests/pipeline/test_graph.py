"""Building pipelines, and what `run` returns."""

import numpy as np
import pytest

from hyperslab import Pipeline, fn, pipeline_def
from support.pipelines import assert_same, ids, pipeline_of, reading, run_ids


def test_blocks_nest():
    assert Pipeline.current() is None
    with Pipeline(1) as outer:
        with Pipeline(1) as inner:
            assert Pipeline.current() is inner
        assert Pipeline.current() is outer
    assert Pipeline.current() is None


def test_define_graph(files):
    class Doubled(Pipeline):
        def define_graph(self):
            assert Pipeline.current() is self
            return fn.readers.numpy(files=files, name="r") * 2

    pipe = Doubled(3, 1, None)
    assert (pipe.epoch_size(), run_ids(pipe, 1)) == ({"r": 60}, [[0, 2, 4]])


def test_pipeline_def_sorts_its_keywords(files):
    @pipeline_def(batch_size=1, num_threads=3)
    def shifted(files, by):
        return fn.readers.numpy(files=files) + by, by

    pipe = shifted(files, by=10, batch_size=2)
    assert ([ids(batch) for batch in pipe.run()], pipe.num_threads) == ([[10, 11], [10, 10]], 3)

    @pipeline_def
    def seeded(seed):
        return seed

    with pytest.warns(UserWarning, match="seed goes to the function"):
        pipe = seeded(seed=7, batch_size=1)
    assert (run_ids(pipe, 1), pipe.seed == 7) == ([[7]], False)
    with pytest.raises(TypeError, match="no argument 'batchsize'"):
        pipeline_def(batchsize=2)


def test_each_sample_gets_its_own_copy_of_a_constant():
    pipe = pipeline_of([1.5, [1, 2]])
    real, pair = pipe.run()
    pair[0][...] = 0
    assert_same(real.as_array(), np.array([1.5, 1.5], "f4"))
    assert_same(pair.as_array(), np.array([[0, 0], [1, 2]], "i4"))
    assert ids(pipe.run()[1]) == [1, 2, 1, 2]


def test_a_batch_is_a_sequence(files):
    (batch,) = reading(files, 3).run()
    assert (len(batch), batch[-1].tolist(), batch.at(1).tolist()) == (3, [2], [1])
    assert (batch.shape(), batch.layout(), batch.source_info(-1)) == ([(1,)] * 3, "", str(files[2]))
    assert repr(batch) == "<hyperslab.Batch: 3 samples, int32, shape (1,)>"
    with pytest.raises(IndexError):
        batch[3]


def test_a_deep_graph(files):
    x = fn.readers.numpy(files=files)
    for _ in range(3000):
        x = x + 1
    assert run_ids(pipeline_of(x), 1) == [[3000, 3001]]


def test_graph_mistakes(files):
    x = fn.readers.numpy(files=files, name="a")
    with pytest.raises(ValueError, match="two operators are called 'a'"):
        pipeline_of(fn.flip(x, name="a")).build()
    with Pipeline(1):
        foreign = fn.random.coin_flip()
    with pytest.raises(ValueError, match="coin_flip belongs to another pipeline"):
        pipeline_of(x + foreign).build()
    with pytest.raises(TypeError, match="unexpected keyword argument 'axes'"):
        fn.flip(x, axes=0)
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(x > 0)
    with pytest.raises(TypeError, match="cannot be unpacked"):
        _, _ = x
    with pytest.raises(TypeError, match="as indices"):
        x[[0, 1]]
    with pytest.raises(RuntimeError, match="no outputs"):
        Pipeline(1).run()
    with pytest.raises(ValueError, match="batch_size must be at least 1"):
        Pipeline(0)
    pipe = pipeline_of(x)
    pipe.build()
    with pytest.raises(RuntimeError, match="already built"):
        pipe.set_outputs(x + 1)
