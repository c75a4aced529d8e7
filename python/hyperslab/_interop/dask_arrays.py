"""Datasets as Dask arrays."""

from __future__ import annotations

import itertools
import math
import operator
import uuid
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.extras import require

if TYPE_CHECKING:
    from hyperslab._objects.array import Array
    from hyperslab._objects.dataset import Dataset

#: Each chunk is a task, and tasks cost far more than reading a small block.
_MANY_CHUNKS = 1024


def token(dataset: Dataset) -> tuple[Any, ...]:
    """Equal for two datasets only if their reads give the same values."""
    file = dataset.file
    file._check_open()
    store = file._store
    if store.writable or store.live or store.files is not None:
        return ("hyperslab", uuid.uuid4().hex)
    policy = file._on_gap, file._on_overlap, repr(file._fill_value)
    return (
        "hyperslab",
        store.path,
        store.version(),
        dataset.name,
        dataset._node.step,
        policy,
    )


class _Reader:
    """An array whose indexing has a policy of its own."""

    def __init__(self, array: Any, whole: Dataset, choices: dict[str, Any]) -> None:
        self._dataset = array
        self._choices = choices
        self.shape, self.dtype, self.ndim = whole.shape, whole.dtype, whole.ndim

    @cached_property
    def _source(self) -> Any:
        return self._dataset._joined() if self._dataset.shape is None else self._dataset

    def __getitem__(self, sel: Any) -> Any:
        return self._source.read(sel, **self._choices)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_source"}

    def __dask_tokenize__(self) -> tuple[Any, ...]:
        return self._dataset.__dask_tokenize__(), repr(self._choices)


def chunk_limit_bytes() -> int:
    import dask.utils

    return int(dask.utils.parse_bytes(dask.config.get("array.chunk-size")))


def to_dask(array: Array, chunk_bytes: int | None, choices: dict[str, Any]) -> Any:
    dask_array = require("dask.array", "dask", "to_dask")
    dataset = array._whole()
    dataset._require_shape()
    policy = dataset._policy(**choices)
    policy.options(dataset.dtype)  # refuses a bad fill value now, and not in a worker
    if chunk_bytes is None:
        chunks = _aligned_chunks(dataset, chunk_limit_bytes(), _MANY_CHUNKS)
    elif operator.index(chunk_bytes) < 1:
        raise ValueError(f"chunk_bytes must be positive, not {chunk_bytes}")
    else:
        chunks = _aligned_chunks(dataset, chunk_bytes, 1)
    empty = np.ma.empty if policy.on_gap == "mask" else np.empty
    meta = empty((0,) * dataset.ndim, dataset.dtype)
    return dask_array.from_array(_Reader(array, dataset, choices), chunks, asarray=False, meta=meta)


def _aligned_chunks(dataset: Dataset, limit_bytes: int, enough: int) -> tuple[tuple[int, ...], ...]:
    """One chunk per block, then split down to the limit, or merged until there are `enough`."""
    table = dataset._node.table()
    borders = [
        [0, *edges, extent]
        for edges, extent in zip(_core.ranks.block_edges(table), dataset.shape, strict=True)
    ]
    slowest_first = list(range(dataset.ndim))[:: -1 if table.column_major else 1]

    def largest_bytes() -> int:
        return dataset.dtype.itemsize * math.prod(max(_lengths(cuts)) for cuts in borders)

    # A compressed block that is split is decoded once for every chunk.
    split_above = max(limit_bytes, _core.ranks.largest_decoded_bytes(table))
    for axis in slowest_first:
        if largest_bytes() > split_above:
            longest = max(1, max(_lengths(borders[axis])) * split_above // largest_bytes())
            stretches = (range(a, b, longest) for a, b in itertools.pairwise(borders[axis]))
            borders[axis] = [*itertools.chain(*stretches), borders[axis][-1]]

    for axis in reversed(slowest_first):
        while len(borders[axis]) > 2 and math.prod(len(cuts) - 1 for cuts in borders) > enough:
            finer = borders[axis]
            borders[axis] = [*finer[:-1:2], finer[-1]]
            if largest_bytes() > limit_bytes:
                borders[axis] = finer
                break
    return tuple(_lengths(cuts) for cuts in borders)


def _lengths(cuts: list[int]) -> tuple[int, ...]:
    return tuple(end - start for start, end in itertools.pairwise(cuts))
