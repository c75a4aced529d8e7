"""What openPMD adds to a check."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.text import listed
from hyperslab._cli.check.findings import Finding
from hyperslab._engine.nodes import Store
from hyperslab._objects.group import Group
from hyperslab._objects.records import components_in, is_mesh, stated_shape
from hyperslab._series.one_file import OneFile
from hyperslab._series.store import SeriesStore, rewritten_text


def without_iteration(path: str) -> str:
    """As a series shows it."""
    return re.sub(r"^/data/[0-9]+(?=/|$)", "/data", path)


def restarts(store: Store) -> Iterator[Finding]:
    if not isinstance(store, SeriesStore):
        try:
            store = OneFile(store, None, quiet=True)
        except UnsupportedError:
            return
    if store.rewritten:
        yield Finding("note", "rewritten", rewritten_text(store.rewritten))


def unequal_records(species: Group) -> Iterator[Finding]:
    shapes = {
        component.name.removeprefix(f"{species.name}/"): shape
        for component in components_in(species, 2)
        if (shape := stated_shape(component)) is not None and not is_mesh(component)
    }
    if len(counts := Counter(shapes.values())) > 1:
        # In a tie, the positions are right.
        usual = max(counts, key=lambda s: (counts[s], s == shapes.get("position/x")))
        odd = [f"{name} has {_length(shape)}" for name, shape in shapes.items() if shape != usual]
        message = f"records differ in length: {listed(odd, 6)}, and the others {_length(usual)}"
        yield Finding("fault", "record-length", message)


def _length(shape: tuple[int, ...]) -> str:
    return str(shape[0] if len(shape) == 1 else shape)
