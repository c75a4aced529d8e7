"""Pictures of a slice with its blocks, gaps and overlaps."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.index_text import Axes, axes_text
from hyperslab._base.selection import coordinates
from hyperslab._base.text import counted, printable, type_text
from hyperslab._display import physical
from hyperslab._display.physical import Quantity, Ruler
from hyperslab._display.slice import Marks, Slice, choose_slice
from hyperslab._display.style import (
    FIGURE_INCHES,
    GAP,
    NO_NUMBER,
    OVERLAP,
    Style,
    add_colour_bar,
    add_legend,
    draw_line,
    matplotlib,
    real,
    set_title,
)
from hyperslab._objects.records import is_refined_level

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._engine.coverage import Coverage
    from hyperslab._objects.dataset import Dataset

_OUTLINE = {"facecolor": "none", "edgecolor": "#000000B0"}
_WRITTEN = "#E4E4E4"
_MAX_SQUARE_RATIO = 3
NOT_REFINED = "NaN: not refined"


def plot_coverage(coverage: Coverage, ax: Any = None, **style: Any) -> Any:
    """See `Coverage.plot`."""
    chosen = Style(**style)
    if not coverage.selected_cells or not coverage._selection.axes:
        raise ValueError(f"{coverage!r} has no line or plane to draw")
    axes = choose_slice(tuple(map(_span, coverage._selection.axes)), coverage)
    dataset = coverage._dataset or None
    if ax is None:
        _, ax = matplotlib("pyplot").subplots(figsize=FIGURE_INCHES, layout="constrained")
    if dataset is None or not has_numbers(dataset):
        chosen = dataclasses.replace(chosen, values=False)
    _draw(ax, Slice(axes, dataset, coverage), dataset, chosen)
    return ax


def _span(axis: Any) -> range:
    """From the first to the last picked cell."""
    if isinstance(axis, tuple):
        start, count, stride = axis
        return range(start, start + count * stride, stride)
    picks = coordinates(axis)
    return range(int(picks.min()), int(picks.max()) + 1)


def has_numbers(dataset: Dataset) -> bool:
    return dataset.dtype.kind in "biufc"


def require_numbers(dataset: Dataset) -> None:
    if not has_numbers(dataset):
        raise TypeError(
            f"{dataset._label} is of type {type_text(dataset.dtype)}, "
            "so only its coverage can be drawn"
        )


def plot_dataset(ax: Any, dataset: Dataset, axes: Axes, style: Style) -> list[Ruler]:
    """Draw the one or two axes that are ranges, which must rise. Returns those across and up."""
    if style.values:
        require_numbers(dataset)
    return _draw(ax, Slice(axes, dataset, None), dataset, style)


def _draw(ax: Any, piece: Slice, dataset: Dataset | None, style: Style) -> list[Ruler]:
    canvas = _Canvas(ax, piece, dataset, style)
    is_sparse = style.values and dataset is not None and is_refined_level(dataset)
    if not style.values:
        canvas.show_written()
    elif len(piece.drawn) == 1:
        canvas.show_line(piece.values())
    else:
        canvas.show_plane(piece.values(), is_sparse)
    if style.blocks and piece.shows_outlines:
        canvas.show_outlines()
    if style.marks:
        canvas.show_marks(piece.overlaps(), OVERLAP, "written more than once")
    if style.marks and not is_sparse:
        canvas.show_marks(piece.gaps(), GAP, "never written")
    canvas.label()
    return canvas.rulers


class _Canvas:
    def __init__(self, ax: Any, piece: Slice, dataset: Dataset | None, style: Style) -> None:
        self._ax = ax
        self._piece = piece
        self._dataset = dataset
        self._style = style
        self._legend: dict[str, dict[str, Any]] = {}
        self._is_line = len(piece.drawn) == 1
        #: Which of the drawn axes run along x and y.
        self._order = [0] if self._is_line else [0, 1] if style.transpose else [1, 0]
        self._grid = physical.grid_of(dataset) if dataset and style.physical else None
        self._quantity = Quantity.of(dataset) if dataset and self._grid else None
        rulers = physical.rulers_of(dataset, piece.axes, physical=self._grid is not None)
        self.rulers = [rulers[i] for i in self._order]

    def _image(self, cells: NDArray[Any], **options: Any) -> Any:
        extent = [0.0, 1.0] * 2
        for side, (ruler, i) in enumerate(zip(self.rulers, self._order, strict=True)):
            run = self._piece.samples[i]
            extent[2 * side : 2 * side + 2] = ruler.at(np.array([run[0], run[-1] + run.step]) - 0.5)
        if self._is_line:
            cells, options["transform"] = cells[None], self._ax.get_xaxis_transform()
        elif self._style.transpose:
            cells = cells.T
        limits = self._ax.get_ylim()
        image = self._ax.imshow(
            cells, extent=extent, origin="lower", aspect="auto", interpolation="nearest", **options
        )
        self._ax.set_ylim(limits)
        return image

    def _boxes(self, boxes: NDArray[np.int64], **look: Any) -> None:
        x = self.rulers[0].at(boxes[:, [0, 1, 1, 0], self._order[0]] - 0.5)
        if self._is_line:
            y = np.broadcast_to([0.0, 0.0, 1.0, 1.0], x.shape)
            look["transform"] = self._ax.get_xaxis_transform()
        else:
            y = self.rulers[1].at(boxes[:, [0, 0, 1, 1], self._order[1]] - 0.5)
        polygons = matplotlib("collections").PolyCollection(np.stack([x, y], axis=-1), **look)
        self._ax.add_collection(polygons, autolim=False)

    def _numbers(self, values: Any, plain_label: str) -> tuple[Any, str]:
        is_complex = values.dtype.kind == "c"
        if self._quantity is None:
            return real(values), "magnitude" if is_complex else plain_label
        return real(
            values, self._quantity.factor
        ), "magnitude of " * is_complex + self._quantity.label

    def show_written(self) -> None:
        self._ax.set_facecolor(_WRITTEN)
        self._legend["written"] = {"facecolor": _WRITTEN}
        if self._is_line:
            self._ax.set_yticks([])

    def show_line(self, values: Any) -> None:
        numbers, label = self._numbers(values, "value")
        places = self.rulers[0].at(np.array(self._piece.samples[0]))
        draw_line(self._ax, places, numbers, self._style, label)

    def show_plane(self, values: Any, is_sparse: bool) -> None:
        numbers, label = self._numbers(values, "")
        shown = self._style.drawable(numbers)
        if shown.count() < numbers.count():
            what = "NaN, infinite or not positive" if self._style.log else "NaN or infinite"
            self._legend[what] = {"facecolor": NO_NUMBER}
        if is_sparse and numbers.count() < numbers.size:
            self._legend[NOT_REFINED] = {"facecolor": NO_NUMBER}
        if self._piece.fill_label:
            self._legend[self._piece.fill_label] = {"facecolor": NO_NUMBER}
        self._ax.set_facecolor(NO_NUMBER if self._legend else "white")
        if shown.count():
            add_colour_bar(self._ax, self._image(shown, **self._style.colours(shown)), label)

    def show_outlines(self) -> None:
        blocks = self._piece.blocks
        across = len(blocks) if self._is_line else len(blocks) ** 0.5
        self._boxes(blocks, linewidth=min(0.6, 12 / across), zorder=2.2, **_OUTLINE)
        self._legend[counted(len(blocks), "block")] = {"linewidth": 0.6, **_OUTLINE}

    def show_marks(self, marks: Marks, look: dict[str, str], meaning: str) -> None:
        if not marks.cells:
            return
        label = f"{meaning}: {marks.cells:,} cell{'' if marks.cells == 1 else 's'}"
        if marks.boxes is not None:
            # The edge keeps a box visible that is thinner than a pixel.
            self._boxes(marks.boxes, linewidth=1, zorder=2.4, **look)
            self._legend[label] = look
        else:
            assert marks.mask is not None
            cmap = matplotlib("colors").ListedColormap([look["edgecolor"]])
            self._image(np.ma.masked_equal(marks.mask, False), cmap=cmap, zorder=2.4)
            self._legend[label] = {"facecolor": look["edgecolor"]}

    def label(self) -> None:
        ax, piece, spans = self._ax, self._piece, []
        for axis, ruler, i in zip((ax.xaxis, ax.yaxis), self.rulers, self._order, strict=False):
            low, high = sorted(
                ruler.at(np.array([piece.runs[i][0] - 0.5, piece.runs[i][-1] + 0.5]))
            )
            spans.append(high - low)
            axis.set_label_text(ruler.label, parse_math=False)
            if ruler.is_index:
                axis.get_major_locator().set_params(integer=True, min_n_ticks=1)
            if axis is ax.xaxis:
                ax.set_xlim(low, high)
            else:  # Rows go down, as in a printed array.
                ax.set_ylim((high, low) if ruler.is_index else (low, high))
        units = {None if r.is_index else r.label.rpartition("(")[2] for r in self.rulers}
        if not self._is_line and len(units) == 1 and max(spans) <= _MAX_SQUARE_RATIO * min(spans):
            ax.set_aspect("equal")
        set_title(ax, self._title())
        add_legend(ax, self._legend)

    def _title(self) -> str:
        piece, dataset = self._piece, self._dataset
        title = printable(dataset.name if dataset else "") + axes_text(piece.axes)
        if dataset and self._grid and self._quantity:
            words = [*physical.where(self._grid, piece.axes), *physical.when(dataset)]
            title = ", ".join([printable(self._quantity.name), *words])
        if self._style.values and piece.samples != piece.runs:
            title += f", read with strides {', '.join(str(run.step) for run in piece.samples)}"
        return title
