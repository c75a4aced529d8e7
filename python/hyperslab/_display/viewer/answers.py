"""What the page can ask about its file. Each answer is bounded in size, however large the file."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from hyperslab._base.errors import Error
from hyperslab._base.index_text import Axes, as_index
from hyperslab._base.text import cell_text, counted, printable, value_text
from hyperslab._display import physical
from hyperslab._display.histogram import species_of
from hyperslab._display.html import coverage_text
from hyperslab._display.plot import has_numbers
from hyperslab._display.viewer.pictures import picture
from hyperslab._display.viewer.queries import Query, find, find_dataset, key_of, selected_axes
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.group import Group
from hyperslab._objects.records import is_refined_level
from hyperslab._objects.tree import (
    Member,
    attribute_text,
    attributes_of,
    member_of,
    names_in,
    shape_text,
    summary,
)

_MEMBERS_PER_PAGE = 500
_GAPS_LISTED = 50
_TABLE_SHAPE = 100, 40
_MAX_CELL_LETTERS = 2000


def about_file(file: File, query: Query) -> dict[str, Any]:
    if query.get("refresh") == "true":
        file.refresh()
    steps = len(file.steps)
    unclosed = "Its writer has not closed this file." if file.writer_active else None
    return {
        "steps": steps,
        "grows": file.writer_active or not file._store.has_end,
        "about": file.format + (f", {counted(steps, 'step')}" if steps != 1 else ""),
        "warnings": [printable(text) for text in (unclosed, file.damage) if text],
    }


def members(file: File, query: Query) -> dict[str, Any]:
    """Those of all steps, each as it is in the chosen one."""
    group = find(file, {"key": query.get("key", "/")})
    if not isinstance(group, Group):
        raise TypeError(f"{group.name} is not a group")
    names, first = names_in(group), int(query.get("first", 0))
    page = names[first : first + _MEMBERS_PER_PAGE]
    root = file.steps[int(query["step"])] if "step" in query else None
    entries = [_entry(member_of(group, name, open_links=False), root) for name in page]
    return {"members": entries, "left": max(0, len(names) - first - len(page))}


def _entry(member: Member, root: Group | None) -> dict[str, Any]:
    about = "unreadable" if member.error else f"→ {member.target}" if member.link else ""
    if isinstance(member.item, Dataset):
        try:
            shown = member.item if root is None else root.get(member.path)
            about = shape_text(shown) if isinstance(shown, Dataset) else "none in this step"
        except (Error, OSError):
            about = "unreadable"
    return {
        "key": key_of(member.path),
        "name": printable(member.name),
        "about": printable(about),
        "group": isinstance(member.item, Group),
    }


def item(file: File, query: Query) -> dict[str, Any]:
    found = find(file, query)
    attributes = attributes_of(found).items()
    answer: dict[str, Any] = {
        "name": printable(found.name),
        "attributes": [[printable(k), printable(attribute_text(v))] for k, v in attributes],
        "steps": list(found.steps if isinstance(found, Dataset) else range(len(file.steps))),
    }
    if isinstance(found, Dataset | Group):
        answer["particles"] = species_of(found) is not None
        answer["when"] = ", ".join(physical.when(found)) if found._shown_step() is not None else ""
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
    is_turned, grid = False, physical.grid_of(dataset)
    if dataset.size:
        start, is_turned = physical.usual_slice(dataset, tuple(map(range, dataset.shape)), coverage)
    is_sparse = not coverage.complete and is_refined_level(dataset)
    gaps = coverage._some_gaps()[0][:_GAPS_LISTED]
    lost = [
        f"{counted(len(numbers), 'block')} lost: {source}"
        for source, numbers in dataset.blocks.lost().items()
    ]
    return {
        "verdict": coverage_text(coverage)
        + ", as in any refined level" * is_sparse
        + ", but blocks are lost" * bool(lost),
        "faulty": bool(not (coverage.complete or is_sparse) or coverage.outside_cells or lost),
        "report": "\n".join(map(printable, [*str(coverage).split("\n"), *lost])),
        "gaps": [{"text": str(gap), "start": gap.start, "stop": gap.stop} for gap in gaps],
        "labels": grid and [printable(axis.label) for axis in grid],
        "modes": physical.has_modes(grid),
        "turned": is_turned,
        "start": [None if isinstance(axis, range) else axis for axis in start],
    }


def table(file: File, query: Query) -> dict[str, Any]:
    dataset = find_dataset(file, query)
    if dataset.shape is None:
        block = dataset.blocks[int(query.get("block", 0))]
        axes = _clipped(selected_axes(block.box.count, query))
        values = block.read((*as_index(axes), ...))
        written = np.ones(values.shape[: sum(isinstance(axis, range) for axis in axes)], np.uint8)
    else:
        axes = _clipped(selected_axes(dataset.shape, query))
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
