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

from hyperslab._base.index_text import Axes, axes_text, basic_axes
from hyperslab._base.masks import masked_cells
from hyperslab._base.selection import Selection, select, split_fields
from hyperslab._base.slabs import slab_cells, slabs_of
from hyperslab._base.text import cell_text, counted, value_text
from hyperslab._cli import choice, steps
from hyperslab._cli.output import remark
from hyperslab._cli.staging import staged
from hyperslab._formats.npy.write.header import fixed_dtype, npy_header, raw_bytes
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.history import History
from hyperslab._objects.records import Clock

if TYPE_CHECKING:
    from numpy.typing import NDArray

_CELLS_PER_PRINT = 1 << 16
_LISTED_CELLS = 1 << 20
_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass
class _Cells:
    """The result of an index, which is read as it is needed."""

    selection: Selection
    #: With the shape of a cell, if that is an array.
    dtype: np.dtype[Any]
    read: Callable[[Any], Any]
    max_cells: int
    #: What headings call the result's axes. By default their own coordinates.
    axes: Axes | None
    #: For a trace: the names of the columns before its values, and each row's words in them.
    clocks: tuple[list[str], list[list[str]]] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.selection.shape, *self.dtype.shape)

    def narrowed(self, index: tuple[int | slice, ...]) -> Axes:
        picks, axes = iter(index), self.axes or tuple(map(range, self.shape))
        return tuple(axis[next(picks)] if isinstance(axis, range) else axis for axis in axes)

    def runs(self) -> Iterator[NDArray[Any]]:
        """All values in row-major order, in flat pieces."""
        selection = self.selection
        # The coordinates of a list take more room than the cells.
        max_cells = min(self.max_cells, _LISTED_CELLS) if selection.has_lists else self.max_cells
        for box in slabs_of(selection.shape, max_cells) if selection.size else ():
            yield np.asanyarray(self.read(selection.index_of(box))).reshape(-1)


def run(options: Namespace) -> int:
    suffix = os.path.splitext(options.output or "")[1].lower()
    format = options.format or {".csv": "csv", ".npy": "npy"}.get(suffix, "text")
    to_stdout = options.output in (None, "-")
    if format == "npy" and options.on_gap == "mask":
        raise ValueError(".npy has no masks: use --fill-value instead of --on-gap mask")
    if format == "npy" and to_stdout and sys.stdout.isatty():
        raise ValueError(".npy is not for a terminal: add -o OUT")

    with steps.open_file(options.file, options) as file:
        item, index = choice.chosen_item(steps.root_of(file, options), options)
        dataset, index = choice.only_dataset(item).item, index or (...,)
        if steps.is_range(options):
            cells = _trace(dataset, index, options, with_clocks=format != "npy")
        else:
            cells = _chosen_cells(dataset, index, options)
        steps.remark_if_first([dataset], options)
        if to_stdout:
            _write(cells, format, sys.stdout.buffer)
        else:
            with (
                staged(options, file, replace=options.force) as path,
                open(path, "wb") as stream,
            ):
                _write(cells, format, stream)
    return 0


def _chosen_cells(dataset: Dataset, index: tuple[Any, ...], options: Namespace) -> _Cells:
    max_cells = slab_cells(dataset.dtype)
    if options.block is not None:
        block = dataset.blocks[options.block]
        return _Cells(select(index, block.box.count), dataset.dtype, block.read, max_cells, None)
    if dataset.shape is None:
        blocks = len(dataset.blocks) if dataset._node.is_local else 0
        advice = (
            f"pick one of its {counted(blocks, 'block')} with --block" if blocks else "no cells"
        )
        raise ValueError(f"{choice.label(dataset)} has no shape: {advice}")

    # Gaps are judged once and before any output, not tile by tile.
    on_gap = choice.gap_policy(options, dataset.on_gap)
    index, fields = split_fields(index, dataset.dtype)
    coverage = dataset.coverage(index)
    if not coverage.complete and on_gap == "raise":
        raise choice.gap_error(coverage, "--on-gap mask or --fill-value VALUE")
    if not coverage.complete and on_gap == "warn":
        remark(f"warning: {choice.headline(coverage)}")
    fill_value = choice.fill_value(options, dataset)
    masks = on_gap == "mask" and not coverage.complete

    def read(sel: Any) -> Any:
        return dataset.read(
            (*sel, *fields),
            on_gap="mask" if masks else "fill",
            on_overlap=options.on_overlap,
            fill_value=fill_value,
        )

    dtype = (
        dataset.fields(fields[0] if len(fields) == 1 else fields).dtype if fields else dataset.dtype
    )
    axes = None if dtype.subdtype else basic_axes(index, dataset.shape)
    return _Cells(select(index, dataset.shape), dtype, read, max_cells, axes)


def _trace(
    dataset: Dataset, index: tuple[Any, ...], options: Namespace, *, with_clocks: bool
) -> _Cells:
    """The same cells of each step, along a first axis."""
    if options.block is not None:
        raise ValueError("--block is for one step, and not for a range")
    chosen = steps.holding(dataset, options)
    if not all(item is ... or type(item) in (int, slice) for item in index):
        raise ValueError("over several steps, a selection can have only integers and slices")
    index = (slice(None), *index)
    cells = _chosen_cells(History(dataset, chosen)._as_dataset(index), index, options)
    if with_clocks and len(cells.shape) <= 2 and not cells.dtype.names:
        clocks = [Clock.of(dataset._at_step(step)) for step in chosen]
        names = steps.clock_columns(clocks)
        words = [[_clock_word(getattr(clock, name)) for name in names] for clock in clocks]
        cells.clocks = names, words
    return cells


def _clock_word(value: float | None) -> str:
    return "nan" if value is None else str(value)


def _trace_lines(cells: _Cells, format: str) -> Iterator[str]:
    """A row for each step, after a heading."""
    assert cells.clocks is not None
    names, clocks = cells.clocks
    runs = [axis for axis in (cells.axes or ())[1:] if isinstance(axis, range)]
    names = [*names, *([f"value[{i}]" for i in runs[0]] if runs else ["value"])]
    is_csv, before, starts = format == "csv", iter(clocks), True
    yield _csv_lines([names]) if is_csv else f"# {' '.join(names)}\n"
    for rows, _, ends in _row_batches(cells):
        for row in _words(rows, *(("", _csv_word) if is_csv else ("--", _plain_word))):
            words = [*(next(before) if starts else ()), *row]
            line = _csv_lines([words])[:-1] if is_csv else " ".join(words)
            yield line + ("\n" if ends else "," if is_csv else " ")
            starts = ends


def _write(cells: _Cells, format: str, stream: IO[bytes]) -> None:
    if format != "npy":
        plain = _csv if format == "csv" else _text
        for text in _trace_lines(cells, format) if cells.clocks else plain(cells):
            stream.write(text.encode())
        return
    dtype = fixed_dtype(cells.dtype, cells.runs()).base
    stream.write(npy_header(cells.shape, dtype))
    for values in cells.runs():
        stream.write(raw_bytes(values, dtype))


def _row_batches(cells: _Cells) -> Iterator[tuple[NDArray[Any], int, bool]]:
    """Whole rows or a part of one, with the place of the first value and whether a row ends.

    A row runs along the last axis, unless that is the only one.
    """
    width, place = cells.shape[-1] if len(cells.shape) > 1 else 1, 0
    for values in cells.runs():
        while len(values):
            room, column = min(len(values), _CELLS_PER_PRINT), place % width
            row_count = 0 if column else room // width
            count = row_count * width or min(room, width - column)
            yield values[:count].reshape(row_count or 1, -1), place, (place + count) % width == 0
            values, place = values[count:], place + count


def _words(rows: NDArray[Any], gap: str, word: Callable[[Any], str]) -> list[list[str]]:
    values = np.ma.getdata(rows)
    if values.dtype.kind in "biuf":
        words: list[list[str]] = values.astype(str).tolist()
    else:
        words = [[word(cell) for cell in row] for row in values]
    for row, column in np.argwhere(masked_cells(rows)).tolist():
        words[row][column] = gap
    return words


def _text(cells: _Cells) -> Iterator[str]:
    planes, plane_cells = cells.shape[:-2], math.prod(cells.shape[-2:])
    has_columns = len(cells.shape) > 1 and cells.shape[-1] > 1
    for rows, place, ends in _row_batches(cells):
        words = _words(rows, "--", _plain_word)
        width = max(len(word) for row in words for word in row) if has_columns else 0
        for row in words:
            if math.prod(planes) > 1 and place % plane_cells == 0:
                number = map(int, np.unravel_index(place // plane_cells, planes))
                plane = cells.narrowed((*number, slice(None), slice(None)))
                yield ("\n" if place else "") + f"# {axes_text(plane)}\n"
            yield " ".join([word.rjust(width) for word in row]) + ("\n" if ends else " ")
            place += len(row)


def _plain_word(cell: Any) -> str:
    return value_text(cell, None) if isinstance(cell, np.ndarray) else cell_text(cell)


def _csv_word(cell: Any) -> str:
    """A spreadsheet would run text that starts like a formula."""
    word = _plain_word(cell)
    is_formula = isinstance(cell, str | bytes) and word.lstrip().startswith(_FORMULA_STARTS)
    return f"'{word}" if is_formula else word


def _csv_lines(rows: Any) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _csv(cells: _Cells) -> Iterator[str]:
    fields = cells.dtype.base.names
    if fields:
        yield _csv_lines([map(_csv_word, fields)])
    for rows, _, ends in _row_batches(cells):
        if fields:
            columns = [_field_words(rows.reshape(-1)[name]) for name in fields]
            yield _csv_lines(zip(*columns, strict=True))
        else:
            text = _csv_lines(_words(rows, "", _csv_word))
            yield text if ends else f"{text[:-1]},"


def _field_words(field: NDArray[Any]) -> list[str]:
    words = _words(field.reshape(len(field), -1), "", _csv_word)
    return [" ".join(row).strip() if len(row) > 1 else row[0] for row in words]
