"""``hyperslab hist``."""

from __future__ import annotations

import csv
import itertools
import os
import posixpath
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hyperslab._analysis.columns import Columns
from hyperslab._base.errors import CoverageError
from hyperslab._base.text import listed
from hyperslab._cli import choice
from hyperslab._cli.job import Job
from hyperslab._cli.output import remark, say, say_json, table_lines
from hyperslab._cli.pictures import Picture
from hyperslab._cli.staging import staged
from hyperslab._display.histogram import plot_histogram
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.group import Group
from hyperslab._objects.tree import member_at, walk
from hyperslab._ranks import on_root, together
from hyperslab.openpmd import ParticleSpecies, Record_Component
from hyperslab.openpmd._tables import plain_table

if TYPE_CHECKING:
    from numpy.typing import NDArray

_TABLES = ("", ".txt", ".csv", ".npy", ".npz")


class _Histogram(NamedTuple):
    names: list[str]
    counts: NDArray[Any]
    edges: list[NDArray[Any]]


def run(options: Namespace) -> int:
    job = Job()
    suffix = os.path.splitext(options.output or "")[1].lower()
    with together(job.comm):
        picture = None if suffix in _TABLES or job.rank else Picture(options)
    with File(options.file, step=options.step, comm=job.comm) as file:
        try:
            found, step = _count(file, options)
        except CoverageError as error:
            raise choice.gap_error(error, "--on-gap mask or --fill-value VALUE") from None
        has_steps = len(file.steps) > 1

    def deliver() -> None:
        if picture is not None:
            total = "count" if options.weights is None else f"sum of {options.weights}"
            plot_histogram(picture.ax, *found[1:], [*found.names, total], picture.style)
            picture.save(step if has_steps else None)
        elif options.output not in (None, "-"):
            with staged(options.output, source=options.file, replace=options.force) as path:
                _save(found, suffix, path)
        elif not options.json:
            for line in table_lines(*_table(found)):
                say(line)
        if options.json:
            edges = found.edges if found.counts.ndim > 1 else found.edges[0]
            say_json({"path": options.file, "step": step, **found._asdict(), "edges": edges})
        elif suffix == ".npy" and not options.range:
            spans = ",".join(f"{edges[0]}:{edges[-1]}" for edges in found.edges)
            remark(f"the range is {spans}; .npz would hold the edges too")

    on_root(job.comm, deliver)
    return 0


def _count(file: File, options: Namespace) -> tuple[_Histogram, int]:
    """With its step."""
    with together(file.comm):
        index, dataset = None, None
        if options.species is not None:
            table, first = _species(file, options.species).columns(), options.dataset
            if first is None:
                raise ValueError(f"name a column: one of {', '.join(table.names)}")
        else:
            table, first, dataset, index = _datasets(file, options)
        names = [first, *([] if options.second is None else [options.second])]
        bins = _per_axis("--bins", options.bins or [10], len(names))
        ranges = _per_axis("--range", options.range or [None], len(names))
        choices = {
            "on_gap": choice.gap_policy(options, None),
            "on_overlap": options.on_overlap,
            "fill_value": options.fill_value and _fill_value(options, dataset),
            "progress": options.progress or None,
        }
        for name, bounds in options.where:
            table = table.where({name: bounds})
    edges: Any
    if dataset is not None and index is not None:
        counts, edges = dataset.histogram(bins[0], ranges[0], sel=index, **choices)
    elif len(names) == 1:
        counts, edges = table.histogram(first, bins[0], ranges[0], options.weights, **choices)
    else:
        counts, edges = table.histogram(names, bins, ranges, options.weights, **choices)
    counts = counts.astype(np.int64) if options.weights is None else counts
    step = (options.step or 0) if dataset is None else choice.shown_step(dataset, options)
    return _Histogram(names, counts, edges if len(names) > 1 else [edges]), step


def _fill_value(options: Namespace, dataset: Dataset | None) -> Any:
    return float(options.fill_value) if dataset is None else choice.fill_value(options, dataset)


def _per_axis(option: str, values: list[Any], count: int) -> list[Any]:
    if len(values) not in (1, count):
        raise ValueError(f"{option} has {len(values)} values, for a {count}-D histogram")
    return values * (count // len(values))


def _species(file: File, name: str) -> ParticleSpecies:
    found = {
        member.path: member.item
        for _, member in walk(member_at(file, "/"))
        if isinstance(member.item, Group) and "position" in member.item
    }
    named = [path for path in found if path.endswith(f"/{name.strip('/')}")]
    if len(named) != 1:
        choices = f": name one of {listed(named or list(found), 8)}" if found else ""
        problem = "several species" if named else "no species"
        raise ValueError(f"{file.filename} has {problem} {name!r}{choices}")
    return ParticleSpecies(found[named[0]])


def _datasets(file: File, options: Namespace) -> tuple[Columns, str, Dataset, Any]:
    """The table of all that is named, and X with its name and its index."""
    others = [options.second, options.weights, *(name for name, _ in options.where)]
    others = [name for name in others if name is not None]
    item, index = choice.chosen_item(file, options)
    member = choice.only_dataset(item)
    if index is not None and others:
        raise ValueError("a selection cannot go with Y, --weights or --where")
    first = options.dataset or member.path
    found = {first: member.item} | {name: _near(file, member.path, name) for name in others}
    components = {name: Record_Component(item) for name, item in found.items()}
    return plain_table(file, components, si=False), first, member.item, index


def _near(file: File, path: str, name: str) -> Any:
    """What has this name at the root, or else in the nearest group above `path`."""
    folder = "/"
    while posixpath.join(folder, name) not in file and path != "/":
        folder = path = posixpath.dirname(path)
    member = member_at(file, posixpath.join(folder, name))
    return (
        member.item if Record_Component(member.item).constant else choice.only_dataset(member).item
    )


def _table(found: _Histogram) -> tuple[list[str], Iterator[list[Any]]]:
    prefixes = [""] if len(found.edges) == 1 else ["x_", "y_"]
    header = [f"{prefix}{end}" for prefix in prefixes for end in ("low", "high")]
    bins = itertools.product(*(itertools.pairwise(edges.tolist()) for edges in found.edges))
    counts = zip(bins, found.counts.ravel().tolist(), strict=True)
    return [*header, "count"], ([*itertools.chain(*ends), count] for ends, count in counts)


def _save(found: _Histogram, suffix: str, path: str) -> None:
    if suffix in (".npy", ".npz"):
        names = ["edges"] if len(found.edges) == 1 else ["x_edges", "y_edges"]
        edges: dict[str, Any] = dict(zip(names, found.edges, strict=True))
        with open(path, "wb") as binary:
            if suffix == ".npy":
                np.save(binary, found.counts)
            else:
                np.savez(binary, counts=found.counts, **edges)
        return
    header, rows = _table(found)
    with open(path, "w", newline="") as text:
        if suffix == ".csv":
            csv.writer(text, lineterminator="\n").writerows([header, *rows])
        else:
            text.writelines(f"{line}\n" for line in table_lines(header, rows))
