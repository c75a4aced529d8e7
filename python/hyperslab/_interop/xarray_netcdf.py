"""What netCDF-4, and HDF5's dimension scales under it, mean by the datasets of a file."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hyperslab._base.netcdf import is_netcdf_dimension, is_scale
from hyperslab._base.paths import as_bytes, join
from hyperslab._base.real_h5py import is_empty
from hyperslab._base.text import decoded
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group import Group
from hyperslab._objects.tree import members_of, walk

_FILE_MARKS = ("_NCProperties", "_nc3_strict")
_SUFFIXES = (".nc", ".nc4")


class Dimension(NamedTuple):
    #: None for an axis that nothing names.
    name: str | None
    #: It exceeds the dataset's own if others have more records.
    size: int
    is_unlimited: bool = False


def _datasets_in(group: Group) -> Iterator[Dataset]:
    return (member.item for member in members_of(group) if isinstance(member.item, Dataset))


def is_netcdf(group: Group) -> bool:
    """Before version 4.4.1 netCDF left no mark of its own, but its dimensions are scales."""
    root = group._root()
    if not group._format.has_dimension_scales:
        return False
    if group.file.filename.endswith(_SUFFIXES) or any(name in root.attrs for name in _FILE_MARKS):
        return True
    holders = [group] if group.name == "/" else [group, root]
    datasets = (dataset for holder in holders for dataset in _datasets_in(holder))
    return any(is_scale(each.attrs) or "DIMENSION_LIST" in each.attrs for each in datasets)


class Dimensions:
    """Those of the datasets of one step of a file."""

    def __init__(self) -> None:
        self._record_counts = cache(self._count_records)
        self._scales_by_id = cache(self._find_scales)

    def of(self, dataset: Dataset) -> list[Dimension]:
        labels = np.ravel(dataset.attrs.get("DIMENSION_LABELS", ()))
        found = []
        for place, (path, size) in enumerate(
            zip(self._scales(dataset), dataset.shape, strict=True)
        ):
            scale = path and dataset._root().get(path)
            if not isinstance(scale, Dataset):
                label = decoded(labels[place]) if place < len(labels) else ""
                found.append(Dimension(label or None, size))
                continue
            is_unlimited = scale.maxshape[:1] == (None,) and dataset.maxshape[place] is None
            if is_unlimited:
                size = max(size, self._record_counts(scale.parent).get(scale.name, 0))
            found.append(Dimension(scale.name.rpartition("/")[2], size, is_unlimited))
        return found

    def _scales(self, dataset: Dataset) -> list[str | None]:
        """For each axis, the absolute path of its scale."""
        paths: list[str | None] = [None] * dataset.ndim
        if is_scale(dataset.attrs) and paths:
            # A scale can have no scales, so netCDF names its other dimensions by number.
            numbers = np.ravel(dataset.attrs.get("_Netcdf4Coordinates", ())).tolist()
            if len(numbers) == len(paths) > 1:
                paths = list(map(self._scales_by_id(dataset.parent).get, numbers))
            return [dataset.name, *paths[1:]]
        for place, attached in enumerate(dataset._node.dimension_scales()[: len(paths)]):
            paths[place] = join("/", attached[0]) if attached else None
        return paths

    def _find_scales(self, group: Group) -> dict[int, str]:
        """Those of a group and of the groups above. Old files number them in their order."""
        found = {} if group.name == "/" else dict(self._scales_by_id(group.parent))
        for item in group.values():
            if isinstance(item, Dataset) and is_scale(item.attrs):
                found[int(np.ravel(item.attrs.get("_Netcdf4Dimid", len(found)))[0])] = item.name
        return found

    def _count_records(self, group: Group) -> dict[str | None, int]:
        """By scale, the most that any variable has. A dimension holds in the groups below too."""
        counts: dict[str | None, int] = {}
        for _, (_, _, item, *_) in walk(group):
            if isinstance(item, Dataset) and item.shape and not is_netcdf_dimension(item.attrs):
                for path, size in zip(self._scales(item), item.shape, strict=True):
                    counts[path] = max(counts.get(path, 0), size)
        return counts


def netcdf_value(name: str, value: Any) -> Any:
    """An attribute as netCDF has it: a text, a list of texts, a number or a vector."""
    if is_empty(value):
        value = np.empty(0, value.dtype) if value.dtype.kind != "S" else np.bytes_()
    cells = np.ravel(value)
    if cells.dtype.kind == "S" and name == "_FillValue":
        return np.bytes_(b"".join(cells.tolist()))
    if cells.dtype.kind in "SU" or is_text(cells.dtype):
        if cells.dtype.kind == "S" and cells.dtype.itemsize == 1:
            cells = np.array([cells.tobytes()])
        texts = [_text(cell) for cell in cells.tolist()]
        return texts[0] if len(texts) == 1 else texts
    if cells.dtype.kind in "iuf":
        cells = cells.astype(cells.dtype.newbyteorder("="))
    return cells[0] if cells.size == 1 else cells.reshape(np.shape(value))


def _text(cell: bytes | str) -> str:
    stored = as_bytes(cell)
    return stored.decode("utf-8", "replace").replace("\0", "")


def is_text(dtype: np.dtype[Any]) -> bool:
    """Single characters are netCDF's `char`, which xarray joins itself."""
    notes: Any = dtype.metadata or {}
    return notes.get("vlen") in (str, bytes) or (dtype.kind == "S" and dtype.itemsize > 1)
