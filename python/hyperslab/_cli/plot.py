"""``hyperslab plot``."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from typing import Any

from hyperslab._base.index_text import Axes, basic_axes
from hyperslab._cli import choice, steps
from hyperslab._cli.pictures import Picture
from hyperslab._display import physical
from hyperslab._display.histogram import plot_particles, species_of
from hyperslab._display.modes import plot_modes
from hyperslab._display.plot import plot_dataset
from hyperslab._display.slice import choose_slice
from hyperslab._display.trace import plot_trace
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.fill_values import FillValues


def run(options: Namespace) -> int:
    picture = Picture(
        options,
        values=not options.no_values,
        blocks=not options.no_blocks,
        transpose=options.transpose,
        physical=not options.index_axes,
    )
    with steps.open_file(options.file, options) as file:
        member, index = choice.chosen_item(steps.root_of(file, options), options)
        if steps.is_range(options):
            _draw_trace(picture, item := choice.only_dataset(member).item, index or (), options)
            _remark_on_fills(item, options)
            picture.save(file, None)
            return 0
        item = member.item
        is_physical = picture.style.physical and picture.style.values
        if is_physical and index is None and species_of(item) is not None:
            datasets = [found.item for found in choice.datasets_in(member)]
            item = steps.in_one_step(member, datasets)
            plot_particles(picture.ax, item, picture.style)
        else:
            datasets = [item := choice.only_dataset(member).item]
            _draw_slice(picture, item, index or (), options)
            _remark_on_fills(item, options)
        steps.remark_if_first(datasets, options)
        picture.save(file, item._shown_step() if len(file.steps) > 1 else None)
    return 0


def _remark_on_fills(dataset: Dataset, options: Namespace) -> None:
    if not options.no_values and (fills := FillValues.of(dataset)):
        choice.remark_on_fills(dataset, fills, options)


def _axes(dataset: Dataset, index: tuple[Any, ...]) -> Axes:
    dataset.coverage(index or ...)  # says what is wrong with an index
    if (axes := basic_axes(index, dataset.shape)) is None:
        raise ValueError("a picture's selection can have only integers and slices")
    if not all(axis for axis in axes if isinstance(axis, range)):
        raise ValueError(f"{choice.label(dataset)}: the selection has no line or plane to draw")
    return tuple(a[::-1] if isinstance(a, range) and a.step < 0 else a for a in axes)


def _draw_slice(
    picture: Picture, dataset: Dataset, index: tuple[Any, ...], options: Namespace
) -> None:
    if not dataset.shape:
        raise ValueError(f"{choice.label(dataset)} has no axes to draw: try 'hyperslab dump'")
    axes, style = _axes(dataset, index), picture.style
    if not any(isinstance(axis, range) for axis in axes):
        raise ValueError(
            f"{choice.label(dataset)}: the selection has no line or plane to draw"
            + ("; --step all draws it over time" if len(dataset.file.steps) > 1 else "")
        )
    grid, coverage = (
        physical.grid_of(dataset) if style.physical else None,
        dataset.coverage(index or ...),
    )
    is_plane = axes[0] == range(dataset.shape[0]) and all(isinstance(a, range) for a in axes)
    if physical.has_modes(grid) and is_plane and style.values:
        plot_modes(picture.ax, dataset, axes[1:], options.theta, style)
    elif grid is not None:
        axes, is_turned = physical.usual_slice(dataset, axes, coverage)
        blocks = style.blocks and (options.blocks or not style.values)
        style = replace(style, blocks=blocks, transpose=style.transpose != is_turned)
        plot_dataset(picture.ax, dataset, axes, style)
    else:
        plot_dataset(picture.ax, dataset, choose_slice(axes, coverage), style)


def _draw_trace(
    picture: Picture, dataset: Dataset, index: tuple[Any, ...], options: Namespace
) -> None:
    chosen = steps.holding(dataset, options)
    dataset = dataset._at_step(chosen[0])
    axes = _axes(dataset, index)
    if sum(isinstance(axis, range) for axis in axes) > 1:
        example = ", ".join([":", *(str(extent // 2) for extent in dataset.shape[1:])])
        raise ValueError(
            f"{choice.label(dataset)}: a trace is of a cell or a line, as in [{example}]"
        )
    plot_trace(picture.ax, dataset, chosen, axes, picture.style)
