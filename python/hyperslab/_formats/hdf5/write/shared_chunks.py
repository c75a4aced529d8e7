"""Filtered chunks from several ranks.

Each chunk has an owner among the ranks that wrote to it. Batch by batch, the others send it their
cells, it filters the chunk, and rank 0 records it.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._formats.hdf5.write.chunks import Chunking, record
from hyperslab._writing.boxes import slices

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._ranks.meeting import Ranks
    from hyperslab._writing.patches import Part, Patches
    from hyperslab._writing.target import Commit
    from hyperslab._writing.values import Shape

    #: A dataset's path, and the start of one of its chunks.
    Key = tuple[str, Shape]


@dataclass(frozen=True)
class Filtered:
    chunking: Chunking
    #: Some of its chunks are in the file, so cells that nobody writes now must be kept.
    has_storage: bool


@dataclass
class _Batch:
    """What a rank hands to rank 0, beside the stored bytes."""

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


class SharedChunks:
    """`dataset_at` gives h5py's dataset on rank 0, once there is room for so many bytes."""

    def __init__(
        self,
        ranks: Ranks,
        commit: Commit,
        datasets: dict[str, Filtered],
        threads: int,
        dataset_at: Callable[[str, int], Any],
    ) -> None:
        self._ranks = ranks
        self._commit = commit
        self._datasets = datasets
        self._threads = threads
        self._dataset_at = dataset_at

    def write(self) -> None:
        """Collective."""
        self._ranks.hand_in(self._rounds(self._ranks.deal(self._touched, self._plan)), self._record)

    def _rounds(self, plan: list[tuple[bool, _Work]]) -> Iterator[Callable[[], Any]]:
        for trades, work in plan:
            received = self._ranks.trade(partial(self._parts_to_send, work)) if trades else []
            yield partial(self._encode, work, received)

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
            path: 1 / d.chunking.batch_length(self._threads) for path, d in self._datasets.items()
        }
        # In batches. Chunks that only one rank can own come first, so that the rest evens it out.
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

    def _encode(
        self, work: _Work, received: list[dict[Key, list[Part]]]
    ) -> tuple[_Batch, NDArray[np.uint8]]:
        by_rank: dict[Key, dict[int, list[Part]]] = {
            key: {self._ranks.rank: self._own_parts(key)} for key in work.owned
        }
        for rank, of_rank in enumerate(received):
            for key, parts in of_rank.items():
                by_rank[key][rank] = parts
        batch, stored = _Batch(), [np.empty(0, np.uint8)]
        for path, keys in itertools.groupby(work.owned, lambda key: key[0]):
            chunks = {}
            for key in keys:
                parts = [part for _, own in sorted(by_rank[key].items()) for part in own]
                cells, written = self._assemble(key, parts)
                if written is None:
                    chunks[key[1]] = cells
                else:
                    batch.plain.append((path, (key[1], cells, written)))
            encoded, ends = self._datasets[path].chunking.encode([*chunks.values()], self._threads)
            batch.encoded.append((path, [*chunks], ends))
            stored.append(encoded)
        self._commit.scratch.drop_pages()
        return batch, stored[-1] if len(stored) <= 2 else np.concatenate(stored)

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

    def _record(self, batch: _Batch, stored: NDArray[np.uint8]) -> None:
        for path, starts, ends in batch.encoded:
            if starts:
                record(self._dataset_at(path, ends[-1]), starts, stored, ends)
                stored = stored[ends[-1] :]
        for path, (start, cells, written) in batch.plain:
            dataset, where = self._dataset_at(path, cells.nbytes), slices(start, cells.shape)
            merged = dataset[where]
            np.copyto(merged, cells, where=True if written is None else written)
            dataset[where] = merged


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
