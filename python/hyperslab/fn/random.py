"""Random numbers for each sample. They depend only on the seed, the batch and the place in it.

They are drawn on the CPU. With ``device="gpu"``, or a `shape_like` there, they are then copied.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from hyperslab._core import pipeline as core
from hyperslab._pipeline.arguments import Argument, at_most_one
from hyperslab._pipeline.hints import ignoring_hints
from hyperslab._pipeline.node import DataNode, Operation, as_argument, as_arguments, placed

if TYPE_CHECKING:
    from hyperslab._pipeline.compiler import Compiler

__all__ = ["coin_flip", "normal", "uniform"]


def _generator(
    kind: str,
    make: Callable[[int, np.dtype[Any]], core.Operator],
    inputs: list[DataNode | None],
    dtype: DTypeLike,
    seed: int | None,
    name: str | None,
    device: str,
) -> DataNode:
    def build(compiler: Compiler, values: list[int | None]) -> list[int]:
        at_most_one(shape=values[0], shape_like=values[1])
        return [compiler.add(kind, make(compiler.seeds.take(seed), np.dtype(dtype)), values)]

    like = inputs[1]
    # Of that one only the shape is needed, which the CPU knows.
    inputs = [
        node if node is None or place == 1 else node.cpu() for place, node in enumerate(inputs)
    ]
    result = placed(DataNode(Operation(kind, inputs, build, name)), device)
    return result if like is None else placed(result, like.device)


@ignoring_hints
def uniform(
    shape_like: DataNode | None = None,
    /,
    *,
    range: Argument | None = None,
    values: Argument | None = None,
    shape: Argument | None = None,
    dtype: DTypeLike = np.float32,
    seed: int | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """Numbers that are all equally likely. By default a sample is a single one.

    Args:
        shape_like, shape: A node whose shape the result takes, or that shape itself.
        range: From the first number up to, not including, the second. By default (-1, 1).
        values: Choose among these instead.
        seed: By default, one derived from the pipeline's.

    >>> x + fn.random.uniform(x, range=(-0.01, 0.01))
    >>> fn.random.uniform(range=(0, 48), shape=3, dtype="int32")
    """
    at_most_one(range=range, values=values)
    inputs = as_arguments(shape, shape_like, (-1, 1) if range is None else range, values)
    return _generator("fn.random.uniform", core.uniform, inputs, dtype, seed, name, device)


@ignoring_hints
def coin_flip(
    shape_like: DataNode | None = None,
    /,
    *,
    probability: Argument = 0.5,
    shape: Argument | None = None,
    dtype: DTypeLike = np.int32,
    seed: int | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """1 with the given probability, and else 0. The other arguments are those of `uniform`.

    >>> fn.flip(x, axis=0, when=fn.random.coin_flip(probability=0.25))
    """
    inputs = [*as_arguments(shape, shape_like), as_argument(probability)]
    return _generator("fn.random.coin_flip", core.coin_flip, inputs, dtype, seed, name, device)


@ignoring_hints
def normal(
    shape_like: DataNode | None = None,
    /,
    *,
    mean: Argument = 0.0,
    stddev: Argument = 1.0,
    shape: Argument | None = None,
    dtype: DTypeLike = np.float32,
    seed: int | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """Normally distributed numbers. The other arguments are those of `uniform`.

    Args:
        mean, stddev: One value each for a sample.

    >>> x + fn.random.normal(x, stddev=0.01)
    """
    inputs = [*as_arguments(shape, shape_like), as_argument(mean), as_argument(stddev)]
    return _generator("fn.random.normal", core.normal, inputs, dtype, seed, name, device)
