"""The part of a graph that runs on a device, as calls that the pipeline's Python thread answers."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from hyperslab._core import pipeline as core
from hyperslab._pipeline.batch import Batch, as_sample
from hyperslab._pipeline.calls import Answerer, PythonFunction
from hyperslab._pipeline.device.batch import DeviceBatch, download, upload
from hyperslab._pipeline.device.recipes import follow, joined
from hyperslab._pipeline.device.streams import SideStream


@dataclass
class _Step:
    label: str
    result: int
    operands: Sequence[int | None]
    uploads: bool = False
    #: The values that nothing needs afterwards.
    frees: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class _Steps:
    stream: SideStream
    steps: list[_Step]
    #: The call's inputs.
    values: list[int]
    label: str = "the pipeline's work on the GPU"

    def run(self, call: core.Call, executor: core.Executor, closed: threading.Event) -> list[Any]:
        # These hold the host's memory until the copies from it have ended.
        batches = dict(zip(self.values, call.inputs, strict=True))
        with self.stream.working():
            for step in self.steps:
                operands = [None if value is None else batches[value] for value in step.operands]
                core.set_device_cells(batches[step.result], self._make(step, batches, operands))
                for value in step.frees:
                    core.set_device_cells(batches[value], None)
        return []

    def _make(self, step: _Step, batches: dict[int, core.Batch], operands: list[Any]) -> Any:
        if step.uploads:
            return upload(operands[0], self.stream.device)
        try:
            cells = [None if batch is None else core.device_cells(batch) for batch in operands]
            return follow(batches[step.result], cells)
        except ValueError as error:
            raise ValueError(f"{step.label}: {error}") from None


@dataclass(frozen=True)
class _Download:
    stream: SideStream
    label: str = "the copy from the GPU"

    def run(self, call: core.Call, executor: core.Executor, closed: threading.Event) -> list[Any]:
        with self.stream.working():
            return [download(call.inputs[0], executor)]


@dataclass(frozen=True)
class _DeviceFunction(PythonFunction):
    stream: SideStream

    def run(self, call: core.Call, executor: core.Executor, closed: threading.Event) -> list[Any]:
        with self.stream.working():
            return super().run(call, executor, closed)

    def _open(self, batch: core.Batch) -> Batch:
        return DeviceBatch(batch, len(batch))

    def _copy(self, sample: Any) -> Any:
        if not hasattr(sample, "__dlpack__") or isinstance(sample, np.ndarray):
            sample = torch.from_numpy(as_sample(sample, copy=True))
        elif not isinstance(sample, torch.Tensor):
            sample = torch.from_dlpack(sample)
        dense = torch.contiguous_format
        return sample.detach().resolve_conj().to(self.stream.device, copy=True, memory_format=dense)

    def _split(self, batch: Any) -> list[Any]:
        return [self._copy(sample) for sample in batch]

    def _pack(self, samples: list[Any], layout: str, executor: core.Executor) -> core.Batch:
        types = sorted({str(sample.dtype).removeprefix("torch.") for sample in samples})
        if len(types) != 1:
            raise ValueError(f"a batch must have samples of one type, not of {types}")
        batch = core.outline(np.dtype(types[0]), [sample.shape for sample in samples], layout)
        core.set_device_cells(batch, joined([sample[None] for sample in samples]))
        return batch


class Program:
    """Adds operators to a graph, and runs as many as it can in one call."""

    def __init__(self, device: torch.device, graph: core.Graph, calls: dict[int, Answerer]) -> None:
        self.stream = SideStream(device)
        self._graph = graph
        self._calls = calls
        self._pending: list[_Step] = []
        #: For each result of a step, the last step that needs it. None: more than steps do.
        self._last_use: dict[int, _Step | None] = {}

    def add_constant(self, sample: core.Batch) -> int:
        """It is copied only once."""
        batch = core.outline(sample.dtype(), sample.shapes(False).tolist(), sample.layout())
        core.set_device_cells(batch, upload(sample, self.stream.device, wait=True))
        return self._graph.add_constant(batch)

    def add_upload(self, value: int) -> int:
        result = self.add("gpu()", core.upload(), [value], 1)
        self._pending[-1].uploads = True
        return result

    def add(self, label: str, work: Any, inputs: Sequence[int | None], operands: int) -> int:
        """The first `operands` inputs are on the device."""
        step = _Step(label, self._graph.add(label, work, inputs, True), inputs[:operands])
        self._pending.append(step)
        self._last_use[step.result] = step
        for value in step.operands:
            if value is not None and self._last_use.get(value) is not None:
                self._last_use[value] = step
        return step.result

    def add_download(self, value: int) -> int:
        self._make_ready([value])
        return self._add_call(_Download(self.stream), [value], 1)[0]

    def add_function(self, function: PythonFunction, values: list[int]) -> list[int]:
        self._make_ready(values)
        on_device = _DeviceFunction(**vars(function), stream=self.stream)
        return self._add_call(on_device, values, len(function.layouts))

    def finish(self, outputs: list[int]) -> None:
        self._make_ready(outputs)
        for value, step in self._last_use.items():
            if step is not None:
                step.frees.append(value)

    def _make_ready(self, values: list[int]) -> None:
        """Give all values so far their cells, and let these keep them."""
        self._last_use.update(dict.fromkeys(values))
        steps, self._pending = self._pending, []
        if steps:
            used = sorted({v for s in steps for v in (s.result, *s.operands) if v is not None})
            self._add_call(_Steps(self.stream, steps, used), used, 0)

    def _add_call(self, answerer: Answerer, values: list[int], results: int) -> list[int]:
        self._calls[self._graph.stage_count()] = answerer
        return self._graph.add_call(answerer.label, values, results)
