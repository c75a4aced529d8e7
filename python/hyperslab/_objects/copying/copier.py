"""Copying entries into a sink."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.box import Box
from hyperslab._base.errors import CorruptFileError, CoverageError, UnsupportedError
from hyperslab._base.slabs import cell_bytes, slab_cells, slabs, slabs_of
from hyperslab._base.text import error_text, listed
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
        advance: Is told the bytes of each piece of this rank's work.
    """

    def __init__(
        self,
        sink: Sink,
        rule: GapRule,
        *,
        comm: Any = None,
        on_overlap: Any = None,
        advance: Callable[[int], Any] = lambda size_bytes: None,
    ) -> None:
        self._sink = sink
        self._rule = rule
        self._comm = comm
        self._rank: int = 0 if comm is None else comm.rank
        self._size: int = 1 if comm is None else comm.size
        self._on_overlap = on_overlap
        self._advance = advance
        #: The attributes and members that this rank could not copy, by reason.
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
                    chunks = sink.declare(entry.path, dataset, is_sparse)
            with self._naming(dataset):
                if is_sparse:
                    share = self._own_of(_written_slabs(dataset), dataset, options)
                elif chunks is not None:
                    share = self._own_of(_slabs_of_chunks(dataset, chunks), dataset, options)
                else:
                    share = self._share(dataset, options)
                sink.stream(entry.path, dataset, self._counted(share))
            with together(self._comm):
                if self._rank == 0:
                    self._copy_attributes(entry)

    def findings(self) -> list[str]:
        """On all ranks, a sentence for each reason why something was left out. Collective."""
        merged: dict[str, dict[str, None]] = defaultdict(dict)
        for of_rank in (
            [self.left_out] if self._comm is None else self._comm.allgather(self.left_out)
        ):
            for reason, labels in of_rank.items():
                merged[reason] |= dict.fromkeys(labels)
        return [f"{listed(list(labels), 3)} ({reason})" for reason, labels in merged.items()]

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
        if entry.fault is not None:
            self.left_out[entry.fault].append(f"/{entry.path}")
        elif entry.link is not None:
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
            sink.put_local(path, dataset)

    def _share(self, dataset: Dataset, options: dict[str, Any]) -> Pieces:
        """Collective."""
        max_bytes = _PIECE_BYTES // cell_bytes(dataset.dtype) * dataset.dtype.itemsize
        call = Call(dataset, **options, alone=self._comm is None)
        return pieces.pieces(call, ..., max(max_bytes, 1))

    def _own_of(self, boxes: Iterator[Box], dataset: Dataset, options: dict[str, Any]) -> Pieces:
        own = itertools.islice(boxes, self._rank, None, self._size)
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
            error.add_note(f"This happened while copying {dataset._label}.")
            vars(error)["_uncopied"] = dataset._label
            raise


def uncopied_dataset(error: Exception) -> str | None:
    """The label of the dataset whose type or storage has caused a copier's error."""
    return vars(error).get("_uncopied")


def _slabs_of_chunks(dataset: Dataset, chunks: tuple[int, ...]) -> Iterator[Box]:
    shape, sides = np.array(dataset.shape), np.array(chunks)
    most = max(slab_cells(dataset.dtype) // math.prod(chunks), 1)
    for slab in slabs_of((-(-shape // sides)).tolist(), most):
        start = sides * slab.start
        yield Box(start, np.minimum(sides * slab.count, shape - start))


def _written_slabs(dataset: Dataset) -> Iterator[Box]:
    for box in _written_boxes(dataset):
        yield from itertools.starmap(Box, slabs(box.start, box.count, slab_cells(dataset.dtype)))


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
