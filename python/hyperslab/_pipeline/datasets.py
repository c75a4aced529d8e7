"""From the arguments of `fn.readers.dataset` to the core's numbering of its samples."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import UnsupportedError
from hyperslab._base.text import counted, decoded
from hyperslab._core import pipeline as core
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group import Group
from hyperslab._pipeline.arguments import AxisNumbers, at_most_one, one_of, whole_numbers
from hyperslab._pipeline.identity import identify
from hyperslab._pipeline.runs import Run, open_groups, runs_in
from hyperslab._pipeline.stream import Contents
from hyperslab._pipeline.times import Stretch, Times

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab import Box

    Part = tuple[_core.Table, np.dtype[Any], _core.ReadOptions, Any]


class _Patches(NamedTuple):
    axes: list[int]
    shape: list[int]
    stride: list[int]
    reach_edges: bool = False
    rows: bool = False


@dataclass(frozen=True)
class Division:
    """The arguments that say which part of one time a sample is."""

    sample: str | None
    patch_shape: AxisNumbers | None
    patch_axes: AxisNumbers | None
    patch_stride: AxisNumbers | None
    patch_edges: str
    random_patches: int | None

    def patches(self, times: Times) -> _Patches:
        whole = "row" if times.window == 0 and times.axis is None else "step"
        kind = self.sample or (whole if self.patch_shape is None else "patch")
        one_of("sample", kind, ("row", "step", "member", "patch"))
        if kind != "patch" and (kind != "member" or self.patch_shape is None):
            for name in ("patch_shape", "patch_axes", "patch_stride", "random_patches"):
                at_most_one(**{f"sample={kind!r}": kind, name: getattr(self, name)})
            # Where the first axis is time, its rows are the times.
            rows = kind == "row" and times.axis != 0
            return _Patches([0], [1], [1], rows=True) if rows else _Patches([], [], [])

        shape = [] if self.patch_shape is None else whole_numbers("patch_shape", self.patch_shape)
        if not shape:
            raise ValueError("sample='patch' needs a patch_shape")
        axes = list(range(len(shape)))
        if self.patch_axes is not None:
            axes = whole_numbers("patch_axes", self.patch_axes)
            shape *= len(axes) if len(shape) == 1 else 1
        stride = shape if self.random_patches is None else [1]
        if self.patch_stride is not None:
            stride = whole_numbers("patch_stride", self.patch_stride)
        if len(stride) == 1:
            stride = stride * len(shape)
        if not len(shape) == len(axes) == len(stride):
            raise ValueError("patch_shape, patch_axes and patch_stride must be equally long")
        reach_edges = one_of("patch_edges", self.patch_edges, ("drop", "shift")) == "shift"
        return _Patches(axes, shape, stride, reach_edges)


def _read_fallback(dataset: Dataset, options: dict[str, Any], box: Box) -> NDArray[Any]:
    return np.array(dataset.read(box, **options))


def _parts_of(dataset: Dataset, steps: Sequence[int], **options: Any) -> list[Part]:
    """The core's description of the dataset in each step. `options` are those of a read."""
    tables = [table.whole() for table in dataset._node.tables(steps)]
    changes, parts = set(_core.changes_of_kind(tables)), []
    for place, table in enumerate(tables):
        if place in changes:
            reading = _reading_of(dataset._at_step(steps[place]), options)
        parts.append((table, *reading))
    return parts


def _reading_of(
    dataset: Dataset, options: dict[str, Any]
) -> tuple[np.dtype[Any], _core.ReadOptions, Any]:
    node = dataset._node
    for unfit, what in [
        (node.shape is None, "has no global shape"),
        (node.dtype.hasobject, "holds cells of varying length"),
        (node.dtype.shape, "has an array type"),
    ]:
        if unfit:
            raise UnsupportedError(f"{dataset._label} {what}; read it in an fn.external_source")
    if dataset._policy(**options).on_gap == "mask":
        raise ValueError("a batch has no mask: use on_gap='fill', or written_only=True")
    fallback = None if node.core_reads else functools.partial(_read_fallback, dataset, options)
    return node.dtype, dataset._options(**options), fallback


@dataclass(frozen=True)
class Selection:
    """The arguments that say which arrays to read, and how."""

    files: Any
    names: Sequence[str]
    #: For each name.
    constant: Sequence[bool]
    times: Times
    division: Division
    options: dict[str, Any]
    #: The core holds only tables, but needs the open files for blocks that a library decodes.
    opened: list[Group] = field(default_factory=list, compare=False)

    def divide(self, seed: int, *, shuffled: bool) -> tuple[core.Sampling, Contents]:
        """`seed` places random patches."""
        times, division = self.times, self.division
        patches = division.patches(times)
        timing = (times.window, times.stride, times.axis)
        random_seed = None if division.random_patches is None else seed
        in_order = not shuffled and random_seed is None
        sampling = core.Sampling(
            *patches, random_seed, *timing, self.constant, times.written_only, in_order
        )

        groups = open_groups(self.files)
        self.opened.extend(groups)
        members = division.sample == "member"
        runs = [
            run
            for group in groups
            for run in runs_in(group, self.names, self.constant, members=members)
        ]
        added = [self._add(sampling, number, run) for number, run in enumerate(runs)]
        has_holes = sampling.left_out() > 0 or any(s.has_holes for own in added for s in own)
        if len(sampling) == 0:
            steps = added[0][0].steps if added[0] else ()
            raise ValueError(self._why_empty(runs[0], steps, has_holes))

        paths = [_path_of(group) for group in groups]
        arrays = [[(decoded(d.name), d._node.shape) for d in run.datasets] for run in runs]

        def identity() -> dict[str, Any]:
            read = [(a, s.as_json()) for a, own in zip(arrays, added, strict=True) for s in own]
            names = [*map(decoded, self.names)]
            return identify(paths, names, [patches, timing, self.constant, read])

        count = division.random_patches or len(sampling)
        return sampling, Contents(count, identity, [run.label for run in runs], has_holes)

    def _add(self, sampling: core.Sampling, number: int, run: Run) -> list[Stretch]:
        pairs = list(zip(run.datasets, self.constant, strict=True))
        stretches = list(self.times.stretches([d for d, constant in pairs if not constant]))
        for steps, picks, _ in stretches:
            parts = [
                _parts_of(dataset, _own_step(dataset) if constant else steps, **self.options)
                for dataset, constant in pairs
            ]
            sampling.add(number, parts, steps, picks)
        return stretches

    def _why_empty(self, run: Run, steps: Sequence[int], has_holes: bool) -> str:
        dataset, times = run.datasets[self.constant.index(False)], self.times
        what = "sample that is fully written" if has_holes else "sample"
        found = f"there is no {what}: {dataset._label} has the shape {dataset.shape}"
        if times.steps is not None:
            found += f", with steps={times.steps!r}"
        if times.window > 1 and times.axis is None and not has_holes:
            found += (
                f" in {counted(len(steps), 'step')}. A window stays within one run: put %T for the "
                "number where each step is a file, or pass time_axis where time is an axis"
            )
        return found


def _own_step(constant: Dataset) -> Sequence[int]:
    return constant.steps[:1] if constant._step is None else [constant._step]


def _path_of(group: Group) -> str:
    name = group.file.filename
    # A file object goes by its repr, which differs from one process to the next.
    return "/" if name.startswith("<") and name.endswith(">") else os.path.abspath(name)
