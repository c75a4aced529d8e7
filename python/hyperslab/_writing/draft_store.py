"""A draft as `File` and `Group` see it."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.paths import join
from hyperslab._engine.nodes import DatasetNode, GroupNode, Node, OpenRequest, Store
from hyperslab._writing.closing import Closing
from hyperslab._writing.draft import Draft
from hyperslab._writing.draft_dataset import DraftDataset, DraftEmpty, DraftLocalArray
from hyperslab._writing.draft_dataset import _TooLargeError as _TooLargeError  # For old pickles.
from hyperslab._writing.draft_node import DraftNode
from hyperslab._writing.patches import Patches
from hyperslab._writing.tree import DatasetEntry, Entry, GroupEntry, LinkEntry

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from hyperslab._ranks.meeting import Ranks
    from hyperslab._writing.target import DatasetSpec, Target


class DraftStore(Store):
    writable = True

    def __init__(
        self, request: OpenRequest, make_target: Callable[[OpenRequest, Ranks], Target]
    ) -> None:
        super().__init__(request)
        self.draft = Draft(request, make_target)
        self.format_name = self.draft.target.format
        self._closing = Closing(self.draft)
        self._finalizer = weakref.finalize(self, self._closing.drop)
        self._finalizer.atexit = False  # `closing` has an order of its own for that.

    @property
    def step_count(self) -> int:  # type: ignore[override]
        return self.draft.target.step_count

    def root(self, step: int | None) -> GroupNode:
        if step is None or not self.format.has_steps:
            return DraftGroup(self, self.draft.tree.root)
        with self.draft.lock:
            return self.draft.target.reader().root(step)

    def flush(self) -> None:
        if self.format.has_steps:
            self.draft.release_memory()
        else:
            self.draft.commit("flush")

    def release_memory(self) -> None:
        self.draft.release_memory()

    def note_copy(self) -> None:
        self.draft.tree.has_copy = True

    def end_step(self) -> None:
        if not self.format.has_steps:
            raise UnsupportedError(f"{self.name}: HDF5 has no steps; only BP has")
        self.draft.commit("end_step")

    def close(self) -> None:
        try:
            if self.block_ending is None:
                self._closing.close()
            else:
                self._closing.end_block(*self.block_ending)
        finally:
            self.stays_open = self._closing.can_retry
            if not self.stays_open:
                self._finalizer.detach()
                super().close()


class DraftGroup(DraftNode[GroupEntry], GroupNode):
    def names(self) -> Sequence[str]:
        with self._draft.lock:
            return sorted(self._tree.members(self.entry))

    def count(self) -> int:
        with self._draft.lock:
            return len(self._tree.members(self.entry))

    def find(self, path: str) -> Node | None:
        with self._draft.lock:
            entry = self._tree.find(self.entry, path)
            if isinstance(entry, GroupEntry):
                return DraftGroup(self.store, entry)
            if isinstance(entry, DatasetEntry):
                return self._dataset(entry)
            return self._draft.target.stored(entry.path) if entry and entry.stored else None

    def _last_part(self, path: str) -> Entry | None:
        with self._draft.lock:
            holder, name = self._tree.holder(self.entry, path)
            return None if holder is None else self._tree.member(holder, name)

    def contains(self, path: str) -> bool:
        return self._last_part(path) is not None

    def link(self, path: str) -> Any:
        entry = self._last_part(path)
        return entry.link if isinstance(entry, LinkEntry) else None

    def create_group(self, path: str | None, **options: Any) -> GroupNode:
        if unknown := options.keys() - {"track_order", "track_times"}:
            raise TypeError(f"create_group() got an unexpected keyword argument {min(unknown)!r}")
        with self._draft.lock:
            self._check_changeable()
            group, path = self._tree.place_for(self.entry, path)
            entry = self._tree.check_free(group, path, GroupEntry)
            if not isinstance(entry, GroupEntry):
                earlier, entry = entry, GroupEntry(path, stored=False)
                self._tree.succeed(earlier, entry)
                self._tree.insert(group, path, entry)
            entry.declared, entry.options = True, options
            self._tree.changed[entry] = None
        return DraftGroup(self.store, entry)

    def _dataset(self, entry: DatasetEntry) -> DatasetNode:
        spec = entry.spec
        kind = DraftLocalArray if spec.is_local else DraftEmpty if spec.is_empty else DraftDataset
        return kind(self.store, entry)

    def create_dataset(
        self, path: str | None, shape: Any, dtype: DTypeLike | None, data: Any, **options: Any
    ) -> DatasetNode:
        new = self._draft.target.new_dataset
        return self._create(path, lambda label, old: new(label, shape, dtype, data, options, old))

    def create_empty(self, path: str | None, dtype: np.dtype[Any]) -> DatasetNode:
        new = self._draft.target.new_empty
        return self._create(path, lambda label, old: (new(label, dtype, old), None))

    def _create(
        self, path: str | None, new: Callable[[str, DatasetSpec | None], tuple[DatasetSpec, Any]]
    ) -> DatasetNode:
        """`new` gives the spec and the cells, from a label and the spec of an earlier step."""
        with self._draft.lock:
            self._check_changeable()
            group, path = self._tree.place_for(self.entry, path)
            entry = self._tree.check_free(group, path, DatasetEntry)
            label = self._tree.label(join(group.path, path))
            spec, cells = new(label, entry.spec if isinstance(entry, DatasetEntry) else None)
            patches = self._draft.new_patches(spec)
            if cells is not None and cells.size:
                self._draft.target.check_cells(label, spec, cells)
                patches.write_box((0,) * cells.ndim, cells)
            entry = self._declare(group, path, entry, spec, patches)
            entry.from_data = cells is not None
        return self._dataset(entry)

    def _declare(
        self,
        group: GroupEntry,
        path: str,
        earlier: Entry | None,
        spec: DatasetSpec,
        patches: Patches,
    ) -> DatasetEntry:
        if isinstance(earlier, DatasetEntry):
            entry = earlier
        else:
            entry = DatasetEntry(path, spec, stored=False)
            self._tree.succeed(earlier, entry)
            self._tree.insert(group, path, entry)
        entry.spec, entry.patches, entry.earlier_shape = spec, patches, None
        self._tree.changed[entry] = None
        return entry

    def append_block(self, path: str, data: Any, **options: Any) -> DatasetNode:
        with self._draft.lock:
            self._check_changeable()
            entry = self._tree.find(self.entry, path)
            if not isinstance(entry, DatasetEntry):
                entry = self._tree.check_free(self.entry, path, DatasetEntry)
            earlier = entry if isinstance(entry, DatasetEntry) else None
            label = self._tree.label(join(self.entry.path, path))
            spec, cells = self._draft.target.new_block(
                label, data, options, earlier.spec if earlier else None
            )
            patches = earlier and earlier.patches
            patches = patches or self._draft.new_patches(spec)
            patches.add(spec.shape, cells)
            return DraftLocalArray(
                self.store, self._declare(self.entry, path, entry, spec, patches)
            )

    def assign(self, path: str, value: Any) -> None:
        is_link = type(value).__name__ in ("SoftLink", "ExternalLink")
        if not is_link and not isinstance(value, Node | np.dtype):
            self.create_dataset(path, None, None, value)
            return
        with self._draft.lock:
            self._check_changeable()
            if (
                isinstance(value, DraftNode)
                and value.store is self.store
                and value.entry.is_anonymous
            ):
                value._check_exists()
                self._tree.name(value.entry, self.entry, path)
                return
            self._draft.target.check_link(self._tree.label(join(self.entry.path, path)), value)
            self._tree.check_free(self.entry, path, LinkEntry)
            self._tree.insert(self.entry, path, LinkEntry(path, value, stored=False))

    def delete(self, path: str) -> None:
        with self._draft.lock:
            self._check_changeable()
            self._tree.delete(self.entry, path)

    def move(self, path: str, new_group: DraftGroup, new_path: str) -> None:
        with self._draft.lock:
            self._check_changeable()
            self._tree.move(self.entry, path, new_group.entry, new_path)
