"""Operators that run the user's Python code."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from hyperslab._pipeline.arguments import whole_number
from hyperslab._pipeline.calls import PythonFunction
from hyperslab._pipeline.hints import SOURCE_HINTS, ignoring, ignoring_hints
from hyperslab._pipeline.node import DataNode, Operation, as_data, is_gpu, label_of, placed
from hyperslab._pipeline.sources import Expected, make_source

if TYPE_CHECKING:
    from hyperslab._pipeline.compiler import Compiler


def _per_output(name: str, value: Any, count: int) -> list[Any]:
    if not isinstance(value, list | tuple):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"{name} has {len(value)} entries for {count} outputs")
    return list(value)


def _expected(dtype: DTypeLike | None, ndim: int | None, layout: str | None) -> Expected:
    if layout and ndim is not None and len(layout) != ndim:
        raise ValueError(f"the layout {layout!r} does not have ndim={ndim} letters")
    return Expected(None if dtype is None else np.dtype(dtype), ndim, layout or "")


@ignoring(*SOURCE_HINTS)
def external_source(
    source: Any = None,
    num_outputs: int | None = None,
    *,
    cycle: bool | str | None = None,
    batch: bool = True,
    batch_info: bool = False,
    dtype: DTypeLike | Sequence[DTypeLike] | None = None,
    ndim: int | Sequence[int] | None = None,
    layout: str | Sequence[str] | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> Any:
    """Data from Python: a node, or with `num_outputs` a list of nodes.

    A batch is a list of arrays, or one array that is split along its first axis. It is copied, and
    may be shorter than the batch size. The source is called by `Pipeline.run`, on its thread.

    Args:
        source: An iterable, a generator function, or a callable that ends an epoch by raising
            StopIteration. A callable with a parameter is given the batch's number in the epoch.
            Without a source, `Pipeline.feed_input` supplies the data under `name`.
        num_outputs: Each item of the source is a sequence of this many.
        cycle: When an iterable ends, ``"quiet"`` or True starts it again. ``"raise"`` ends the
            epoch, and starts it again at `Pipeline.reset`.
        batch: If false, items are samples, and a callable is given a `SampleInfo`.
        batch_info: Give a callable an object with ``iteration`` and ``epoch_idx``.
        dtype, ndim, layout: What samples must be, for all outputs or for each. It never converts.

    >>> x, y = fn.external_source(lambda i: (images[i], labels[i]), num_outputs=2)
    """
    count = 1 if num_outputs is None else whole_number("num_outputs", num_outputs, 1)
    outputs = map(
        _expected,
        _per_output("dtype", dtype, count),
        _per_output("ndim", ndim, count),
        _per_output("layout", layout, count),
    )
    make = functools.partial(
        make_source,
        source,
        name,
        list(outputs),
        several=num_outputs is not None,
        cycle=cycle,
        batch=batch,
        batch_info=batch_info,
    )
    make()  # A wrong source is refused here, though each pipeline makes its own.
    operation = Operation(
        "fn.external_source",
        (),
        lambda compiler, _: compiler.add_feeds(make(), count),
        name,
    )
    nodes = [placed(DataNode(operation, output), device) for output in range(count)]
    return nodes[0] if num_outputs is None else nodes


@ignoring_hints
def python_function(
    *inputs: Any,
    function: Callable[..., Any],
    num_outputs: int = 1,
    batch_processing: bool = False,
    output_layouts: str | Sequence[str] | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> Any:
    """Call a function on each sample: a node, or a list of nodes if `num_outputs` is above 1.

    All functions of a pipeline run on one background thread, in the order of batches and samples.

    Args:
        function: Gets an array for each input, which it may change, and returns the outputs. On
            the GPU these are PyTorch's tensors.
        batch_processing: It gets and returns lists of all samples instead.
        output_layouts: For all outputs, or for each.

    >>> fn.python_function(x, function=np.fft.rfft)
    """
    if not callable(function):
        raise TypeError(f"function must be callable, not {function!r}")
    count = whole_number("num_outputs", num_outputs, 1)
    layouts = [layout or "" for layout in _per_output("output_layouts", output_layouts, count)]
    label = label_of("fn.python_function", name)

    def build(compiler: Compiler, values: list[int | None]) -> list[int]:
        call = PythonFunction(label, function, layouts, batch_processing)
        return compiler.add_function(call, [v for v in values if v is not None], on_gpu)

    data = [*map(as_data, inputs)]
    on_gpu = is_gpu(device) or any(node.device == "gpu" for node in data)
    data = [node.gpu() if on_gpu else node for node in data]
    operation = Operation("fn.python_function", data, build, name, on_gpu)
    nodes = [DataNode(operation, output) for output in range(count)]
    return nodes[0] if count == 1 else nodes
