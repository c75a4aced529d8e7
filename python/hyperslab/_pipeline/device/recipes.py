"""Following the core's recipes with PyTorch. The core has checked all shapes and types.

Every tensor here has a first axis over samples, which is 1 long for what they share.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from hyperslab._core import pipeline as core
from hyperslab._pipeline.device.numbers import (
    FUNCTIONS,
    cast,
    computable,
    fill,
    in_order,
    movable,
    torch_type,
)


@dataclass(frozen=True)
class Work:
    """A recipe for some samples, and the type and shape of the result of each."""

    recipe: core.Recipe
    dtype: torch.dtype
    shape: tuple[int, ...]
    count: int

    def __call__(self, *operands: Tensor | None) -> Tensor:
        """The result is contiguous, and shares no memory with the operands."""
        result = _OPERATIONS[self.recipe.operation](self, *operands)
        result = result.reshape(len(result), *self.shape)
        return result.expand(self.count, *self.shape).contiguous()


def _copy(work: Work, *inputs: Tensor) -> Tensor:
    recipe = work.recipe
    result = inputs[0].new_empty((work.count, *work.shape), dtype=work.dtype)
    target = movable(result)
    if recipe.fill:
        fill(result, recipe.fill)
    for source, (offset, strides, start, shape) in zip(inputs, recipe.pieces, strict=False):
        if 0 in shape:
            continue
        # PyTorch has no negative strides.
        backwards = [axis for axis, stride in enumerate(strides) if stride < 0]
        offset += sum(strides[axis] * (shape[axis] - 1) for axis in backwards)
        source = movable(cast(source, work.dtype))
        piece = source.as_strided(
            (len(source), *shape),
            (source.stride(0), *map(abs, strides)),
            source.storage_offset() + offset,
        )
        box = [slice(first, first + count) for first, count in zip(start, shape, strict=True)]
        target[:, *box] = piece.flip([axis + 1 for axis in backwards]) if backwards else piece
    return result


def _cast(work: Work, x: Tensor) -> Tensor:
    return x.clone() if x.dtype == work.dtype else cast(x, work.dtype)


def _with_axes(x: Tensor, ndim: int) -> Tensor:
    """With new axes after the first, so that samples broadcast as they would alone."""
    return x.reshape(len(x), *[1] * (ndim - x.ndim), *x.shape[1:])


def _arithmetic(work: Work, *operands: Tensor | None) -> Tensor:
    dtype, ndim = torch_type(work.recipe.dtype), len(work.shape) + 1
    given = [_with_axes(cast(x, dtype), ndim) for x in operands if x is not None]
    if 0 in work.shape:  # Nothing is divided then, not even by zero.
        return given[0].new_empty((work.count, *work.shape), dtype=work.dtype)
    return FUNCTIONS[work.recipe.operation](*given).to(work.dtype)


def _over(function: Callable[..., Tensor], x: Tensor, axes: Sequence[int]) -> Tensor:
    """Reduce axes of the samples to 1. To PyTorch, no axes would mean all."""
    return function(x, [axis + 1 for axis in axes], keepdim=True) if axes else x.clone()


def _reduction(work: Work, x: Tensor) -> Tensor:
    name, axes = work.recipe.operation, work.recipe.axes
    if name in ("min", "max"):
        function = torch.amin if name == "min" else torch.amax
        return in_order(lambda values: _over(function, values, axes), x).to(work.dtype)
    x = x.double() if work.dtype.is_floating_point else computable(x)
    return _over(torch.sum if name == "sum" else torch.mean, x, axes).to(work.dtype)


def _group_size(x: Tensor, axes: Sequence[int]) -> int:
    return math.prod(x.shape[axis + 1] for axis in axes)


def _average(terms: Sequence[Tensor], work: Work, ddof: int = 0) -> Tensor:
    """For each sample, or over all for a statistic of the batch. It is 0 of too few cells."""
    axes = work.recipe.axes
    sums = [_over(torch.sum, x, axes) for x in terms]
    total, count = sums[0], _group_size(terms[0], axes)
    if work.recipe.operation in _OF_THE_BATCH:
        total = torch.cat(sums).sum(0, keepdim=True)
        count = sum(len(x) * _group_size(x, axes) for x in terms)
    return total / (count - ddof) if count > ddof else torch.zeros_like(total)


def _mean(work: Work, *parts: Tensor) -> Tensor:
    values = [x.double() for x in parts]
    mean = _average(values, work)
    # Rounding would else give constant data a variance to divide by.
    return mean + _average([x - mean for x in values], work) if parts[0].itemsize == 8 else mean


def _stddev(work: Work, mean: Tensor, *parts: Tensor) -> Tensor:
    mean = _with_axes(mean.double(), parts[0].ndim)
    return _average([(x.double() - mean).square() for x in parts], work, work.recipe.ddof).sqrt()


def _std_dev(work: Work, x: Tensor, mean: Tensor | None) -> Tensor:
    axes = work.recipe.axes
    if _group_size(x, axes) <= work.recipe.ddof:
        return x.new_full((work.count, *work.shape), math.nan, dtype=work.dtype)
    if mean is None:
        mean = _mean(work, x)
    single = math.prod(mean.shape[1:]) == 1
    kept = [1 if single or axis in axes else extent for axis, extent in enumerate(x.shape[1:])]
    return _stddev(work, mean.reshape(len(mean), *kept), x).to(work.dtype)


def _normalize(
    work: Work, x: Tensor, mean: Tensor | None, stddev: Tensor | None, *singles: Tensor
) -> Tensor:
    mean = _mean(work, x) if mean is None else _with_axes(mean.double(), x.ndim)
    stddev = _stddev(work, mean, x) if stddev is None else _with_axes(stddev.double(), x.ndim)
    scale, shift = (_with_axes(single.double().reshape(-1), x.ndim) for single in singles)
    divisor = (stddev.square() + work.recipe.epsilon).sqrt()
    factor = torch.where(divisor == 0, 0, scale / divisor)
    return cast((x.double() - mean) * factor + shift, work.dtype)


_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    **dict.fromkeys(FUNCTIONS, _arithmetic),
    "copy": _copy,
    "cast": _cast,
    "normalize": _normalize,
    "std_dev": _std_dev,
    **dict.fromkeys(("sum", "mean", "min", "max"), _reduction),
}
#: These get the data of all samples in parts, and the other statistic whole.
_OF_THE_BATCH: dict[str, Callable[..., Tensor]] = {
    "batch mean": lambda work, parts, stddev: _mean(work, *parts),
    "batch stddev": lambda work, parts, mean: _stddev(work, mean, *parts),
}

#: A batch on a device: one tensor for all samples, or one for each if their shapes differ.
Cells = list[Tensor]


def follow(result: core.Batch, operands: Sequence[Cells | None]) -> Cells:
    """The cells of an operator's result. Samples with the same recipe are made together."""
    dense = all(cells is None or len(cells) == 1 for cells in operands)
    recipes, dtype = core.recipes(result, dense), torch_type(result.dtype())
    shape, recipe = recipes[0]
    if recipe.operation in _OF_THE_BATCH:
        data, other = operands
        work = Work(recipe, dtype, shape, 1)
        return [_OF_THE_BATCH[recipe.operation](work, data, other and other[0])]
    if len(recipes) == 1:
        return [
            Work(recipe, dtype, shape, len(result))(*(cells and cells[0] for cells in operands))
        ]
    return joined(
        [
            Work(recipe, dtype, shape, 1)(*(cells and sample(cells, place) for cells in operands))
            for place, (shape, recipe) in enumerate(recipes)
        ]
    )


def sample(cells: Cells, place: int) -> Tensor:
    if len(cells) > 1:
        return cells[place]
    return cells[0] if len(cells[0]) == 1 else cells[0][place : place + 1]


def joined(samples: list[Tensor]) -> Cells:
    if len(samples) == 1 or any(x.shape != samples[0].shape for x in samples):
        return samples
    return [torch.cat([movable(x) for x in samples]).view(samples[0].dtype)]
