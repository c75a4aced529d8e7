"""Delivery to the GPU, with PyTorch's CPU device in its place too. `-m cuda` needs a real one."""

import gc
import inspect
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hyperslab as hs
from hyperslab import BatchIterator, fn
from support.pipelines import Backend, assert_same, ids, numbered_files, pipeline_of
from support.processes import run_python

torch = pytest.importorskip("torch")
needs_no_gpu = pytest.mark.skipif(torch.accelerator.is_available(), reason="there is a GPU")


@pytest.fixture(scope="module")
def large_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    for i in range(12):
        np.save(folder / f"{i:02}.npy", np.full((256, 256), i, "f4"))
    return folder


def test_a_batch_on_the_gpu(gpu, files):
    x = fn.readers.numpy(files=files, device="gpu", output_layout="W")
    assert (x.device, x.gpu(), x.cpu().device) == ("gpu", x, "cpu")
    batch, back = gpu.pipeline([x, (x + 1).cpu()], 3).run()
    tensor = batch.as_tensor()
    assert (tensor.device.type, tensor.dtype) == (gpu.device_id, torch.int32)
    assert (tensor.tolist(), ids(back)) == ([[0], [1], [2]], [1, 2, 3])
    assert [sample.tolist() for sample in batch] == batch.as_cpu().as_array().tolist()
    assert torch.from_dlpack(batch).data_ptr() == tensor.data_ptr() == batch[0].data_ptr()
    for own in (batch, batch.as_cpu()):
        assert (own.dtype, own.layout(), own.source_info(2)) == ("i4", "W", str(files[2]))
    assert repr(batch) == "<hyperslab.Batch: 3 samples, int32, shape (1,), on the GPU>"
    with pytest.raises(TypeError, match="as_cpu"):
        np.asarray(batch)


@pytest.mark.parametrize("dtype", ["f4", "u4", "?", "c16"])
def test_the_iterator_gives_padded_short_and_empty_batches(gpu, tmp_path, dtype):
    for i in range(7):
        np.save(tmp_path / f"{i}.npy", np.full(i % 2 + 1, i).astype(dtype))

    def epoch(backend, shard):
        x = fn.readers.numpy(file_root=tmp_path, num_shards=3, shard_id=shard, name="r")
        pipe = backend.pipeline([backend.node(x), x])
        return list(BatchIterator(pipe, ["x", "host"], reader_name="r", pad_value=1))

    for shard in (0, 2):
        for step, expected in zip(epoch(gpu, shard), epoch(Backend(), shard), strict=True):
            assert_same(step["x"].cpu().numpy(), expected["x"])
            assert_same(step["host"], expected["x"])
            assert_same(step.extents["x"], expected.extents["x"])


def augmentations(x, i):
    """Each leaves two axes. `i` is 0, 1 or 2 for each sample."""
    coins, share = fn.random.coin_flip(shape=2), fn.random.uniform(range=(0, 1))
    padding = {"out_of_bounds_policy": "pad", "fill_values": i}
    return [
        fn.flip(x, axis=(0, 1), when=coins),
        fn.crop(x, crop=(3, 4), crop_pos_x=share, **padding),
        fn.slice(x, start=[i - 1, 1], shape=[3, i + 1], **padding),
        x[i::-1, ::2],
        fn.pad(x, fill_value=i),
        fn.transpose(x),
        fn.reshape(x, (1, -1)),
        fn.cat(x, x * i, axis=1),
        fn.squeeze(fn.stack(x, x + 1)[i % 2 :][:1], 0),
        fn.cast(x * 2, "i2"),
        x + fn.random.normal(x),
        x - fn.reductions.max(x, axes=0),
        fn.normalize(x, axes=0, scale=i, epsilon=1, dtype="f8"),
        fn.normalize(x, batch=True, epsilon=1, dtype="f8"),
        fn.normalize(x, mean=i, stddev=2),
        hs.math.clamp(x, i, 30),
        fn.python_function(x, function=lambda sample: sample.T + 1),
        fn.python_function(x, function=lambda batch: batch[::-1], batch_processing=True),
        fn.flip(x.cpu(), axis=0) + x,
    ]


@settings(max_examples=120, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 18), min_size=1, max_size=4), st.booleans())
def test_any_chain_of_operators_gives_the_cpus_results(gpu, chain, ragged):
    # These two would make a rounding error of any size.
    chain.sort(key=lambda number: number not in (9, 12))
    samples = [np.arange(20.0 + 5 * ragged * i).reshape(-1, 5) ** 2 % 41 for i in range(3)]

    def results(backend):
        x, i = (backend.node(fn.external_source([batch])) for batch in (samples, [2, 0, 1]))
        outputs = []
        for number in chain:
            outputs.append(x := augmentations(x, i)[number])
        return backend.run(outputs[::-2], 3, seed=5)

    for found, expected in zip(results(gpu), results(Backend()), strict=True):
        assert (found.shape(), found.layout()) == (expected.shape(), expected.layout())
        assert_same(found.extents(), expected.extents())
        for a, b in zip(found, expected, strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-5, strict=True)


def test_every_operator_takes_a_device(gpu, files):
    x = fn.set_layout(np.ones((2, 2), "f4"), "HW")
    arguments = {
        "cast": {"dtype": "f8"},
        "crop": {"crop": 1},
        "expand_dims": {"axes": 0},
        "reshape": {"shape": 4},
        "set_layout": {"layout": ""},
        "python_function": {"function": abs},
        "external_source": {"source": [[1]]},
        "numpy": {"files": files[0]},
        "dataset": {"files": files[0], "datasets": "data"},
    }
    modules = (fn, fn.random, fn.readers, fn.reductions)
    for operator in filter(inspect.isfunction, (getattr(m, n) for m in modules for n in m.__all__)):
        inputs = [x] if {"data", "inputs"} & inspect.signature(operator).parameters.keys() else []
        options = arguments.get(operator.__name__, {}) | {"name": "n", "preserve": True}
        (found,) = gpu.run(operator(*inputs, device="gpu", **options), 1, seed=1)
        (expected,) = Backend().run(operator(*inputs, **options), 1, seed=1)
        assert_same(found[0], expected[0])


def test_results_are_their_own(gpu):
    constant = hs.types.Constant([1, 2], device="gpu")
    source = fn.external_source(name="x", device="gpu")
    pipe = gpu.pipeline([constant, source, fn.reshape(source, 1), fn.cast(source, "i8")])
    for _ in range(2):
        pipe.feed_input(source, [5, 6])
        for batch, rows in zip(
            pipe.run(), [[[1, 2], [1, 2]], [5, 6], [[5], [6]], [5, 6]], strict=True
        ):
            for sample, row in zip(batch, rows, strict=True):
                assert sample.tolist() == row
                sample.zero_()


def test_readers_fill_pytorchs_memory_and_use_it_again(gpu, large_files, monkeypatch):
    from hyperslab._pipeline.device.streams import SideStream

    allocations, allocate = [], SideStream.host_memory

    def spy(stream, size_bytes):
        allocations.append(allocate(stream, size_bytes))
        return allocations[-1]

    monkeypatch.setattr(SideStream, "host_memory", spy)
    x = fn.readers.numpy(file_root=large_files)
    pipe, kept = gpu.pipeline([x, x.gpu()], 3), []
    for _ in range(40):
        host, batch = pipe.run()
        assert any(np.shares_memory(host.as_array(), memory) for memory in allocations)
        kept.append(batch)
    assert len(allocations) <= 8
    assert {torch.from_numpy(m).is_pinned() for m in allocations} == {gpu.device_id == "cuda"}
    values = torch.cat([batch.as_tensor() for batch in kept]).flatten(1)
    assert values.amin(1).tolist() == values.amax(1).tolist() == list(range(12)) * 10


def test_values_between_operators_are_freed_early(gpu, monkeypatch):
    from hyperslab._pipeline.device import program

    references, alive, follow = [], [], program.follow

    def spy(*arguments):
        cells = follow(*arguments)
        references.append(weakref.ref(cells[0]))
        alive.append(sum(reference() is not None for reference in references))
        return cells

    monkeypatch.setattr(program, "follow", spy)
    x = fn.external_source([[1]], device="gpu")
    for _ in range(30):
        x = x + 1
    assert ids(gpu.run(x, 1)[0]) == [31]
    assert (len(alive), max(alive)) == (30, 2)


def test_an_error_fails_its_own_batch(gpu, tmp_path):
    paths = numbered_files(tmp_path, 4)
    paths[2].write_bytes(b"junk")
    pipe = gpu.pipeline(6 // fn.readers.numpy(files=paths, device="gpu"), 1)
    with pytest.raises(ValueError, match="operator //: integer division by zero"):
        pipe.run()
    assert ids(pipe.run()[0].as_cpu()) == [6]
    with pytest.raises(hs.CorruptFileError, match="0002.npy"):
        pipe.run()
    assert ids(pipe.run()[0].as_cpu()) == [2]


@pytest.mark.parametrize("dtype", ["U3", "M8[s]", "g"])
def test_types_that_pytorch_lacks(gpu, dtype):
    array = np.zeros(2, dtype)
    for node in (fn.external_source([[array]]), hs.types.Constant(array)):
        with pytest.raises(ValueError, match="PyTorch has no tensors of"):
            gpu.pipeline(node.gpu()).run()


def test_a_dropped_pipeline_is_freed_at_once(gpu, files):
    gc.disable()
    try:
        pipe = gpu.pipeline(fn.readers.numpy(files=files, device="gpu") + 1)
        (batch,) = pipe.run()
        workers = weakref.ref(pipe._scheduler._workers)
        del pipe
        assert (workers(), ids(batch.as_cpu())) == (None, [1, 2])
    finally:
        gc.enable()


def test_exit_in_mid_work(gpu, large_files):
    run_python(
        f"""
        import hyperslab as hs
        with hs.Pipeline(6, device_id={gpu.device_id!r}, prefetch_queue_depth=4) as pipe:
            x = hs.fn.readers.numpy(file_root={str(large_files)!r}, device="gpu")
            for _ in range(20):
                x = hs.fn.normalize(x)
            pipe.set_outputs(x)
        kept = pipe.run()
        """
    )


@needs_no_gpu
@pytest.mark.parametrize("device_id", [None, 0, "cuda:0"])
def test_without_a_gpu_asking_for_one_is_an_error(files, device_id):
    x = fn.readers.numpy(files=files)
    with hs.Pipeline(1, device_id=device_id):
        for ask in (
            x.gpu,
            lambda: fn.flip(x, device="gpu"),
            lambda: fn.random.normal(device="gpu"),
        ):
            with pytest.raises(hs.UnsupportedError, match="GPU was asked for.*finds none"):
                ask()
    for pipe in (pipeline_of(x.gpu(), device_id=device_id), pipeline_of(x, rocal_cpu=False)):
        with pytest.raises(hs.UnsupportedError, match="finds none"):
            pipe.build()
    assert ids(pipeline_of(x, device_id=device_id).run()[0]) == [0, 1]


def test_wrong_devices():
    with pytest.raises(ValueError, match="'cpu' or 'gpu', not 'cuda'"):
        fn.random.normal(device="cuda")
    x = fn.random.normal(device="gpu")
    for device_id, error in [
        ("gpu0", ValueError),
        (-1, hs.UnsupportedError),
        (99, hs.UnsupportedError),
    ]:
        with pytest.raises(error, match="device_id"):
            pipeline_of(x, device_id=device_id).build()


def test_without_pytorch_the_error_names_the_extra():
    run_python(
        """
        import sys, pytest, hyperslab as hs
        sys.modules["torch"] = None
        with hs.Pipeline(1), pytest.raises(hs.UnsupportedError, match=r"hyperslab.torch"):
            hs.fn.random.normal(device="gpu")
        """
    )


def test_a_slow_side_stream_loses_nothing(cuda, large_files):
    """The readers run ahead, while each copy waits behind a long kernel."""

    def dawdle(batch):
        torch.cuda._sleep(20_000_000)
        return batch

    x = fn.readers.numpy(file_root=large_files)
    slow = fn.python_function(x[0, 0].gpu(), function=dawdle, batch_processing=True)
    pipe = cuda.pipeline([slow, x.gpu()], 3, prefetch_queue_depth=4)
    found = [pipe.run()[1].as_tensor().mean((1, 2)) for _ in range(12)]
    assert torch.cat(found).tolist() == list(range(12)) * 3


@pytest.mark.parametrize("take", [lambda batch: batch.as_tensor(), torch.from_dlpack])
def test_a_slow_model_loses_nothing(cuda, large_files, take):
    """Each batch is dropped long before the model's stream gets to read it."""
    pipe, found = cuda.pipeline(fn.readers.numpy(file_root=large_files, device="gpu"), 3), []
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(12):
            tensor = take(pipe.run()[0])
            torch.cuda._sleep(50_000_000)
            found.append(tensor.mean((1, 2)))
        assert torch.cat(found).tolist() == list(range(12)) * 3


def test_a_pipeline_may_be_collected_while_it_allocates(gpu, large_files):
    """The collector can run in any Python code, such as the allocator on a reader's thread."""
    run_python(
        f"""
        import threading, time, hyperslab as hs
        from hyperslab._pipeline.device.streams import SideStream
        allocate, closed = SideStream.host_memory, threading.Event()

        def closing(stream, size_bytes):
            time.sleep(0.2)  # The other threads come to wait for this batch's memory.
            pipe._scheduler._workers.close()
            closed.set()
            return allocate(stream, size_bytes)

        SideStream.host_memory = closing
        with hs.Pipeline(8, 4, {gpu.device_id!r}, prefetch_queue_depth=1) as pipe:
            pipe.set_outputs(hs.fn.readers.numpy(file_root={str(large_files)!r}, device="gpu"))
        try:
            pipe.run()
        except RuntimeError:
            pass
        assert closed.wait(30)
        time.sleep(0.2)
        """
    )
