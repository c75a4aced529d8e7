"""``hyperslab stats``."""

from __future__ import annotations

import itertools
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from hyperslab._base.index_text import basic_axes
from hyperslab._base.netcdf import is_netcdf_dimension
from hyperslab._cli import choice, steps
from hyperslab._cli.job import Job
from hyperslab._cli.output import say, say_json, table_lines
from hyperslab._cli.values import MEASURES
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.fill_values import FillValues, WithoutFillValues
from hyperslab._objects.group import Group
from hyperslab._objects.records import Clock
from hyperslab._objects.tree import Member
from hyperslab._ranks import together


def run(options: Namespace) -> int:
    job = Job()
    measures = list(dict.fromkeys(options.only or MEASURES))
    with steps.open_file(options.file, options, job.comm) as file:
        with together(job.comm):
            top, index = choice.chosen_item(steps.root_of(file, options), options)
            is_single = isinstance(top.item, Dataset) or index is not None or options.axis
            top = choice.only_dataset(top) if is_single else top
        rows, clocks = [], []
        for root in steps.roots_of(file, options):
            with together(job.comm):
                members = _members(root, top.path, bool(is_single))
                clocks += [Clock.of(member.item) for member in members]
            rows += [_measure(member, index or ..., measures, options) for member in members]
            steps.remark_if_first((member.item for member in members), options)
        if is_single and not rows:
            raise KeyError(f"{top.item._label} is in none of the chosen steps")
        when = ["step"] * (len(file.steps) > 1)
        if steps.is_range(options) or file._store.is_series:
            when = steps.clock_columns(clocks)
    if job.rank != 0:
        return 0
    for row, clock in zip(rows, clocks, strict=True):
        row |= {name: getattr(clock, name) for name in ["step", *when]}
    places = {path: i for i, path in enumerate(dict.fromkeys(row["dataset"] for row in rows))}
    rows.sort(key=lambda row: places[row["dataset"]])
    if options.json:
        # One dataset's numbers are also at the top, where a script looks first.
        single = rows[0] if len(rows) == 1 else {}
        say_json({"path": options.file, **single, "datasets": rows})
        return 0
    if options.axis:
        lines = _lines_by_index(rows, when if steps.is_range(options) else [], measures)
    else:
        header = ["dataset", *when, *measures, "missing"]
        lines = table_lines(header, ([row[name] for name in header] for row in rows))
    for line in lines:
        say(line)
    return 0


def _members(root: Group, path: str, is_single: bool) -> list[Member]:
    """Those of one step, which may lack them."""
    member = Member(path, path, root.get(path))
    if is_single:
        return [member] if isinstance(member.item, Dataset) else []
    return [] if member.item is None else _numeric(member)


def _numeric(group: Member) -> list[Member]:
    def has_numbers(dataset: Dataset) -> bool:
        has_cells = dataset.shape is not None or bool(dataset.blocks)
        return has_cells and dataset.dtype.kind in "biuf" and not is_netcdf_dimension(dataset.attrs)

    return [member for member in choice.datasets_in(group) if has_numbers(member.item)]


def _measure(
    member: Member, index: Any, measures: Sequence[str], options: Namespace
) -> dict[str, Any]:
    dataset = member.item
    on_gap = choice.gap_policy(options, "mask")
    with together(dataset.file.comm):
        coverage = None if dataset.shape is None else dataset.coverage(index)
        if coverage is not None and not coverage.complete and on_gap == "raise":
            raise choice.gap_error(coverage, "--on-gap mask or --fill-value VALUE")
        choices = {"on_gap": on_gap, "on_overlap": options.on_overlap}
        choices["fill_value"] = choice.fill_value(options, dataset)
        fills = FillValues.of(dataset)
    missing = 0 if coverage is None else coverage.missing_cells
    # The core itself leaves NaNs out, and counts them.
    if fills is not None and (options.axis or not fills.is_nan):
        dataset = WithoutFillValues(dataset, fills)
    stats = dataset.stats(index, **choices) if fills is not None or not options.axis else None
    if fills is not None and stats is not None:
        stats = replace(stats, nans=0) if fills.is_nan else stats
        selected = dataset._joined().size if coverage is None else coverage.selected_cells
        unfilled = missing if choices["fill_value"] is None or on_gap == "mask" else 0
        if (filled := selected - stats.count - stats.nans - unfilled) > 0:
            missing += filled
            choice.remark_on_fills(dataset, fills, options)
    if options.axis:
        found = _along_axes(dataset, index, options.axis, measures, choices)
    else:
        found = {name: getattr(stats, name) for name in measures}
    return {"dataset": member.path, **found, "missing": missing}


def _along_axes(
    dataset: Dataset, index: Any, axis: list[int], measures: Sequence[str], choices: dict[str, Any]
) -> dict[str, Any]:
    """Nested lists, with None where nothing was written, and the coordinates of their axes."""

    @cache
    def reduced(op: str, skipna: bool) -> Any:
        return np.asanyarray(dataset.reduce(op, axis, sel=index, skipna=skipna, **choices))

    def measure(name: str) -> Any:
        if name == "nans":
            return np.asarray(reduced("count", dataset.dtype.kind != "f") - reduced("count", True))
        return reduced(name, True)

    found = {name: measure(name) for name in measures}
    shape = found[measures[0]].shape
    ndim = len(shape) + len(axis)
    kept = [place for place in range(ndim) if place not in [a % ndim for a in axis]]
    labels = {place: range(count) for place, count in zip(kept, shape, strict=True)}
    axes = dataset.shape and basic_axes(() if index is ... else index, dataset.shape)
    runs = [(place, run) for place, run in enumerate(axes or ()) if isinstance(run, range)]
    if len(runs) == ndim:
        labels = dict(runs[place] for place in kept)
    return {
        "axis": axis,
        "index": {f"axis{place}": list(run) for place, run in labels.items()},
        **{name: values.tolist() for name, values in found.items()},
    }


def _lines_by_index(
    steps: list[dict[str, Any]], when: Sequence[str], measures: Sequence[str]
) -> Iterator[str]:
    def rows(found: dict[str, Any]) -> Iterator[list[Any]]:
        columns = [np.array(found[name], object).ravel() for name in measures]
        places = itertools.product(*found["index"].values())
        for place, *values in zip(places, *columns, strict=True):
            yield [*(found[name] for name in when), *place, *values]

    header = [*when, *steps[0]["index"], *measures]
    return table_lines(header, itertools.chain(*map(rows, steps)))
