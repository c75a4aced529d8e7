"""Programs in the manner of DALI's and rocAL's, with only their imports changed; and JAX."""

import copy
import pickle
from importlib.util import find_spec

import numpy as np
import pytest

import hyperslab as hs
import hyperslab.fn as fn
import hyperslab.math as dmath
import hyperslab.types as types
from hyperslab.pipeline import Pipeline, pipeline_def
from hyperslab.plugin import generic
from hyperslab.plugin.base_iterator import LastBatchPolicy
from hyperslab.plugin.pytorch import (
    DALIClassificationIterator,
    DALIGenericIterator,
    ROCALNumpyIterator,
)
from support.pipelines import assert_same, epoch_ids, reading
from support.processes import run_python


@pipeline_def(batch_size=2, num_threads=2, set_affinity=True, exec_dynamic=True)
def dali_pipeline(files, device="cpu", **shards):
    hints = {"read_ahead": True, "dont_use_mmap": True, "prefetch_queue_depth": 3}
    x = fn.readers.numpy(files=files, name="Reader", device=device, **hints, **shards)
    x = fn.cast(x, dtype=types.DALIDataType.FLOAT, bytes_per_sample_hint=64)
    return dmath.clamp(x, lo=0, hi=types.Constant(3.0)), fn.cast(x, dtype=types.INT64)


def test_a_dali_program(gpu, files):
    depths = {"cpu_size": 3, "gpu_size": 2}
    pipe = dali_pipeline(files[:5], "gpu", device_id=gpu.device_id, prefetch_queue_depth=depths)
    pipe.build()
    data, labels = pipe.run()
    assert (data.dtype, types.to_numpy_type(labels.dtype)) == (types.FLOAT, np.int64)
    assert data.is_dense_tensor()
    assert_same(data.as_cpu().as_array(), np.array([[0], [1]], "f4"))

    iterator = DALIGenericIterator(pipe, ["x", "y"], reader_name="Reader", auto_reset="yes")
    assert (len(iterator), iterator.size) == (3, 5)
    for _ in range(2):
        assert [step[0]["x"].ravel().tolist() for step in iterator] == [[0, 1], [2, 3], [3, 3]]
    assert iterator.next()[0]["y"].device.type == gpu.device_id


@pytest.mark.parametrize(
    ("options", "last"),
    [
        ({"reader_name": "Reader"}, [[[2, 2], [5, 5]]]),
        ({"reader_name": "Reader", "last_batch_policy": LastBatchPolicy.DROP}, []),
        ({"reader_name": "Reader", "fill_last_batch": False}, [[[2], [5]]]),
        ({"size": 6, "last_batch_policy": hs.LastBatchPolicy.PARTIAL}, [[[2], [5]]]),
    ],
)
def test_dalis_ways_to_end_an_epoch(files, options, last):
    pytest.importorskip("torch")
    pipes = [dali_pipeline(files[:6], shard_id=shard, num_shards=2) for shard in range(2)]
    iterator = DALIClassificationIterator(pipes, prepare_first_batch=False, **options)
    steps = [[own["label"].ravel().tolist() for own in step] for step in iterator]
    assert steps == [[[0, 1], [3, 4]], *last]
    assert len(iterator.checkpoints()) == 2


def test_hints_are_told_from_mistakes_and_from_a_functions_own_keywords(files):
    source = fn.external_source([[1]], parallel=True, no_copy=False)
    with pytest.raises(TypeError, match="read_ahead"):
        fn.flip(source, read_ahead=True)
    with pytest.raises(TypeError, match="no argument 'py_workers'"):
        Pipeline(1, py_workers=2)

    @pipeline_def(batch_size=1)
    def own(output_dtype, **more):
        return fn.cast(more["concurrency"], output_dtype)

    assert_same(own(output_dtype="u1", concurrency=7).run()[0][0], np.uint8(7))


def test_constants():
    outputs = [
        types.Constant(2, dtype=types.UINT8) * np.uint8(3),
        types.Constant(0.5, shape=(1, 2), layout="HW"),
    ]
    with Pipeline(1, device_id=types.CPU_ONLY_DEVICE_ID) as pipe:
        pipe.set_outputs(*outputs)
    small, filled = pipe.run()
    assert_same(small[0], np.uint8(6))
    assert (filled.dtype, filled.layout(), filled[0].tolist()) == ("f4", "HW", [[0.5, 0.5]])


@pytest.mark.parametrize("name", ["bool", "int8", "uint16", "int64", "float16", "float64"])
def test_a_constant_takes_a_type_by_its_method(name):
    with Pipeline(1) as pipe:
        pipe.set_outputs(getattr(types.Constant(100.1), name)())
    assert_same(pipe.run()[0][0], np.asarray(100.1).astype(name))


@pytest.fixture
def volumes(tmp_path):
    for i in range(3):
        np.save(tmp_path / f"{i}.npy", np.full((1, 2, i + 1, 2), i + 1, "f4"))
    return tmp_path


def rocal_pipeline(root, policy=types.LAST_BATCH_FILL, **options):
    pipe = Pipeline(batch_size=2, num_threads=1, seed=1, tensor_dtype=types.FLOAT, **options)
    with pipe:
        x = fn.readers.numpy(
            file_root=root, output_layout=types.NCDHW, last_batch_policy=policy, shard_size=-1
        )
        y = fn.set_layout(x, output_layout=types.NDHWC)
        pipe.set_outputs(x, fn.pad(y, axis_names="W", shape=8))
    pipe.build()
    return pipe


def test_a_rocal_program(gpu, volumes):
    pipe = rocal_pipeline(volumes, rocal_cpu=False, device_id=gpu.device_id)
    assert [(b.layout(), b.device) for b in pipe.run()] == [("CDHW", "gpu"), ("DHWC", "gpu")]
    for device in ("cpu", "gpu"):
        iterator = ROCALNumpyIterator(pipe, device=device, device_id=gpu.device_id)
        assert len(iterator) == 2
        found = [(data[:, 0, 0, -1, 0].tolist(), padded.shape[3]) for data, padded in iterator]
        assert found == [([0, 2], 8), ([3, 3], 8)]
        iterator.reset()
        assert next(iterator)[0].device.type == ("cpu" if device == "cpu" else gpu.device_id)
        assert len(list(iterator)) == 1


def test_return_roi(volumes):
    pipe = rocal_pipeline(volumes, types.LAST_BATCH_PARTIAL, rocal_cpu=True, device_id=0)
    first, last = generic.ROCALNumpyIterator(pipe, return_roi=True)
    assert [array.shape for array in (*first, *last)] == [(2, 1, 2, 2, 2)] * 2 + [
        (1, 1, 2, 3, 2)
    ] * 2
    assert_same(first[1], first[0])
    assert first.roi[1].tolist() == [[1, 2, 1, 2], [1, 2, 2, 2]]


def test_a_layout_that_does_not_fit_names_the_file(volumes):
    with Pipeline(1) as pipe:
        pipe.set_outputs(fn.readers.numpy(file_root=volumes, output_layout=types.NHWC))
    with pytest.raises(ValueError, match="0.npy: the layout 'HWC' needs"):
        pipe.run()


def test_a_step_is_a_dict(files):
    step = next(hs.BatchIterator(reading(files), "x"))
    for own in (step, pickle.loads(pickle.dumps(step)), copy.deepcopy(step)):
        assert isinstance(own, dict)
        assert epoch_ids([own]) == [[0, 1]]


def test_import_star_leaves_pythons_modules_alone():
    names = {}
    exec("from hyperslab import *", names)
    assert not {"math", "types"} & names.keys()


def test_steps_go_into_jax(files):
    """In a process of its own, since JAX's threads upset tests that fork."""
    if not (find_spec("jax") and find_spec("torch")):
        pytest.skip("it needs JAX and PyTorch")
    run_python(
        f"""
        import hyperslab as hs

        def pipeline(**options):
            with hs.Pipeline(2, device_id="cpu") as pipe:
                x = hs.fn.readers.numpy(file_root={str(files[0].parent)!r}, name="r", **options)
                pipe.set_outputs(x + 1)
            return pipe

        steps = [next(hs.BatchIterator(pipeline(), "x"))]
        import jax
        from hyperslab.plugin.jax import DALIGenericIterator

        steps.append(next(hs.BatchIterator(pipeline(), "x", output="jax")))
        steps.append(next(DALIGenericIterator([pipeline(device="gpu")], ["x"], reader_name="r")))
        assert [isinstance(step["x"], jax.Array) for step in steps] == [False, True, True]
        assert [jax.jit(lambda batch: batch["x"].sum())(step) for step in steps] == [3] * 3
        """
    )
