"""From the nodes that users build to the core's graph."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hyperslab._core import pipeline as core

if TYPE_CHECKING:
    from hyperslab._pipeline.calls import PythonFunction
    from hyperslab._pipeline.node import DataNode, Operation
    from hyperslab._pipeline.sources import Source
    from hyperslab._pipeline.stream import ReaderStream


def derive_seed(seed: int, purpose: str) -> int:
    """64 bits that depend on nothing else. Checkpoints rely on them."""
    digest = hashlib.sha256(f"{operator.index(seed)}/{purpose}".encode()).digest()
    return int.from_bytes(digest[:8], "little")


class Compiler:
    """Builds the operations that the outputs need, and collects those that Python drives."""

    def __init__(self, owner: object, batch_size: int, seed: int, saved_seeds: list[int]) -> None:
        self.batch_size = batch_size
        self.graph = core.Graph()
        #: What supplies the graph's feeds, in their order.
        self.suppliers: list[ReaderStream | Source] = []
        #: By the value of the first result.
        self.functions: dict[int, PythonFunction] = {}
        self.seeds: list[int] = []
        self._owner = owner
        self._seed = seed
        self._saved_seeds = saved_seeds
        self._constants: set[int] = set()

    def take_seed(self, given: int | None, purpose: str | None = None) -> int:
        """The next operator's seed. Without one given, operators of one `purpose` share theirs."""
        place = len(self.seeds)
        if place < len(self._saved_seeds):
            seed = self._saved_seeds[place]
        elif given is None or given == -1:
            seed = derive_seed(self._seed, purpose or str(place))
        else:
            seed = derive_seed(given, "given")
        self.seeds.append(seed)
        return seed

    def add_constant(self, sample: core.Batch) -> int:
        value = self.graph.add_constant(sample)
        self._constants.add(value)
        return value

    def add_feeds(self, supplier: ReaderStream | Source, count: int) -> list[int]:
        self.suppliers.append(supplier)
        return [self.graph.add_feed() for _ in range(count)]

    def per_sample(self, value: int) -> int:
        """The value itself, or a constant's copy for each sample."""
        if value in self._constants:
            return self.graph.add("constant", core.reshape(None), [value, None, None])
        return value

    def compile(self, outputs: Sequence[DataNode]) -> None:
        values: dict[Operation, list[int]] = {}
        for operation in self._in_order(outputs):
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
        for node in outputs:
            self.graph.add_output(self.per_sample(values[node._operation][node._output]))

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
