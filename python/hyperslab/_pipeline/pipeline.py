"""`Pipeline`, and the decorator that makes one from a function."""

from __future__ import annotations

import functools
import inspect
import operator
import secrets
import warnings
from collections.abc import Callable, Collection, Iterable
from typing import Any, Self, overload

from hyperslab import _core
from hyperslab._base.errors import UnsupportedError
from hyperslab._pipeline.arguments import whole_number
from hyperslab._pipeline.batch import Batch
from hyperslab._pipeline.checkpoint import Checkpoint, save
from hyperslab._pipeline.compiler import Compiler, Seeds
from hyperslab._pipeline.hints import PIPELINE_HINTS
from hyperslab._pipeline.node import DataNode, as_data, open_pipelines
from hyperslab._pipeline.scheduler import Scheduler
from hyperslab._pipeline.stream import ReaderStream, check_pairing


def gpu_device(device_id: Any) -> Any:
    try:
        from hyperslab._pipeline.device.streams import find_device
    except ImportError as error:
        raise _NoTorchError(*error.args) from error
    return find_device(device_id)


class _NoTorchError(UnsupportedError, ImportError):
    """A program may catch either: there is no GPU to be had, since an extra is missing."""


def _check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    if unknown := sorted(name for name in given if name not in known):
        raise TypeError(f"Pipeline has no argument {unknown[0]!r}")


def _source_name(node: DataNode) -> str | None:
    operation = node._operation
    made_from = operation.inputs[0] if operation.kind == "gpu()" else None
    return (operation if made_from is None else made_from._operation).name


class Pipeline:
    """A graph of `hyperslab.fn` operators, run ahead of time on threads of its own.

    Args:
        batch_size: The most samples in a batch.
        num_threads: By default, the CPUs that this process may use. No result depends on it.
        device_id: The GPU for `DataNode.gpu`, by default PyTorch's current one. A name stands for
            any of PyTorch's devices: ``"cpu"`` runs the GPU's code without one.
        seed: Fixes shuffling and random operators. With None or -1, each pipeline draws its own.
        seed_offset: Is mixed into every seed, also an operator's own. Give each rank its number,
            or ranks that share a seed draw the same crops and the same noise.
        prefetch_queue_depth: How many batches may be under way.
        checkpoint: Bytes from `checkpoint`, to go on from. Its seeds replace this pipeline's.
        rocal_cpu: For rocAL's programs. False puts all outputs on the GPU.
        enable_checkpointing, exec_async, exec_pipelined, hints: Accepted for DALI's and rocAL's
            programs, and without effect. Checkpoints are always available.

    >>> with Pipeline(batch_size=8, seed=1) as pipe:
    ...     pipe.set_outputs(fn.normalize(fn.readers.numpy(file_root="train")))
    >>> (batch,) = pipe.run()
    """

    __module__ = "hyperslab"

    def __init__(
        self,
        batch_size: int,
        num_threads: int | None = None,
        device_id: Any = None,
        seed: int | None = None,
        *,
        prefetch_queue_depth: int | dict[str, int] = 2,
        checkpoint: bytes | None = None,
        enable_checkpointing: bool = False,
        exec_async: bool = True,
        exec_pipelined: bool = True,
        seed_offset: int = 0,
        rocal_cpu: bool | None = None,
        **hints: Any,
    ) -> None:
        _check_keywords(hints, PIPELINE_HINTS)
        if isinstance(prefetch_queue_depth, dict):  # DALI's depths for the CPU and the GPU
            prefetch_queue_depth = max(prefetch_queue_depth.values())
        self._device_id = device_id
        self._found_device: Any = None
        self._all_on_gpu = rocal_cpu is not None and not rocal_cpu
        self._seed_offset = whole_number("seed_offset", seed_offset, 0)
        self._batch_size = whole_number("batch_size", batch_size, 1)
        self._num_threads = whole_number(
            "num_threads", _core.default_threads(0) if num_threads is None else num_threads, 1
        )
        self._seed = secrets.randbits(62) if seed is None or seed == -1 else operator.index(seed)
        self._depth = whole_number("prefetch_queue_depth", prefetch_queue_depth, 1)
        self._checkpoint = None if checkpoint is None else Checkpoint.parse(checkpoint)
        self._identity = object()
        self._outputs: list[DataNode] = []
        self._scheduler: Scheduler | None = None

    @property
    def batch_size(self) -> int:
        """The most samples in a batch."""
        return self._batch_size

    @property
    def max_batch_size(self) -> int:
        """DALI's name for `batch_size`."""
        return self._batch_size

    @property
    def num_threads(self) -> int:
        """The threads that run operators."""
        return self._num_threads

    @property
    def seed(self) -> int:
        """The seed that was given, or else the one that was drawn."""
        return self._seed

    @property
    def device_id(self) -> Any:
        """As it was given."""
        return self._device_id

    def _device(self) -> Any:
        """PyTorch's device for the nodes on the GPU."""
        if self._found_device is None:
            self._found_device = gpu_device(self._device_id)
        return self._found_device

    @staticmethod
    def current() -> Pipeline | None:
        """The pipeline of this thread's innermost ``with`` block."""
        pipelines = open_pipelines.get()
        return pipelines[-1] if pipelines else None

    def __enter__(self) -> Self:
        open_pipelines.set((*open_pipelines.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        open_pipelines.set(open_pipelines.get()[:-1])

    def set_outputs(self, *outputs: Any) -> None:
        """Say what `run` returns: nodes, or constants, of which each sample gets a copy."""
        if self._scheduler is not None:
            raise RuntimeError("the pipeline is already built, so its outputs cannot change")
        self._outputs = [as_data(output) for output in outputs]

    def define_graph(self) -> Any:
        """Override this in a subclass to return the outputs, instead of calling `set_outputs`."""
        return None

    def _outputs_from(self, define: Callable[[], Any]) -> None:
        with self:
            outputs = define()
            if outputs is not None:
                self.set_outputs(*(outputs if isinstance(outputs, tuple | list) else [outputs]))

    def build(self) -> None:
        """Check the graph and find the readers' samples. Other methods call it if needed."""
        self._built()

    def _built(self) -> Scheduler:
        if self._scheduler is None:
            if not self._outputs:
                self._outputs_from(self.define_graph)
            if not self._outputs:
                raise RuntimeError(
                    "the pipeline has no outputs: call set_outputs, or override define_graph"
                )
            saved = self._checkpoint
            seeds = Seeds(self._seed, self._seed_offset, saved.seeds if saved else [])
            compiler = Compiler(self._identity, self._batch_size, seeds)
            with self:
                outputs = [node.gpu() if self._all_on_gpu else node for node in self._outputs]
            compiler.compile(outputs, self._device)
            scheduler = Scheduler(compiler, self._num_threads, self._depth)
            check_pairing(scheduler.readers)
            if saved is not None:
                saved.restore(scheduler)
            self._scheduler = scheduler
        return self._scheduler

    def run(self, **inputs: Any) -> tuple[Batch, ...]:
        """The next `Batch` of each output. Keywords are passed to `feed_input` first.

        It raises what went wrong with this batch, and the next call goes on with the next one.
        Once an external source has ended, it raises StopIteration until `reset`.
        """
        for name, data in inputs.items():
            self.feed_input(name, data)
        return self._built().take().batches()

    def feed_input(self, data_node: str | DataNode, data: Any, layout: str | None = None) -> None:
        """Queue a copy of one batch for an `fn.external_source` that has a name and no source."""
        name = data_node if isinstance(data_node, str) else _source_name(data_node)
        self._built().feed(name or "", data, layout)

    def reset(self) -> None:
        """Start the external sources' next epoch, if this one has ended. Readers never rewind."""
        if self._scheduler is not None:
            self._scheduler.reset()

    def close(self) -> None:
        """End the threads now, instead of when the pipeline is dropped. Batches stay valid."""
        if self._scheduler is not None:
            self._scheduler.close()

    def checkpoint(self) -> bytes:
        """What ``Pipeline(checkpoint=...)`` needs to go on at the first batch not yet returned."""
        return save(self._built())

    def _readers(self) -> dict[str, ReaderStream]:
        return {r.name: r for r in self._built().readers if r.name is not None}

    def _reader(self, name: str) -> ReaderStream:
        readers = self._readers()
        if name not in readers:
            raise KeyError(f"there is no reader named {name!r}; the named ones are {[*readers]}")
        return readers[name]

    def reader_meta(self, name: str | None = None) -> dict[str, Any]:
        """A reader's sizes and sharding, or without a name a dict of them for all named readers.

        The keys are ``epoch_size``, ``epoch_size_padded``, ``number_of_shards``, ``shard_id``,
        ``pad_last_batch`` and ``stick_to_shard``.
        """
        if name is None:
            return {name: reader.meta() for name, reader in self._readers().items()}
        return self._reader(name).meta()

    def reader_runs(self, name: str) -> list[str]:
        """The files or members that an `fn.readers.dataset` has found, by their run numbers."""
        return list(self._reader(name).contents.runs)

    @overload
    def epoch_size(self, name: str) -> int: ...
    @overload
    def epoch_size(self, name: None = None) -> dict[str, int]: ...
    def epoch_size(self, name: str | None = None) -> int | dict[str, int]:
        """A reader's samples in all shards, with padding. Without a name, a dict of them."""
        if name is None:
            return {name: self.epoch_size(name) for name in self._readers()}
        return int(self.reader_meta(name)["epoch_size_padded"])


#: A function may have these for its own ends, without a warning.
_YIELDING_KEYWORDS = PIPELINE_HINTS | {"seed_offset", "rocal_cpu"}
_PIPELINE_KEYWORDS = (inspect.signature(Pipeline).parameters.keys() - {"hints"}) | PIPELINE_HINTS
_Factory = Callable[..., Pipeline]


@overload
def pipeline_def(function: Callable[..., Any], /, **defaults: Any) -> _Factory: ...
@overload
def pipeline_def(**defaults: Any) -> Callable[[Callable[..., Any]], _Factory]: ...
def pipeline_def(function: Callable[..., Any] | None = None, /, **defaults: Any) -> Any:
    """Turn a function that returns a graph's outputs into one that returns a `Pipeline`.

    The keywords of `Pipeline` go to it, from the call or else from the decorator. All other
    arguments go to the function.

    >>> @pipeline_def(batch_size=8)
    ... def scaled(root, factor):
    ...     return fn.readers.numpy(file_root=root) * factor
    >>> pipe = scaled("train", 0.5, seed=1)
    """
    _check_keywords(defaults, _PIPELINE_KEYWORDS)
    if function is None:
        return functools.partial(pipeline_def, **defaults)
    parameters = inspect.signature(function).parameters
    captured = _PIPELINE_KEYWORDS & parameters.keys()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        captured |= PIPELINE_HINTS

    @functools.wraps(function)
    def make_pipeline(*arguments: Any, **keywords: Any) -> Pipeline:
        for name in sorted(captured & keywords.keys() - _YIELDING_KEYWORDS):
            warnings.warn(
                f"{name} goes to the function's own parameter, and not to the Pipeline",
                stacklevel=2,
            )
        own = {key: keywords.pop(key) for key in (_PIPELINE_KEYWORDS - captured) & keywords.keys()}
        pipeline = Pipeline(**(defaults | own))
        pipeline._outputs_from(lambda: function(*arguments, **keywords))
        return pipeline

    return make_pipeline
