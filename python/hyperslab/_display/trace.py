"""A cell or a line of a dataset over time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from hyperslab._base.index_text import Axes, as_index, axes_text
from hyperslab._base.text import counted, printable
from hyperslab._base.units import with_prefix
from hyperslab._display import physical
from hyperslab._display.physical import Quantity, Ruler
from hyperslab._display.plot import NOT_REFINED, require_numbers
from hyperslab._display.style import (
    GAP,
    NO_NUMBER,
    Style,
    add_colour_bar,
    add_legend,
    draw_line,
    real,
    set_title,
)
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.fill_values import FillValues
from hyperslab._objects.history import History
from hyperslab._objects.records import Clock, is_refined_level

_MAX_SAMPLES = 2000


def plot_trace(ax: Any, dataset: Dataset, steps: Sequence[int], axes: Axes, style: Style) -> None:
    """At most one of `axes` is a range, which must rise."""
    require_numbers(dataset)
    axes = tuple(a[:: -(-len(a) // _MAX_SAMPLES)] if isinstance(a, range) else a for a in axes)
    values = History(dataset, steps).read(
        (slice(None), *as_index(axes)), on_gap="mask", on_overlap="last"
    )
    if fills := FillValues.of(dataset):
        values = fills.masked(values)
    clocks, quantities, grids = [], [], []
    for each in map(dataset._at_step, steps):
        clocks.append(Clock.of(each))
        quantities.append(Quantity.of(each) if style.physical else Quantity("value", "", 1))
        grids.append(physical.grid_of(each) if style.physical else None)
    factors = np.reshape(
        [quantity.factor for quantity in quantities], (-1, *[1] * (values.ndim - 1))
    )
    numbers, label = real(values, factors), quantities[0].label
    times, time_label = _times(clocks, style)

    gap = (
        (NOT_REFINED, {"facecolor": NO_NUMBER})
        if is_refined_level(dataset)
        else ("missing" if fills else "never written", GAP)
    )
    missing = numbers.size - numbers.count()
    if values.ndim == 1:
        draw_line(ax, times, numbers, style, label)
        ax.set_xlabel(time_label, parse_math=False)
        edges = _edges(times)
        for place in np.flatnonzero(np.ma.getmaskarray(numbers)):
            ax.axvspan(edges[place], edges[place + 1], **gap[1])
    else:
        ax.patch.set(**gap[1] if missing else {})
        _draw_lines(
            ax, style.drawable(numbers), _rulers(dataset, grids, axes), axes, times, style, label
        )
        ax.set_ylabel(time_label, parse_math=False)
    # In a moving window, a cell has no one place.
    places = {tuple(physical.where(grid, axes)) if grid else None for grid in grids}
    words = places.pop() if len(places) == 1 else None
    index = printable(dataset.name) + axes_text(axes)
    set_title(ax, index if words is None else ", ".join([printable(quantities[0].name), *words]))
    add_legend(ax, {f"{gap[0]}: {counted(missing, 'cell')}": gap[1]} if missing else {})


def _times(clocks: list[Clock], style: Style) -> tuple[Any, str]:
    """The best that all steps have."""
    times = np.array([clock.time for clock in clocks], float)
    if style.physical and np.isfinite(times).all() and (np.diff(times) > 0).all():
        unit, size = with_prefix("s", abs(times).max())
        return times / size, f"t ({unit})"
    numbers = np.array([clock.iteration for clock in clocks], float)
    if np.isfinite(numbers).all() and (np.diff(numbers) > 0).all():
        return numbers, "iteration"
    return np.array([clock.step for clock in clocks], float), "step"


def _edges(times: Any) -> Any:
    if len(times) == 1:
        return times + np.array([-0.5, 0.5])
    middles = (times[1:] + times[:-1]) / 2
    return np.array([2 * times[0] - middles[0], *middles, 2 * times[-1] - middles[-1]])


def _rulers(dataset: Dataset, grids: list[Any], axes: Axes) -> list[Ruler]:
    """Of the one range, in each step."""
    ((place, run),) = ((place, run) for place, run in enumerate(axes) if isinstance(run, range))
    if not all(grid and grid[place].spacing for grid in grids):
        return physical.rulers_of(dataset, axes, physical=False) * len(grids)
    magnitude = max(physical.reach(grid[place], run) for grid in grids)
    return [Ruler.of(grid[place], magnitude) for grid in grids]


def _draw_lines(
    ax: Any, numbers: Any, rulers: list[Ruler], axes: Axes, times: Any, style: Style, label: str
) -> None:
    """Each step is a strip with edges of its own, since its grid may have moved."""
    (run,) = (run for run in axes if isinstance(run, range))
    borders = np.arange(run[0], run[-1] + run.step + 1, run.step) - 0.5
    x = np.repeat([ruler.at(borders) for ruler in rulers], 2, axis=0)
    y = np.broadcast_to(np.repeat(_edges(times), 2)[1:-1, None], x.shape)
    strips = np.ma.masked_invalid(np.full((len(x) - 1, len(run)), np.nan))
    strips[::2] = numbers
    ax.set_xlabel(rulers[0].label, parse_math=False)
    if numbers.count():
        mesh = ax.pcolormesh(x, y, strips, rasterized=True, **style.colours(numbers))
        add_colour_bar(ax, mesh, label)
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
