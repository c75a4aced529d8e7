"""``hyperslab ls``."""

from __future__ import annotations

import itertools
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from hyperslab._base.errors import Error
from hyperslab._base.text import bytes_text, counted, error_text, printable, type_text, value_text
from hyperslab._cli.output import say, say_json
from hyperslab._objects.blocks import Block
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.group import Group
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
    with File(options.file, step=options.step) as file:
        members = walk(member_at(file, options.name))
        if options.json:
            say_json(
                {
                    "path": file.filename,
                    "format": file.format,
                    "steps": len(file.steps),
                    "writer_active": file.writer_active,
                    "members": (_as_json(member, options) for _, member in members),
                }
            )
            return 0
        say(_heading(file, options.step))
        while batch := list(itertools.islice(members, _ALIGNED_MEMBERS)):
            _print_batch(batch, options)
    return 0


def _heading(file: File, step: int | None) -> str:
    words, count = [file.format], len(file.steps)
    if file._format.has_steps:
        words.append(counted(count, "step") if step is None else f"step {step % count} of {count}")
    if count > 1 and step is None:
        words.append("each name as in its first step")
    if file.writer_active:
        words.append("not closed by its writer")
    return f"{file.filename} ({', '.join(words)})"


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
