"""A thetaMode mesh as a plane through its axis."""

from __future__ import annotations

from typing import Any

import numpy as np

from hyperslab._base.index_text import Axes, as_index
from hyperslab._base.text import decoded, printable
from hyperslab._display import physical
from hyperslab._display.plot import NOT_REFINED, require_numbers
from hyperslab._display.slice import Slice
from hyperslab._display.style import (
    GAP,
    NO_NUMBER,
    Style,
    add_colour_bar,
    add_legend,
    real,
    set_title,
)
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.mesh import record_attributes
from hyperslab._objects.records import is_refined_level


def weights(count: int, theta: float, parameters: str) -> Any:
    """Of mode 0, and then of the real and the imaginary part of each further mode."""
    orders = (np.arange(count) + 1) // 2
    sign = -1 if "imag=-" in parameters.replace(" ", "") else 1
    is_imaginary = (np.arange(count) % 2 == 0) & (orders > 0)
    return np.where(is_imaginary, sign * np.sin(orders * theta), np.cos(orders * theta))


def plot_modes(ax: Any, dataset: Dataset, axes: Axes, theta: float, style: Style) -> None:
    """The sum of all modes at `theta` above the axis, and half a turn further below it.

    `axes` are the ranges of the two spatial axes.
    """
    require_numbers(dataset)
    grid, quantity = physical.grid_of(dataset) or [], physical.Quantity.of(dataset)
    piece = Slice((0, *axes), dataset, None)
    rulers, runs = physical.rulers_of(dataset, piece.axes, physical=True), piece.samples
    modes = dataset.read((slice(None), *as_index(tuple(runs))), on_gap="mask", on_overlap="last")
    if grid[2].label == "r":
        modes, rulers, runs = modes.transpose(0, 2, 1), rulers[::-1], runs[::-1]
    missing = np.ma.getmaskarray(modes).any(axis=0)
    parameters = decoded(record_attributes(dataset).get("geometryParameters", ""))
    sums = [
        np.tensordot(weights(len(modes), angle, parameters), modes.data, 1)
        for angle in (theta, theta + np.pi)
    ]
    halves = style.drawable(real(np.ma.MaskedArray(sums, [missing] * 2), quantity.factor))
    r, z = (
        ruler.at(np.array([run[0], run[-1] + run.step]) - 0.5)
        for ruler, run in zip(rulers, runs, strict=True)
    )
    legend: dict[str, dict[str, Any]] = {}
    if missing.any() and is_refined_level(dataset):
        legend[NOT_REFINED] = {"facecolor": NO_NUMBER}
    elif missing.any():
        legend["never written"] = GAP
    ax.patch.set(**next(iter(legend.values()), {}))
    if halves.count():
        look: Any = style.colours(halves) | {
            "origin": "lower",
            "aspect": "auto",
            "interpolation": "nearest",
        }
        look["norm"].autoscale_None(halves)
        for half, side in zip(halves, (r, -r), strict=True):
            shown, extent = (half.T, [*side, *z]) if style.transpose else (half, [*z, *side])
            image = ax.imshow(shown, extent=extent, **look)
        add_colour_bar(ax, image, quantity.label)
    sides = [(sorted(z), rulers[1].label), ((-max(abs(r)), max(abs(r))), rulers[0].label)]
    (x, across), (y, up) = sides[::-1] if style.transpose else sides
    ax.set(xlim=x, ylim=y)
    ax.set_xlabel(across, parse_math=False)
    ax.set_ylabel(up, parse_math=False)
    set_title(ax, ", ".join([printable(quantity.name), f"θ = {theta:g}", *physical.when(dataset)]))
    add_legend(ax, legend)
