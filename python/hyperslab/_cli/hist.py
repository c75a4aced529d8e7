"""``hyperslab hist``."""

from __future__ import annotations

import csv
import itertools
import os
import posixpath
from argparse import Namespace
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hyperslab._analysis.columns import Columns
from hyperslab._base.errors import CoverageError
from hyperslab._base.text import listed
from hyperslab._cli import choice, steps
from hyperslab._cli.job import Job
from hyperslab._cli.output import remark, say, say_json, table_lines
from hyperslab._cli.pictures import Picture
from hyperslab._cli.staging import staged
from hyperslab._display.histogram import in_units, plot_histogram
from hyperslab._display.physical import when
from hyperslab._display.style import set_title
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.fill_values import FillValues, WithoutFillValues
from hyperslab._objects.group import Group
from hyperslab._objects.records import is_constant, is_species
from hyperslab._objects.tree import Member, member_at, walk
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
    #: Or a list of them, for a range.
    step: Any
    #: For a picture: the edges in their units, with their labels, and the time.
    drawn: tuple[list[Any], list[str]]
    when: list[str]


class _AbsentError(KeyError):
    """A step lacks what is to be counted."""


def run(options: Namespace) -> int:
    job = Job()
    suffix = os.path.splitext(options.output or "")[1].lower()
    with together(job.comm):
        picture = None if suffix in _TABLES or job.rank else Picture(options)
    with steps.open_file(options.file, options, job.comm) as file:
        try:
            found = (_count_all if steps.is_range(options) else _count_one)(file, options)
        except CoverageError as error:
            raise choice.gap_error(error, "--on-gap mask or --fill-value VALUE") from None
        has_steps = len(file.steps) > 1

    def deliver() -> None:
        if picture is not None:
            total = "count" if options.weights is None else f"sum of {options.weights}"
            edges, labels = found.drawn
            plot_histogram(picture.ax, found.counts, edges, [*labels, total], picture.style)
            set_title(picture.ax, ", ".join(found.when))
            picture.save(file, found.step if has_steps and not steps.is_range(options) else None)
        elif options.output not in (None, "-"):
            with staged(options, file, replace=options.force) as path:
                _save(found, suffix, path)
        elif not options.json:
            for line in table_lines(*_table(found)):
                say(line)
        if options.json:
            fields = {name: getattr(found, name) for name in ("step", "names", "counts", "edges")}
            flat = {} if found.counts.ndim > 1 else {"edges": found.edges[0]}
            say_json({"path": options.file} | fields | flat)
        elif suffix == ".npy" and not options.range:
            spans = ",".join(f"{edges[0]}:{edges[-1]}" for edges in found.edges)
            remark(f"the range is {spans}; .npz would hold the edges too")

    on_root(job.comm, deliver)
    return 0


def _count_one(file: File, options: Namespace) -> _Histogram:
    return _count(steps.root_of(file, options), options, options.range)


def _count_all(file: File, options: Namespace) -> _Histogram:
    """The sum over a range of steps. Without ``--range``, a first pass finds one for all."""

    def count(ranges: Any) -> list[_Histogram]:
        found, failure = [], None
        for root in steps.roots_of(file, options):
            try:
                found.append(_count(root, options, ranges))
            except _AbsentError as error:
                failure = error
        if not found:
            raise failure or ValueError(f"{file.filename}: none of the chosen steps can be read")
        return found

    each = count(options.range)
    if not options.range:
        edges = zip(
            *[one.edges for one in each if one.counts.any()] or [each[0].edges], strict=True
        )
        each = count([(min(e[0] for e in axis), max(e[-1] for e in axis)) for axis in edges])
    total = np.sum([one.counts for one in each], axis=0)
    return each[0]._replace(counts=total, step=[one.step for one in each], when=[])


def _count(root: Group, options: Namespace, ranges: Any) -> _Histogram:
    file, species = root.file, None
    with together(file.comm):
        index, dataset = None, None
        if options.species is not None:
            member = _species(root, options.species)
            datasets = [found.item for found in choice.datasets_in(member)]
            steps.remark_if_first(datasets, options)
            species = steps.in_one_step(member, datasets)
            table, first = ParticleSpecies(species).columns(), options.dataset
            if first is None:
                raise ValueError(f"name a column: one of {', '.join(table.names)}")
        else:
            table, first, dataset, index = _datasets(root, options)
            steps.remark_if_first([dataset], options)
        names = [first, *([] if options.second is None else [options.second])]
        bins = _per_axis("--bins", options.bins or [10], len(names))
        ranges = _per_axis("--range", ranges or [None], len(names))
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
    edges = edges if len(names) > 1 else [edges]
    shown = species if dataset is None else dataset
    assert shown is not None
    drawn = (edges, names) if species is None else in_units(species, names, edges)
    return _Histogram(names, counts, edges, shown._shown_step() or 0, drawn, when(shown))


def _fill_value(options: Namespace, dataset: Dataset | None) -> Any:
    return float(options.fill_value) if dataset is None else choice.fill_value(options, dataset)


def _per_axis(option: str, values: list[Any], count: int) -> list[Any]:
    if len(values) not in (1, count):
        raise ValueError(f"{option} has {len(values)} values, for a {count}-D histogram")
    return values * (count // len(values))


def _species(root: Group, name: str) -> Member:
    found = {member.path: member for _, member in walk(root) if is_species(member.item)}
    named = [path for path in found if path.endswith(f"/{name.strip('/')}")]
    if len(named) != 1:
        choices = f": name one of {listed(named or list(found), 8)}" if found else ""
        problem = "several species" if named else "no species"
        kind = ValueError if named else _AbsentError
        raise kind(f"{root.file.filename} has {problem} {name!r}{choices}")
    return found[named[0]]


def _datasets(root: Group, options: Namespace) -> tuple[Columns, str, Dataset, Any]:
    """The table of all that is named, and X with its name and its index."""
    others = [options.second, options.weights, *(name for name, _ in options.where)]
    others = [name for name in others if name is not None]
    try:
        item, index = choice.chosen_item(root, options)
    except KeyError as error:
        raise _AbsentError(*error.args) from None
    if steps.is_range(options) and is_constant(item.item):  # openPMD's array without cells
        raise _AbsentError(f"{item.item._label} is a constant")
    member = choice.only_dataset(item)
    if index is not None and others:
        raise ValueError("a selection cannot go with Y, --weights or --where")
    first = options.dataset or member.path
    found = {first: member.item} | {name: _near(root, member.path, name) for name in others}
    components = {name: Record_Component(item) for name, item in found.items()}
    table, dataset = plain_table(root.file, components, si=False), member.item
    for name, item in found.items():
        if isinstance(item, Dataset) and (fills := FillValues.of(item)):
            choice.remark_on_fills(item, fills, options)
            table = table.where(partial(_holds_data, name, fills))
            dataset = WithoutFillValues(item, fills) if name == first else dataset
    return table, first, dataset, index


def _holds_data(name: str, fills: FillValues, columns: Mapping[str, Any]) -> Any:
    return ~fills.marks(columns[name])


def _near(root: Group, path: str, name: str) -> Any:
    """What has this name at the root, or else in the nearest group above `path`."""
    folder = "/"
    while posixpath.join(folder, name) not in root and path != "/":
        folder = path = posixpath.dirname(path)
    member = member_at(root, posixpath.join(folder, name))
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
