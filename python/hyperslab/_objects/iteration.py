"""Going through a dataset by rows or by chunks."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, Any

from hyperslab._base.errors import Error
from hyperslab._base.selection import select

if TYPE_CHECKING:
    from hyperslab._objects.dataset import Dataset

# Reading ahead starts small, for loops that stop early, and doubles.
_FIRST_BYTES = 64 << 10
_MAX_BYTES = 16 << 20
#: Whole rows of compressed chunks are read at once up to this, so each is decoded once.
_MAX_CHUNK_ROW_BYTES = 256 << 20


def rows_read_ahead(dataset: Dataset, length: int) -> Iterator[Any]:
    """The rows, as views of slabs that nothing else refers to."""
    row_bytes = max(1, dataset.nbytes // max(1, length))
    slab_bytes, unit = _FIRST_BYTES, 1
    if not dataset._node.immutable:  # the loop's body may change later rows
        slab_bytes = 0
    elif dataset.chunks and dataset.compression:
        unit = dataset.chunks[0] if dataset.chunks[0] * row_bytes <= _MAX_CHUNK_ROW_BYTES else 1

    start = 0
    while start < length:
        stop = min(length, start + max(1, slab_bytes // row_bytes // unit) * unit)
        try:
            rows = dataset[start:stop]
        except Error:
            # The rows before the fault are sound, and the error should name its own row.
            rows = map(dataset.__getitem__, range(start, stop))
        yield from rows
        start, slab_bytes = stop, min(2 * slab_bytes, _MAX_BYTES)


def chunk_slices(dataset: Dataset, sel: Any) -> Iterator[tuple[slice, ...]]:
    window = []
    for axis in select(sel, dataset._require_shape()).axes:
        if not isinstance(axis, tuple) or axis[2] != 1:
            raise ValueError("iter_chunks takes slices without steps, and integers")
        window.append((axis[0], axis[0] + axis[1]))

    def clip(axis: int, start: int, stop: int) -> slice:
        return slice(max(start, window[axis][0]), min(stop, window[axis][1]), 1)

    if chunks := dataset.chunks:
        return product(
            *(
                [clip(axis, start, start + length) for start in range(lo - lo % length, hi, length)]
                for axis, ((lo, hi), length) in enumerate(zip(window, chunks, strict=True))
            )
        )
    if dataset._format.gap_unit != "cell":
        raise TypeError(f"{dataset._label} is not chunked")
    boxes = (block.box for block in dataset.blocks.touching(sel))
    return (tuple(map(clip, range(len(window)), box.start, box.stop)) for box in boxes)
