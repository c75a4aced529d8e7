"""Pictures of histograms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.text import printable
from hyperslab._display.plot import LINE_COLOUR, Style, add_colour_bar

if TYPE_CHECKING:
    from numpy.typing import NDArray


def plot_histogram(
    ax: Any, counts: NDArray[Any], edges: Sequence[Any], labels: Sequence[str], style: Style
) -> None:
    """`labels` are for each axis, and then for the counts. Empty bins stay white."""
    x, y, *rest = map(printable, labels)
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    edges = [np.asarray(axis, float) for axis in edges]
    if counts.ndim == 1:
        ax.stairs(counts, edges[0], fill=True, facecolor="#B8D4EA", edgecolor=LINE_COLOUR, lw=1)
        ax.set_xlim(edges[0][0], edges[0][-1])
        if style.log and (counts > 0).any():
            ax.set_yscale("log")
        ax.set_ylim(style.vmin, style.vmax)
        return
    shown = np.ma.masked_where(counts.T <= 0 if style.log else counts.T == 0, counts.T)
    if shown.count():
        mesh = ax.pcolormesh(*edges, shown, cmap=style.cmap, norm=style.norm(), rasterized=True)
        add_colour_bar(ax, mesh, rest[0])
    else:
        ax.set(xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]])
