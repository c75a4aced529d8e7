"""``hyperslab plot``."""

from __future__ import annotations

from argparse import Namespace

from hyperslab._base.index_text import basic_axes
from hyperslab._cli import choice
from hyperslab._cli.pictures import Picture
from hyperslab._display.plot import plot_dataset
from hyperslab._display.slice import choose_slice
from hyperslab._objects.file import File


def run(options: Namespace) -> int:
    picture = Picture(
        options,
        values=not options.no_values,
        blocks=not options.no_blocks,
        transpose=options.transpose,
    )
    with File(options.file, step=options.step) as file:
        item, index = choice.chosen_item(file, options)
        dataset = choice.only_dataset(item).item
        if not dataset.shape:
            raise ValueError(f"{choice.label(dataset)} has no axes to draw: try 'hyperslab dump'")
        coverage = dataset.coverage(index or ...)
        axes = basic_axes(index or (), dataset.shape)
        if axes is None:
            raise ValueError("a picture's selection can have only integers and slices")
        if not coverage.selected_cells or not any(isinstance(axis, range) for axis in axes):
            raise ValueError(f"{choice.label(dataset)}: the selection has no line or plane to draw")

        plot_dataset(picture.ax, dataset, choose_slice(axes, coverage), picture.style)
        picture.save(choice.shown_step(dataset, options) if len(file.steps) > 1 else None)
    return 0
