"""Pictures of a slice with its blocks, gaps and overlaps."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.extras import require
from hyperslab._base.index_text import Axes, axes_text
from hyperslab._base.selection import coordinates
from hyperslab._base.text import counted, printable, type_text
from hyperslab._display.slice import Marks, Slice, choose_slice
from hyperslab._objects.mesh import axis_labels

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._engine.coverage import Coverage
    from hyperslab._objects.dataset import Dataset

FIGURE_INCHES = 8.0, 5.6
# Vermilion and blue are from Okabe and Ito's palette for the colour-blind. The two marks also
# differ in pattern, so they survive any colour map, and printing in grey.
_GAP = {"facecolor": "#FFD9B8", "edgecolor": "#D55E00", "hatch": "////"}
_OVERLAP = {"facecolor": "#CDE8FAD8", "edgecolor": "#0072B2", "hatch": "..."}
_OUTLINE = {"facecolor": "none", "edgecolor": "#000000B0"}
_WRITTEN = "#E4E4E4"
_NO_NUMBER = "#999999"
LINE_COLOUR = "#1C2127"
_MAX_SQUARE_RATIO = 3


@dataclass(frozen=True)
class Style:
    values: bool = True
    blocks: bool = True
    marks: bool = True
    transpose: bool = False
    log: bool = False
    cmap: str = "viridis"
    vmin: float | None = None
    vmax: float | None = None

    def norm(self) -> Any:
        colors = _matplotlib("colors")
        return (colors.LogNorm if self.log else colors.Normalize)(self.vmin, self.vmax)


def _matplotlib(module: str) -> Any:
    return require(f"matplotlib.{module}", "plot", "Plotting")


def new_figure(inches: tuple[float, float] = FIGURE_INCHES) -> Any:
    """One that pyplot knows nothing of, and that so needs no display."""
    return _matplotlib("figure").Figure(figsize=inches, layout="constrained")


def add_colour_bar(ax: Any, image: Any, label: str) -> None:
    bar = ax.figure.colorbar(image, cax=ax.inset_axes([1.025, 0, 0.035, 1]))
    bar.set_label(label, parse_math=False)


def plot_coverage(coverage: Coverage, ax: Any = None, **style: Any) -> Any:
    """See `Coverage.plot`."""
    chosen = Style(**style)
    if not coverage.selected_cells or not coverage._selection.axes:
        raise ValueError(f"{coverage!r} has no line or plane to draw")
    axes = choose_slice(tuple(map(_span, coverage._selection.axes)), coverage)
    dataset = coverage._dataset or None
    if ax is None:
        _, ax = _matplotlib("pyplot").subplots(figsize=FIGURE_INCHES, layout="constrained")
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


def plot_dataset(ax: Any, dataset: Dataset, axes: Axes, style: Style) -> Slice:
    """Draw the one or two axes that are ranges, which must rise."""
    if style.values and not has_numbers(dataset):
        raise TypeError(
            f"{dataset.file.filename}: {dataset.name} is of type {type_text(dataset.dtype)}, "
            "so only its coverage can be drawn"
        )
    piece = Slice(axes, dataset, None)
    _draw(ax, piece, dataset, style)
    return piece


def _draw(ax: Any, piece: Slice, dataset: Dataset | None, style: Style) -> None:
    canvas = _Canvas(ax, piece, style)
    if not style.values:
        canvas.show_written()
    elif len(piece.drawn) == 1:
        canvas.show_line(piece.values())
    else:
        canvas.show_plane(piece.values())
    if style.blocks and piece.shows_outlines:
        canvas.show_outlines()
    if style.marks:
        canvas.show_marks(piece.overlaps(), _OVERLAP, "written more than once")
        canvas.show_marks(piece.gaps(), _GAP, "never written")
    canvas.label(dataset)


class _Canvas:
    def __init__(self, ax: Any, piece: Slice, style: Style) -> None:
        self._ax = ax
        self._piece = piece
        self._style = style
        self._legend: list[Any] = []
        self._is_line = len(piece.drawn) == 1
        #: Which of the drawn axes run along x and y. Rows go down, as in a printed array.
        self._order = [0] if self._is_line else [0, 1] if style.transpose else [1, 0]

    def _add_to_legend(self, label: str, **look: Any) -> None:
        self._legend.append(_matplotlib("patches").Patch(label=label, **look))

    def _image(self, cells: NDArray[Any], **options: Any) -> Any:
        x, *rest = (self._piece.samples[i] for i in self._order)
        extent = [x.start - 0.5, x[-1] + x.step - 0.5, 0, 1]
        if self._is_line:
            cells, options["transform"] = cells[None], self._ax.get_xaxis_transform()
        else:
            extent[2:] = rest[0][-1] + rest[0].step - 0.5, rest[0].start - 0.5
            cells = cells.T if self._style.transpose else cells
        limits = self._ax.get_ylim()
        image = self._ax.imshow(
            cells, extent=extent, origin="upper", aspect="auto", interpolation="nearest", **options
        )
        self._ax.set_ylim(limits)
        return image

    def _boxes(self, boxes: NDArray[np.int64], **look: Any) -> None:
        x = boxes[:, [0, 1, 1, 0], self._order[0]] - 0.5
        if self._is_line:
            y = np.broadcast_to([0.0, 0.0, 1.0, 1.0], x.shape)
            look["transform"] = self._ax.get_xaxis_transform()
        else:
            y = boxes[:, [0, 0, 1, 1], self._order[1]] - 0.5
        polygons = _matplotlib("collections").PolyCollection(np.stack([x, y], axis=-1), **look)
        self._ax.add_collection(polygons, autolim=False)

    def show_written(self) -> None:
        self._ax.set_facecolor(_WRITTEN)
        self._add_to_legend("written", facecolor=_WRITTEN)
        if self._is_line:
            self._ax.set_yticks([])

    def show_line(self, values: Any) -> None:
        ax, style, (run,) = self._ax, self._style, self._piece.samples
        numbers = _real(values).filled(np.nan)
        marker = "o" if len(run) <= 100 else ""
        ax.plot(
            run, numbers, color=LINE_COLOUR, linewidth=1.3, marker=marker, markersize=3, zorder=3
        )
        if style.log and (numbers > 0).any():
            ax.set_yscale("log", nonpositive="mask")
        ax.set_ylim(style.vmin, style.vmax)
        ax.set_ylabel("magnitude" if values.dtype.kind == "c" else "value")

    def show_plane(self, values: Any) -> None:
        style = self._style
        numbers = _real(values)
        hidden = ~np.isfinite(numbers.data) | (style.log & (numbers.data <= 0))
        if (hidden & ~np.ma.getmaskarray(numbers)).any():
            what = "NaN, infinite or not positive" if style.log else "NaN or infinite"
            self._add_to_legend(what, facecolor=_NO_NUMBER)
        numbers = np.ma.masked_where(hidden, numbers)
        self._ax.set_facecolor(_NO_NUMBER if self._legend else "white")
        if numbers.count():
            image = self._image(numbers, cmap=style.cmap, norm=style.norm())
            add_colour_bar(self._ax, image, "magnitude" if values.dtype.kind == "c" else "")

    def show_outlines(self) -> None:
        blocks = self._piece.blocks
        across = len(blocks) if self._is_line else len(blocks) ** 0.5
        self._boxes(blocks, linewidth=min(0.6, 12 / across), zorder=2.2, **_OUTLINE)
        self._add_to_legend(counted(len(blocks), "block"), linewidth=0.6, **_OUTLINE)

    def show_marks(self, marks: Marks, look: dict[str, str], meaning: str) -> None:
        if not marks.cells:
            return
        label = f"{meaning}: {marks.cells:,} cell{'' if marks.cells == 1 else 's'}"
        if marks.boxes is not None:
            # The edge keeps a box visible that is thinner than a pixel.
            self._boxes(marks.boxes, linewidth=1, zorder=2.4, **look)
            self._add_to_legend(label, **look)
        else:
            assert marks.mask is not None
            cmap = _matplotlib("colors").ListedColormap([look["edgecolor"]])
            self._image(np.ma.masked_equal(marks.mask, False), cmap=cmap, zorder=2.4)
            self._add_to_legend(label, facecolor=look["edgecolor"])

    def label(self, dataset: Dataset | None) -> None:
        ax, piece = self._ax, self._piece
        names = axis_labels(dataset) if dataset else None
        for axis, i in zip((ax.xaxis, ax.yaxis), self._order, strict=False):
            place, run = piece.drawn[i], piece.runs[i]
            name = f" ({printable(names[place])})" if names else ""
            axis.set_label_text(f"index on axis {place}{name}", parse_math=False)
            axis.get_major_locator().set_params(integer=True, min_n_ticks=1)
            if axis is ax.xaxis:
                ax.set_xlim(run[0] - 0.5, run[-1] + 0.5)
            else:
                ax.set_ylim(run[-1] + 0.5, run[0] - 0.5)
        spans = [run[-1] + 1 - run[0] for run in piece.runs]
        if not self._is_line and max(spans) <= _MAX_SQUARE_RATIO * min(spans):
            ax.set_aspect("equal")

        title = axes_text(piece.axes)
        if self._style.values and piece.samples != piece.runs:
            title += f", read with strides {', '.join(str(run.step) for run in piece.samples)}"
        if dataset is not None:
            title = printable(dataset.name) + title
        ax.set_title(title, parse_math=False, fontsize="medium")
        if self._legend:
            below = _matplotlib("transforms").offset_copy(
                ax.transAxes, ax.figure, y=-36, units="points"
            )
            ax.legend(
                handles=self._legend[::-1],
                loc="upper center",
                bbox_to_anchor=(0.5, 0),
                bbox_transform=below,
                ncols=3 if len(self._legend) <= 3 else 2,
                frameon=False,
                fontsize="small",
                handleheight=1.4,
            )


def _real(values: Any) -> Any:
    with np.errstate(over="ignore", invalid="ignore"):
        return (abs(values) if values.dtype.kind == "c" else values).astype(np.float64)
