"""The values of options, from what users type."""

from __future__ import annotations

import re
from argparse import ArgumentTypeError

MEASURES = "count", "nans", "min", "max", "sum", "mean", "std"


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text.strip()!r} is not a positive integer")
    return int(text)


def _number(text: str) -> float | None:
    """Integers stay exact, as ids must."""
    if not text.strip():
        return None
    return int(text) if re.fullmatch(r"\s*[-+]?\d+\s*", text) else float(text)


def _bounds(text: str) -> tuple[float | None, float | None]:
    try:
        low, high = map(_number, text.split(":"))
    except ValueError:
        raise ArgumentTypeError(f"{text.strip()!r} is not LOW:HIGH") from None
    return low, high


def closed_bounds(text: str) -> tuple[float | None, float | None]:
    if None in (bounds := _bounds(text)):
        raise ArgumentTypeError(f"{text.strip()!r} needs both LOW and HIGH")
    return bounds


def condition(text: str) -> tuple[str, tuple[float | None, float | None]]:
    name, _, bounds = text.rpartition("=")
    if not name:
        raise ArgumentTypeError(f"{text.strip()!r} is not NAME=LOW:HIGH")
    return name.strip(), _bounds(bounds)


def measure(text: str) -> str:
    if text not in MEASURES:
        raise ArgumentTypeError(f"{text!r} is not one of {', '.join(MEASURES)}")
    return text


def steps(text: str) -> int | slice:
    if text.strip().lower() == "all":
        return slice(None)
    try:
        ends = [int(word) if word.strip() else None for word in text.split(":")]
    except ValueError:
        ends = []
    if len(ends) == 1 and ends[0] is not None:
        return ends[0]
    if len(ends) == 2 or (len(ends) == 3 and (ends[2] is None or ends[2] > 0)):
        return slice(*ends)
    raise ArgumentTypeError(
        f"{text.strip()!r} is not a number, a rising range such as 0:100:10, or all"
    )


def seconds(text: str) -> float:
    if not (value := float(text)) >= 0:
        raise ArgumentTypeError(f"{text.strip()!r} is not a time in seconds")
    return value


class Default(str):
    """An option's value that the user has not typed."""
