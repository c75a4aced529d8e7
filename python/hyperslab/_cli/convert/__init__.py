"""``hyperslab convert``."""

from __future__ import annotations

import contextlib
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from hyperslab._base.text import listed
from hyperslab._cli import choice, steps
from hyperslab._cli.convert.output import Conversion, compression_options
from hyperslab._cli.convert.series import SeriesSource, as_series, output_encoding
from hyperslab._cli.convert.source import Source, StepSource
from hyperslab._cli.job import Job
from hyperslab._cli.output import remark
from hyperslab._cli.staging import check_free, staged
from hyperslab._engine.format import Format
from hyperslab._formats.registry import format_named, name_by_suffix
from hyperslab._objects.copying.entries import Entry
from hyperslab._objects.copying.gaps import GapRule
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._ranks import on_root, together
from hyperslab._series.patterns import NUMBER


def run(options: Namespace) -> int:
    (name, format), job = _output_format(options), Job()
    rule, compression = _gap_rule(options, format), compression_options(options.compression, format)
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(steps.open_file(options.file, options, job.comm, whole=True))
        source = _open_source(file, options, name, format, stack)
        outputs = _outputs(options.output, source)
        on_root(job.comm, lambda: check_free(outputs, options, file, replace=options.force))
        with together(job.comm):
            survey = _Survey(source, rule, options)
        if file.writer_active:
            remark(f"warning: {file.filename} was not closed; only its finished steps are copied")
        progress = job.progress(options.output, survey.size_bytes, forced=options.progress)
        conversion = Conversion(
            source, name, rule, compression, options, job.comm, stack.enter_context(progress)
        )
        is_folder = format.index_name is not None
        for output, candidates in outputs.items():
            if not (own_steps := [step for step in candidates if survey.copies(step)]):
                continue
            own = Namespace(**vars(options) | {"output": output})
            with staged(
                own, file, replace=options.force, comm=job.comm, is_folder=is_folder
            ) as path:
                conversion.write(path, own_steps, survey.arrays_of(own_steps))
    for finding in conversion.findings:
        remark(f"warning: left out: {finding}")
    count = sum(map(survey.copies, range(len(source.numbers))))
    if count > len(outputs) and (source.in_groups or format.holds_one_array):
        layout = (
            f"the groups step0 to step{count - 1}" if source.in_groups else "along the first axis"
        )
        remark(f"the {count} steps are {layout}; --step picks one")
    return 0


def _open_source(
    file: File, options: Namespace, name: str, format: Format, stack: contextlib.ExitStack
) -> Source:
    is_split = bool(NUMBER.search(options.output))
    with together(file.comm):
        encoding = output_encoding(file, options, name, format, is_split=is_split)
    series = encoding and as_series(file)
    with together(file.comm):
        if not encoding or not isinstance(series, File):
            return StepSource(file, options, format, is_split=is_split)
        stack.enter_context(series)
        return SeriesSource(file, series, options, format, encoding, is_split=is_split)


def _outputs(name: str, source: Source) -> dict[str, Sequence[int]]:
    """By name, the steps that go into each."""
    numbers = source.numbers
    if not NUMBER.search(name):
        return {name: range(len(numbers))}

    def numbered(number: int) -> str:
        return NUMBER.sub(lambda code: str(number).zfill(int(code[1] or 0)), name)

    return {numbered(numbers[step]): [step] for step in range(len(numbers))}


def _output_format(options: Namespace) -> tuple[str, Format]:
    name = options.format or name_by_suffix(options.output)
    format = format_named(name) if name else None
    if format is None or not (format.open_sink or name in format.written_as):
        raise ValueError(
            f"{options.output} must end in .bp, .bp5, .bp4, .h5, .npy or .npz, or needs --format"
        )
    if options.on_gap == "keep" and format.gap_unit != "cell":
        raise ValueError("only BP can record every gap, so --on-gap keep needs BP output")
    if format.open_sink and options.compression not in (None, "none", *format.compressions):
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
        self.size_bytes = 0
        #: For a format that holds one array: by path and step, the dataset.
        self._arrays: dict[str, dict[int, Dataset]] = defaultdict(dict)
        self._add(-1, source.root_entries())
        self._held = [self._add(step, source.entries(step)) for step in range(len(source.numbers))]
        if source.unmatched:
            raise KeyError(f"{options.file} has nothing that matches {min(source.unmatched)!r}")
        if rule.format.holds_one_array:
            self._check_one_array(options.file, not NUMBER.search(options.output))

    def copies(self, step: int) -> bool:
        return bool(self._held[step]) or not self._rule.format.holds_one_array

    def arrays_of(self, steps: Iterable[int]) -> list[Dataset]:
        return [array[step] for array in self._arrays.values() for step in steps]

    def _add(self, step: int, entries: list[Entry]) -> int:
        """Returns the number of datasets."""
        datasets = [(entry.path, entry.dataset) for entry in entries if entry.dataset is not None]
        for path, dataset in datasets:
            self._rule.judge(dataset)
            self.size_bytes += dataset.nbytes
            if self._rule.format.holds_one_array and (
                len(self._arrays) < 2 or path not in self._arrays
            ):
                self._arrays[path][step] = dataset
        return len(datasets)

    def _check_one_array(self, name: str, is_stacked: bool) -> None:
        if len(self._arrays) != 1:
            raise ValueError(
                f".npy holds one array, and {name} has {len(self._arrays)}: pick one with "
                f"--dataset, or write .npz ({listed(list(self._arrays), 5)})"
            )
        ((path, by_step),) = self._arrays.items()
        steps = list(by_step.values())
        if steps[0].shape is None:
            raise ValueError(f"{choice.label(steps[0])} has no shape, which .npy needs")
        if is_stacked and len({(dataset.shape, dataset.dtype) for dataset in steps}) > 1:
            raise ValueError(f"{name}: {path} changes its shape or type: pick one step with --step")
