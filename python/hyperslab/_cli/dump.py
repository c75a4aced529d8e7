"""``hyperslab dump``."""

from __future__ import annotations

import csv
import io
import math
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from hyperslab._box import Box
from hyperslab._cli import choice
from hyperslab._cli.npy_writer import npy_header, raw_bytes, without_objects
from hyperslab._cli.output import remark
from hyperslab._cli.staging import staged
from hyperslab._cli.tiles import cells_per_tile, tiles
from hyperslab._dataset import Dataset
from hyperslab._file import File
from hyperslab._index_text import Axes, as_index, axes_text, basic_axes
from hyperslab._text import cell_text, counted, value_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

_CELLS_PER_PRINT = 1 << 16
_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass
class _Cells:
    """The result of a selection, which is read as it is needed."""

    axes: Axes
    dtype: np.dtype[Any]
    read: Callable[[Any], Any]

    @classmethod
    def of_array(cls, values: Any) -> _Cells:
        array = np.asanyarray(values)
        return cls(tuple(map(range, array.shape)), array.dtype, array.__getitem__)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis) for axis in self.axes if isinstance(axis, range))

    def narrowed(self, index: tuple[int | slice, ...]) -> Axes:
        picks = iter(index)
        return tuple(axis[next(picks)] if isinstance(axis, range) else axis for axis in self.axes)

    def tiles(self, max_cells: int) -> Iterator[tuple[Box, NDArray[Any]]]:
        for box in tiles(self.shape, max_cells):
            yield box, self.read((*as_index(self.narrowed(box.slices)), ...))


def run(options: Namespace) -> int:
    suffix = os.path.splitext(options.output or "")[1].lower()
    format = options.format or {".csv": "csv", ".npy": "npy"}.get(suffix, "text")
    to_stdout = options.output in (None, "-")
    if format == "npy" and options.on_gap == "mask":
        raise ValueError(".npy has no masks: use --fill-value instead of --on-gap mask")
    if format == "npy" and to_stdout and sys.stdout.isatty():
        raise ValueError(".npy is not for a terminal: add -o OUT")

    with File(options.file, step=options.step) as file:
        item, index = choice.chosen_item(file, options)
        dataset = choice.only_dataset(item)
        cells = _chosen_cells(dataset, index or (...,), options)
        if options.step is None and len(dataset.steps) > 1:
            count = counted(len(dataset.steps), "step")
            remark(f"this is step {dataset.steps[0]}, the first of {count}; --step picks another")
        if to_stdout:
            _write(cells, format, sys.stdout.buffer)
        else:
            with (
                staged(options.output, source=options.file, replace=options.force) as path,
                open(path, "wb") as stream,
            ):
                _write(cells, format, stream)
    return 0


def _chosen_cells(dataset: Dataset, index: tuple[Any, ...], options: Namespace) -> _Cells:
    if options.block is not None:
        return _Cells.of_array(dataset.blocks[options.block].read(index))
    if dataset.shape is None:
        blocks = len(dataset.blocks)
        advice = (
            f"pick one of its {counted(blocks, 'block')} with --block" if blocks else "no cells"
        )
        raise ValueError(f"{choice.label(dataset)} has no shape: {advice}")

    # Gaps are judged once and before any output, not tile by tile.
    on_gap = choice.gap_policy(options, dataset.on_gap)
    coverage = dataset.coverage(tuple(item for item in index if not isinstance(item, str)))
    if not coverage.complete and on_gap == "raise":
        raise choice.gap_error(coverage, "--on-gap mask or --fill-value VALUE")
    if not coverage.complete and on_gap == "warn":
        remark(f"warning: {choice.headline(coverage)}")
    fill_value = choice.fill_value(options, dataset)
    masks = on_gap == "mask" and not coverage.complete

    def read(sel: Any) -> Any:
        return dataset.read(
            sel,
            on_gap="mask" if masks else "fill",
            on_overlap=options.on_overlap,
            fill_value=fill_value,
        )

    axes = basic_axes(index, dataset.shape)
    if axes is None or dataset.dtype.subdtype:
        return _Cells.of_array(read(index if ... in index else (*index, ...)))
    return _Cells(axes, dataset.dtype, read)


def _write(cells: _Cells, format: str, stream: IO[bytes]) -> None:
    if format != "npy":
        for text in _csv(cells) if format == "csv" else _text(cells):
            stream.write(text.encode())
        return
    if cells.dtype.hasobject:
        cells = _Cells.of_array(without_objects(cells.read((*as_index(cells.axes), ...))))
    stream.write(npy_header(cells.shape, cells.dtype))
    for _, values in cells.tiles(cells_per_tile(cells.dtype.itemsize)):
        stream.write(raw_bytes(values))


def _row_batches(cells: _Cells) -> Iterator[NDArray[Any]]:
    """Two-dimensional pieces. A row runs along the last axis, unless that is the only one."""
    width = cells.shape[-1] if len(cells.shape) > 1 else 1
    for _, values in cells.tiles(max(width, cells_per_tile(cells.dtype.itemsize))):
        rows = np.asanyarray(values).reshape(-1, width)
        step = max(1, _CELLS_PER_PRINT // width)
        yield from (rows[first : first + step] for first in range(0, len(rows), step))


def _words(rows: NDArray[Any], gap: str, word: Callable[[Any], str]) -> list[list[str]]:
    values = np.ma.getdata(rows)
    missing: Any = np.ma.getmaskarray(rows)
    while missing.dtype.names:
        missing = missing[missing.dtype.names[0]]
    if values.dtype.kind in "biuf":
        words: list[list[str]] = values.astype(str).tolist()
    else:
        words = [[word(cell) for cell in row] for row in values]
    for row, column, *_ in np.argwhere(missing).tolist():
        words[row][column] = gap
    return words


def _text(cells: _Cells) -> Iterator[str]:
    planes = cells.shape[:-2]
    row_number = 0
    for rows in _row_batches(cells):
        words = _words(rows, "--", _plain_word)
        width = max(len(word) for row in words for word in row) if rows.shape[1] > 1 else 0
        for row in words:
            if math.prod(planes) > 1 and row_number % cells.shape[-2] == 0:
                place = map(int, np.unravel_index(row_number // cells.shape[-2], planes))
                plane = cells.narrowed((*place, slice(None), slice(None)))
                yield ("\n" if row_number else "") + f"# {axes_text(plane)}\n"
            yield " ".join([word.rjust(width) for word in row]) + "\n"
            row_number += 1


def _plain_word(cell: Any) -> str:
    return value_text(cell, None) if isinstance(cell, np.ndarray) else cell_text(cell)


def _csv_word(cell: Any) -> str:
    """A spreadsheet would run text that starts like a formula."""
    word = _plain_word(cell)
    is_formula = isinstance(cell, str | bytes) and word.lstrip().startswith(_FORMULA_STARTS)
    return f"'{word}" if is_formula else word


def _csv(cells: _Cells) -> Iterator[str]:
    def lines(rows: Any) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(rows)
        return text.getvalue()

    fields = cells.dtype.names
    if fields:
        yield lines([map(_csv_word, fields)])
    for rows in _row_batches(cells):
        if fields:
            columns = [_field_words(rows.reshape(-1)[name]) for name in fields]
            yield lines(zip(*columns, strict=True))
        else:
            yield lines(_words(rows, "", _csv_word))


def _field_words(field: NDArray[Any]) -> list[str]:
    words = _words(field.reshape(len(field), -1), "", _csv_word)
    return [" ".join(row).strip() if len(row) > 1 else row[0] for row in words]
