"""``hyperslab stats``."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from hyperslab._base.text import printable
from hyperslab._cli import choice
from hyperslab._cli.job import Job
from hyperslab._cli.output import say, say_json
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.tree import Member
from hyperslab._ranks import together

_MEASURES = "count", "nans", "min", "max", "sum", "mean", "std"


def run(options: Namespace) -> int:
    job = Job()
    with File(options.file, step=options.step, comm=job.comm) as file:
        with together(job.comm):
            item, index = choice.chosen_item(file, options)
            is_single = isinstance(item.item, Dataset) or index is not None
            members = [choice.only_dataset(item)] if is_single else _numeric(item)
        rows = [_measure(member, index or ..., options) for member in members]
        has_steps = len(file.steps) > 1
    if job.rank == 0 and options.json:
        # One dataset's numbers are also at the top, where a script looks first.
        single = rows[0] if len(rows) == 1 else {}
        say_json({"path": options.file, **single, "datasets": rows})
    elif job.rank == 0:
        _print(rows, ["dataset", *["step"] * has_steps, *_MEASURES, "missing"])
    return 0


def _numeric(group: Member) -> list[Member]:
    def has_numbers(dataset: Dataset) -> bool:
        return dataset.dtype.kind in "biuf" and (dataset.shape is not None or bool(dataset.blocks))

    return [member for member in choice.datasets_in(group) if has_numbers(member.item)]


def _measure(member: Member, index: Any, options: Namespace) -> dict[str, Any]:
    dataset = member.item
    on_gap = choice.gap_policy(options, "mask")
    with together(dataset.file.comm):
        coverage = None if dataset.shape is None else dataset.coverage(index)
        if coverage is not None and not coverage.complete and on_gap == "raise":
            raise choice.gap_error(coverage, "--on-gap mask or --fill-value VALUE")
        fill_value = choice.fill_value(options, dataset)
    stats = dataset.stats(
        index, on_gap=on_gap, on_overlap=options.on_overlap, fill_value=fill_value
    )
    return {
        "dataset": member.path,
        "step": choice.shown_step(dataset, options),
        **{name: getattr(stats, name) for name in _MEASURES},
        "missing": 0 if coverage is None else coverage.missing_cells,
    }


def _print(rows: list[dict[str, Any]], columns: list[str]) -> None:
    def word(value: Any) -> str:
        return f"{value:.8g}" if isinstance(value, float) else printable(str(value))

    lines = [columns, *([word(row[name]) for name in columns] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for name, *numbers in lines:
        say("  ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])]))
