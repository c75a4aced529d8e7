"""Functions of each cell of a pipeline's samples. They broadcast and promote as operators do.

>>> hs.math.log(hs.math.clamp(density, 1e-6, 1e6))
"""

from __future__ import annotations

from typing import Any

from hyperslab._pipeline.node import DataNode, arithmetic

__all__ = ["abs", "clamp", "exp", "log", "max", "min", "pow", "sqrt"]


def log(x: Any, /) -> DataNode:
    """The natural logarithm. That of an integer is a float32."""
    return arithmetic("log", x, kind="math.log")


def exp(x: Any, /) -> DataNode:
    """The exponential. That of an integer is a float32."""
    return arithmetic("exp", x, kind="math.exp")


def sqrt(x: Any, /) -> DataNode:
    """The square root. That of an integer is a float32."""
    return arithmetic("sqrt", x, kind="math.sqrt")


def abs(x: Any, /) -> DataNode:
    """The absolute value."""
    return arithmetic("abs", x, kind="math.abs")


def min(left: Any, right: Any) -> DataNode:
    """The lesser of two, or NaN if either is, as `numpy.minimum`."""
    return arithmetic("minimum", left, right, kind="math.min")


def max(left: Any, right: Any) -> DataNode:
    """The greater of two, or NaN if either is, as `numpy.maximum`."""
    return arithmetic("maximum", left, right, kind="math.max")


def pow(base: Any, exponent: Any) -> DataNode:
    """``base ** exponent``."""
    return arithmetic("**", base, exponent, kind="math.pow")


def clamp(value: Any, lo: Any, hi: Any) -> DataNode:
    """`value` within two bounds, as `numpy.clip`. Either may be None."""
    for symbol, bound in (("maximum", lo), ("minimum", hi)):
        if bound is not None:
            value = arithmetic(symbol, value, bound, kind="math.clamp")
    return value  # type: ignore[no-any-return]
