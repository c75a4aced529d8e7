"""``hyperslab convert``."""

from __future__ import annotations

import contextlib
from argparse import Namespace
from collections import defaultdict
from functools import partial

from hyperslab._base.text import counted, listed
from hyperslab._cli import choice, steps
from hyperslab._cli.convert.source import Source
from hyperslab._cli.job import Job
from hyperslab._cli.output import remark
from hyperslab._cli.staging import staged
from hyperslab._engine.format import Format
from hyperslab._formats.registry import format_named, name_by_suffix
from hyperslab._objects.copying.copier import Copier
from hyperslab._objects.copying.entries import Entry
from hyperslab._objects.copying.gaps import GapRule
from hyperslab._objects.copying.tree_sink import TreeSink
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._ranks import together
from hyperslab._writing.sink import Sink, SinkRequest


def run(options: Namespace) -> int:
    (name, format), job = _output_format(options), Job()
    rule, is_folder = _gap_rule(options, format), format.index_name is not None
    with (
        steps.open_file(options.file, options, job.comm, whole=True) as file,
        staged(options, file, replace=options.force, comm=job.comm, is_folder=is_folder) as path,
    ):
        with together(job.comm):
            source = Source(file, options, format)
            survey = _Survey(source, rule, options)
        if file.writer_active:
            remark(f"warning: {file.filename} was not closed; only its finished steps are copied")
        with (
            contextlib.closing(_open_sink(path, name, survey, rule, options, job)) as sink,
            job.progress(options.output, survey.size_bytes, forced=options.progress) as advance,
        ):
            copier = Copier(
                sink,
                rule,
                strict=False,
                comm=job.comm,
                on_overlap=options.on_overlap,
                advance=advance,
            )
            copier.copy(survey.root_entries, "")
            for step in survey.steps:
                with together(job.comm):
                    entries = source.entries(step)
                copier.copy(entries, f"step{step}" if source.in_groups else "")
                sink.end_step()
    _report(job.from_all(copier.left_out))
    if len(survey.steps) > 1 and not format.has_steps:
        groups = f"the groups step0 to step{survey.steps[-1]}"
        layout = groups if source.in_groups else "along the first axis"
        remark(f"the {len(survey.steps)} steps are {layout}; --step picks one")
    return 0


def _output_format(options: Namespace) -> tuple[str, Format]:
    name = options.format or name_by_suffix(options.output)
    format = format_named(name) if name else None
    if format is None or not (format.open_sink or name in format.written_as):
        raise ValueError(
            f"{options.output} must end in .bp, .bp5, .bp4, .h5, .npy or .npz, or needs --format"
        )
    if options.on_gap == "keep" and format.gap_unit != "cell":
        raise ValueError("only BP can record every gap, so --on-gap keep needs BP output")
    if format.open_sink and options.compression not in (None, *format.compressions):
        if not format.compressions:
            raise ValueError(f".{name} cannot be compressed, but .npz can")
        raise ValueError(f"the only compression of .{name} is {format.compressions[0]}")
    return str(name), format


def _gap_rule(options: Namespace, format: Format) -> GapRule:
    keep = " or --on-gap keep" if format.gap_unit == "cell" else ""
    return GapRule(
        format,
        choice.gap_policy(options, None),
        None if options.fill_value is None else partial(choice.fill_value, options),
        advice=choice.gap_advice(f"--fill-value VALUE{keep}"),
    )


class _Survey:
    """Refuses what the metadata shows to be wrong, before anything is written."""

    def __init__(self, source: Source, rule: GapRule, options: Namespace) -> None:
        self._rule = rule
        self._unmatched = set(options.dataset)
        self.size_bytes = 0
        #: For a format that holds one array: by path, a dataset in each of its steps.
        self.arrays: dict[str, list[Dataset]] = defaultdict(list)
        self.root_entries = source.root_entries() if source.in_groups else []
        self._add(self.root_entries)
        held = [self._add(source.entries(step)) for step in range(source.step_count)]
        #: Those to copy.
        self.steps = [
            step for step, count in enumerate(held) if count or not rule.format.holds_one_array
        ]
        if self._unmatched:
            raise KeyError(f"{options.file} has nothing that matches {min(self._unmatched)!r}")
        if rule.format.holds_one_array:
            self._check_one_array(options.file)

    def _add(self, entries: list[Entry]) -> int:
        """Returns the number of datasets."""
        paths = [entry.path for entry in entries]
        self._unmatched -= {
            n for n in self._unmatched if any(choice.is_named(p, [n]) for p in paths)
        }
        datasets = [(entry.path, entry.dataset) for entry in entries if entry.dataset is not None]
        for path, dataset in datasets:
            self._rule.judge(dataset)
            self.size_bytes += dataset.nbytes
            if self._rule.format.holds_one_array and (
                len(self.arrays) < 2 or path not in self.arrays
            ):
                self.arrays[path].append(dataset)
        return len(datasets)

    def _check_one_array(self, name: str) -> None:
        if len(self.arrays) != 1:
            raise ValueError(
                f".npy holds one array, and {name} has {len(self.arrays)}: pick one with "
                f"--dataset, or write .npz ({listed(list(self.arrays), 5)})"
            )
        ((path, steps),) = self.arrays.items()
        if steps[0].shape is None:
            raise ValueError(f"{choice.label(steps[0])} has no shape, which .npy needs")
        if len({(dataset.shape, dataset.dtype) for dataset in steps}) > 1:
            raise ValueError(f"{name}: {path} changes its shape or type: pick one step with --step")


def _open_sink(
    path: str, name: str, survey: _Survey, rule: GapRule, options: Namespace, job: Job
) -> Sink:
    if rule.format.open_sink is not None:
        steps = next(iter(survey.arrays.values()), [])
        return rule.format.open_sink(
            SinkRequest(path, job.comm, options.compression, rule.fill_value, steps)
        )
    file = File(path, "x", format=name, comm=job.comm, on_gap="fill", **rule.format.copy_options)
    return TreeSink(file, job.comm, options.compression, spills=True)


def _report(left_out: list[dict[str, list[str]]]) -> None:
    merged: dict[str, dict[str, None]] = defaultdict(dict)
    for of_rank in left_out:
        for reason, names in of_rank.items():
            merged[reason] |= dict.fromkeys(names)
    for reason, labels in merged.items():
        count = counted(len(labels), "attribute")
        remark(f"warning: {count} left out ({listed(list(labels), 3)}): {reason}")
