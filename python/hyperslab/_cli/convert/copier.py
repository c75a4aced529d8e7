"""Copying one step's entries into a sink."""

from __future__ import annotations

import contextlib
import itertools
import pickle
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._box import Box
from hyperslab._cli import choice
from hyperslab._cli.convert.sinks import NpySink, Sink, TreeSink
from hyperslab._cli.convert.source import Entry
from hyperslab._cli.job import Job
from hyperslab._cli.tiles import TILE_BYTES, cells_per_tile, tiles
from hyperslab._dataset import Dataset
from hyperslab._errors import CorruptFileError, CoverageError, UnsupportedError
from hyperslab._ranks import together
from hyperslab._text import error_text

if TYPE_CHECKING:
    from hyperslab._cli.convert.sinks import Pieces

#: Up to this size, one rank copies a dataset alone.
_SMALL_BYTES = 1 << 20


def gap_policy(dataset: Dataset, options: Namespace) -> str:
    """Even where reading only warns, a copy would show the gaps as data for ever after."""
    policy: str = choice.gap_policy(options, "fill" if dataset.on_gap == "fill" else "raise")
    return policy


class Copier:
    def __init__(
        self, sink: Sink, format: str, options: Namespace, job: Job, advance: Callable[[int], Any]
    ) -> None:
        self._sink = sink
        self._format = format
        self._options = options
        self._job = job
        self._advance = advance
        self._attributes_set: dict[tuple[str, str], bytes] = {}
        #: The attributes that this rank could not copy, by reason.
        self.left_out: dict[str, list[str]] = defaultdict(list)

    def copy_step(self, entries: list[Entry], prefix: str) -> None:
        """Collective."""
        sink, job = self._sink, self._job
        streamed = []
        with together(job.comm):
            for number, entry in enumerate(entries):
                entry = entry._replace(path=f"{prefix}/{entry.path}".strip("/"))
                owner = number % job.size if sink.is_shared and entry.dataset is not None else 0
                if entry.dataset is not None and self._is_streamed(entry.dataset):
                    streamed.append((entry, entry.dataset))
                elif owner == job.rank:
                    self._copy_alone(entry)
        for entry, dataset in streamed:
            with _naming(dataset):
                sink.stream(entry.path, self._counted(self._pieces(dataset)), dataset)
            with together(job.comm):
                if job.rank == 0:
                    self._copy_attributes(entry)
        sink.end_step()

    def _is_streamed(self, dataset: Dataset) -> bool:
        if dataset.shape is None or (dataset.dtype.hasobject and not self._sink.is_shared):
            return False
        is_large = dataset.nbytes > _SMALL_BYTES
        return is_large or isinstance(self._sink, NpySink) or self._stays_sparse(dataset)

    def _stays_sparse(self, dataset: Dataset) -> bool:
        policy = gap_policy(dataset, self._options)
        has_own_fill = (
            self._format == dataset.file.format == "hdf5"
            and dataset.on_gap == "fill"
            and self._options.fill_value is None
            and not dataset.dtype.hasobject
        )
        return (policy == "keep" or has_own_fill) and not dataset.coverage().complete

    def _read_options(self, dataset: Dataset) -> dict[str, Any]:
        """Gaps were judged before the output was made."""
        has_gaps = self._options.fill_value is not None and not dataset.coverage().complete
        return {
            "on_gap": "fill",
            "on_overlap": self._options.on_overlap,
            "fill_value": choice.fill_value(self._options, dataset) if has_gaps else None,
        }

    def _copy_alone(self, entry: Entry) -> None:
        sink, dataset = self._sink, entry.dataset
        if entry.link is not None:
            assert isinstance(sink, TreeSink)
            sink.add_link(entry.path, entry.link)
        elif dataset is None:
            sink.add_group(entry.path)
        elif dataset.shape is None and dataset.file.format != "hdf5":
            sink.add_group(entry.path)  # A local array becomes a group of its blocks.
            for block in dataset.blocks:
                with _naming(dataset):
                    sink.put(f"{entry.path}/{block.number}", block.read(), dataset)
        else:
            options = {} if dataset.shape is None else self._read_options(dataset)
            with _naming(dataset):
                sink.put(entry.path, dataset.read(..., **options), dataset)
            self._advance(dataset.nbytes)
        self._copy_attributes(entry)

    def _pieces(self, dataset: Dataset) -> Pieces:
        """Collective."""
        with together(self._job.comm):
            options, is_sparse = self._read_options(dataset), self._stays_sparse(dataset)
        if not is_sparse:
            return dataset.pieces(max_bytes=TILE_BYTES, **options)
        own = itertools.islice(_written_boxes(dataset), self._job.rank, None, self._job.size)
        return ((box, dataset.read(box, **options)) for box in own)

    def _counted(self, pieces: Pieces) -> Pieces:
        for box, values in pieces:
            yield box, values
            self._advance(values.nbytes)

    def _copy_attributes(self, entry: Entry) -> None:
        for name, value in entry.attributes.items():
            try:
                if isinstance(value, Exception):
                    raise UnsupportedError(error_text(value))
                if self._is_news(entry.path, name, value):
                    self._sink.set_attribute(entry.path, name, value)
            except (UnsupportedError, TypeError) as error:
                label = f"/{entry.path}/{name}".replace("//", "/")
                self.left_out[error_text(error).rpartition(repr(name))[2].strip(": ")].append(label)

    def _is_news(self, path: str, name: str, value: Any) -> bool:
        """BP keeps an attribute for all later steps."""
        if not self._format.startswith("bp") or np.asarray(value).dtype.hasobject:
            return True
        pickled = pickle.dumps(value)
        is_news = self._attributes_set.get((path, name)) != pickled
        self._attributes_set[path, name] = pickled
        return is_news


def _written_boxes(dataset: Dataset) -> Iterator[Box]:
    starts, counts, _ = dataset.blocks.layout()
    stops, starts = np.minimum(starts + counts, dataset.shape), starts.clip(0)
    for start, count in zip(starts, (stops - starts).clip(0), strict=True):
        for tile in tiles(count.tolist(), cells_per_tile(dataset.dtype.itemsize)):
            yield Box(start + tile.start, tile.count)


@contextlib.contextmanager
def _naming(dataset: Dataset) -> Iterator[None]:
    """h5py does not say which dataset it cannot store."""
    try:
        yield
    except (CoverageError, CorruptFileError):
        raise
    except (UnsupportedError, TypeError, ValueError) as error:
        raise UnsupportedError(
            f"{choice.label(dataset)} cannot be converted (--exclude leaves it out): {error}"
        ) from error
