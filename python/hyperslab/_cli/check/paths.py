"""From globs and series to the files to check."""

from __future__ import annotations

import contextlib
import os
from argparse import Namespace
from collections.abc import Iterator

from hyperslab._cli import steps
from hyperslab._formats.registry import is_dataset_folder
from hyperslab._objects.file import WithUnfinished
from hyperslab._series.files import FAILURES
from hyperslab._series.globs import files_matching, has_glob, without_subfiles
from hyperslab._series.many_files import ManyFiles
from hyperslab._series.patterns import is_pattern


def expand(options: Namespace) -> dict[str, Namespace]:
    """Each file with its options. What matches nothing stays, to be reported as missing."""
    found: dict[str, Namespace] = {}
    is_picked = options.step is not None or options.iteration is not None
    for pattern in options.paths:
        picks_files = is_picked and is_pattern(pattern) and not has_glob(pattern)
        for path in [pattern] if picks_files else files_matching(pattern) or [pattern]:
            found.update(_files_of(path, options))
    return without_subfiles(found)


def whole_file(options: Namespace) -> Namespace:
    """For a file that is one step of a series."""
    return Namespace(**vars(options) | {"step": None, "iteration": None, "series": False})


def _files_of(path: str, options: Namespace) -> Iterator[tuple[str, Namespace]]:
    """Steps are the files of a series, unless those have steps of their own."""
    is_folder = os.path.isdir(path) and not is_dataset_folder(path)
    series = None
    if is_folder or is_pattern(path) or path.lower().endswith(".pmd"):
        with contextlib.suppress(*FAILURES), WithUnfinished(path) as file:
            series, path = file._store, file.filename
    if not isinstance(series, ManyFiles):
        yield path, options
        return
    names = [place.source.name for place in series.places]
    if options.iteration is None and _has_steps(names[0]):
        yield from ((name, options) for name in names)
        return
    for step in steps.pick(path, series.numbers, options) or range(len(names)):
        yield names[step], whole_file(options)


def _has_steps(path: str) -> bool:
    with contextlib.suppress(*FAILURES), WithUnfinished(path) as file:
        return len(file.steps) > 1
    return False
