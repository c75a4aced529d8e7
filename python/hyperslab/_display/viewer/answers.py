"""What the page can ask about its file. Each answer is bounded in size, however large the file."""

from __future__ import annotations

import base64
import io
import posixpath
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from hyperslab._base.errors import Error
from hyperslab._base.index_text import Axes, as_index, basic_axes, parse_index
from hyperslab._base.text import cell_text, counted, printable, value_text
from hyperslab._display.html import coverage_text
from hyperslab._display.plot import Style, has_numbers, new_figure, plot_dataset
from hyperslab._display.slice import choose_slice
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.group import Group
from hyperslab._objects.tree import (
    Member,
    attribute_text,
    attributes_of,
    link_of,
    member_of,
    names_in,
    shape_text,
    summary,
)

Query = Mapping[str, str]

_MEMBERS_PER_PAGE = 500
_GAPS_LISTED = 50
_TABLE_SHAPE = 100, 40
_MAX_CELL_LETTERS = 2000
_MAX_LINK_HOPS = 16
_DOTS_PER_INCH = 96


def _key(path: str) -> str:
    """A path in ASCII, as names need not be valid Unicode."""
    return quote(path, errors="surrogateescape")


def _find(file: File, query: Query) -> Any:
    root = file.steps[int(query["step"])] if "step" in query else file["/"]
    pending = unquote(query.get("key", "/"), errors="surrogateescape").split("/")
    item, hops = root, 0
    # Links are followed one by one, so that none leads into another file.
    while pending:
        if not (name := pending.pop(0)):
            continue
        if not isinstance(item, Group):
            raise KeyError(f"{item.name} has no members")
        if (link := link_of(item, name)) is None:
            item = item[name]
        elif hasattr(link, "filename"):
            raise PermissionError(f"{name} is a link to {link.filename}: open that file instead")
        elif (hops := hops + 1) > _MAX_LINK_HOPS:
            raise KeyError(f"{name} is a link that leads nowhere")
        else:
            item, pending = root, [*posixpath.join(item.name, link.path).split("/"), *pending]
    return item


def _find_dataset(file: File, query: Query) -> Dataset:
    dataset = _find(file, query)
    if not isinstance(dataset, Dataset):
        raise TypeError(f"{dataset.name} is not a dataset")
    return dataset


def about_file(file: File, query: Query) -> dict[str, Any]:
    steps = len(file.steps)
    unclosed = "Its writer has not closed this file." if file.writer_active else None
    return {
        "steps": steps,
        "about": file.format + (f", {counted(steps, 'step')}" if steps != 1 else ""),
        "warnings": [printable(text) for text in (unclosed, file.damage) if text],
    }


def members(file: File, query: Query) -> dict[str, Any]:
    group = _find(file, query)
    if not isinstance(group, Group):
        raise TypeError(f"{group.name} is not a group")
    names, first = names_in(group), int(query.get("first", 0))
    page = names[first : first + _MEMBERS_PER_PAGE]
    entries = [_entry(member_of(group, name, open_links=False)) for name in page]
    return {"members": entries, "left": max(0, len(names) - first - len(page))}


def _entry(member: Member) -> dict[str, Any]:
    about = "unreadable" if member.error else f"→ {member.target}" if member.link else ""
    if isinstance(member.item, Dataset):
        try:
            about = shape_text(member.item)
        except (Error, OSError):
            about = "unreadable"
    return {
        "key": _key(member.path),
        "name": printable(member.name),
        "about": printable(about),
        "group": isinstance(member.item, Group),
    }


def item(file: File, query: Query) -> dict[str, Any]:
    found = _find(file, query)
    attributes = attributes_of(found).items()
    answer: dict[str, Any] = {
        "name": printable(found.name),
        "attributes": [[printable(k), printable(attribute_text(v))] for k, v in attributes],
        "steps": list(found.steps if isinstance(found, Dataset) else range(len(file.steps))),
    }
    if not isinstance(found, Dataset):
        is_group = isinstance(found, Group)
        return answer | {"about": counted(len(found), "member") if is_group else "named type"}
    blocks = len(found.blocks)
    answer |= {
        "about": " · ".join(filter(None, [*summary(found), counted(blocks, "block")])),
        "dataset": True,
        "shape": found.shape,
        "blocks": blocks,
        "numeric": has_numbers(found),
    }
    if found.shape is not None:
        return answer | _coverage(found)
    if blocks:  # A local array is shown one block at a time.
        block = found.blocks[min(int(query.get("block", 0)), blocks - 1)]
        answer |= {"shape": block.box.count, "block": block.number}
    return answer


def _coverage(dataset: Dataset) -> dict[str, Any]:
    coverage = dataset.coverage()
    start: Axes = ()
    if dataset.size:
        start = choose_slice(tuple(map(range, dataset.shape)), coverage)
    gaps = coverage._some_gaps()[0][:_GAPS_LISTED]
    lost = [
        f"{counted(len(numbers), 'block')} lost: {source}"
        for source, numbers in dataset.blocks.lost().items()
    ]
    return {
        "verdict": coverage_text(coverage) + (", but blocks are lost" if lost else ""),
        "faulty": bool(not coverage.complete or coverage.outside_cells or lost),
        "report": "\n".join(map(printable, [*str(coverage).split("\n"), *lost])),
        "gaps": [{"text": str(gap), "start": gap.start, "stop": gap.stop} for gap in gaps],
        "start": [None if isinstance(axis, range) else axis for axis in start],
    }


def _axes(shape: tuple[int, ...], query: Query) -> Axes:
    axes = basic_axes(parse_index(query.get("select", "")), shape)
    if axes is None or any(isinstance(axis, range) and axis.step != 1 for axis in axes):
        raise ValueError("the selection must have only integers, and slices without steps")
    if sum(isinstance(axis, range) for axis in axes) > 2:
        raise ValueError("the selection has more than two axes")
    return axes


def picture(file: File, query: Query) -> dict[str, Any]:
    dataset = _find_dataset(file, query)
    axes = _axes(dataset.shape or (), query)
    runs = [axis for axis in axes if isinstance(axis, range)]
    if not runs or not all(runs):
        raise ValueError("the selection has no line or plane to draw")
    width, height = (min(max(int(query.get(side, 700)), 320), 2400) for side in ("width", "height"))
    flags = {name: query.get(name) == "true" for name in ("blocks", "marks", "transpose", "log")}
    style = Style(values=has_numbers(dataset), cmap=query.get("cmap", "viridis"), **flags)

    figure = new_figure((width / _DOTS_PER_INCH, height / _DOTS_PER_INCH))
    ax, png = figure.add_subplot(), io.BytesIO()
    plot_dataset(ax, dataset, axes, style)
    sharpness = min(max(float(query.get("sharpness", 1)), 1), 2)
    figure.savefig(png, format="png", dpi=_DOTS_PER_INCH * sharpness)
    frame, legend = ax.get_position(), ax.get_legend()
    labels = legend.texts if legend else []
    return {
        "image": "data:image/png;base64," + base64.b64encode(png.getvalue()).decode(),
        "text": "; ".join([ax.get_title(), *(text.get_text() for text in labels)]),
        # For the pointer: where the axes lie, as shares of the picture, and what they span.
        "x": {"from": frame.x0, "to": frame.x1, "limits": ax.get_xlim()},
        "y": {"from": 1 - frame.y1, "to": 1 - frame.y0, "limits": ax.get_ylim()[::-1]},
    }


def table(file: File, query: Query) -> dict[str, Any]:
    dataset = _find_dataset(file, query)
    if dataset.shape is None:
        block = dataset.blocks[int(query.get("block", 0))]
        axes = _clipped(_axes(block.box.count, query))
        values = block.read((*as_index(axes), ...))
        written = np.ones(values.shape[: sum(isinstance(axis, range) for axis in axes)], np.uint8)
    else:
        axes = _clipped(_axes(dataset.shape, query))
        values = dataset.read((*as_index(axes), ...), on_gap="fill", on_overlap="last")
        written = dataset.coverage(as_index(axes)).mask()

    rows, columns, *_ = [*(list(axis) for axis in axes if isinstance(axis, range)), None, None]
    flat = (len(rows) if rows is not None else 1, len(columns) if columns is not None else 1)
    values = np.asarray(values).reshape(*flat, *np.shape(values)[written.ndim :])
    cells = [[_cell(cell) for cell in row] for row in values]
    for row, column in np.argwhere(written.reshape(flat) == 0).tolist():
        cells[row][column] = "--"
    return {
        "rows": rows,
        "columns": columns,
        "cells": cells,
        "written": written.reshape(flat).tolist(),
    }


def _clipped(axes: Axes) -> Axes:
    limits = iter(_TABLE_SHAPE)
    return tuple(axis[: next(limits)] if isinstance(axis, range) else axis for axis in axes)


def _cell(cell: Any) -> str:
    text = value_text(cell) if isinstance(cell, np.ndarray) else cell_text(cell)
    return text if len(text) <= _MAX_CELL_LETTERS else f"{text[:_MAX_CELL_LETTERS]}..."


ANSWERS: dict[str, Callable[[File, Query], dict[str, Any]]] = {
    "file": about_file,
    "members": members,
    "item": item,
    "picture": picture,
    "table": table,
}
