"""NumPy's .npz archives."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hyperslab._engine.format import Format

if TYPE_CHECKING:
    from hyperslab._engine.nodes import Store
    from hyperslab._writing.sink import Sink, SinkRequest

#: Holds the attributes that are too long for the archive's comment.
ATTRIBUTES_MEMBER = "__hyperslab_attributes__"


def _open_sink(request: SinkRequest) -> Sink:
    from hyperslab._formats.npz.sink import NpzSink

    return NpzSink(request)


def _load_attributes(store: Store) -> dict[str, dict[str, Any]]:
    from hyperslab._formats.npz.attributes import load

    return load(store)


FORMAT = Format(
    open_sink=_open_sink,
    compressions=("gzip", "deflate"),
    load_saved_attributes=_load_attributes,
    saving_members=frozenset({ATTRIBUTES_MEMBER}),
)
