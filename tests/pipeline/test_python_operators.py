"""fn.external_source and fn.python_function."""

import itertools
import threading

import numpy as np
import pytest

from hyperslab import BatchIterator, fn
from support.pipelines import assert_same, epoch_ids, ids, pipeline_of, run_ids


@pytest.mark.parametrize("depth", [1, 3])
def test_a_source_is_called_no_further_ahead_than_the_depth(depth):
    calls = []
    fn.external_source(lambda: calls.append("unused"))
    pipe = pipeline_of(
        fn.external_source(lambda i: calls.append(i) or [i]), prefetch_queue_depth=depth
    )
    pipe.build()
    assert calls == []
    for run in range(3):
        assert run_ids(pipe, 1) == [[run]]
        assert calls == list(range(depth + run))


def test_a_sources_error_waits_for_its_own_batch(files):
    source = fn.external_source(lambda i: [1 // (2 - i)] * 2)
    pipe = pipeline_of([fn.readers.numpy(files=files), source], prefetch_queue_depth=4)
    assert run_ids(pipe, 2) == [[0, 1], [2, 3]]
    with pytest.raises(ZeroDivisionError):
        pipe.run()
    assert [ids(batch) for batch in pipe.run()] == [[6, 7], [-1, -1]]


def test_the_data_is_copied_whatever_its_form():
    reused = np.zeros((2, 4), ">f4")

    def sample(info):
        reused[...] = info.idx_in_epoch
        return reused[:, ::2], info.idx_in_batch

    arrays, numbers = pipeline_of(fn.external_source(sample, 2, batch=False)).run()
    assert_same(arrays.as_array(), np.arange(2, dtype="f4").repeat(4).reshape(2, 2, 2))
    assert ids(numbers) == [0, 1]
    records = np.array([(1, b"ab"), (2, b"c")], "i2,S2")
    assert_same(pipeline_of(fn.external_source([records])).run()[0].as_array(), records)


def test_batch_info_and_reset_in_mid_epoch():
    def source(info):
        if info.iteration == 2:
            raise StopIteration
        return [info.epoch_idx, info.iteration]

    pipe = pipeline_of(fn.external_source(source, batch_info=True))
    assert run_ids(pipe, 1) == [[0, 0]]
    pipe.reset()
    assert run_ids(pipe, 1) == [[0, 1]]
    for _ in range(2):
        with pytest.raises(StopIteration):
            pipe.run()
    pipe.reset()
    assert run_ids(pipe, 1) == [[1, 0]]


def test_the_end_of_one_source_costs_the_others_nothing(files):
    outputs = [
        fn.external_source([[0, 0]], cycle="raise"),
        fn.external_source(itertools.count(), batch=False),
        fn.readers.numpy(files=files),
    ]
    iterator = BatchIterator(pipeline_of(outputs), ["ends", "x", "y"])
    steps = [step for _ in range(3) for step in iterator]
    assert [ids(s["x"]) for s in steps] == [ids(s["y"]) for s in steps] == [[0, 1], [2, 3], [4, 5]]


def test_a_source_beside_a_reader_is_cut_with_it(files):
    outputs = [fn.external_source(lambda: [7, 8]), fn.readers.numpy(files=files[:3], name="r")]
    assert epoch_ids(BatchIterator(pipeline_of(outputs), ["x", "y"], reader_name="r")) == [
        [7, 8],
        [7],
    ]


def test_feed_input():
    node = fn.external_source(name="in", dtype="i8")
    pipe = pipeline_of([node + fn.external_source(lambda: [0], name="other")])
    with pytest.raises(RuntimeError, match="'in' has no data"):
        pipe.run()
    for value in range(3):
        pipe.feed_input(node, [[value]], layout="X")
    assert run_ids(pipe, 3) == [[0], [1], [2]]
    (batch,) = pipe.run(**{"in": np.array([[9]])})
    assert (ids(batch), batch.layout()) == ([9], "X")
    for name, data, message in [
        ("in", [[0.5]], "dtype int64, but got float64"),
        ("other", [1], "cannot be fed"),
        ("absent", [1], "named 'absent'"),
    ]:
        with pytest.raises(ValueError, match=message):
            pipe.feed_input(name, data)


class SingleUse:
    def __init__(self):
        self.items = iter([[1]])

    def __iter__(self):
        return self.items


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([[1, 2, 3]], {}, "1 to 2 samples, not 3"),
        ([[]], {}, "1 to 2 samples, not 0"),
        ([[1]], {"dtype": "f4"}, "dtype float32, but got int64"),
        ([[1]], {"ndim": 1}, "ndim 1"),
        ([[1]], {"layout": "HW"}, "one letter per axis"),
        ([[1], [1.0]], {}, "dtype int64, but got float64"),
        ([[1], [[1]]], {}, "ndim 0"),
        ([[1, 1.0]], {}, "must agree in type"),
        ([[[1]]], {"num_outputs": 2}, "sequence of 2 outputs"),
        ([[None]], {}, "array or a number"),
        (SingleUse(), {"cycle": True}, "empty when iterated again"),
        (iter([[1]]), {"cycle": True}, "only once"),
        (lambda a, b: [1], {}, "at most one argument"),
        (5, {}, "must be a callable"),
    ],
)
def test_wrong_sources(source, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        run_ids(pipeline_of(fn.external_source(source, **options)), 2)


def test_sources_and_readers_must_agree_on_the_length(files):
    pipe = pipeline_of([fn.external_source([[1]], name="s"), fn.readers.numpy(files=files)])
    with pytest.raises(ValueError, match="'s' gave 1, the readers give 2"):
        pipe.run()


def test_python_function_between_operators(files):
    def split(x, step):
        x += step
        return x, np.repeat(x, x[0])

    x = fn.readers.numpy(files=files)
    a, b = fn.python_function(x, 1, function=split, num_outputs=2, output_layouts="N")
    total = fn.python_function(a, function=lambda all: [sum(all)] * len(all), batch_processing=True)
    x, b, total = pipeline_of([x, fn.pad(b * 2), total]).run()
    assert (ids(x), b.as_array().tolist(), ids(total)) == ([0, 1], [[2, 0], [4, 4]], [3, 3])
    assert (b.layout(), b.source_info(1)) == ("N", str(files[1]))


@pytest.mark.parametrize("threads", [1, 4])
def test_functions_with_state_see_one_order(threads):
    counter = itertools.count()
    first = fn.python_function(function=lambda: next(counter))
    second = fn.python_function(first + 0, function=lambda x: 100 * x + next(counter))
    pipe = pipeline_of(second, num_threads=threads, prefetch_queue_depth=4)
    assert run_ids(pipe, 20) == [[404 * i + 2, 404 * i + 103] for i in range(20)]


def test_batches_are_prepared_ahead_to_the_depth(files):
    arrived = threading.Semaphore(0)
    x = fn.python_function(fn.readers.numpy(files=files), function=lambda x: arrived.release() or x)
    pipe = pipeline_of(x, 1, prefetch_queue_depth=3)
    pipe.run()
    assert [arrived.acquire(timeout=30) for _ in range(4)] == [True] * 4
    assert not arrived.acquire(timeout=0.1)


def test_a_functions_error_keeps_its_type_and_names_the_file(files):
    x = fn.python_function(fn.readers.numpy(files=files), function=lambda x: 6 // (int(x[0]) - 3))
    pipe = pipeline_of(x)
    assert run_ids(pipe, 1) == [[-2, -3]]
    with pytest.raises(ZeroDivisionError, match="0003.npy"):
        pipe.run()
    assert run_ids(pipe, 1) == [[6, 3]]
    with pytest.raises(ValueError, match="batch of 2 samples, not 1"):
        pipeline_of(fn.python_function(function=lambda: [1], batch_processing=True)).run()
