"""From the nodes that users build to the core's graph."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from hyperslab._core import pipeline as core

if TYPE_CHECKING:
    from hyperslab._pipeline.calls import Answerer, PythonFunction
    from hyperslab._pipeline.device.program import Program
    from hyperslab._pipeline.node import DataNode, Operation
    from hyperslab._pipeline.sources import Source
    from hyperslab._pipeline.stream import ReaderStream


def derive_seed(seed: int, purpose: str) -> int:
    """64 bits that depend on nothing else. Checkpoints rely on them."""
    digest = hashlib.sha256(f"{operator.index(seed)}/{purpose}".encode()).digest()
    return int.from_bytes(digest[:8], "little")


class Seeds:
    """Gives each reader and random operator its seed."""

    def __init__(self, seed: int, offset: int, saved: list[int]) -> None:
        self.taken: list[int] = []
        self._seed = seed
        self._offset = offset
        self._saved = saved

    def take(self, given: int | None, purpose: str | None = None) -> int:
        """The next operator's. Without one given, operators of one `purpose` share theirs."""
        place = len(self.taken)
        if given is None or given == -1:
            seed = derive_seed(self._seed, purpose or str(place))
        else:
            seed = derive_seed(given, "given")
        if self._offset:
            seed = derive_seed(seed, f"offset {self._offset}")
        self.taken.append(self._saved[place] if place < len(self._saved) else seed)
        return self.taken[-1]


class Compiler:
    """Builds the operations that the outputs need, and collects those that Python drives."""

    def __init__(self, owner: object, batch_size: int, seeds: Seeds) -> None:
        self.batch_size = batch_size
        self.seeds = seeds
        self.graph = core.Graph()
        #: What supplies the graph's feeds, in their order.
        self.suppliers: list[ReaderStream | Source] = []
        #: By their stages.
        self.calls: dict[int, Answerer] = {}
        #: What runs on the GPU, if anything does.
        self.program: Program | None = None
        #: For each output.
        self.on_gpu: list[bool] = []
        self._owner = owner
        self._constants: dict[int, core.Batch] = {}
        #: For each value that was copied to the GPU or from it, the one on the other side.
        self._twins: dict[int, int] = {}

    def _gpu(self) -> Program:
        assert self.program is not None
        return self.program

    def add(self, label: str, work: Any, inputs: Sequence[int | None], on_gpu: int = 0) -> int:
        """`on_gpu` counts the leading inputs that are there. If any are, so is the result."""
        if on_gpu:
            return self._gpu().add(label, work, inputs, on_gpu)
        return self.graph.add(label, work, inputs, False)

    def add_constant(self, sample: core.Batch, *, on_gpu: bool = False) -> int:
        value = (self._gpu() if on_gpu else self.graph).add_constant(sample)
        self._constants[value] = sample
        return value

    def add_feeds(self, supplier: ReaderStream | Source, count: int) -> list[int]:
        self.suppliers.append(supplier)
        return [self.graph.add_feed() for _ in range(count)]

    def add_function(self, function: PythonFunction, inputs: list[int], on_gpu: bool) -> list[int]:
        batches = [self._per_sample(value, on_gpu) for value in inputs]
        if on_gpu:
            return self._gpu().add_function(function, batches)
        self.calls[self.graph.stage_count()] = function
        return self.graph.add_call(function.label, batches, len(function.layouts))

    def upload(self, value: Any) -> int:
        if value not in self._twins:
            if value in self._constants:
                self._pair(value, self.add_constant(self._constants[value], on_gpu=True))
            else:
                self._pair(value, self._gpu().add_upload(value))
        return self._twins[value]

    def download(self, value: Any) -> int:
        if value not in self._twins:
            self._pair(value, self._gpu().add_download(value))
        return self._twins[value]

    def _pair(self, first: int, second: int) -> None:
        self._twins[first], self._twins[second] = second, first

    def _per_sample(self, value: int, on_gpu: bool) -> int:
        """The value itself, or a constant's copy for each sample."""
        if value in self._constants:
            return self.add("constant", core.reshape(None), [value, None, None], int(on_gpu))
        return value

    def compile(self, outputs: Sequence[DataNode], find_device: Callable[[], Any]) -> None:
        operations = self._in_order(outputs)
        if any(operation.on_gpu for operation in operations):
            device = find_device()
            from hyperslab._pipeline.device.program import Program

            self.program = Program(device, self.graph, self.calls)
        values: dict[Operation, list[int]] = {}
        for operation in operations:
            inputs = [
                None if node is None else values[node._operation][node._output]
                for node in operation.inputs
            ]
            try:
                values[operation] = operation.build(self, inputs)
            except (TypeError, ValueError) as error:
                if type(error) in (TypeError, ValueError):
                    error.args = (f"{operation.label}: {error}",)
                raise
        self.on_gpu = [node._operation.on_gpu for node in outputs]
        results = [
            self._per_sample(values[node._operation][node._output], node._operation.on_gpu)
            for node in outputs
        ]
        if self.program is not None:
            self.program.finish(results)
        for value in results:
            self.graph.add_output(value)

    def _in_order(self, outputs: Sequence[DataNode]) -> list[Operation]:
        """Each operation after its inputs. Not recursive, since graphs may be deep."""
        ordered: dict[Operation, None] = {}
        stack = [(node._operation, False) for node in reversed(outputs)]
        while stack:
            operation, inputs_done = stack.pop()
            if inputs_done:
                ordered[operation] = None
            elif operation not in ordered:
                stack.append((operation, True))
                stack += [
                    (n._operation, False) for n in reversed(operation.inputs) if n is not None
                ]

        names: set[str] = set()
        for operation in ordered:
            if operation.owner not in (None, self._owner):
                raise ValueError(
                    f"{operation.label} belongs to another pipeline: it was called in that "
                    "pipeline's `with` block. Call it again for this one"
                )
            if operation.name in names:
                raise ValueError(f"duplicate name: two operators are called {operation.name!r}")
            if operation.name is not None:
                names.add(operation.name)
        return list(ordered)
