"""Committing drafts as the steps of a BP dataset."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from hyperslab._base.errors import CorruptFileError, UnsupportedError
from hyperslab._base.paths import join
from hyperslab._base.slabs import slab_cells, slabs
from hyperslab._engine.catalog import DATASET
from hyperslab._engine.nodes import DatasetNode
from hyperslab._formats.bp import notes
from hyperslab._formats.bp.write.engine import Engine, Variable, bindings
from hyperslab._formats.bp.write.folder import BpFolder
from hyperslab._formats.bp.write.join import Joiner, RankWriter, StepMetadata
from hyperslab._formats.bp.write.rules import BpRules
from hyperslab._ranks.agreement import is_shared

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._core import Catalog
    from hyperslab._engine.nodes import Node, OpenRequest, Store
    from hyperslab._formats.bp.store import BpStore
    from hyperslab._ranks.meeting import Ranks
    from hyperslab._writing.target import Changes, Commit, DatasetSpec
    from hyperslab._writing.values import Shape


class BpTarget(BpRules):
    def __init__(self, request: OpenRequest, ranks: Ranks) -> None:
        super().__init__(request, ranks)
        if request.mode == "r+":
            raise UnsupportedError(
                f'{request.name}: BP never changes a finished step; mode "a" adds new ones'
            )
        ranks.on_all(lambda: bool(bindings()))
        self.scratch_folder = request.path
        self._folder: BpFolder | None = None
        self._engine: Engine | None = None
        self._rank_writer: RankWriter | None = None
        self._joiner: Joiner | None = None
        self._reader_is_stale = False
        self._has_written = False
        #: This rank's. One rank alone leaves the choice to adios2, which takes the first.
        self._subfile = 0
        #: Notes that earlier steps of this writer have set.
        self._notes: set[str] = set()
        try:
            opened = ranks.on_root(self._claim_folder)
        except BaseException:
            self.close(together=False, finished=True)
            raise
        self.format, self.step_count, self._prefix = opened
        self.existed = self.step_count > 0

    def _claim_folder(self) -> tuple[str, int, str | None]:
        request = self.request
        if request.format_name == "bp4":
            self._check_one_rank()
        folder = self._folder = BpFolder.for_writing(request.name, request.path, request.mode)
        stored = folder.stored_format()
        format = stored or ("bp5" if request.format_name == "bp" else request.format_name)
        if request.format_name not in ("bp", format):
            raise ValueError(
                f"{request.name} is {format}, so {request.format_name} cannot be added"
            )
        if format == "bp4":
            self._check_one_rank()

        steps, prefix = 0, None
        if stored:
            reader = self.reader()
            if reader.damage:
                raise CorruptFileError(f"{request.name} cannot be appended to: {reader.damage}")
            steps, prefix = reader.step_count, self._stored_prefix("")
            self.close_reader()
        folder.cut_unfinished(format)
        folder.begin()
        return format, steps, prefix

    def _check_one_rank(self) -> None:
        if self.ranks.size > 1:
            raise UnsupportedError(f"{self.request.name}: several ranks can write BP5, but not BP4")

    def _stored_prefix(self, group: str) -> str | None:
        """Whether the names that are stored begin with a slash, judging by the first variable."""
        catalog = cast("BpStore", self.reader()).catalog
        if catalog.attribute("", "openPMD", None) is not None:
            return "/"
        for path in (join(group, name) for name in catalog.members(group, None)):
            if (name := _stored_name(catalog, path)) is not None:
                return "/" if name.startswith("/") else ""
            if (prefix := self._stored_prefix(path)) is not None:
                return prefix
        return None if group else ""

    def reader(self) -> Store:
        if self._reader is not None and self._reader_is_stale:
            self._reader.refresh()
        self._reader_is_stale = False
        return super().reader()

    def stored(self, path: str) -> Node | None:
        node, reader = super().stored(path), self.reader()
        if isinstance(node, DatasetNode):
            return node.at_step(node.steps()[-1])
        last = reader.root(reader.step_count - 1) if reader.step_count else None
        return (last.find(path) if path and last else last) or node

    def commit(self, commit: Commit) -> None:
        if self._engine is None and self.ranks.size > 1:
            self._subfile = self.ranks.on_root(self._start_joining) + self.ranks.rank
        earlier = self._prefix, set(self._notes)
        if self._prefix is None:
            # openPMD's readers look for names with a leading slash, and all others for none.
            self._prefix = "/" if "openPMD" in commit.changes.attributes.get("", ()) else ""
        self._has_written = self._reader_is_stale = True
        index_bytes = self._folder.index_bytes() if self._folder else 0
        subfile = os.path.join(self.request.path, f"data.{self._subfile}")
        data_bytes = os.path.getsize(subfile) if os.path.exists(subfile) else 0
        try:
            self.ranks.decide(lambda: self._write_own(commit), self._join)
        except BaseException as error:
            self._prefix, self._notes = earlier
            with suppress(OSError):
                self._close_engine()
            # Unless all ranks failed together, rank 0 may have finished the step.
            if self.ranks.size == 1 or is_shared(error):
                self._undo_step(index_bytes, subfile, data_bytes)
            raise
        self.step_count += 1

    def _start_joining(self) -> int:
        assert self._folder is not None
        first_subfile = self._folder.free_subfiles(self.ranks.size)
        self._joiner = Joiner(self._folder, first_subfile)
        return first_subfile

    def _undo_step(self, index_bytes: int, subfile: str, data_bytes: int) -> None:
        """So that a new engine can append it, and has the disk's room for that."""
        if self._folder is not None:
            self._folder.cut_unfinished(self.format, index_bytes)
            self._folder.set_active(self.format, True)
        with suppress(OSError):
            os.truncate(subfile, data_bytes)

    def _write_own(self, commit: Commit) -> StepMetadata | None:
        attributes = self._attributes(commit.changes) if self.ranks.rank == 0 else {}
        variables = [
            Variable(self._spell(path), spec, self._blocks(commit, path, spec))
            for path, spec in commit.changes.datasets.items()
        ]
        # A BP4 writer drops a changed attribute, and a step without variables unless it is its
        # first. Another that appends has neither fault.
        changed = self._engine is not None and self._engine.attribute_names & set(attributes)
        if self.format == "bp4" and (changed or not variables):
            self._close_engine()
        if self._engine is None:
            name, path, rank = self.request.name, self.request.path, self.ranks.rank
            if self.ranks.size == 1:
                self._engine = Engine(name, path, self.format)
            else:
                self._rank_writer = RankWriter(name, path, rank, self._subfile)
                self._engine = self._rank_writer.engine
        self._engine.write_step(variables, attributes, commit.scratch)
        return self._rank_writer.last_step() if self._rank_writer else None

    def _join(self, ranks: list[Any]) -> None:
        if self._joiner is not None:
            self._joiner.append_step(ranks)

    def _spell(self, path: str) -> str:
        if self.existed:
            catalog = cast("BpStore", super().reader()).catalog
            if (name := _stored_name(catalog, path)) is not None:
                return name
        return f"{self._prefix}{path}"

    def _blocks(
        self, commit: Commit, path: str, spec: DatasetSpec
    ) -> Iterator[tuple[Shape, NDArray[Any]]]:
        if path in commit.patches:
            yield from commit.patches[path].blocks()
        if self.ranks.rank != 0:
            return
        coverage = commit.coverages.get(path)
        # A scalar lives in the metadata, where it cannot be left out.
        is_filled = "fillvalue" in spec.properties or not spec.shape
        if is_filled and coverage is not None and (gaps := coverage.gaps):
            parts = [
                part for gap in gaps for part in slabs(gap.start, gap.count, slab_cells(spec.dtype))
            ]
            fill = spec.blank((max(math.prod(count) for _, count in parts),))
            for start, count in parts:
                yield start, fill[: math.prod(count)].reshape(count)
        elif not commit.writers[path]:
            nothing = (0,) * len(spec.shape)  # A variable without a block would not be stored.
            yield nothing, spec.blank(nothing)

    def _attributes(self, changes: Changes) -> dict[str, Any]:
        """The user's attributes as adios2 takes them, and the notes on what BP lacks."""
        attributes: dict[str, Any] = {}
        noted: dict[str, Any] = {}
        for owner, values in changes.attributes.items():
            for name, value in values.items():
                path, array = join(owner, name), np.asarray(value)
                attributes[f"{self._prefix}{path}"] = _flatten(array)
                lost_shape = array.ndim > 1 or array.size == 0
                lost_shape |= self.format == "bp4" and array.shape == (1,)
                note = notes.note(array.dtype, array.shape if lost_shape else None)
                if note != "{}" or self._has_note(join(notes.ATTRIBUTES, path)):
                    noted[join(notes.ATTRIBUTES, path)] = note
                if self._prefix and array.dtype.kind == "b" and array.ndim == 0:
                    attributes[f"__is_boolean__/{path}"] = np.array(1, np.uint8)
        for path, spec in changes.datasets.items():
            if spec.dtype.kind == "b" and join(notes.DATASETS, path) not in self._notes:
                noted[join(notes.DATASETS, path)] = notes.note(spec.dtype)

        implied = {path.rpartition("/")[0] for path in (*changes.groups, *changes.datasets)}
        for path in changes.groups:
            name = f"{notes.GROUPS}/{path}/exists"
            if path not in implied and path not in changes.attributes and name not in self._notes:
                noted[name] = np.array(1, np.uint8)
        if noted and not self._notes:
            noted[f"{notes.ROOT}/version"] = np.array(notes.VERSION, np.uint32)
        self._notes.update(noted)
        return attributes | noted

    def _has_note(self, name: str) -> bool:
        if name in self._notes or not self.existed:
            return name in self._notes
        return cast("BpStore", super().reader()).conventions.attribute(name, None) is not None

    def _close_engine(self) -> None:
        engine, self._engine = self._engine, None
        try:
            if engine is not None:
                engine.close()
        finally:
            if self._rank_writer is not None:
                self._rank_writer.remove_folder()

    def close(self, *, together: bool, finished: bool) -> None:
        self.close_reader()
        try:
            if together:
                self.ranks.decide(self._close_engine, lambda _: self._release_folder(finished))
        finally:
            with suppress(OSError):
                self._close_engine()
            self._release_folder(finished)

    def _release_folder(self, finished: bool) -> None:
        folder, self._folder = self._folder, None
        if folder is not None:
            try:
                if self._has_written or not finished:
                    with suppress(OSError):
                        folder.set_active(self.format, not finished)
            finally:
                folder.release()


def _stored_name(catalog: Catalog, path: str) -> str | None:
    entry = catalog.find(path, None)
    return catalog.stored_name(entry[1]) if entry is not None and entry[0] == DATASET else None


def _flatten(array: NDArray[Any]) -> Any:
    flat = array.ravel() if array.size else np.zeros(1, array.dtype)
    if array.dtype.kind == "S":
        texts = [text.decode() for text in flat.tolist()]
        return texts if array.ndim else texts[0]
    flat = flat.astype(np.uint8 if array.dtype.kind == "b" else array.dtype)
    return flat if array.ndim else flat.reshape(())
