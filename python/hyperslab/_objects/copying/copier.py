"""Copying entries into a sink."""

from __future__ import annotations

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from hyperslab._base.box import Box
from hyperslab._base.errors import CorruptFileError, CoverageError, UnsupportedError
from hyperslab._base.slabs import cell_bytes, slab_cells, slabs, slabs_of
from hyperslab._base.text import error_text
from hyperslab._objects.collective import pieces
from hyperslab._objects.collective.call import Call
from hyperslab._objects.copying.entries import Entry
from hyperslab._objects.copying.gaps import GapRule
from hyperslab._objects.dataset import Dataset
from hyperslab._ranks import together
from hyperslab._writing.audit import coverage_of
from hyperslab._writing.boxes import outline_rows
from hyperslab._writing.sink import Sink

if TYPE_CHECKING:
    from hyperslab._writing.sink import Pieces

#: Up to this size, one rank copies a dataset alone.
_SMALL_BYTES = 1 << 20
_PIECE_BYTES = 32 << 20


class Copier:
    """With `comm`, the ranks share the work.

    Args:
        strict: An attribute that the sink cannot hold raises, instead of going into `left_out`.
        advance: Is told the bytes of each piece of this rank's work.
    """

    def __init__(
        self,
        sink: Sink,
        rule: GapRule,
        *,
        strict: bool,
        comm: Any = None,
        on_overlap: Any = None,
        advance: Callable[[int], Any] = lambda size_bytes: None,
    ) -> None:
        self._sink = sink
        self._rule = rule
        self._strict = strict
        self._comm = comm
        self._rank: int = 0 if comm is None else comm.rank
        self._size: int = 1 if comm is None else comm.size
        self._on_overlap = on_overlap
        self._advance = advance
        #: The attributes that this rank could not copy, by reason.
        self.left_out: dict[str, list[str]] = defaultdict(list)

    def copy(self, entries: list[Entry], prefix: str) -> None:
        """Collective. The rule has judged the datasets already."""
        sink, shared = self._sink, []
        with together(self._comm):
            for number, entry in enumerate(entries):
                entry = entry._replace(path="/".join(filter(None, [prefix, entry.path])))
                owner = number % self._size if sink.is_shared and entry.dataset is not None else 0
                if entry.dataset is not None and self._is_shared(entry.dataset):
                    shared.append((entry, entry.dataset))
                elif owner == self._rank:
                    self._copy_alone(entry)
        for entry, dataset in shared:
            with together(self._comm):
                is_sparse = self._rule.treatment(dataset) == "keep"
                options = self._read_options(dataset)
            with self._naming(dataset):
                share = self._sparse_share if is_sparse else self._share
                sink.stream(entry.path, dataset, self._counted(share(dataset, options)), is_sparse)
            with together(self._comm):
                if self._rank == 0:
                    self._copy_attributes(entry)

    def _is_shared(self, dataset: Dataset) -> bool:
        if dataset.shape is None:
            return False
        is_large = dataset.size * cell_bytes(dataset.dtype) > _SMALL_BYTES
        return is_large or self._sink.only_streams or self._rule.treatment(dataset) == "keep"

    def _read_options(self, dataset: Dataset) -> dict[str, Any]:
        chosen = self._rule.fill_value
        has_gaps = chosen is not None and self._rule.treatment(dataset) != "none"
        fill_value = chosen(dataset) if chosen and has_gaps else None
        return {"on_gap": "fill", "on_overlap": self._on_overlap, "fill_value": fill_value}

    def _copy_alone(self, entry: Entry) -> None:
        sink, dataset = self._sink, entry.dataset
        if entry.link is not None:
            sink.add_link(entry.path, entry.link)
        elif dataset is None:
            sink.add_group(entry.path)
        else:
            with self._naming(dataset):
                self._copy_cells(entry.path, dataset)
        self._copy_attributes(entry)

    def _copy_cells(self, path: str, dataset: Dataset) -> None:
        sink, max_cells = self._sink, slab_cells(dataset.dtype)
        if dataset.shape is not None:
            options = self._read_options(dataset)
            boxes = slabs_of(dataset.shape, max_cells)
            whole = ((box, dataset.read(box, **options)) for box in boxes)
            sink.put(path, dataset, dataset.shape, self._counted(whole))
        elif not dataset._node.is_local:
            sink.put_empty(path, dataset[()])
        else:
            sink.add_group(path)  # A local array becomes a group of its blocks.
            for block in dataset.blocks:
                cells = ((box, block.read(box)) for box in slabs_of(block.box.count, max_cells))
                sink.put(f"{path}/{block.number}", dataset, block.box.count, cells)

    def _share(self, dataset: Dataset, options: dict[str, Any]) -> Pieces:
        """Collective."""
        max_bytes = _PIECE_BYTES // cell_bytes(dataset.dtype) * dataset.dtype.itemsize
        call = Call(dataset, **options, alone=self._comm is None)
        return pieces.pieces(call, ..., max(max_bytes, 1))

    def _sparse_share(self, dataset: Dataset, options: dict[str, Any]) -> Pieces:
        max_cells = slab_cells(dataset.dtype)
        boxes = _written_boxes(dataset)
        parts = (slab for box in boxes for slab in slabs(box.start, box.count, max_cells))
        own = itertools.starmap(Box, itertools.islice(parts, self._rank, None, self._size))
        return ((box, dataset.read(box, **options)) for box in own)

    def _counted(self, cells: Pieces) -> Pieces:
        for box, values in cells:
            yield box, values
            self._advance(values.nbytes)

    def _copy_attributes(self, entry: Entry) -> None:
        for name, value in entry.attributes.items():
            try:
                if isinstance(value, Exception):
                    raise UnsupportedError(error_text(value))
                self._sink.set_attribute(entry.path, name, value)
            except (UnsupportedError, TypeError) as error:
                if self._strict:
                    raise
                label = f"/{entry.path}/{name}".replace("//", "/")
                self.left_out[error_text(error).rpartition(repr(name))[2].strip(": ")].append(label)

    @contextlib.contextmanager
    def _naming(self, dataset: Dataset) -> Iterator[None]:
        """h5py does not say which dataset it cannot store."""
        try:
            yield
        except (CoverageError, CorruptFileError):
            raise
        except (UnsupportedError, TypeError, ValueError) as error:
            if self._strict:
                error.add_note(f"This happened while copying {dataset._label}.")
                raise
            raise UnsupportedError(
                f"{dataset._label} cannot be converted (--exclude leaves it out): {error}"
            ) from error


def _written_boxes(dataset: Dataset) -> Iterable[Box]:
    """Boxes that hold each written cell once."""
    coverage = dataset.coverage()
    if coverage.overlap_cells:  # They are what the gaps leave uncovered.
        rows = outline_rows([(gap.start, gap.count) for gap in coverage.gaps], dataset.ndim, -1)
        return coverage_of("", "", dataset.shape, rows).gaps
    starts, counts, _ = dataset.blocks.layout()
    counts = counts.clip(None, dataset.shape - starts)
    inside = (counts > 0).all(axis=1)
    return map(Box, starts[inside], counts[inside])
