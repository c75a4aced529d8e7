"""Tables as Dask DataFrames."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._analysis.scan import Scan
from hyperslab._base.box import Box
from hyperslab._base.extras import require
from hyperslab._base.slabs import slabs
from hyperslab._interop.dask_arrays import chunk_limit_bytes

if TYPE_CHECKING:
    from hyperslab._analysis.columns import Columns


class _PartitionReader:
    def __init__(
        self,
        table: Columns,
        names: list[str],
        choices: tuple[Any, Any, Any],
        index_name: str | None,
    ) -> None:
        self._table, self._names, self._choices, self._index_name = (
            table,
            names,
            choices,
            index_name,
        )
        self._token = uuid.uuid4().hex

    def __call__(self, box: Box, columns: Sequence[str] | None = None) -> Any:
        """Dask passes the `columns` that a computation needs."""
        import pandas

        wanted = self._names if columns is None else list(columns)
        scan = Scan(self._table, self._choices, False, box)
        # Which rows have gaps must not depend on the columns that Dask asks for.
        arrays = self._table._read(scan, self._names if scan.masks else wanted or self._names[:1])
        first = (
            int(np.ravel_multi_index(box.start, self._table.shape)) if box.size and box.start else 0
        )
        index = pandas.RangeIndex(
            first, first + len(next(iter(arrays.values()))), name=self._index_name
        )
        return pandas.DataFrame({name: arrays[name] for name in wanted}, index, copy=False)

    def __dask_tokenize__(self) -> str:
        return self._token


def _partitions(table: _core.Table, max_rows: int) -> Iterator[Box]:
    """Stretches of C order, of whole blocks where those fit."""
    shape = table.shape
    if not shape or 0 in shape:
        yield Box([0] * len(shape), shape)
        return
    plane_rows = Box(shape[1:], shape[1:]).size
    edges, first = [*_core.ranks.block_edges(table)[0], shape[0]], 0
    for edge, following in zip(edges, [*edges[1:], None], strict=True):
        if following is None or (following - first) * plane_rows > max_rows:
            start, count = (first, *[0] * (len(shape) - 1)), (edge - first, *shape[1:])
            yield from (Box(*slab) for slab in slabs(start, count, max_rows))
            first = edge


def to_dask(
    table: Columns,
    names: str | Sequence[str] | None,
    choices: tuple[Any, Any, Any],
    index_name: str | None = None,
) -> Any:
    frames = require("dask.dataframe", "dask", "to_dask")
    nothing = Box([0] * len(table.shape), [0] * len(table.shape))
    scan = Scan(table, choices, False, nothing)
    with scan.start("to_dask") as same:
        chosen = table._use(scan, same, names)
    lead = scan.lead
    # A compressed block that is split is decoded once for every partition.
    block_rows = _core.ranks.largest_decoded_bytes(lead) // max(1, lead.dtype.itemsize)
    boxes = list(_partitions(lead, max(1, chunk_limit_bytes() // scan.row_bytes, block_rows)))
    reader = _PartitionReader(table, chosen, choices, index_name)
    return frames.from_map(
        reader, boxes, meta=reader(nothing), label="hyperslab", enforce_metadata=False
    )
