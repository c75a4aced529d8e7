"""NumPy indexes that a user typed. They are parsed, and never evaluated."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any

#: Per axis of a dataset: one position, which drops the axis, or a run of them.
Axes = tuple[int | range, ...]


def parse_index(text: str) -> tuple[Any, ...]:
    """The index in ``0, :, ::2`` or ``[0, :, ::2]``."""
    text = text.strip()
    for source in (f"x{text}", f"x[{text or '...'}]")[0 if text.startswith("[") else 1 :]:
        try:
            match ast.parse(source, mode="eval").body:
                case ast.Subscript(value=ast.Name(), slice=ast.Tuple(elts=items)):
                    return tuple(map(_item, items))
                case ast.Subscript(value=ast.Name(), slice=item):
                    return (_item(item),)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
    raise ValueError(
        f"{text[:80]!r} is not a selection: write integers, slices, lists and '...' as in NumPy, "
        "for example '0, 10:20, ::2'"
    )


def _item(node: ast.expr) -> Any:
    match node:
        case ast.Slice(lower=start, upper=stop, step=step):
            return slice(*map(_bound, (start, stop, step)))
        case ast.Constant(value=value) if value in (None, ...) or isinstance(value, str):
            return value
        case ast.List(elts=items):
            return [_item(i) if isinstance(i, ast.List) else _integer(i) for i in items]
    return _integer(node)


def _bound(node: ast.expr | None) -> int | None:
    match node:
        case None | ast.Constant(value=None):
            return None
    return _integer(node)


def _integer(node: ast.expr) -> int:
    match node:
        case ast.Constant(value=int(value)):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(value))):
            return -value
    raise ValueError


def basic_axes(index: Sequence[Any], shape: Sequence[int]) -> Axes | None:
    """What a valid index picks on each axis; None unless it has only integers and slices."""
    if not all(item is ... or type(item) in (int, slice) for item in index):
        return None
    items: list[Any] = [*index] if ... in index else [*index, ...]
    place = items.index(...)
    items[place : place + 1] = [slice(None)] * (len(shape) - len(items) + 1)
    return tuple(range(extent)[item] for extent, item in zip(shape, items, strict=True))


def as_index(axes: Axes) -> tuple[int | slice, ...]:
    return tuple(_as_slice(axis) if isinstance(axis, range) else axis for axis in axes)


def _as_slice(run: range) -> slice:
    if not run:
        return slice(0, 0)
    stop = run[-1] + (1 if run.step > 0 else -1)
    return slice(run.start, None if stop < 0 else stop, None if run.step == 1 else run.step)


def axes_text(axes: Axes) -> str:
    def word(item: int | slice) -> str:
        if not isinstance(item, slice):
            return str(item)
        stop = "" if item.stop is None else item.stop
        return f"{item.start}:{stop}" + (f":{item.step}" if item.step else "")

    return f"[{', '.join(map(word, as_index(axes)))}]"
