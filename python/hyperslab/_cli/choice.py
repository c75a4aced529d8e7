"""From a command's options to the datasets, cells and read options that they name."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np

from hyperslab._base import paths
from hyperslab._base.casts import fill_cell
from hyperslab._base.errors import CoverageError
from hyperslab._base.index_text import parse_index
from hyperslab._base.text import counted, listed
from hyperslab._cli.output import remark
from hyperslab._engine.coverage import Coverage
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.fill_values import FillValues
from hyperslab._objects.group import Group
from hyperslab._objects.tree import Member, member_at, walk


def chosen_item(file: Group, options: Namespace) -> tuple[Member, tuple[Any, ...] | None]:
    """The group or dataset that DATASET names, and the index if one was given."""
    name = options.dataset or "/"
    texts = [text for text in (options.selection, options.select) if text is not None]
    if name.endswith("]") and name not in file:
        # Names may have brackets of their own.
        cuts = [i for i, letter in enumerate(name) if letter == "["]
        cut = next((i for i in reversed(cuts) if name[:i] in file), cuts[0] if cuts else None)
        if cut is not None:
            name, texts = name[:cut] or "/", [*texts, name[cut:]]
    if len(texts) > 1:
        raise ValueError(f"give one selection, not {len(texts)}: {' and '.join(texts)}")
    member = member_at(file, name)
    if not isinstance(member.item, Group | Dataset):
        raise TypeError(f"{file.file.filename}: {name} is a named type, and has no cells")
    return member, parse_index(texts[0]) if texts else None


def datasets_in(top: Member) -> list[Member]:
    found = []
    for _, member in walk(top, enter_external=True):
        if member.error is not None and (member.link is None or member.is_external):
            raise member.error
        if isinstance(member.item, Dataset) and (member.link is None or member.is_external):
            found.append(member)
    return found


def only_dataset(top: Member) -> Member:
    found = datasets_in(top)
    if len(found) != 1:
        names = f": name one of {listed([member.path for member in found], 5)}" if found else ""
        raise ValueError(f"{top.item._label} is a group of {counted(len(found), 'dataset')}{names}")
    return found[0]


def label(dataset: Dataset) -> str:
    return f"{dataset.file.filename}: {dataset.name}"


def is_named(path: str, patterns: Sequence[str]) -> bool:
    """As `paths.is_named`, but without patterns all are."""
    return not patterns or paths.is_named(path, patterns)


def fill_value(options: Namespace, dataset: Dataset) -> Any:
    if options.fill_value is None:
        return None
    text, dtype = options.fill_value.strip(), dataset.dtype
    parse: Any = {"O": str.encode, "S": str.encode, "f": np.longdouble, "c": complex}.get(
        dtype.base.kind, str if dtype.base.kind in "UmM" else int
    )
    try:
        return fill_cell(parse(text), dtype)[()]
    except (ValueError, OverflowError, TypeError):
        raise ValueError(
            f"{label(dataset)} is of type {dtype}, which has no --fill-value {text}"
        ) from None


def remark_on_fills(dataset: Dataset, fills: FillValues, options: Namespace) -> None:
    """Once for each dataset, however many steps a command goes through."""
    line = f"{label(dataset)}: cells that hold {fills} count as missing"
    if line not in (said := vars(options).setdefault("remarked_fills", set())):
        said.add(line)
        remark(line)


def gap_policy(options: Namespace, default: str | None) -> Any:
    return options.on_gap or ("fill" if options.fill_value is not None else default)


def headline(coverage: Coverage | CoverageError) -> str:
    return str(coverage).partition("\n")[0]


def gap_advice(option: str) -> str:
    return f"'hyperslab check' shows where; to go on, add {option}"


def gap_error(coverage: Coverage | CoverageError, option: str) -> CoverageError:
    return CoverageError(f"{headline(coverage)}. {gap_advice(option)}")
