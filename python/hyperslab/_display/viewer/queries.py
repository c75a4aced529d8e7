"""From a query of the page to the item and the cells that it names."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

from hyperslab._base.index_text import Axes, basic_axes, parse_index
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.group import Group
from hyperslab._objects.tree import link_of

Query = Mapping[str, str]

_MAX_LINK_HOPS = 16


def key_of(path: str) -> str:
    """A path in ASCII, as names need not be valid Unicode."""
    return quote(path, errors="surrogateescape")


def find(file: File, query: Query) -> Any:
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


def find_dataset(file: File, query: Query) -> Dataset:
    dataset = find(file, query)
    if not isinstance(dataset, Dataset):
        raise TypeError(f"{dataset.name} is not a dataset")
    return dataset


def selected_axes(shape: tuple[int, ...], query: Query) -> Axes:
    axes = basic_axes(parse_index(query.get("select", "")), shape)
    if axes is None or any(isinstance(axis, range) and axis.step != 1 for axis in axes):
        raise ValueError("the selection must have only integers, and slices without steps")
    if sum(isinstance(axis, range) for axis in axes) > 2:
        raise ValueError("the selection has more than two axes")
    return axes
