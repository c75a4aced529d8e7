"""A series in a single file: group-based, variable-based, or any file with steps."""

from __future__ import annotations

from typing import Any

from hyperslab._engine import fallback
from hyperslab._engine.nodes import OpenRequest, Store
from hyperslab._series.encodings import Iterations, Place
from hyperslab._series.files import Source
from hyperslab._series.store import SeriesStore


class OneFile(SeriesStore):
    """It closes with its file. If `quiet`, it does not warn of what the file holds already."""

    def __init__(self, file: Store, comm: Any, *, quiet: bool = False) -> None:
        super().__init__(
            OpenRequest(
                file.name,
                file.path,
                "r",
                file.format,
                file.format_name,
                file.storage,
                file.files,
                comm,
            )
        )
        fallback.register(file)
        self.file = file
        self._iterations = Iterations(Source(file.name, file.path))
        self._take_up(quiet)

    def _take_up(self, quiet: bool) -> None:
        file = self.file
        self.writer_active, self.live, self.damage = file.writer_active, file.live, file.damage
        self._add(self._iterations.find_new(file), quiet=quiet)

    def file_of(self, place: Place) -> Store:
        return self.file

    def refresh(self) -> None:
        self.file.refresh()
        self._take_up(False)

    def close(self) -> None:
        self.file.close()
        super().close()
