"""From a command's options to the datasets, cells and read options that they name."""

from __future__ import annotations

import fnmatch
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np

from hyperslab._coverage import Coverage
from hyperslab._dataset import Dataset
from hyperslab._errors import CoverageError
from hyperslab._file import File
from hyperslab._group import Group
from hyperslab._index_text import parse_index
from hyperslab._text import counted, listed
from hyperslab._tree import walk


def chosen_item(file: File, options: Namespace) -> tuple[Group | Dataset, tuple[Any, ...] | None]:
    """What DATASET names, and the index if one was given."""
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
    item = file[name]
    if not isinstance(item, Group | Dataset):
        raise TypeError(f"{file.filename}: {name} is a named type, and has no cells")
    return item, parse_index(texts[0]) if texts else None


def datasets_in(top: Group | Dataset) -> list[Dataset]:
    found = []
    for _, member in walk(top, enter_external=True):
        if member.error is not None and (member.link is None or member.is_external):
            raise member.error
        if isinstance(member.item, Dataset) and (member.link is None or member.is_external):
            found.append(member.item)
    return found


def only_dataset(top: Group | Dataset) -> Dataset:
    found = datasets_in(top)
    if len(found) != 1:
        names = f": name one of {listed([d.name for d in found], 5)}" if found else ""
        raise ValueError(
            f"{top.file.filename}: {top.name} is a group of {counted(len(found), 'dataset')}{names}"
        )
    return found[0]


def label(dataset: Dataset) -> str:
    return f"{dataset.file.filename}: {dataset.name}"


def shown_step(dataset: Dataset, options: Namespace) -> int:
    return dataset.steps[0] if options.step is None else int(options.step) % len(dataset.file.steps)


def is_named(path: str, patterns: Sequence[str]) -> bool:
    """Whether a path, or a group above it, matches a pattern. Without patterns, all do."""
    inside = f"{path.strip('/')}/".lstrip("/")
    wanted = (f"{pattern.strip('/')}/".lstrip("/") for pattern in patterns)
    return not patterns or any(
        inside.startswith(prefix) or fnmatch.fnmatchcase(inside, f"{prefix}*") for prefix in wanted
    )


def fill_value(options: Namespace, dataset: Dataset) -> Any:
    if options.fill_value is None:
        return None
    text, dtype = options.fill_value.strip(), dataset.dtype
    if dtype.kind in "OSU":
        return text if dtype.kind == "U" else text.encode()
    try:
        return np.array(text if dtype.kind in "fcmM" else int(text), dtype)[()]
    except (ValueError, OverflowError, TypeError):
        raise ValueError(
            f"{label(dataset)} is of type {dtype}, which has no --fill-value {text}"
        ) from None


def gap_policy(options: Namespace, default: str) -> Any:
    return options.on_gap or ("fill" if options.fill_value is not None else default)


def headline(coverage: Coverage) -> str:
    return str(coverage).partition("\n")[0]


def gap_error(coverage: Coverage, advice: str) -> CoverageError:
    return CoverageError(
        f"{headline(coverage)}. 'hyperslab check' shows where; to go on, add {advice}"
    )
