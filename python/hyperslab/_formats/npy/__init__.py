"""NumPy's .npy files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hyperslab._engine.format import Format

if TYPE_CHECKING:
    from hyperslab._writing.sink import Sink, SinkRequest


def _open_sink(request: SinkRequest) -> Sink:
    from hyperslab._formats.npy.write.sink import NpySink

    return NpySink(request)


FORMAT = Format(holds_one_array=True, open_sink=_open_sink)
