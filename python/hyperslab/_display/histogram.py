"""Pictures of histograms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.text import printable
from hyperslab._base.units import with_prefix
from hyperslab._display.physical import Quantity, labelled, when
from hyperslab._display.style import LINE_COLOUR, Style, add_colour_bar, set_title
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group import Group
from hyperslab._objects.records import components_in, is_species, record_of
from hyperslab.openpmd import ParticleSpecies

if TYPE_CHECKING:
    from numpy.typing import NDArray


def plot_histogram(
    ax: Any, counts: NDArray[Any], edges: Sequence[Any], labels: Sequence[str], style: Style
) -> None:
    """`labels` are for each axis, and then for the counts. Empty bins stay white."""
    x, y, *rest = map(printable, labels)
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    edges = [np.asarray(axis, float) for axis in edges]
    ax.ticklabel_format(useMathText=True)
    if counts.ndim == 1:
        ax.stairs(counts, edges[0], fill=True, facecolor="#B8D4EA", edgecolor=LINE_COLOUR, lw=1)
        ax.set_xlim(edges[0][0], edges[0][-1])
        if style.log and (counts > 0).any():
            ax.set_yscale("log")
        ax.set_ylim(style.vmin, style.vmax)
        return
    shown = np.ma.masked_where(counts.T <= 0 if style.log else counts.T == 0, counts.T)
    if shown.count():
        mesh = ax.pcolormesh(*edges, shown, rasterized=True, **style.colours(shown))
        add_colour_bar(ax, mesh, rest[0])
    else:
        ax.set(xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]])


def in_units(
    species: Group, names: Sequence[str], edges: Sequence[Any]
) -> tuple[list[Any], list[str]]:
    """The edges of a species' columns with prefixes to their units, and their labels."""
    units = {(found := Quantity.of(part)).name: found.unit for part in components_in(species, 2)}
    scaled, labels = [], []
    for name, own in zip(names, edges, strict=True):
        unit, size = with_prefix(units.get(name, ""), float(abs(own).max()))
        scaled.append(own / size)
        labels.append(labelled(name, unit))
    return scaled, labels


def species_of(item: Group | Dataset) -> Group | None:
    """The item if it is an openPMD species, or the one of which it is an array."""
    if isinstance(item, Dataset):
        if item.ndim != 1 or "unitDimension" not in (record := record_of(item)).attrs:
            return None
        item = record.parent
    is_openpmd = is_species(item) and "unitDimension" in item["position"].attrs
    return item if is_openpmd and "axisLabels" not in item["position"].attrs else None


def plot_particles(ax: Any, item: Group | Dataset, style: Style) -> None:
    """The histogram of one array of a species, or the phase space of a whole one."""
    species = species_of(item)
    if species is None:
        raise TypeError(f"{item._label} has no particles")
    table = ParticleSpecies(species).columns()
    if isinstance(item, Dataset):
        # An offset is a part of its position.
        names = [Quantity.of(item).name.replace("positionOffset", "position", 1)]
    else:
        positions = [name for name in table.names if name.startswith("position_")]
        last = positions[-1:]
        momentum = [name.replace("position", "momentum") for name in last]
        names = last + momentum if {*momentum} <= {*table.names} else positions[::-1][:2]
        names = names[::-1] if style.transpose else names
    if not names:
        raise ValueError(f"{item._label} has no positions")
    weights = "weighting" if "weighting" in table.names and names != ["weighting"] else None
    bins = min(max(math.isqrt(math.prod(table.shape)), 20), 200)
    counts, edges = table.histogram(names, bins, weights=weights)
    edges, labels = in_units(species, names, edges)
    plot_histogram(
        ax, counts, edges, [*labels, "particles" if weights else "macroparticles"], style
    )
    name = printable(species.name.rpartition("/")[2])
    set_title(ax, ", ".join([name, *when(species), *["no particles"] * (not counts.any())]))
