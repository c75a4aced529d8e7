"""The graph as users build it. Nothing here runs until a `Compiler` walks it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from hyperslab._core import pipeline as core
from hyperslab._pipeline.batch import as_sample

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._pipeline.compiler import Compiler
    from hyperslab._pipeline.pipeline import Pipeline

#: The pipelines whose ``with`` blocks are open, innermost last.
open_pipelines: ContextVar[tuple[Pipeline, ...]] = ContextVar("open_pipelines", default=())

#: Adds an operation to the core's graph, given the values of its inputs, and returns its own.
Build = Callable[["Compiler", list[int | None]], list[int]]


def _current_owner() -> object:
    pipelines = open_pipelines.get()
    return pipelines[-1]._identity if pipelines else None


def is_gpu(device: str) -> bool:
    """Whether an operator's `device` asks for the GPU, which the open pipeline must then have."""
    if device not in ("cpu", "gpu", "mixed"):
        raise ValueError(f"device must be 'cpu' or 'gpu', not {device!r}")
    if device != "cpu" and (pipelines := open_pipelines.get()):
        pipelines[-1]._device()
    return device != "cpu"


def label_of(kind: str, name: str | None) -> str:
    return kind if name is None else f"{kind} {name!r}"


@dataclass(eq=False)
class Operation:
    """One call of an operator."""

    kind: str
    inputs: Sequence[DataNode | None]
    build: Build
    name: str | None = None
    #: Where its results are.
    on_gpu: bool = False
    #: Stands for its pipeline, which a reference would keep alive in a cycle. None: any may use it.
    owner: object = field(default_factory=_current_owner)

    @property
    def label(self) -> str:
        return label_of(self.kind, self.name)


def _binary(symbol: str, *, reflected: bool = False) -> Callable[[DataNode, Any], DataNode]:
    def method(node: DataNode, other: Any) -> DataNode:
        return arithmetic(symbol, *((other, node) if reflected else (node, other)))

    return method


class DataNode:
    """The result of an operator: one array for each sample of each batch to come.

    Arithmetic, comparisons and NumPy's basic indexing act on each sample, and broadcast as NumPy's
    do. A Python int counts as int32 and a float as float32, floats outrank integers of any size,
    and ``/`` of two integers gives float32. An index or a slice's bound may be a node.

    >>> x = fn.readers.numpy(file_root="train")
    >>> y = (x[::2, ..., 0] - 128) / 64
    """

    __module__ = "hyperslab"
    __slots__ = ("_operation", "_output")
    # Makes ``array + node`` come here, instead of adding the node to each cell.
    __array_ufunc__ = None

    def __init__(self, operation: Operation, output: int = 0) -> None:
        self._operation = operation
        self._output = output

    def __repr__(self) -> str:
        return f"<hyperslab.DataNode from {self._operation.label}>"

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a DataNode has no value while the graph is built, so it is neither true nor false; "
            "use &, | and ~, an argument such as fn.flip(when=...), or fn.python_function"
        )

    def __iter__(self) -> NoReturn:
        raise TypeError("a DataNode is a single output, and cannot be unpacked or iterated over")

    @property
    def device(self) -> str:
        """``"cpu"`` or ``"gpu"``."""
        return "gpu" if self._operation.on_gpu else "cpu"

    def cpu(self) -> DataNode:
        """The same samples in the host's memory."""
        if not self._operation.on_gpu:
            return self
        return DataNode(Operation("cpu()", [self], lambda compiler, v: [compiler.download(*v)]))

    def gpu(self) -> DataNode:
        """The same samples on the pipeline's GPU, where operators on them then run.

        Without a GPU this raises `UnsupportedError`: at once within a pipeline's ``with`` block or
        function, and else when the pipeline is built.
        """
        if self._operation.on_gpu:
            return self
        upload = Operation(
            "gpu()", [self], lambda compiler, v: [compiler.upload(*v)], on_gpu=is_gpu("gpu")
        )
        return DataNode(upload)

    def __getitem__(self, key: Any) -> DataNode:
        items = ""
        bounds: list[Any] = []
        for item in key if isinstance(key, tuple) else (key,):
            if item is None:
                items += "n"
            elif item is Ellipsis:
                items += "."
            elif isinstance(item, slice):
                items += ":"
                bounds += [item.start, item.stop, item.step]
            else:
                items += "i"
                bounds.append(item)
        if items.count(".") > 1:
            raise IndexError("an index can only have a single ellipsis ('...')")
        for bound in bounds:
            if isinstance(bound, bool) or not isinstance(bound, int | np.integer | DataNode | None):
                raise TypeError(
                    f"a DataNode takes integers, slices, None, ... and nodes as indices, "
                    f"not {bound!r}"
                )
        return core_operator("indexing", lambda: core.subscript(items), self, *bounds)

    __add__, __radd__ = _binary("+"), _binary("+", reflected=True)
    __sub__, __rsub__ = _binary("-"), _binary("-", reflected=True)
    __mul__, __rmul__ = _binary("*"), _binary("*", reflected=True)
    __truediv__, __rtruediv__ = _binary("/"), _binary("/", reflected=True)
    __floordiv__, __rfloordiv__ = _binary("//"), _binary("//", reflected=True)
    __mod__, __rmod__ = _binary("%"), _binary("%", reflected=True)
    __pow__, __rpow__ = _binary("**"), _binary("**", reflected=True)
    __and__ = __rand__ = _binary("&")
    __or__ = __ror__ = _binary("|")
    __xor__ = __rxor__ = _binary("^")
    __lt__, __gt__ = _binary("<"), _binary("<", reflected=True)
    __le__, __ge__ = _binary("<="), _binary("<=", reflected=True)
    __eq__ = _binary("==")  # type: ignore[assignment]
    __ne__ = _binary("!=")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __pos__(self) -> DataNode:
        return self

    def __neg__(self) -> DataNode:
        return arithmetic("neg", self)

    def __abs__(self) -> DataNode:
        return arithmetic("abs", self)

    def __invert__(self) -> DataNode:
        return arithmetic("~", self)


def arithmetic(symbol: str, *operands: Any, kind: str | None = None) -> DataNode:
    weak = [type(operand) is float for operand in operands]
    nodes = [as_argument(x) if type(x) is float else as_data(x) for x in operands]
    return core_operator(
        kind or f"operator {symbol}",
        lambda: core.arithmetic(symbol, (weak[0], weak[-1])),
        nodes[0],
        nodes[1] if len(nodes) > 1 else None,
        operands=2,
    )


def as_argument(value: Any) -> DataNode:
    """A node, a constant at full precision, or a list of numbers and single-valued nodes."""
    if isinstance(value, DataNode):
        return value
    if isinstance(value, list | tuple) and any(isinstance(item, DataNode) for item in value):
        units = np.eye(len(value), dtype=bool)
        terms = [as_argument(item) * unit for item, unit in zip(value, units, strict=True)]
        return sum(terms[1:], terms[0])
    return constant(value)


def constant(value: Any, layout: str = "") -> DataNode:
    sample = core.Batch([as_sample(value)], layout, None)
    return DataNode(
        Operation("constant", (), lambda compiler, _: [compiler.add_constant(sample)], owner=None)
    )


def as_data(value: Any) -> DataNode:
    """Like `as_argument`, but Python's numbers become int32 (if they fit) or float32."""
    if isinstance(value, DataNode):
        return value
    if isinstance(value, list | tuple) and any(isinstance(item, DataNode) for item in value):
        raise TypeError("expected one node, but got a list of them; unpack it with *")
    return constant(python_numbers(value))


def python_numbers(value: Any) -> NDArray[Any]:
    sample = as_sample(value)
    if type(value) in (int, float, list, tuple):
        if sample.dtype == np.float64:
            sample = sample.astype(np.float32)
        elif sample.dtype == np.int64 and (sample.astype(np.int32) == sample).all():
            sample = sample.astype(np.int32)
    return sample


def as_arguments(*values: Any) -> list[DataNode | None]:
    return [None if value is None else as_argument(value) for value in values]


def placed(node: DataNode, device: str) -> DataNode:
    """A result that is made on the CPU, where an operator's `device` wants it."""
    return node.gpu() if is_gpu(device) else node


def core_operator(
    kind: str,
    make: Callable[[], core.Operator | core.BatchSummary],
    data: Any,
    *arguments: Any,
    operands: int = 1,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """The result of one of the core's operators. `make` runs when the pipeline is built.

    It runs on the GPU if any of its first `operands` inputs is there. The others decide shapes, and
    so are needed on the CPU.
    """
    inputs = [as_data(data), *as_arguments(*arguments)]
    on_gpu = is_gpu(device) or any(n is not None and n.device == "gpu" for n in inputs[:operands])
    inputs = [
        None if node is None else node.gpu() if on_gpu and place < operands else node.cpu()
        for place, node in enumerate(inputs)
    ]

    def build(compiler: Compiler, values: list[int | None]) -> list[int]:
        return [compiler.add(label_of(kind, name), make(), values, operands if on_gpu else 0)]

    return DataNode(Operation(kind, inputs, build, name, on_gpu))
