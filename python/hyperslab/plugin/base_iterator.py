"""What DALI's and rocAL's iterators have in common for all frameworks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hyperslab._pipeline import Batch, BatchIterator, LastBatchPolicy, Pipeline
from hyperslab._pipeline.node import is_gpu
from hyperslab._pipeline.pipeline import gpu_device
from hyperslab._pipeline.stream import ReaderStream

__all__ = ["LastBatchPolicy"]


class _DaliIterator(BatchIterator):
    _output: str

    def __init__(
        self,
        pipelines: Pipeline | Sequence[Pipeline],
        output_map: Sequence[str],
        size: int = -1,
        reader_name: str | None = None,
        auto_reset: bool | str | None = False,
        fill_last_batch: bool | None = None,
        dynamic_shape: bool = False,
        last_batch_padded: bool = False,
        last_batch_policy: str | LastBatchPolicy = "fill",
        prepare_first_batch: bool = True,
    ) -> None:
        listed = [pipelines] if isinstance(pipelines, Pipeline) else list(pipelines)
        if fill_last_batch is not None:
            last_batch_policy = "fill" if fill_last_batch else "partial"
        super().__init__(
            listed,
            output_map,
            size if size in (-1, None) or not listed else -(-size // len(listed)),
            reader_name,
            auto_reset not in (False, None, "no"),
            last_batch_policy=last_batch_policy,
            output=self._output,
        )
        self._whole_size = size
        if reader_name is not None:
            reader = listed[0]._reader(reader_name)
            shard, rest = divmod(reader.samples, reader.shards)
            self._whole_size = shard + (rest > 0 and self._policy != "drop")

    @property
    def size(self) -> int:
        """The `size` that was given, or that of the largest shard; with DROP, of the smallest."""
        return self._whole_size


class _RocalIterator(BatchIterator):
    _output: str

    def __init__(
        self,
        pipeline: Pipeline,
        tensor_dtype: Any = None,
        device: str = "cpu",
        device_id: Any = 0,
        return_roi: bool = False,
        return_max_roi: bool = False,
    ) -> None:
        self._device = gpu_device(device_id) if is_gpu(device) else None
        self._trims = return_roi or return_max_roi
        policy = self._lead_of(pipeline, "").contents.last_batch_policy or "fill"
        names = [str(place) for place in range(len(pipeline._outputs))]
        output = self._output if self._device is None else "torch"
        super().__init__(pipeline, names, reader_name="", last_batch_policy=policy, output=output)

    def _lead_of(self, pipeline: Pipeline, reader_name: str) -> ReaderStream:
        readers = pipeline._built().readers
        if not readers:
            raise ValueError("ROCALNumpyIterator needs a pipeline with a reader")
        return readers[0]

    def _step(self, batches: Sequence[Batch]) -> Any:
        step = super()._step([b.as_cpu() for b in batches] if self._device is None else batches)
        arrays = _Arrays()
        arrays.roi = list(step.extents.values())
        for array, extents in zip(step.values(), arrays.roi, strict=True):
            if self._trims and len(extents) > 0:
                array = array[:, *(slice(max(column)) for column in extents.T.tolist())]
            arrays.append(array if self._device is None else array.to(self._device))
        return arrays


class _Arrays(list[Any]):
    roi: list[Any]
