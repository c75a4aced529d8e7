"""``hyperslab convert``."""

from __future__ import annotations

import contextlib
import os
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator

from hyperslab._cli import choice
from hyperslab._cli.convert.copier import Copier, gap_policy
from hyperslab._cli.convert.sinks import NpySink, NpzSink, Sink, TreeSink
from hyperslab._cli.convert.source import STEP_GROUPS, Entry, Source
from hyperslab._cli.job import Job
from hyperslab._cli.output import remark
from hyperslab._cli.staging import staged
from hyperslab._dataset import Dataset
from hyperslab._errors import CorruptFileError
from hyperslab._file import File
from hyperslab._formats.detect import SUFFIXES
from hyperslab._ranks import together
from hyperslab._text import counted, listed


def run(options: Namespace) -> int:
    format, job = _output_format(options), Job()
    with (
        File(options.file, comm=job.comm) as file,
        staged(options.output, source=options.file, replace=options.force, comm=job.comm) as path,
    ):
        with together(job.comm):
            source = Source(file, options, format)
            size_bytes, steps = _survey(source, format, options)
        if file.writer_active:
            remark(f"warning: {file.filename} was not closed; only its finished steps are copied")
        with (
            contextlib.closing(_open_sink(path, format, len(steps), options, job)) as sink,
            job.progress(options.output, size_bytes, forced=options.progress) as advance,
        ):
            copier = Copier(sink, format, options, job, advance)
            in_groups = len(steps) > 1 and format in ("hdf5", "npz")
            if in_groups:
                copier.copy_step([Entry("", None, {STEP_GROUPS: 1})], "")
            for step in steps:
                with together(job.comm):
                    entries = source.entries(source.steps[step])
                copier.copy_step(entries, f"step{step}" if in_groups else "")
    _report(job.from_all(copier.left_out))
    if len(steps) > 1 and not format.startswith("bp"):
        layout = f"the groups step0 to step{steps[-1]}" if in_groups else "along the first axis"
        remark(f"the {len(steps)} steps are {layout}; --step picks one")
    return 0


def _output_format(options: Namespace) -> str:
    suffix = os.path.splitext(options.output.rstrip("/"))[1].lower()
    format: str | None = options.format or SUFFIXES.get(suffix)
    if format in (None, "bp3"):
        raise ValueError(
            f"{options.output} must end in .bp, .bp5, .bp4, .h5, .npy or .npz, or needs --format"
        )
    assert format is not None
    if options.on_gap == "keep" and not format.startswith("bp"):
        raise ValueError("only BP can record every gap, so --on-gap keep needs BP output")
    if options.compression and format == "npy":
        raise ValueError(".npy cannot be compressed, but .npz can")
    if options.compression not in (None, "gzip", "deflate") and format == "npz":
        raise ValueError("the only compression of .npz is gzip")
    return format


def _survey(source: Source, format: str, options: Namespace) -> tuple[int, list[int]]:
    """Refuse what the metadata shows to be wrong. Gives the size, and the steps to copy."""
    size_bytes, steps = 0, []
    kinds: dict[str, set[object]] = defaultdict(set)
    unmatched = set(options.dataset)
    for step, root in enumerate(source.steps):
        entries = source.entries(root)
        unmatched -= {n for n in unmatched if any(choice.is_named(e.path, [n]) for e in entries)}
        for path, dataset in _datasets(entries):
            _judge(dataset, format, options)
            size_bytes += dataset.nbytes
            kinds[path].add((dataset.shape, dataset.dtype))
        if format != "npy" or any(_datasets(entries)):
            steps.append(step)
    if unmatched:
        raise KeyError(f"{options.file} has nothing that matches {min(unmatched)!r}")
    if format == "npy" and len(kinds) != 1:
        raise ValueError(
            f".npy holds one array, and {options.file} has {len(kinds)}: pick one with --dataset, "
            f"or write .npz ({listed(list(kinds), 5)})"
        )
    if format == "npy" and len(kinds[name := min(kinds)]) > 1:
        raise ValueError(f"{options.file}: {name} changes its shape: pick one step with --step")
    return size_bytes, steps


def _datasets(entries: list[Entry]) -> Iterator[tuple[str, Dataset]]:
    return ((entry.path, entry.dataset) for entry in entries if entry.dataset is not None)


def _judge(dataset: Dataset, format: str, options: Namespace) -> None:
    if lost := dataset.blocks.lost():
        source = min(lost)
        cause = f"{source} is missing or truncated" if os.path.isabs(source) else source
        raise CorruptFileError(f"{choice.label(dataset)} cannot be read: {cause}")
    if dataset.shape is None:
        if format == "npy":
            raise ValueError(f"{choice.label(dataset)} has no shape, which .npy needs")
        return
    coverage, policy = dataset.coverage(), gap_policy(dataset, options)
    if not coverage.complete and policy == "raise":
        keep = " or --on-gap keep" if format.startswith("bp") else ""
        raise choice.gap_error(coverage, f"--fill-value VALUE{keep}")
    if (not coverage.complete and policy == "warn") or coverage.outside_cells:
        remark(f"warning: {choice.headline(coverage)}")


def _open_sink(path: str, format: str, steps: int, options: Namespace, job: Job) -> Sink:
    if format == "npy":
        return NpySink(path, steps, job)
    if format == "npz":
        return NpzSink(path, options.compression, job)
    return TreeSink(path, format, options.compression, job)


def _report(left_out: list[dict[str, list[str]]]) -> None:
    merged: dict[str, dict[str, None]] = defaultdict(dict)
    for of_rank in left_out:
        for reason, names in of_rank.items():
            merged[reason] |= dict.fromkeys(names)
    for reason, labels in merged.items():
        count = counted(len(labels), "attribute")
        remark(f"warning: {count} left out ({listed(list(labels), 3)}): {reason}")
