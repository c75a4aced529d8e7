"""Which arrays `fn.readers.dataset` reads, and how they line up."""

from __future__ import annotations

import fnmatch
import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import UnsupportedError
from hyperslab._core import pipeline as core
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.group import Group
from hyperslab._pipeline.arguments import (
    AxisNumbers,
    at_most_one,
    one_of,
    whole_number,
    whole_numbers,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab import Box

    Part = tuple[_core.Table, np.dtype[Any], _core.ReadOptions, Any]


@dataclass(frozen=True)
class Division:
    """The arguments that say what a sample is."""

    sample: str | None
    patch_shape: AxisNumbers | None
    patch_axes: AxisNumbers | None
    patch_stride: AxisNumbers | None
    patch_edges: str
    random_patches: int | None

    def kind(self) -> str:
        sample = self.sample or ("row" if self.patch_shape is None else "patch")
        return one_of("sample", sample, ("row", "step", "member", "patch"))

    def compile(self, seed: int) -> core.Sampling:
        kind = self.kind()
        if kind != "patch":
            for name in ("patch_shape", "patch_axes", "patch_stride", "random_patches"):
                at_most_one(**{f"sample={kind!r}": kind, name: getattr(self, name)})
            one = [1] if kind == "row" else []
            return core.Sampling([0] * len(one), one, one, False, kind == "row", None)

        shape = [] if self.patch_shape is None else whole_numbers("patch_shape", self.patch_shape)
        if not shape:
            raise ValueError("sample='patch' needs a patch_shape")
        axes = list(range(len(shape)))
        if self.patch_axes is not None:
            axes = whole_numbers("patch_axes", self.patch_axes)
            shape *= len(axes) if len(shape) == 1 else 1
        random = self.random_patches is not None
        stride = [1] if random else shape
        if self.patch_stride is not None:
            stride = whole_numbers("patch_stride", self.patch_stride)
        if len(stride) == 1:
            stride = stride * len(shape)
        if not len(shape) == len(axes) == len(stride):
            raise ValueError("patch_shape, patch_axes and patch_stride must be equally long")
        reach_edges = one_of("patch_edges", self.patch_edges, ("drop", "shift")) == "shift"
        return core.Sampling(axes, shape, stride, reach_edges, False, seed if random else None)

    def count(self, sampling: core.Sampling) -> int:
        """The samples of an epoch."""
        if self.random_patches is None:
            return len(sampling)
        return whole_number("random_patches", self.random_patches, 1)


def _open_groups(files: Any) -> list[Group]:
    single = isinstance(files, str | bytes | os.PathLike | Group)
    groups = [f if isinstance(f, Group) else File(f) for f in ([files] if single else files)]
    if not groups:
        raise ValueError("the list of files is empty")
    return groups


def _named_datasets(group: Group, names: Sequence[str]) -> list[Dataset]:
    items = [group[name] for name in names]
    for item in items:
        if not isinstance(item, Dataset):
            raise ValueError(f"{item._label} is a group; sample='member' reads its members")
    return items


def _members(
    item: Any, parts: Sequence[str], key: tuple[str, ...], above: tuple[Group, ...]
) -> Iterator[tuple[tuple[str, ...], Dataset]]:
    """The datasets at or below a pattern, each with the names that the pattern left open."""
    if isinstance(item, Dataset):
        if not parts:
            yield key, item
    elif isinstance(item, Group) and (parts or item not in above):
        part = parts[0] if parts else "*"
        if not set(part) & set("*?["):
            if part in item:
                yield from _members(item[part], parts[1:], key, (*above, item))
            return
        for name in sorted(fnmatch.filter(item, part)):
            yield from _members(item[name], parts[1:], (*key, name), (*above, item))


def _mismatch(first: list[tuple[str, ...]], second: list[tuple[str, ...]]) -> str | None:
    if len(first) != len(second):
        return f"there are {len(first)} and {len(second)}"
    # Names that have nothing in common cannot be checked; ones that have must line up.
    for depth in range(1, max(map(len, first)) + 1):
        ours, theirs = (["/".join(key[:depth]) for key in keys] for keys in (first, second))
        if ours != theirs and not set(ours).isdisjoint(theirs):
            a, b = next((a, b) for a, b in zip(ours, theirs, strict=True) if a != b)
            return f"{a!r} would go with {b!r}"
    return None


def _paired_members(group: Group, patterns: Sequence[str]) -> Iterable[Sequence[Dataset]]:
    """The members that each pattern finds, paired by their order."""
    found = []
    for pattern in patterns:
        start = group["/"] if pattern.startswith("/") else group
        members = dict(_members(start, [p for p in pattern.split("/") if p], (), ()))
        if not members:
            raise ValueError(f"{group._label} has no dataset at or below {pattern!r}")
        found.append(members)
    for pattern, members in zip(patterns[1:], found[1:], strict=True):
        if problem := _mismatch([*found[0]], [*members]):
            raise ValueError(
                f"{group._label}: the members of {patterns[0]!r} and {pattern!r} do not pair up: "
                f"{problem}"
            )
    return zip(*(members.values() for members in found), strict=True)


def _shared_steps(datasets: Sequence[Dataset], steps: AxisNumbers | None) -> Sequence[int]:
    first = datasets[0]
    steps = first._step if steps is None else steps
    if steps is None:
        for other in datasets[1:]:
            if other.steps != first.steps:
                step = min(set(other.steps) ^ set(first.steps))
                raise ValueError(
                    f"only one of {first._label} and {other.name} has step {step}; "
                    "choose the ones to read with steps="
                )
        return first.steps
    chosen = whole_numbers("steps", steps)
    for dataset in datasets:
        if missing := set(chosen) - set(dataset.steps):
            raise ValueError(f"{dataset._label} has no step {min(missing)}")
    return chosen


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
    steps: AxisNumbers | None
    written_only: bool
    options: dict[str, Any]
    #: The core holds only tables, but needs the open files for blocks that a library decodes.
    opened: list[Group] = field(default_factory=list, compare=False)

    def divide(self, sampling: core.Sampling, *, members: bool) -> list[list[Part]]:
        """Add every array to `sampling`, and return them for each name."""
        parts: list[list[Part]] = [[] for _ in self.names]
        for datasets in self._aligned(members):
            steps = _shared_steps(datasets, self.steps)
            added = [_parts_of(dataset, steps, **self.options) for dataset in datasets]
            for together in zip(*added, strict=True):
                sampling.add([part[0] for part in together], self.written_only)
            for own, more in zip(parts, added, strict=True):
                own += more
        if len(sampling) == 0:
            if not parts[0]:
                raise ValueError("steps is empty")
            table = parts[0][0][0]
            what = "sample that is fully written" if self.written_only else "sample"
            raise ValueError(f"there is no {what}: {table.label()} has the shape {table.shape}")
        return parts

    def _aligned(self, members: bool) -> Iterator[Sequence[Dataset]]:
        groups = _open_groups(self.files)
        self.opened.extend(groups)
        for group in groups:
            if members:
                yield from _paired_members(group, self.names)
            else:
                yield _named_datasets(group, self.names)
