"""The core's casts and arithmetic as PyTorch's operations."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

#: PyTorch stores and converts these types, but computes nothing with them.
_SIGNED_TWINS = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}
_SIGN_BIT = -(1 << 63)
_LARGEST = (1 << 63) - 1


def torch_type(dtype: np.dtype[Any]) -> torch.dtype:
    return getattr(torch, dtype.name)


def movable(x: Tensor) -> Tensor:
    """A view of the same bits that every copying operation takes."""
    return x.view(_SIGNED_TWINS[x.dtype]) if x.dtype in _SIGNED_TWINS else x


def fill(x: Tensor, cell: bytes) -> Tensor:
    target = movable(x)
    target.fill_(torch.frombuffer(bytearray(cell), dtype=target.dtype).item())
    return x


def computable(x: Tensor) -> Tensor:
    """The same numbers, but for uint64, whose upper half turns negative. `Tensor.to` goes back."""
    return x.to(torch.int64) if x.dtype in _SIGNED_TWINS else x


def in_order(function: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    """The result of a function that compares its operands, or picks among them."""
    if operands[0].dtype != torch.uint64:
        return function(*map(computable, operands))
    result = function(*(computable(x) ^ _SIGN_BIT for x in operands))
    return result if result.dtype == torch.bool else result ^ _SIGN_BIT


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    """To an integer it rounds and clamps, and NaN gives 0."""
    if (x.dtype, dtype) == (torch.float64, torch.float16):
        # PyTorch goes through float32. Rounding that to odd keeps it from making a tie.
        single = x.float()
        bits = single.view(torch.int32) - (single.abs() > x.abs()).int()
        x = (bits | (single != x)).view(torch.float32)
    if x.dtype == dtype or dtype.is_floating_point or torch.bool in (x.dtype, dtype):
        return x.to(dtype)
    limits = torch.iinfo(dtype)
    if not x.is_floating_point():
        wide = x.to(torch.int64)
        if x.dtype == torch.uint64:
            wide = wide.where(wide >= 0, _LARGEST)
        return wide.clamp(limits.min, min(limits.max, _LARGEST)).to(dtype)

    x = x.double() if limits.bits > 16 or x.dtype == torch.float64 else x.float()
    highest = float(limits.max) if limits.bits < 64 else math.nextafter(limits.max + 1, 0)
    inside = x.nan_to_num(0).clamp(limits.min, highest)
    whole = inside.trunc()
    result = (whole + (2 * (inside - whole)).trunc()).to(dtype)
    if limits.bits < 64:
        return result
    return computable(result).masked_fill(x > highest, _LARGEST if limits.min else -1).to(dtype)


def _floor_divide(a: Tensor, b: Tensor) -> Tensor:
    if a.is_floating_point():
        return torch.floor_divide(a, b)
    wide, divisor = computable(a), computable(b)
    if (divisor == 0).any():
        raise ValueError("integer division by zero")
    if a.dtype == torch.uint64:
        # Half of the dividend fits a signed division, which leaves at most one more divisor.
        quotient = torch.where(divisor > 0, ((wide >> 1) & _LARGEST) // divisor << 1, 0)
        return quotient + in_order(torch.le, b, (wide - quotient * divisor).to(a.dtype))
    if not a.dtype.is_signed:
        return wide // divisor
    # The lowest number divided by -1 can trap.
    return torch.where(b == -1, -a, a // b.where(b != -1, 1))


def _remainder(a: Tensor, b: Tensor) -> Tensor:
    if a.is_floating_point():
        rest = a.fmod(b)
        return torch.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)
    return computable(a) - _floor_divide(a, b) * computable(b)


def _power(a: Tensor, b: Tensor) -> Tensor:
    exponent = computable(b)
    if b.dtype == torch.uint64:
        # Modulo 2**64, all powers from there on repeat every 2**62.
        exponent = exponent.where(exponent >= 0, exponent & _LARGEST | 1 << 62)
    elif not b.is_floating_point() and (exponent < 0).any():
        raise ValueError("integers have no negative powers: use a float")
    return computable(a) ** exponent


def _wrapping(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *operands: function(*map(computable, operands))


def _ordering(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *operands: in_order(function, *operands)


#: By the core's names. The operands have one type.
FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "+": _wrapping(torch.add),
    "-": _wrapping(torch.sub),
    "*": _wrapping(torch.mul),
    "/": torch.div,
    "//": _floor_divide,
    "%": _remainder,
    "**": _power,
    "&": _wrapping(torch.bitwise_and),
    "|": _wrapping(torch.bitwise_or),
    "^": _wrapping(torch.bitwise_xor),
    "~": _wrapping(torch.bitwise_not),
    "not": torch.logical_not,
    "neg": _wrapping(torch.neg),
    "abs": lambda x: x.abs() if x.dtype.is_signed else x.clone(),
    "==": _wrapping(torch.eq),
    "!=": _wrapping(torch.ne),
    "<": _ordering(torch.lt),
    "<=": _ordering(torch.le),
    "minimum": _ordering(torch.minimum),
    "maximum": _ordering(torch.maximum),
    "log": torch.log,
    "exp": torch.exp,
    "sqrt": torch.sqrt,
}
