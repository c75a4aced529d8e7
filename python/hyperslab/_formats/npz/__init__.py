"""NumPy's .npz archives."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hyperslab._engine.format import Format
from hyperslab._formats.npz.store import NpzStore

if TYPE_CHECKING:
    from hyperslab._writing.sink import Sink, SinkRequest


def _open_sink(request: SinkRequest) -> Sink:
    from hyperslab._formats.npz.sink import NpzSink

    return NpzSink(request)


FORMAT = Format(open_reader=NpzStore, open_sink=_open_sink, compressions=("gzip", "deflate"))
