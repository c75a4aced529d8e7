"""Faults that only the data shows: damaged blocks, wrong extremes and overlaps that disagree."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hyperslab._base.box import Box
from hyperslab._base.errors import Error
from hyperslab._base.slabs import slab_cells, slabs_of
from hyperslab._base.text import counted
from hyperslab._cli.check import layout
from hyperslab._cli.check.findings import Finding, Place, Severity
from hyperslab._engine.coverage import Coverage
from hyperslab._objects.blocks import Block
from hyperslab._objects.dataset import Dataset

# These give back exactly what the writer measured. Others may be lossy.
_LOSSLESS = (None, "blosc", "blosc2", "bzip2", "png", "null")
_THREADED_BLOCK_BYTES = 1 << 17
_KINDS: dict[str, tuple[Severity, str]] = {
    "damage": ("fault", "cannot be decoded"),
    "min-max": ("fault", "with values that contradict the recorded minimum or maximum"),
    "unsupported": ("unchecked", "not decoded"),
}


@dataclass
class Share:
    """What one rank found in its share of a dataset."""

    conflicts: int = 0
    #: The number, kind of trouble and explanation of each bad block.
    bad_blocks: list[tuple[int, str, str]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.conflicts or self.bad_blocks)


def bytes_in_blocks(dataset: Dataset) -> int:
    counts = dataset.blocks.layout()[1]
    return int(counts.prod(axis=1, dtype=float).sum()) * dataset.dtype.itemsize


def check_share(dataset: Dataset, part: int, parts: int, advance: Callable[[int], Any]) -> Share:
    """Read one of `parts` shares of the blocks and of the overlaps."""
    share, blocks = Share(), dataset.blocks
    lost = {number for numbers in blocks.lost().values() for number in numbers}
    cells = blocks.layout()[1].prod(axis=1, dtype=float)
    owners = (cells.cumsum() - cells) * parts // max(cells.sum(), 1)
    # A large block without a codec can be read in pieces, so all ranks take some.
    max_cells = slab_cells(dataset.dtype)
    large = [n for n in np.flatnonzero(cells > max_cells).tolist() if _is_divisible(blocks[n])]
    owners[large] = part
    divisible = set(large)
    mine = [n for n in np.flatnonzero((owners == part) & (cells > 0)).tolist() if n not in lost]

    def check(number: int) -> tuple[int, tuple[str, str] | None]:
        block = blocks[number]
        boxes = [Box([0] * len(block.box.count), block.box.count)]
        if number in divisible:
            boxes = list(slabs_of(block.box.count, max_cells))[part::parts]
        elif not block.codec or block.codec.startswith("blosc"):  # That one has sections.
            boxes = list(slabs_of(block.box.count, max_cells))
        return sum(box.size for box in boxes), _check_block(block, boxes)

    is_heavy = len(mine) > 1 and cells.mean() * dataset.dtype.itemsize >= _THREADED_BLOCK_BYTES
    # A thread may have to hold a compressed block whole.
    is_heavy = is_heavy and (cells.max() <= max_cells or not dataset.compression)
    with _mapper(dataset.file.threads if is_heavy else 1) as mapped:
        for number, (read_cells, trouble) in zip(mine, mapped(check, mine), strict=True):
            advance(read_cells * dataset.dtype.itemsize)
            if trouble:
                share.bad_blocks.append((number, trouble[0], trouble[1]))

    if dataset.shape is not None and len(blocks) > 1:
        # Whoever has the block that cannot be read reports it.
        with contextlib.suppress(Error, OSError):
            share.conflicts = dataset.coverage(_slab(dataset.shape, part, parts)).conflicts()
    return share


@contextlib.contextmanager
def _mapper(threads: int) -> Iterator[Any]:
    if threads == 1:
        yield map
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def _is_divisible(block: Block) -> bool:
    """Recorded extremes are judged against the whole block."""
    return block.codec is None and block.min is None


def _slab(shape: tuple[int, ...], part: int, parts: int) -> Any:
    if not shape:
        return () if part == 0 else False
    axis = next((a for a, extent in enumerate(shape) if extent >= parts), 0)
    ends = (shape[axis] * each // parts for each in (part, part + 1))
    return (*[slice(None)] * axis, slice(*ends))


def _check_block(block: Block, boxes: list[Box]) -> tuple[str, str] | None:
    recorded = block.min, block.max
    compares = isinstance(recorded[0], np.integer | np.floating) and block.codec in _LOSSLESS
    extremes, has_nans = [], False
    unseen = [value for value in recorded if value == value] if compares else []
    try:
        for box in boxes:
            values = block.read((*box.slices, ...))
            if compares:
                extremes += [values.min(), values.max()]
                has_nans |= bool(np.isnan(extremes[-1]))
                if has_nans:
                    extremes[-2:] = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
                unseen = [v for v in unseen if not (v in extremes[-2:] or v in values)]
    except (Error, OSError) as error:
        finding = Finding.of_error(error)
        # The report names the file and the block already.
        return finding.kind, re.sub(r"^.*?, block \d+( \(.*?\))?: ", "", finding.message)
    if not compares:
        return None
    found = np.fmin.reduce(extremes), np.fmax.reduce(extremes)
    # Among NaNs, which values a writer takes for the extremes depends on their order.
    if found == recorded or (has_nans and not unseen):
        return None
    return "min-max", "values span {!s} to {!s}, recorded as {!s} to {!s}".format(*found, *recorded)


def findings(dataset: Dataset, shares: Sequence[Share], limit: int | None) -> Iterator[Finding]:
    """The shares of all ranks, put together."""
    blocks = dataset.blocks
    bad = {number: trouble for share in shares for number, *trouble in share.bad_blocks}
    for kind, (severity, predicate) in _KINDS.items():
        if numbers := sorted(number for number in bad if bad[number][0] == kind):
            cells = sum(blocks[number].box.size for number in numbers)
            places = (Place.of(blocks[number], bad[number][1]) for number in numbers)
            message = f"{counted(len(numbers), 'block')} {predicate}"
            yield Finding(severity, kind, message, cells, *layout.first(places, limit))
    if cells := sum(share.conflicts for share in shares):
        message = f"overlapping blocks disagree in {counted(cells, 'cell')}"
        disagreeing = layout.first(layout.overlaps(dataset, _conflicts), limit)
        yield Finding("fault", "conflict", message, cells, *disagreeing)


def _conflicts(coverage: Coverage) -> int:
    with contextlib.suppress(Error, OSError):
        return coverage.conflicts()
    return 0
