"""``hyperslab ls``."""

from __future__ import annotations

import contextlib
import itertools
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from hyperslab._base.errors import Error
from hyperslab._base.text import (
    bytes_text,
    counted,
    decoded,
    error_text,
    numbers_text,
    printable,
    type_text,
    value_text,
)
from hyperslab._base.units import quantity_text
from hyperslab._cli import steps
from hyperslab._cli.output import say, say_json
from hyperslab._objects.blocks import Block
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.group import Group
from hyperslab._objects.records import Clock
from hyperslab._objects.tree import (
    Member,
    attribute_text,
    attributes_of,
    codec_of,
    member_at,
    summary,
    walk,
)

# Columns are aligned over this many members, so that a huge tree starts to print at once.
_ALIGNED_MEMBERS = 500
_MAX_COLUMN_WIDTH = 44


def run(options: Namespace) -> int:
    with steps.open_file(options.file, options) as file:
        tops = _tops(file, options)
        if options.json:
            say_json(
                {
                    "path": file.filename,
                    "format": file.format,
                    "steps": len(file.steps),
                    **({"iterations": file.iterations} if file._store.is_series else {}),
                    "writer_active": file.writer_active,
                    "members": (
                        _as_json(member, options)
                        | ({"step": root._step} if steps.is_range(options) else {})
                        for root, top in tops
                        for _, member in walk(top)
                    ),
                }
            )
            return 0
        for root, top in tops:
            say(_heading(root))
            if file._store.is_series and file.steps:
                say(_run_text(root))
            members = walk(top)
            while batch := list(itertools.islice(members, _ALIGNED_MEMBERS)):
                _print_batch(batch, options)
    return 0


def _tops(file: File, options: Namespace) -> Iterator[tuple[Group, Member]]:
    """Each root to list, and what the name leads to there. A wrong name raises at once."""
    top = member_at(root := steps.root_of(file, options), options.name)
    if not steps.is_range(options):
        return iter([(root, top)])
    roots = steps.roots_of(file, options)
    return ((root, member_at(root, top.path)) for root in roots if top.path in root)


def _heading(root: Group) -> str:
    file, step = root.file, root._step
    words, count = [file.format], len(file.steps)
    if file._format.has_steps:
        words.append(counted(count, "step") if step is None else f"step {step} of {count}")
    if count > 1 and step is None:
        words.append("each name as in its first step")
    if file.writer_active:
        words.append("not closed by its writer")
    return f"{file.filename} ({', '.join(words)})"


def _run_text(root: Group) -> str:
    """The iterations of a series, their times, and who wrote them."""
    file = root.file
    shown = range(len(file.steps)) if root._step is None else [root._step]
    numbers = [file.iterations[shown[0]]] if len(shown) == 1 else file.iterations
    words = [f"iteration{'s' * (len(numbers) > 1)} {numbers_text(numbers)}"]
    with contextlib.suppress(Error, OSError, KeyError):  # The tree tells what cannot be read.
        times = [Clock.of(file.steps[step]["data"]).time for step in sorted({shown[0], shown[-1]})]
        if known := [quantity_text(time, "s") for time in times if time is not None]:
            words.append(f"time {' to '.join(known)}")
    if "openPMD" in (attrs := root.attrs):
        names = (name for name in ("openPMD", "iterationEncoding") if name in attrs)
        words.append(" ".join(["openPMD", *(decoded(attrs[name]) for name in names)]))
    if "software" in attrs:
        words.append(f"written by {decoded(attrs['software'])}")
    return "; ".join(words)


def _print_batch(batch: list[tuple[int, Member]], options: Namespace) -> None:
    rows = [_columns(depth, member) for depth, member in batch]
    tabular = [row for row in rows if len(row) > 1]
    widths = [min(max(map(len, cells)), _MAX_COLUMN_WIDTH) for cells in zip(*tabular, strict=True)]
    for (depth, member), row in zip(batch, rows, strict=True):
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=False) if width]
        say("  ".join(cells or row).rstrip())
        if member.link is None and member.error is None:
            for line in _details(member.item, options):
                say("  " * (depth + 1) + line)


def _columns(depth: int, member: Member) -> list[str]:
    name = "  " * depth + printable(member.name)
    if member.link is not None:
        return [f"{name} -> {member.target}{' (leads nowhere)' if member.error else ''}"]
    try:
        if member.error is not None:
            raise member.error
        if isinstance(member.item, Dataset):
            return [name, *summary(member.item)]
    except (Error, OSError, KeyError) as error:
        return [f"{name}  (unreadable: {error_text(error)})"]
    return [f"{name.rstrip('/')}/" if isinstance(member.item, Group) else f"{name}  (named type)"]


def _details(item: Any, options: Namespace) -> Iterator[str]:
    if options.attrs:
        for name, value in attributes_of(item).items():
            yield f"@{name} = {attribute_text(value)}"
    if options.blocks and isinstance(item, Dataset):
        yield from map(_block_text, item.blocks)


def _block_text(block: Block) -> str:
    words = [f"block {block.number}", str(block.box)]
    if block.writer is not None:
        words.append(f"writer {block.writer}")
    if block.stored_bytes is not None:
        words.append(bytes_text(block.stored_bytes))
    if block.codec:
        words.append(block.codec)
    if block.min is not None:
        words.append(f"min {value_text(block.min)}  max {value_text(block.max)}")
    return "  ".join(words)


def _as_json(member: Member, options: Namespace) -> dict[str, Any]:
    entry: dict[str, Any] = {"path": member.path}
    item, error = member.item, member.error
    try:
        if member.link is not None:
            entry |= {"kind": "link", "target": member.target}
        elif item is None:
            entry["kind"] = "unknown"
        else:
            entry["kind"] = {Dataset: "dataset", Group: "group"}.get(type(item), "type")
            if isinstance(item, Dataset):
                entry |= _dataset_json(item, options.blocks)
            if options.attrs:
                entry["attrs"] = attributes_of(item)
    except (Error, OSError) as failure:
        error = failure
    return entry if error is None else entry | {"error": error_text(error)}


def _dataset_json(dataset: Dataset, with_blocks: bool) -> dict[str, Any]:
    entry = {
        "dtype": type_text(dataset.dtype),
        "shape": dataset.shape,
        "steps": dataset.steps,
        "codec": codec_of(dataset),
    }
    if with_blocks:
        names = "writer", "stored_bytes", "codec", "min", "max"
        for block in dataset.blocks:  # An error must come before the first of them is printed.
            _ = block.codec
        entry["blocks"] = (
            {"start": block.box.start, "count": block.box.count}
            | {name: getattr(block, name) for name in names}
            for block in dataset.blocks
        )
    return entry
