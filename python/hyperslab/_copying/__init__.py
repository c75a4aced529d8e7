"""The one copy between files of any format, behind `Group.copy` and ``hyperslab convert``.

A tree is listed as `entries`, the `gaps` of each dataset are judged before anything is written, and
a `Copier` hands the cells to a `Sink` in pieces, on one rank or on all.
"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from hyperslab._copying.copier import Copier
from hyperslab._copying.entries import Walk
from hyperslab._copying.gaps import GapRule
from hyperslab._copying.sinks import TreeSink
from hyperslab._dataset import Dataset
from hyperslab._errors import Error
from hyperslab._writing.target import FILTER_PROPERTIES

if TYPE_CHECKING:
    from hyperslab._group import Group


def copy_member(
    source: Group | Dataset, group: Group, name: str, *, shallow: bool, with_attrs: bool
) -> None:
    """By this rank alone. If it fails, what it has made is removed again."""
    walk = Walk(levels=1 if shallow else -1, with_attrs=with_attrs)
    entries = list(walk.entries(source))
    rule = GapRule(group.file.format, tries_to_keep=True)
    for entry in entries:
        if entry.dataset is not None:
            rule.judge(entry.dataset)
    is_new = name not in group
    try:
        if not isinstance(source, Dataset):
            group.create_group(name)
        Copier(TreeSink(group), rule, strict=True).copy(entries, name)
    except BaseException:
        if is_new:
            with suppress(Error, KeyError, OSError):
                del group[name]
        raise


def options_like(dataset: Dataset, format: str) -> dict[str, Any]:
    """The arguments of `create_dataset` for a dataset like this one, in a file of some format."""
    options: dict[str, Any] = {"shape": dataset.shape, "dtype": dataset.dtype}
    if format == dataset.file.format == "hdf5":
        options.update({name: getattr(dataset, name) for name in FILTER_PROPERTIES})
        if dataset.maxshape != dataset.shape:
            options["maxshape"] = dataset.maxshape
    if dataset.dtype.kind in "biufc" and dataset.shape is not None and dataset.fillvalue != 0:
        options["fillvalue"] = dataset.fillvalue
    return options
