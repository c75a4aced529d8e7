"""The pictures that the page can ask for."""

from __future__ import annotations

import base64
import io
import math
from typing import Any

from hyperslab._display import physical
from hyperslab._display.histogram import plot_particles
from hyperslab._display.modes import plot_modes
from hyperslab._display.physical import Ruler
from hyperslab._display.plot import has_numbers, plot_dataset
from hyperslab._display.style import Style, new_figure
from hyperslab._display.trace import plot_trace
from hyperslab._display.viewer.queries import Query, find, find_dataset, selected_axes
from hyperslab._objects.file import File

_DOTS_PER_INCH = 96
_FLAGS = "blocks", "marks", "transpose", "log", "physical"


def picture(file: File, query: Query) -> dict[str, Any]:
    width, height = (min(max(int(query.get(side, 700)), 320), 2400) for side in ("width", "height"))
    figure = new_figure((width / _DOTS_PER_INCH, height / _DOTS_PER_INCH))
    ax, png = figure.add_subplot(), io.BytesIO()
    rulers = _draw(ax, file, query)
    sharpness = min(max(float(query.get("sharpness", 1)), 1), 2)
    figure.savefig(png, format="png", dpi=_DOTS_PER_INCH * sharpness)
    frame, legend = ax.get_position(), ax.get_legend()
    labels = [ax.get_title(), *(text.get_text() for text in (legend.texts if legend else []))]
    answer: dict[str, Any] = {
        "image": "data:image/png;base64," + base64.b64encode(png.getvalue()).decode(),
        "text": "; ".join(labels),
        "labels": [ax.get_xlabel(), ax.get_ylabel()],
    }
    if rulers:
        # For the pointer: where the axes lie, as shares of the picture, and the indices they span.
        across, up, *_ = *rulers, Ruler("")
        x, y = map(across.index_at, ax.get_xlim()), map(up.index_at, ax.get_ylim()[::-1])
        answer["x"] = {"from": frame.x0, "to": frame.x1, "limits": list(x)}
        answer["y"] = {"from": 1 - frame.y1, "to": 1 - frame.y0, "limits": list(y)}
    return answer


def _number(query: Query, name: str) -> float | None:
    value = float(query[name]) if query.get(name) else None
    if value is not None and not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number")
    return value


def _draw(ax: Any, file: File, query: Query) -> list[Ruler]:
    """Returns the rulers of a picture in which the pointer can name cells."""
    look: dict[str, Any] = {name: query.get(name) == "true" for name in _FLAGS}
    look |= {name: _number(query, name) for name in ("vmin", "vmax")}
    if None not in (look["vmin"], look["vmax"]) and look["vmin"] >= look["vmax"]:
        raise ValueError("the lower limit must be below the upper one")
    look["cmap"], kind = query.get("cmap") or None, query.get("kind")
    if kind == "histogram":
        plot_particles(ax, find(file, query), Style(**look))
        return []
    dataset = find_dataset(file, query)
    style = Style(values=has_numbers(dataset), **look)
    if kind == "modes":
        if not physical.has_modes(physical.grid_of(dataset)):
            raise TypeError(f"{dataset.name} has no azimuthal modes")
        plot_modes(
            ax, dataset, tuple(map(range, dataset.shape[1:])), _number(query, "theta") or 0, style
        )
        return []
    axes = selected_axes(dataset._require_shape(), query)
    runs = [axis for axis in axes if isinstance(axis, range)]
    if kind == "trace" and not runs:
        plot_trace(ax, dataset, dataset.steps, axes, style)
        return []
    if not runs or not all(runs):
        raise ValueError("the selection has no line or plane to draw")
    return plot_dataset(ax, dataset, axes, style)
