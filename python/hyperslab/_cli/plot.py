"""``hyperslab plot``."""

from __future__ import annotations

import os
from argparse import Namespace

from hyperslab._base.index_text import basic_axes
from hyperslab._base.text import printable
from hyperslab._cli import choice
from hyperslab._cli.staging import staged
from hyperslab._display.plot import Style, new_figure, plot_dataset
from hyperslab._display.slice import choose_slice
from hyperslab._objects.file import File


def run(options: Namespace) -> int:
    figure = new_figure()
    kinds = figure.canvas.get_supported_filetypes()
    kind = os.path.splitext(options.output)[1][1:].lower()
    if kind not in kinds:
        raise ValueError(f"{options.output} must end in one of .{', .'.join(kinds)}")
    style = Style(
        values=not options.no_values,
        blocks=not options.no_blocks,
        **{name: getattr(options, name) for name in ("transpose", "log", "cmap", "vmin", "vmax")},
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

        ax = figure.add_subplot()
        plot_dataset(ax, dataset, choose_slice(axes, coverage), style)
        source = printable(os.path.basename(file.filename.rstrip("/")))
        if len(file.steps) > 1:
            source += f", step {choice.shown_step(dataset, options)}"
        ax.set_title(f"{source}\n{ax.get_title()}", parse_math=False, fontsize="medium")
    with staged(options.output, source=options.file, replace=True) as path:
        figure.savefig(path, format=kind, dpi=options.dpi, bbox_inches="tight", pad_inches=0.15)
    return 0
