"""Cutting a pipeline's stream into epochs of arrays or tensors."""

from __future__ import annotations

import enum
from collections import OrderedDict
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, Self

import numpy as np

from hyperslab._base.extras import require
from hyperslab._pipeline.arguments import one_of, whole_number
from hyperslab._pipeline.batch import Batch
from hyperslab._pipeline.pipeline import Pipeline
from hyperslab._pipeline.stream import POLICIES, ReaderStream


class LastBatchPolicy(enum.Enum):
    """DALI's names for the values of `BatchIterator`'s ``last_batch_policy``."""

    __module__ = "hyperslab"
    FILL = 0
    DROP = 1
    PARTIAL = 2


def _unchanged(array: Any) -> Any:
    return array


def _converters(output: str) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    """For the arrays of a step, and for their extents."""
    if one_of("output", output, ("numpy", "torch", "jax")) == "numpy":
        return _unchanged, _unchanged
    if output == "torch":
        torch = require("torch", "torch", "output='torch'")
        return lambda x: x if torch.is_tensor(x) else torch.from_numpy(x), torch.from_numpy
    jax = import_module("jax")
    return (
        lambda x: jax.device_put(x) if isinstance(x, np.ndarray) else jax.dlpack.from_dlpack(x),
        _unchanged,
    )


class BatchIterator:
    """Iterates over one epoch at a time, and yields a dict of arrays for each step.

    Each ``for`` loop runs the next epoch, or after a ``break`` the rest of this one. The dict also
    has the attributes ``extents`` (each sample's shape without padding) and ``source_info``.

    Args:
        pipelines: A pipeline. With a list of them, each step is a list of dicts.
        output_map: A name for each output.
        size: The samples of an epoch in each pipeline, where there is no `reader_name`. With
            neither, an epoch lasts until an external source ends, or for ever.
        reader_name: An epoch is one shard of this reader. All shards take `len` steps.
        auto_reset: Start the next epoch right after StopIteration, for callers of `next`.
        last_batch_policy: ``"partial"`` delivers each sample exactly once over all shards, so a
            last batch may be short or even empty. ``"fill"`` completes it by repeating the shard's
            last sample. ``"drop"`` stops at the last full batch of the smallest shard.
        output: ``"numpy"``, ``"torch"`` for tensors that share the batch's memory, or ``"jax"``.
            Outputs on the GPU stay there, and so are tensors even with ``"numpy"``.
        pad_value: Extends samples of different shapes to the largest. None refuses them.

    >>> for batch in BatchIterator(pipe, ["x", "y"], reader_name="r", output="torch"):
    ...     loss = criterion(model(batch["x"]), batch["y"])
    """

    __module__ = "hyperslab"

    def __init__(
        self,
        pipelines: Pipeline | Sequence[Pipeline],
        output_map: str | Sequence[str],
        size: int | None = None,
        reader_name: str | None = None,
        auto_reset: bool = False,
        *,
        last_batch_policy: str | LastBatchPolicy = "partial",
        output: str = "numpy",
        pad_value: Any = 0,
    ) -> None:
        self._single = isinstance(pipelines, Pipeline)
        self._pipelines = [pipelines] if isinstance(pipelines, Pipeline) else list(pipelines)
        self._names = [output_map] if isinstance(output_map, str) else list(output_map)
        policy = str(getattr(last_batch_policy, "name", last_batch_policy)).lower()
        self._policy = one_of("last_batch_policy", policy, POLICIES)
        self._convert, self._convert_extents = _converters(output)
        self._pad_value = pad_value
        self._auto_reset = auto_reset
        self._check_outputs()

        self._size = None if size is None or size == -1 else whole_number("size", size, 1)
        self._steps: int | None = None
        if reader_name is not None:
            self._steps = self._align(reader_name)
        elif self._size is not None:
            full, rest = divmod(self._size, self._pipelines[0].batch_size)
            self._steps = full + (rest > 0 and self._policy != "drop")
            if self._steps == 0:
                raise ValueError(f"last_batch_policy='drop' leaves nothing of {size} samples")
        for pipeline in self._pipelines:
            pipeline._built().begin_iterating(self._size)
        self._delivered = self._pipelines[0]._built().epoch.delivered
        self._ended = False

    def _check_outputs(self) -> None:
        if not self._pipelines:
            raise ValueError("the list of pipelines is empty")
        if len(set(self._names)) < len(self._names):
            raise ValueError(f"the names in output_map must differ: {self._names}")
        for pipeline in self._pipelines:
            pipeline.build()
            if len(pipeline._outputs) != len(self._names):
                raise ValueError(
                    f"output_map has {len(self._names)} names, but the pipeline has "
                    f"{len(pipeline._outputs)} outputs"
                )

    def _align(self, reader_name: str) -> int:
        if self._size is not None:
            raise ValueError("size and reader_name cannot be used together")
        readers = [self._lead_of(pipeline, reader_name) for pipeline in self._pipelines]
        steps = [reader.steps(self._policy) for reader in readers]
        if len(set(steps)) > 1:
            raise ValueError(f"the pipelines' epochs must be equally long, but take {steps} steps")
        for pipeline, reader in zip(self._pipelines, readers, strict=True):
            pipeline._built().align(reader, self._policy)
        return steps[0]

    def _lead_of(self, pipeline: Pipeline, reader_name: str) -> ReaderStream:
        return pipeline._reader(reader_name)

    def checkpoints(self) -> list[bytes]:
        """`Pipeline.checkpoint` of each pipeline."""
        return [pipeline.checkpoint() for pipeline in self._pipelines]

    def next(self) -> Any:
        """The next step."""
        return self.__next__()

    def __len__(self) -> int:
        """The steps of a whole epoch."""
        if self._steps is None:
            raise TypeError("without reader_name or size, the length of an epoch is unknown")
        return self._steps

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Self:
        self.reset()
        return self

    def reset(self) -> None:
        """Start the next epoch, if this one has ended."""
        if self._ended:
            self._ended, self._delivered = False, 0
            for pipeline in self._pipelines:
                pipeline.reset()

    def __next__(self) -> Any:
        try:
            if self._ended:
                raise StopIteration
            steps = self._next_steps()
        except StopIteration:
            self._ended = True
            if self._auto_reset:
                self.reset()
            raise
        return steps[0] if self._single else steps

    def _next_steps(self) -> list[Any]:
        # All pipelines move on before any error is raised, so that they stay in step.
        tickets = [pipeline._built().take() for pipeline in self._pipelines]
        limit = None
        if self._size is None:
            self._ended = tickets[0].ends_epoch and self._steps is not None
        else:
            left = self._size - self._delivered
            limit = left if self._policy == "partial" else None
            self._delivered += tickets[0].size
            needed = self._pipelines[0].batch_size if self._policy == "drop" else 1
            self._ended = left - tickets[0].size < needed
        for pipeline, ticket in zip(self._pipelines, tickets, strict=True):
            epoch = pipeline._built().epoch
            epoch.ended = self._ended or ticket.stop
            epoch.delivered = 0 if epoch.ended else self._delivered
        return [self._step(ticket.batches(limit)) for ticket in tickets]

    def _step(self, batches: Sequence[Batch]) -> Any:
        # JAX takes only the types of dict that it knows, and of those this one takes attributes.
        step: Any = OrderedDict()
        step.extents, step.source_info = {}, {}
        for name, batch in zip(self._names, batches, strict=True):
            step[name] = self._convert(batch.as_array(pad_value=self._pad_value))
            step.extents[name] = self._convert_extents(batch.extents())
            step.source_info[name] = batch._samples.sources()[: len(batch)]
        return step
