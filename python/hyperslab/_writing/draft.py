"""Committing the changes of all ranks."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import Error
from hyperslab._base.slabs import slab_cells, slabs
from hyperslab._ranks.agreement import is_shared
from hyperslab._ranks.meeting import Ranks
from hyperslab._writing import audit
from hyperslab._writing.boxes import outline_rows
from hyperslab._writing.closing import out_of_step
from hyperslab._writing.lifetime import Owner
from hyperslab._writing.merge import Merged, digest, merge
from hyperslab._writing.patches import Patches
from hyperslab._writing.scratch import Held, Scratch
from hyperslab._writing.target import Changes, Commit, DatasetSpec, Target
from hyperslab._writing.tree import DatasetEntry, Tree

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._base.box import Box
    from hyperslab._engine.coverage import Coverage
    from hyperslab._engine.nodes import OpenRequest

    Overlaps = dict[str, list[tuple[Box, list[int]]]]


class DisagreementError(Error, ValueError):
    """Ranks declared one name differently."""


@dataclass
class _Report:
    """What one rank tells rank 0."""

    changes: Changes
    #: The outline of its cells in each dataset.
    rows: dict[str, NDArray[np.int64]]
    from_data: set[str]


@dataclass
class _Plan:
    """What rank 0 answers."""

    merged: Merged
    writers: dict[str, list[int]] = field(default_factory=dict)
    #: Boxes that several ranks wrote, with those ranks.
    overlaps: Overlaps = field(default_factory=dict)
    #: Datasets that several ranks made from data, or that are scalars. One copy of each is enough.
    copies: set[str] = field(default_factory=set)
    gaps: audit.Finding | None = None


def _memory_budget(ranks: int) -> int:
    """A quarter of what the job may use of a node's memory, shared among the ranks on it."""
    memory = min(
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), _core.cgroup_memory_bytes()
    )
    return memory // 4 // min(ranks, os.cpu_count() or 1)


class Draft:
    """A file that is open for writing. It has no reference to the `Store` that owns it."""

    def __init__(
        self, request: OpenRequest, make_target: Callable[[OpenRequest, Ranks], Target]
    ) -> None:
        self._request = request
        self.name, self.path = request.name, request.path
        self._owner = Owner(request.name)
        self.ranks = Ranks(request.comm)
        try:
            self.target = make_target(request, self.ranks)
        except BaseException:
            self.ranks.close()
            raise
        self.tree = Tree(self.target)
        self._budget_bytes = _memory_budget(self.ranks.size)
        self.scratch = self._new_scratch()
        #: Held by whoever looks at the tree or changes it.
        self.lock = threading.RLock()
        #: Why nothing more can be stored. A failure that may pass, as of a full disk, is not one.
        self.failure: str | None = None
        self._is_cut_short = False
        # On rank 0: the datasets whose gaps are still to be judged, with the cells written so far.
        self._unjudged: dict[str, tuple[DatasetSpec, list[NDArray[np.int64]]]] = {}
        self._coverages: dict[str, Coverage] = {}

    def _new_scratch(self) -> Scratch:
        return Scratch(self.target.scratch_folder, self._budget_bytes, self._request.threads)

    def check_usable(self) -> None:
        self._owner.check()
        if self.failure is not None:
            raise OSError(f"{self.name} takes no more writes, after: {self.failure}")

    def new_patches(self, spec: DatasetSpec) -> Patches:
        is_slow = self.target.has_slow_filters(spec)
        return Patches(len(spec.shape), Held(self.scratch, spec.dtype, huge_pages=not is_slow))

    def release_memory(self) -> None:
        with self.lock:
            self._owner.check()
            self.scratch.spill()

    def commit(self, call: str) -> None:
        """Collective. What is wrong with the data is raised or warned of once it is stored.

        If storing fails, the changes stay for the next commit.
        """
        with self.lock:
            self.check_usable()
            with self._for_good():
                calls = self.ranks.meet(f"called {call}")
                if len(calls) > 1:
                    raise out_of_step(self.name, calls)
            changes, complain = self._store(call)
            with self._for_good():
                self.ranks.on_all(lambda: self.tree.settle(changes))
            self.scratch.close()
            self.scratch = self._new_scratch()
        complain()

    @contextmanager
    def _for_good(self) -> Iterator[None]:
        """A block after whose failure the ranks, or the tree and the file, no longer agree."""
        try:
            yield
        except BaseException as error:
            self._fail(error)
            raise

    def _fail(self, error: BaseException) -> None:
        self.failure = str(error) or type(error).__name__
        self.ranks.leave()

    def store_last(self, *, is_cut_short: bool) -> Callable[[], None]:
        """Collective, once the ranks have met. Returns a function that tells what was found."""
        steps = self.target.step_count
        complain = self._store("close")[1]
        self._is_cut_short = is_cut_short and self.target.step_count > steps
        return complain

    def close(self) -> None:
        """Collective, after `store_last`."""
        self.scratch.close()
        try:
            self.target.close(together=True, finished=not self._is_cut_short)
        finally:
            self.ranks.close()

    def give_up(self) -> None:
        """Close without the other ranks, and without storing."""
        self.scratch.close()
        self.ranks.leave()
        self.target.close(together=False, finished=False)

    def _store(self, call: str) -> tuple[Changes, Callable[[], None]]:
        """Returns the changes of all ranks, and a function that tells the user what was found."""
        entries = [e for e in self.tree.to_commit() if isinstance(e, DatasetEntry)]
        patches = {e.path: e.patches for e in entries if e.patches is not None}
        unjudged = dict(self._unjudged)
        try:
            plan = self.ranks.decide(
                lambda: self._report(entries, patches), lambda all: self._plan(call, all)
            )
            changes = plan.merged.changes
            disputed, overlaps = self._compare_overlaps(plan, patches)
            for path in plan.copies:
                # BP shows the first rank's scalar, but the highest rank is to win.
                if path not in disputed or not changes.datasets[path].shape:
                    plan.writers[path] = [plan.writers[path][-1 if path in disputed else 0]]
            own = {
                path: patches[path] for path, by in plan.writers.items() if self.ranks.rank in by
            }
            if call == "end_step" or changes != Changes() or not self.target.step_count:
                self.target.commit(
                    Commit(changes, own, self.scratch, plan.writers, disputed, self._coverages)
                )
        except BaseException as error:
            self._unjudged = unjudged
            if self.ranks.size > 1 and not is_shared(error):
                self._fail(error)
            raise
        finally:
            self._coverages = {}

        def complain() -> None:
            if plan.merged.faults:
                raise DisagreementError("\n".join(plan.merged.faults))
            doubts = "\n".join(plan.merged.doubts)
            audit.report(
                (plan.gaps, self._request.on_gap),
                (overlaps, self._request.on_overlap),
                ((doubts, None) if doubts else None, self._request.on_overlap),
                rank=self.ranks.rank,
            )

        return changes, complain

    def _report(self, entries: list[DatasetEntry], patches: dict[str, Patches]) -> _Report:
        rows = {path: own.rows(self.ranks.rank) for path, own in patches.items()}
        from_data = {entry.path for entry in entries if entry.from_data}
        return _Report(self.tree.changes(), rows, from_data)

    def _plan(self, call: str, reports: list[_Report]) -> _Plan:
        plan = _Plan(merge(self._request.name, [report.changes for report in reports]))
        changes = plan.merged.changes
        for gone in changes.deleted:
            for path in [path for path in self._unjudged if f"{path}/".startswith(f"{gone}/")]:
                del self._unjudged[path]

        for path, spec in changes.datasets.items():
            parts = [report.rows[path] for report in reports if len(report.rows.get(path, ()))]
            writers = plan.writers[path] = [int(rows[0, -1]) for rows in parts]
            if spec.is_local or (
                len(parts) == 1 and _cell_count(parts[0]) == math.prod(spec.shape)
            ):
                self._unjudged.pop(path, None)
                continue
            coverage = self._coverages[path] = self._coverage(path, spec, parts)
            if coverage.overlap_cells:
                ranks = np.concatenate(parts)[:, -1]
                plan.overlaps[path] = [
                    (box, ranks[list(blocks)].tolist()) for box, blocks in coverage.overlaps
                ]
                whole = all(_cell_count(rows) == math.prod(spec.shape) for rows in parts)
                if whole and (not spec.shape or path in reports[writers[0]].from_data):
                    plan.copies.add(path)
            if spec.stored_shape is None or path in self._unjudged:
                earlier = self._unjudged.get(path, (spec, []))[1]
                self._unjudged[path] = spec, earlier + parts

        if call != "flush":
            incomplete = []
            for path, (spec, parts) in self._unjudged.items():
                fresh = spec.stored_shape is None and path in self._coverages
                coverage = self._coverages[path] if fresh else self._coverage(path, spec, parts)
                if not coverage.complete and "fillvalue" not in spec.properties:
                    incomplete.append(coverage)
            plan.gaps, self._unjudged = audit.gap_finding(incomplete), {}
        return plan

    def _coverage(self, path: str, spec: DatasetSpec, parts: list[NDArray[np.int64]]) -> Coverage:
        rows = np.concatenate([outline_rows([], len(spec.shape), 0), *parts])
        step = self.target.step_count if self.target.has_steps else -1
        return audit.coverage_of(self._request.name, path, spec.shape, rows, step)

    def _compare_overlaps(
        self, plan: _Plan, patches: dict[str, Patches]
    ) -> tuple[set[str], audit.Finding | None]:
        """The datasets in which ranks wrote different values to the same cells."""
        if not plan.overlaps:
            return set(), None

        def own_digests() -> dict[tuple[str, Box], Any]:
            return {
                (path, box): _digests(patches[path], plan.merged.changes.datasets[path], box)
                for path, overlaps in plan.overlaps.items()
                for box, ranks in overlaps
                if self.ranks.rank in ranks
            }

        def compare(digests: list[dict[Any, Any]]) -> tuple[set[str], audit.Finding | None]:
            disputes: Overlaps = {}
            for path, overlaps in plan.overlaps.items():
                for box, ranks in overlaps:
                    if len({digests[rank][path, box] for rank in ranks}) > 1:
                        disputes.setdefault(path, []).append((box, ranks))
            if not disputes:
                return set(), None
            coverage = self._coverages[next(iter(disputes))]
            return set(disputes), audit.overlap_finding(self._request.name, disputes, coverage)

        return self.ranks.decide(own_digests, compare)


def _cell_count(rows: NDArray[np.int64]) -> int:
    return int(rows[:, rows.shape[1] // 2 : -1].prod(axis=1).sum())


def _digests(patches: Patches, spec: DatasetSpec, box: Box) -> tuple[bytes, ...]:
    parts = slabs(box.start, box.count, slab_cells(spec.dtype))
    return tuple(digest(patches.paint(start, spec.blank(count))) for start, count in parts)
