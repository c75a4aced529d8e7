"""Which cells of a virtual dataset its sources hold. HDF5 itself gives fill values for the rest,
and for sources that it cannot open, without a word."""

from __future__ import annotations

import itertools
import math
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hyperslab._base.errors import CorruptFileError, UnsupportedError
from hyperslab._base.real_h5py import h5py
from hyperslab._formats.hdf5 import patterns
from hyperslab._formats.hdf5.h5py_calls import decode, open_file
from hyperslab._formats.hdf5.h5py_chunks import chunk_index
from hyperslab._formats.hdf5.layouts import Filter, filters_of
from hyperslab._formats.hdf5.patterns import Pattern, Patterns, Region

#: Virtual datasets within virtual datasets. HDF5 crashes on a circle of them.
MAX_NESTING = 16
#: A mapping of more boxes than this counts as the one box around them.
MAX_BOXES = 1 << 18


class Origin(NamedTuple):
    """A mapping between two regular selections of the same shape."""

    file_path: str
    dataset: str
    virtual: Patterns
    source: Patterns


class Piece(NamedTuple):
    """A box of the virtual dataset that one mapping covers."""

    region: Region
    origin: Origin | None = None
    #: Why its cells cannot be read, if so.
    lost: str | None = None


class _Selection(NamedTuple):
    #: None if the selection is irregular.
    regular: Patterns | None
    irregular: list[Region]
    unlimited_axis: int | None = None

    @classmethod
    def of(cls, space: Any, shape: tuple[int, ...]) -> _Selection:
        h5s = h5py().h5s
        kind = space.get_select_type()
        if kind == h5s.SEL_ALL:
            return cls(tuple(Pattern.of(0, 1, extent, 1) for extent in shape), [])
        if kind == h5s.SEL_NONE:
            return cls(None, [])
        if not space.is_regular_hyperslab():
            corners = space.get_select_hyper_blocklist().tolist()
            ends = [[last + 1 for last in high] for _, high in corners]
            lows = [low for low, _ in corners]
            return cls(None, list(map(tuple, map(zip, lows, ends))))
        axes = list(zip(*space.get_regular_hyperslab(), strict=True))
        unlimited = next((i for i, axis in enumerate(axes) if h5s.UNLIMITED in axis[2:]), None)
        return cls(tuple(itertools.starmap(Pattern.of, axes)), [], unlimited)

    def with_pattern(self, axis: int, pattern: Pattern) -> _Selection:
        regular = self.regular or ()
        return _Selection((*regular[:axis], pattern, *regular[axis + 1 :]), [])

    def unlimited(self) -> tuple[int, Pattern] | None:
        if self.regular is None or self.unlimited_axis is None:
            return None
        return self.unlimited_axis, self.regular[self.unlimited_axis]

    def cut(self, shape: tuple[int, ...], size: float = math.inf) -> _Selection:
        """With its unlimited axis ended at the shape, or after `size` cells."""
        if (unlimited := self.unlimited()) is None:
            return self
        axis, pattern = unlimited
        size = min(size, pattern.places_before(shape[axis]))
        return self.with_pattern(axis, pattern.first(int(size)))

    def size(self) -> int:
        if self.regular is None:
            return sum(math.prod(patterns.counts(region)) for region in self.irregular)
        return math.prod(pattern.size for pattern in self.regular)

    def fits(self, shape: tuple[int, ...]) -> bool:
        return all(
            len(region) == len(shape) and all(map(int.__le__, (end for _, end in region), shape))
            for region in (self.irregular if self.regular is None else [self.bounds()])
        )

    def bounds(self) -> Region:
        return tuple(pattern.bounds() for pattern in self.regular or ())

    def regions(self) -> list[Region]:
        if self.regular is None:
            return self.irregular
        if patterns.run_count(self.regular) > MAX_BOXES:
            return [self.bounds()]
        return list(patterns.regions(self.regular, patterns.all_places(self.regular)))


class Survey:
    """Visits the sources of a virtual dataset, given as an h5py.Dataset."""

    def __init__(self, dataset: Any, file_path: str, within: tuple[object, ...] = ()) -> None:
        self._dataset = dataset
        self._file_path = file_path
        self._within = (*within, (os.path.realpath(file_path), dataset.name))
        if self._within[-1] in within or len(within) > MAX_NESTING:
            raise UnsupportedError(
                f"{file_path}: the virtual dataset {dataset.name} is its own source, or lies more "
                f"than {MAX_NESTING} virtual datasets deep"
            )
        self.filters: set[Filter] = set()
        self.pieces: list[Piece] = []
        creation = dataset.id.get_create_plist()
        for number in range(creation.get_virtual_count()):
            virtual = _Selection.of(creation.get_virtual_vspace(number), dataset.shape)
            if virtual.size():
                self.pieces.extend(self._mapping(creation, number, virtual))

    def _mapping(self, creation: Any, number: int, virtual: _Selection) -> Iterator[Piece]:
        names = creation.get_virtual_filename(number), creation.get_virtual_dsetname(number)
        space = creation.get_virtual_srcspace(number)
        shape = self._dataset.shape

        def named(run: str) -> list[str]:
            return [
                re.sub("%[%b]", lambda found: "%" if found[0] == "%%" else run, decode(name))
                for name in names
            ]

        unlimited = virtual.unlimited()
        if unlimited is None or named("0") == named("1"):
            try:
                yield from self._pieces(virtual, space, *self._open(*named("")))
            except CorruptFileError as error:
                yield from (Piece(box, lost=str(error)) for box in virtual.cut(shape).regions())
            return

        # A numbered source per run. The first that is missing ends the series.
        axis, pattern = unlimited
        for run, first in enumerate(range(pattern.start, shape[axis], pattern.stride)):
            try:
                source = self._open(*named(str(run)))
            except CorruptFileError:
                return
            one_run = virtual.with_pattern(axis, Pattern.of(first, 1, pattern.run, 1))
            yield from self._pieces(one_run, space, *source)

    def _locate(self, name: str) -> str | None:
        """The search that HDF5 makes."""
        folder = os.path.dirname(self._file_path)
        prefixes = os.environ.get("HDF5_VDS_PREFIX", "").replace("${ORIGIN}", folder).split(":")
        real_folder = os.path.dirname(os.path.realpath(self._file_path))
        candidates = [name] if os.path.isabs(name) else []
        relative = os.path.basename(name) if candidates else name
        for prefix in (*filter(None, prefixes), folder, "", real_folder):
            candidates.append(os.path.join(prefix, relative))
        return next((os.path.abspath(path) for path in candidates if os.path.isfile(path)), None)

    def _open(self, file_name: str, name: str) -> tuple[str, Any]:
        own = self._dataset.file
        if file_name != "." and own.driver == "fileobj":  # HDF5 would read this file in its place.
            raise UnsupportedError(
                f"{self._file_path}: the virtual dataset {self._dataset.name} has a source in "
                f"another file, {file_name}, so it is read only by a local path"
            )
        path = self._file_path if file_name == "." else self._locate(file_name)
        if path is None:
            raise CorruptFileError(f"its virtual source file {file_name} is missing")
        try:
            source = (own if file_name == "." else open_file(path, swmr=own.swmr_mode)).get(name)
        except OSError as error:
            raise CorruptFileError(f"its virtual source {path} is unreadable: {error}") from error
        if not isinstance(source, h5py().Dataset):
            raise CorruptFileError(f"its virtual source {path} has no dataset {name}")
        return path, source

    def _pieces(self, virtual: _Selection, space: Any, path: str, source: Any) -> list[Piece]:
        shape = source.shape or ()
        chosen = _Selection.of(space, shape)
        if (unlimited := chosen.unlimited()) and unlimited[0] < len(shape):
            axis, pattern = unlimited
            virtual = virtual.cut(self._dataset.shape, pattern.places_before(shape[axis]))
            chosen = chosen.cut(shape)
        if virtual.size() == 0:
            return []
        if chosen.size() < virtual.size() or not chosen.fits(shape):
            raise CorruptFileError(
                f"its virtual source {source.name} in {path} has the shape {shape}, which is "
                f"smaller than the part that is mapped"
            )

        held = self._held(source, path)
        if (
            virtual.regular is None
            or chosen.regular is None
            or not patterns.same_shape(virtual.regular, chosen.regular)
            or patterns.run_count(virtual.regular) > MAX_BOXES
        ):
            lost = next((piece.lost for piece in held if piece.lost), None)
            return [Piece(region, lost=lost) for region in virtual.regions()] if held else []

        origin = Origin(path, source.name, virtual.regular, chosen.regular)
        pieces = []
        for piece in held:
            places = patterns.places_in(origin.source, piece.region)
            if all(patterns.counts(places)):
                places = patterns.carry_over(places, origin.source, origin.virtual)
                boxes = patterns.regions(origin.virtual, places)
                pieces += [Piece(region, origin, piece.lost) for region in boxes]
        return pieces

    def _held(self, source: Any, path: str) -> list[Piece]:
        """The parts of a source that were written."""
        self.filters.update(filters_of(source.id.get_create_plist()))
        whole = [Piece(tuple((0, extent) for extent in source.shape))]
        # In the source's gaps HDF5 gives the source's fill value, which counts as data if it is
        # not the virtual dataset's own.
        has_nan = {source.dtype.kind, self._dataset.dtype.kind} <= {"f", "c"}
        gaps_show = np.array_equal(source.fillvalue, self._dataset.fillvalue, equal_nan=has_nan)
        if source.is_virtual:
            inner = Survey(source, path, self._within)
            self.filters |= inner.filters
            lost = [piece for piece in inner.pieces if piece.lost]
            return inner.pieces if gaps_show else whole + lost
        if not gaps_show or source.external:
            return whole
        if source.chunks is None:
            return whole if source.id.get_storage_size() else []
        corners = chunk_index(source.id, source.chunks)[:, :-3].tolist()
        grid = (
            -(-extent // chunk) for extent, chunk in zip(source.shape, source.chunks, strict=True)
        )
        if len(corners) >= math.prod(grid):
            return whole
        return [Piece(patterns.region_at(corner, source.chunks)) for corner in corners]
