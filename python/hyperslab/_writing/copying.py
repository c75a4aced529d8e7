"""Copying groups and datasets between files of any format."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hyperslab._box import Box
from hyperslab._dataset import Dataset
from hyperslab._errors import UnsupportedError
from hyperslab._writing.boxes import slabs
from hyperslab._writing.target import FILTER_PROPERTIES

if TYPE_CHECKING:
    from hyperslab._group import Group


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


def copy_object(source: Any, group: Group, name: str, *, levels: int, with_attrs: bool) -> None:
    """`levels` of members are copied; all if it is negative. Links are followed."""
    if isinstance(source, Dataset):
        if source.shape is None:
            raise UnsupportedError(f"{source._label} has no shape, so it cannot be copied")
        made: Any = group.create_dataset(name, **options_like(source, group.file.format))
        if source.size:
            for box in slabs((0,) * source.ndim, source.shape, source.dtype.itemsize):
                made[Box(*box)] = source.read(Box(*box), on_gap=_on_gap(source))
    else:
        members = list(source.items()) if levels else []
        made = group.create_group(name)
        for key, member in members:
            if member is not None:
                copy_object(member, made, key, levels=levels - 1, with_attrs=with_attrs)
    if with_attrs:
        made.attrs.update(source.attrs)


def _on_gap(dataset: Dataset) -> Any:
    """A copy would lose the mask, and show the gaps as data."""
    return "raise" if dataset.on_gap == "mask" else None
