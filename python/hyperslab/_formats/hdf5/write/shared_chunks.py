"""Filtered chunks from several ranks.

Each chunk has an owner among the ranks that wrote to it. Round by round, the others send it their
cells, it filters the chunk, rank 0 records where that is to lie, and the owner writes it there.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hyperslab._formats.hdf5.write.chunks import Chunking
from hyperslab._writing.boxes import slices
from hyperslab._writing.scratch import write_at

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._ranks.meeting import Ranks
    from hyperslab._writing.patches import Part, Patches
    from hyperslab._writing.target import Commit
    from hyperslab._writing.values import Shape

    #: A dataset's path, and the start of one of its chunks.
    Key = tuple[str, Shape]

#: Ranks wait for each other after each round, so it is longer than one rank's batch.
_ROUND_BYTES_PER_THREAD = 32 << 20


@dataclass(frozen=True)
class Filtered:
    chunking: Chunking
    #: Some of its chunks are in the file, so cells that nobody writes now must be kept.
    has_storage: bool


@dataclass
class _Batch:
    """What a rank tells rank 0."""

    #: For each dataset: its path, and the chunks' starts and the ends of their bytes.
    encoded: list[tuple[str, list[Shape], list[int]]] = field(default_factory=list)
    #: What only HDF5 can put together with the stored cells, or store.
    plain: list[tuple[str, Part]] = field(default_factory=list)


@dataclass
class _Work:
    """One rank's, in one round."""

    owned: list[Key] = field(default_factory=list)
    #: With their owners.
    sent: list[tuple[Key, int]] = field(default_factory=list)


class Recorder(NamedTuple):
    """The file on rank 0."""

    #: For so many more bytes.
    check_room: Callable[[int], None]
    #: h5py's, by its path.
    dataset: Callable[[str], Any]
    #: `PlacingFile.place`, by a dataset's path.
    place: Callable[[str, list[Shape], list[int]], list[int]]


class SharedChunks:
    def __init__(
        self, ranks: Ranks, commit: Commit, datasets: dict[str, Filtered], threads: int
    ) -> None:
        self._ranks = ranks
        self._commit = commit
        self._datasets = datasets
        self._threads = threads
        #: The bytes of this rank's chunks in the present round.
        self._stored: list[NDArray[np.uint8]] = []

    def write(self, path: str, recorder: Recorder) -> None:
        """Collective."""
        ranks = self._ranks
        for trades, work in ranks.deal(self._touched, self._plan):
            received = ranks.trade(partial(self._parts_to_send, work)) if trades else []
            offsets = ranks.deal(partial(self._encode, work, received), partial(_record, recorder))
            ranks.on_all(partial(self._write_stored, path, offsets))

    def _touched(self) -> list[Key]:
        return [
            (path, start)
            for path in filter(self._commit.patches.__contains__, self._datasets)
            for start in _chunk_starts(self._commit.patches[path], self._datasets[path].chunking)
        ]

    def _plan(self, touched: list[list[Key]]) -> list[list[tuple[bool, _Work]]]:
        """For each rank and round: whether any rank sends cells, and this one's work."""
        writers: dict[Key, list[int]] = defaultdict(list)
        for rank, keys in enumerate(touched):
            for key in keys:
                writers[key].append(rank)
        shares = {
            path: 1 / d.chunking.batch_length(self._threads, _ROUND_BYTES_PER_THREAD)
            for path, d in self._datasets.items()
        }
        # In rounds. Chunks that only one rank can own come first, so that the rest evens it out.
        loads = [0.0] * len(touched)
        works: dict[tuple[int, int], _Work] = defaultdict(_Work)
        trading = set()
        for key, ranks in sorted(writers.items(), key=lambda item: len(item[1]) > 1):
            owner = min(ranks, key=loads.__getitem__)
            round = int(loads[owner] + shares[key[0]] / 2)
            loads[owner] += shares[key[0]]
            works[owner, round].owned.append(key)
            for rank in set(ranks) - {owner}:
                works[rank, round].sent.append((key, owner))
                trading.add(round)
        rounds = range(math.ceil(max(loads)))
        return [[(r in trading, works[rank, r]) for r in rounds] for rank in range(len(touched))]

    def _own_parts(self, key: Key) -> list[Part]:
        path, start = key
        return list(self._commit.patches[path].within(start, self._datasets[path].chunking.chunks))

    def _parts_to_send(self, work: _Work) -> list[dict[Key, list[Part]]]:
        parts: list[dict[Key, list[Part]]] = [{} for _ in range(self._ranks.size)]
        for key, owner in work.sent:
            parts[owner][key] = self._own_parts(key)
        return parts

    def _encode(self, work: _Work, received: list[dict[Key, list[Part]]]) -> _Batch:
        by_rank: dict[Key, dict[int, list[Part]]] = {
            key: {self._ranks.rank: self._own_parts(key)} for key in work.owned
        }
        for rank, of_rank in enumerate(received):
            for key, parts in of_rank.items():
                by_rank[key][rank] = parts
        batch = _Batch()
        for path, keys in itertools.groupby(work.owned, lambda key: key[0]):
            chunks = {}
            for key in keys:
                parts = [part for _, own in sorted(by_rank[key].items()) for part in own]
                cells, written = self._assemble(key, parts)
                if written is None:
                    chunks[key[1]] = cells
                else:
                    batch.plain.append((path, (key[1], cells, written)))
            if chunks:
                stored, ends = self._datasets[path].chunking.encode(
                    [*chunks.values()], self._threads
                )
                batch.encoded.append((path, [*chunks], ends))
                self._stored += np.split(stored, ends[:-1])
        self._commit.scratch.drop_pages()
        return batch

    def _assemble(self, key: Key, parts: list[Part]) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """The later part wins. With a mask of the written cells if the chunk is left to HDF5."""
        path, start = key
        dataset, shape = self._datasets[path], self._commit.changes.datasets[path].shape
        chunking = dataset.chunking
        count = tuple(map(min, chunking.chunks, map(int.__sub__, shape, start)))
        is_ours = count == chunking.chunks or chunking.filters_edges
        if is_ours and parts[-1][1].shape == count and parts[-1][2] is None:
            return parts[-1][1], None
        cells, written = chunking.blank()[slices(start, count, start)], np.zeros(count, bool)
        for at, values, mask in parts:
            where = slices(at, values.shape, start)
            np.copyto(cells[where], values, where=True if mask is None else mask)
            written[where] |= True if mask is None else mask
        return cells, None if is_ours and (not dataset.has_storage or written.all()) else written

    def _write_stored(self, path: str, offsets: list[int]) -> None:
        stored, self._stored = self._stored, []
        if stored:
            with open(path, "r+b", buffering=0) as file:
                for chunk, offset in zip(stored, offsets, strict=True):
                    write_at(file.fileno(), chunk, offset)


def _record(recorder: Recorder, batches: list[_Batch]) -> list[list[int]]:
    """For each rank, the offsets of its chunks."""
    plain = [part for batch in batches for part in batch.plain]
    sizes = [ends[-1] for batch in batches for _, _, ends in batch.encoded]
    recorder.check_room(sum(sizes) + sum(cells.nbytes for _, (_, cells, _) in plain))
    for path, (start, cells, written) in plain:
        dataset, where = recorder.dataset(path), slices(start, cells.shape)
        merged = dataset[where]
        np.copyto(merged, cells, where=True if written is None else written)
        dataset[where] = merged
    return [[at for own in batch.encoded for at in recorder.place(*own)] for batch in batches]


def _chunk_starts(patches: Patches, chunking: Chunking) -> list[Shape]:
    rows, chunks = patches.rows(0), chunking.chunks
    starts, counts = np.split(rows[:, :-1], 2, axis=1)
    spans = np.unique(
        np.hstack([starts // chunks * chunks, (starts + counts - 1) // chunks * chunks + 1]), axis=0
    )
    found: set[Shape] = set()
    for span in spans.tolist():
        found.update(
            itertools.product(*map(range, span[: len(chunks)], span[len(chunks) :], chunks))
        )
    return sorted(found)
