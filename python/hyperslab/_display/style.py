"""What all pictures share: their options, figures and colours."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from hyperslab._base.extras import require

FIGURE_INCHES = 8.0, 5.6
LINE_COLOUR = "#1C2127"
# Vermilion and blue are from Okabe and Ito's palette for the colour-blind. The two marks also
# differ in pattern, so they survive any colour map, and printing in grey.
GAP = {"facecolor": "#FFD9B8", "edgecolor": "#D55E00", "hatch": "////"}
OVERLAP = {"facecolor": "#CDE8FAD8", "edgecolor": "#0072B2", "hatch": "..."}
NO_NUMBER = "#999999"
_DIVERGING = frozenset({"RdBu", "coolwarm", "bwr", "seismic", "PuOr", "BrBG", "PiYG", "berlin"})


@dataclass(frozen=True)
class Style:
    values: bool = True
    blocks: bool = True
    marks: bool = True
    transpose: bool = False
    log: bool = False
    #: None lets the values choose.
    cmap: str | None = None
    vmin: float | None = None
    vmax: float | None = None
    #: An openPMD array has its physical axes, and values in SI units.
    physical: bool = False

    def colours(self, numbers: Any) -> dict[str, Any]:
        """The map and the scale for finite or masked numbers. Signed ones are centred on zero."""
        colors = matplotlib("colors")
        if self.log:
            return {"cmap": self.cmap or "viridis", "norm": colors.LogNorm(self.vmin, self.vmax)}
        low = numbers.min() if self.vmin is None else self.vmin
        high = numbers.max() if self.vmax is None else self.vmax
        cmap = self.cmap or ("RdBu_r" if low <= 0 <= high and (low or not high) else "viridis")
        if cmap.removesuffix("_r") not in _DIVERGING or low > 0 or high < 0:
            return {"cmap": cmap, "norm": colors.Normalize(self.vmin, self.vmax)}
        given = [abs(limit) for limit in (self.vmin, self.vmax) if limit]
        reach = max(given or [-low, high]) or 1
        low = -reach if self.vmin is None else self.vmin
        high = reach if self.vmax is None else self.vmax
        is_lopsided = low < 0 < high and low != -high
        norm = colors.TwoSlopeNorm(0, low, high) if is_lopsided else colors.Normalize(low, high)
        return {"cmap": cmap, "norm": norm}

    def drawable(self, numbers: Any) -> Any:
        """With all masked that has no colour."""
        hidden = ~np.isfinite(numbers.data) | (self.log & (numbers.data <= 0))
        return np.ma.masked_where(hidden, numbers)


def matplotlib(module: str) -> Any:
    return require(f"matplotlib.{module}", "plot", "Plotting")


def new_figure(inches: tuple[float, float] = FIGURE_INCHES) -> Any:
    """One that pyplot knows nothing of, and that so needs no display."""
    return matplotlib("figure").Figure(figsize=inches, layout="constrained")


def real(values: Any, unit: Any = 1.0) -> Any:
    with np.errstate(over="ignore", invalid="ignore"):
        cells = abs(values.data) if values.dtype.kind == "c" else values.data
        return np.ma.MaskedArray(cells.astype(np.float64) * unit, np.ma.getmaskarray(values))


def draw_line(ax: Any, places: Any, numbers: Any, style: Style, label: str) -> None:
    numbers = numbers.filled(np.nan)
    marker = "o" if len(places) <= 100 else ""
    ax.plot(
        places, numbers, color=LINE_COLOUR, linewidth=1.3, marker=marker, markersize=3, zorder=3
    )
    if style.log and (numbers > 0).any():
        ax.set_yscale("log", nonpositive="mask")
    else:
        ax.ticklabel_format(axis="y", useMathText=True)
    ax.set_ylim(style.vmin, style.vmax)
    ax.set_ylabel(label, parse_math=False)


def add_colour_bar(ax: Any, image: Any, label: str) -> None:
    bar = ax.figure.colorbar(image, cax=ax.inset_axes([1.025, 0, 0.035, 1]))
    if hasattr(bar.formatter, "set_useMathText"):
        bar.formatter.set_useMathText(True)
        bar.formatter.set_powerlimits((-3, 4))
        bar.ax.yaxis.set_offset_position("left")
    bar.set_label(label, parse_math=False)


def add_legend(ax: Any, entries: dict[str, dict[str, Any]]) -> None:
    """Below the axes. `entries` has the look of a patch for each label."""
    if not entries:
        return
    below = matplotlib("transforms").offset_copy(ax.transAxes, ax.figure, y=-36, units="points")
    ax.legend(
        handles=[matplotlib("patches").Patch(label=k, **v) for k, v in reversed(entries.items())],
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=3 if len(entries) <= 3 else 2,
        frameon=False,
        fontsize="small",
        handleheight=1.4,
    )


def set_title(ax: Any, title: str) -> None:
    ax.set_title(title, parse_math=False, fontsize="medium")
