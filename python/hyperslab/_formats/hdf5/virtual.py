"""Virtual datasets, whose blocks are the boxes of their mappings."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import CorruptFileError
from hyperslab._base.real_h5py import h5py
from hyperslab._base.slabs import slabs
from hyperslab._formats.hdf5 import patterns
from hyperslab._formats.hdf5.h5py_calls import open_file
from hyperslab._formats.hdf5.layouts import Filter, StorageLayout
from hyperslab._formats.hdf5.virtual_sources import MAX_BOXES, Piece, Survey

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: The core decodes whole blocks, so the mappings that it reads are cut to this size.
_MAX_BLOCK_BYTES = 16 << 20


class Virtual(StorageLayout):
    @cached_property
    def _survey(self) -> Survey:
        return Survey(h5py().Dataset(self.place.id), self.place.file_path)

    @cached_property
    def _faulty(self) -> bool:
        """A source is lost or mappings overlap, which h5py would pass over in silence."""
        pieces = self._survey.pieces
        if any(piece.lost for piece in pieces):
            return True
        rows = [(*patterns.starts(box), *patterns.counts(box), -1) for box, _, _ in pieces]
        boxes = np.array(rows, np.int64).reshape(len(rows), 2 * len(self.shape) + 1)
        outline = _core.Table.from_outline(self.place.file_path, "", self.shape, boxes)
        return _core.Coverage(outline, [(0, extent, 1) for extent in self.shape]).overlap_cells > 0

    def suits_core(self) -> bool:
        return self._faulty

    @cached_property
    def _pieces(self) -> list[Piece]:
        """One per block."""
        if not self._faulty:
            return self._survey.pieces
        # The bound on the count is for shapes far beyond any that is read whole.
        cells = _MAX_BLOCK_BYTES // self.place.id.get_type().get_size()
        cells = max(cells, math.prod(self.shape) // MAX_BOXES)
        return [
            piece._replace(region=patterns.region_at(*slab))
            for piece in self._survey.pieces
            for slab in slabs(patterns.starts(piece.region), patterns.counts(piece.region), cells)
        ]

    def index(self) -> tuple[bool, list[Piece]]:
        return self._faulty, self._pieces

    def filters(self) -> list[Filter]:
        return sorted(self._survey.filters)

    def require_sources(self) -> None:
        for piece in self._pieces:
            if piece.lost:
                raise CorruptFileError(f"{self.place.file_path}: {piece.lost}")

    def add_blocks(self, table: _core.Table, index: tuple[bool, list[Piece]]) -> None:
        # Given another rank's index, this one need not visit the sources.
        self._faulty, self._pieces = index
        for piece in self._pieces:
            start, count = patterns.starts(piece.region), patterns.counts(piece.region)
            if piece.lost:
                _core.hdf5.add_lost(table, start, count, piece.lost)
            else:
                _core.hdf5.add_fallback(table, start, count, "virtual")

    def read_block(self, block: int, start: Sequence[int], cells: NDArray[Any]) -> None:
        """From the block's own source if possible: the dataset shows only an overlap's winner."""
        origin = self._pieces[block].origin
        if origin is None or not origin.source:
            super().read_block(block, start, cells)
            return
        h5s = h5py().h5s
        is_own = origin.file_path == self.place.file_path
        file = h5py().Dataset(self.place.id).file if is_own else open_file(origin.file_path)
        source = file[origin.dataset].id
        places = patterns.places_in(origin.virtual, patterns.region_at(start, cells.shape))
        places = patterns.carry_over(places, origin.virtual, origin.source)
        stored = source.get_space()
        stored.select_none()
        for region in patterns.regions(origin.source, places):
            stored.select_hyperslab(
                patterns.starts(region), patterns.counts(region), op=h5s.SELECT_OR
            )
        source.read(h5s.create_simple(patterns.counts(places)), stored, cells)
