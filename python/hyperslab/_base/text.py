"""Names and values as text. What a file says is never taken for markup or control codes."""

from __future__ import annotations

import itertools
import math
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hyperslab._base.errors import CoverageError


def printable(text: str) -> str:
    """`text` with escapes for whatever would move or recolour a terminal's cursor."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def decoded(value: Any) -> str:
    return value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else str(value)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], limit: int | None) -> str:
    shown = items[:limit]
    rest = len(items) - len(shown)
    return ", ".join(shown) + (f" and {rest} more" if rest else "")


def natural_order(name: str) -> list[Any]:
    """A sort key that puts 20 before 100."""
    parts = re.split(r"([0-9]{1,30})", name)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def runs(numbers: Iterable[int], limit: int | None = 8) -> str:
    """Rising numbers, as in ``0-4, 7``."""
    spans: list[list[int]] = []
    for number in numbers:
        if spans and number == spans[-1][1] + 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    words = [str(first) if first == last else f"{first}-{last}" for first, last in spans]
    return ", ".join(words if limit is None or len(words) <= limit else [*words[:limit], "..."])


def numbers_text(numbers: Sequence[int]) -> str:
    """Rising numbers, as in ``0 to 100 every 25``."""
    strides = {later - earlier for earlier, later in itertools.pairwise(numbers)}
    if len(numbers) <= 3 or (len(strides) > 1 and len(numbers) <= 8):
        return ", ".join(map(str, numbers)) or "none"
    pace = f"every {min(strides)}" if len(strides) == 1 else "at uneven intervals"
    return f"{numbers[0]} to {numbers[-1]} {pace}"


def steps_text(steps: Sequence[int], limit: int | None = 8) -> str:
    return f"step{'' if len(steps) == 1 else 's'} {runs(steps, limit)}"


def bytes_text(size_bytes: int) -> str:
    power = min(max(size_bytes.bit_length() - 1, 0) // 10, 6)
    return f"{size_bytes / 1024**power:.1f} {' KMGTPE'[power]}iB" if power else f"{size_bytes} B"


def type_text(dtype: np.dtype[Any]) -> str:
    if dtype.kind == "O":
        tags = dict(dtype.metadata or {})
        element = tags.get("vlen", None if "ref" in tags else bytes)
        if element is None:
            return "reference"
        return "string" if element in (str, bytes) else f"ragged {element}"
    return printable(str(dtype))


def cell_text(value: Any) -> str:
    """One cell, with enough digits to read it back exactly."""
    return printable(decoded(value))


def value_text(value: Any, max_cells: int | None = 12) -> str:
    """An attribute or a scalar, on one line."""
    if isinstance(value, bytes | str):
        return f'"{cell_text(value)}"'
    if not isinstance(value, np.ndarray | list):
        return cell_text(value)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return value_text(value[()])
    limit = sys.maxsize if max_cells is None else max_cells
    items = [value_text(item, max_cells) for item in value[:limit]]
    return f"[{', '.join(items)}{f', ... ({len(value)} in all)' if len(value) > limit else ''}]"


def plain(value: Any) -> Any:
    """A value in JSON's types. Numbers that JSON lacks become "NaN", "Infinity" and "-Infinity"."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.void) and value.dtype.names:
        return {name: plain(value[name]) for name in value.dtype.names}
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        return int(value)
    if isinstance(value, complex | np.complexfloating):
        return {"real": plain(value.real), "imag": plain(value.imag)}
    if isinstance(value, float | np.floating):
        number = float(value)
        if math.isfinite(number):
            return number
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    return decoded(value)


def error_text(error: BaseException) -> str:
    """The cause, on one line."""
    if isinstance(error, OSError) and error.filename is not None and error.strerror:
        text = f"{decoded(error.filename)}: {error.strerror}"
    elif isinstance(error, CoverageError):
        text = str(error).partition("\n")[0]
    else:
        text = str(error.args[0] if isinstance(error, KeyError) and error.args else error)
    return printable(" ".join(line.strip() for line in text.split("\n")) or type(error).__name__)
