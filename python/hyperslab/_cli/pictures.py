"""Saving a command's picture."""

from __future__ import annotations

import os
from argparse import Namespace
from typing import Any

from hyperslab._base.text import printable
from hyperslab._cli.staging import staged
from hyperslab._cli.values import Default
from hyperslab._display.style import Style, new_figure, set_title
from hyperslab._objects.file import File


class Picture:
    """It refuses a wrong name at once, before any data is read."""

    def __init__(self, options: Namespace, **style: Any) -> None:
        self._options = options
        self._figure = new_figure()
        kinds = self._figure.canvas.get_supported_filetypes()
        self._kind = os.path.splitext(options.output)[1][1:].lower()
        if self._kind not in kinds:
            raise ValueError(f"{options.output} must end in one of .{', .'.join(kinds)}")
        self.ax = self._figure.add_subplot()
        style |= {name: getattr(options, name) for name in ("log", "vmin", "vmax")}
        self.style = Style(
            **style, cmap=None if isinstance(options.cmap, Default) else options.cmap
        )

    def save(self, file: File, step: int | None) -> None:
        options = self._options
        source = printable(os.path.basename(options.file.rstrip("/")))
        if step is not None:
            source += f", step {step}"
        set_title(self.ax, f"{source}\n{self.ax.get_title()}".strip())
        with staged(options, file, replace=True) as path:
            self._figure.savefig(
                path, format=self._kind, dpi=options.dpi, bbox_inches="tight", pad_inches=0.15
            )
