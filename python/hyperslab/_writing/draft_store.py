"""A draft as `File`, `Group` and `Dataset` see it."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import UnsupportedError
from hyperslab._base.paths import join
from hyperslab._base.policy import Policy
from hyperslab._base.selection import Selection, select
from hyperslab._engine.nodes import DatasetNode, GroupNode, Node, OpenRequest, Store
from hyperslab._engine.reading import read_node
from hyperslab._writing.boxes import bounds, outline_rows, slices
from hyperslab._writing.closing import Closing
from hyperslab._writing.draft import Draft
from hyperslab._writing.patches import Patches
from hyperslab._writing.tree import DatasetEntry, Entry, GroupEntry, LinkEntry
from hyperslab._writing.values import Shape, as_cells, as_shape, spread

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from hyperslab._ranks.meeting import Ranks
    from hyperslab._writing.target import Target

EntryType = TypeVar("EntryType", bound=Entry)
_FILLING = Policy("fill", "last", None, 0)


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


class _Attributes(Mapping[str, Any]):
    """The new ones over the stored ones. A look at one costs the same however many there are."""

    def __init__(self, draft: Draft, entry: Entry) -> None:
        self._draft = draft
        self._entry = entry

    def __getitem__(self, name: str) -> Any:
        with self._draft.lock:
            if name not in self._entry.new_attributes:
                return self._draft.tree.stored_attributes(self._entry)[name]
            if (value := self._entry.new_attributes[name]) is None:
                raise KeyError(name)
            return self._draft.target.shown_attribute(value)

    def __iter__(self) -> Iterator[str]:
        with self._draft.lock:
            values = self._draft.tree.stored_attributes(self._entry) | self._entry.new_attributes
        return iter(sorted(name for name, value in values.items() if value is not None))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _DraftNode(Node, Generic[EntryType]):
    store: DraftStore

    def __init__(self, store: DraftStore, entry: EntryType) -> None:
        self.store = store
        self.entry = entry
        self._draft = store.draft
        self._tree = store.draft.tree

    @property
    def _label(self) -> str:
        return self._tree.label(self.entry.path)

    def _check_changeable(self) -> None:
        self._draft.check_usable()
        self._check_exists()

    def _check_exists(self) -> None:
        if self.entry.deleted:
            raise ValueError(f"{self._label} was deleted")

    def identity(self) -> object:
        return self.entry

    def attributes(self) -> Mapping[str, Any]:
        return _Attributes(self._draft, self.entry)

    def set_attribute(
        self, name: str, value: Any, shape: Any = None, dtype: DTypeLike | None = None
    ) -> None:
        with self._draft.lock:
            self._check_changeable()
            label = f"{self._label}: the attribute {name!r}"
            earlier = self._tree.stored_attributes(self.entry).get(name)
            value = self._draft.target.new_attribute(label, name, value, shape, dtype, earlier)
            self.entry.new_attributes[name] = value
            self._tree.changed[self.entry] = None

    def delete_attribute(self, name: str) -> None:
        with self._draft.lock:
            self._check_changeable()
            if name not in self._tree.stored_attributes(self.entry):
                del self.entry.new_attributes[name]
            elif self.store.format.has_steps:
                raise UnsupportedError(
                    f"{self._label}: the attribute {name!r} is part of a finished step. BP can "
                    "give it a new value, but cannot delete it"
                )
            else:
                self.entry.new_attributes[name] = None
                self._tree.changed[self.entry] = None


class DraftGroup(_DraftNode[GroupEntry], GroupNode):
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
                return (DraftLocalArray if entry.spec.is_local else DraftDataset)(self.store, entry)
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

    def create_group(self, path: str, **options: Any) -> GroupNode:
        if unknown := options.keys() - {"track_order", "track_times"}:
            raise TypeError(f"create_group() got an unexpected keyword argument {min(unknown)!r}")
        with self._draft.lock:
            self._check_changeable()
            entry = self._tree.check_free(self.entry, path, GroupEntry)
            if not isinstance(entry, GroupEntry):
                earlier, entry = entry, GroupEntry(path, stored=False)
                self._tree.succeed(earlier, entry)
                self._tree.insert(self.entry, path, entry)
            entry.declared, entry.options = True, options
            self._tree.changed[entry] = None
        return DraftGroup(self.store, entry)

    def create_dataset(
        self, path: str, shape: Any, dtype: DTypeLike | None, data: Any, **options: Any
    ) -> DatasetNode:
        with self._draft.lock:
            self._check_changeable()
            entry = self._tree.check_free(self.entry, path, DatasetEntry)
            earlier = entry.spec if isinstance(entry, DatasetEntry) else None
            label = self._tree.label(join(self.entry.path, path))
            spec, cells = self._draft.target.new_dataset(
                label, shape, dtype, data, options, earlier
            )
            patches = Patches(len(spec.shape), spec.dtype, self._draft.scratch)
            if cells is not None and cells.size:
                self._draft.target.check_cells(label, spec, cells)
                patches.write_box((0,) * cells.ndim, cells)
            entry = self._declare(path, entry, spec, patches)
            entry.from_data = cells is not None
        return DraftDataset(self.store, entry)

    def _declare(
        self, path: str, earlier: Entry | None, spec: DatasetSpec, patches: Patches
    ) -> DatasetEntry:
        if isinstance(earlier, DatasetEntry):
            entry = earlier
        else:
            entry = DatasetEntry(path, spec, stored=False)
            self._tree.succeed(earlier, entry)
            self._tree.insert(self.entry, path, entry)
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
                label, data, options, earlier and earlier.spec
            )
            patches = earlier and earlier.patches
            patches = patches or Patches(cells.ndim, spec.dtype, self._draft.scratch)
            patches.add(spec.shape, cells)
            return DraftLocalArray(self.store, self._declare(path, entry, spec, patches))

    def assign(self, path: str, value: Any) -> None:
        is_link = type(value).__name__ in ("SoftLink", "ExternalLink")
        if not is_link and not isinstance(value, Node | np.dtype):
            self.create_dataset(path, None, None, value)
            return
        with self._draft.lock:
            self._check_changeable()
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


class DraftDataset(_DraftNode[DatasetEntry], DatasetNode):
    """Cells that were not written since the last commit show what was committed."""

    immutable = False

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return self.entry.spec.shape

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return self.entry.spec.dtype

    @property
    def core_reads(self) -> bool:  # type: ignore[override]
        return self.entry.patches is None and self._stored().core_reads

    def _stored(self) -> DatasetNode:
        with self._draft.lock:
            self._check_exists()
            node = self._draft.target.stored(self.entry.path)
        assert isinstance(node, DatasetNode)
        return node

    def text_encoding(self) -> str | None:
        return self._draft.target.text_encoding(self)

    def default_on_gap(self) -> str:
        if self.entry.spec.stored_shape is not None:
            return self._stored().default_on_gap()
        return "fill" if "fillvalue" in self.entry.spec.properties else "raise"

    def storage_property(self, name: str) -> Any:
        properties = self.entry.spec.properties
        return properties[name] if name in properties else super().storage_property(name)

    def steps(self) -> Sequence[int]:
        if not self.store.format.has_steps:
            return (0,)
        finished = self._stored().steps() if self.entry.stored else ()
        return finished if self.entry.patches is None else [*finished, self.store.step_count]

    def at_step(self, step: int) -> DatasetNode:
        finished = self.store.format.has_steps and step < self.store.step_count
        return self._stored().at_step(step) if finished else self

    def table(self) -> _core.Table:
        """A BP step holds only what was written in it."""
        return self._outline(with_earlier=not self.store.format.has_steps)

    def readable_table(self, selection: Selection | None = None) -> _core.Table:
        near = None if selection is None or not selection.size else bounds(selection)
        return self._outline(with_earlier=True, near=near)

    def _outline(
        self, *, with_earlier: bool, near: tuple[Shape, Shape] | None = None
    ) -> _core.Table:
        """Of all blocks, or of those that touch a box."""
        with self._draft.lock:
            spec = self.entry.spec
            if self.entry.patches is None:
                return self._stored().table()
            rows = self.entry.patches.rows(self._draft.ranks.rank, near)
            if with_earlier and self.entry.earlier_shape is not None:
                rows = np.concatenate([self._earlier_rows(self.entry.earlier_shape, near), rows])
        name, exact = f"/{self.entry.path}", spec.stored_shape is None
        return _core.Table.from_outline(self.store.name, name, spec.shape, rows, -1, exact)

    def _earlier_rows(self, kept: Shape, near: tuple[Shape, Shape] | None) -> NDArray[np.int64]:
        table, ndim = self._stored().table(), len(kept)
        if near is None:
            rows = table.outline()
        else:
            start, count = near[0], np.minimum(near[1], np.subtract(kept, near[0]))
            axes = [(at, int(n), 1) for at, n in zip(start, count, strict=True)]
            boxes = map(table.box, table.find(axes) if (count > 0).all() else ())
            rows = outline_rows([(box.start, box.count) for box in boxes], ndim, -1)
        room = np.array(kept, np.int64) - rows[:, :ndim]
        rows[:, ndim:-1] = rows[:, ndim:-1].clip(None, room).clip(0)
        return rows

    def read_fallback(self, key: Any) -> Any:
        with self._draft.lock:
            if self.entry.patches is None:
                return read_node(self._stored(), key, None, _FILLING)
            return self.entry.patches.read(select(key, self.shape), self._background)

    def _background(self, start: Shape, count: Shape) -> NDArray[Any]:
        cells, kept = self.entry.spec.blank(count), self.entry.earlier_shape
        if kept is not None:
            stored = tuple(min(n, end - at) for at, n, end in zip(start, count, kept, strict=True))
            if min(stored, default=1) > 0:
                values = read_node(self._stored(), slices(start, stored), None, _FILLING)
                cells[slices(start, stored, start)] = values
        return cells

    def _patches(self) -> Patches:
        """Makes the dataset part of the next commit."""
        if self.entry.patches is None:
            self.entry.patches = Patches(len(self.shape), self.dtype, self._draft.scratch)
            self.entry.earlier_shape = self.shape
            self._tree.changed[self.entry] = None
        return self.entry.patches

    def write(self, key: Any, values: Any) -> None:
        entry, draft = self.entry, self._draft
        with draft.lock:
            self._check_changeable()
            spec = entry.spec
            if entry.patches is not None and entry.patches.write_plain(key, values, spec.shape):
                return
            cells = as_cells(values, spec.dtype)
            draft.target.check_cells(self._label, spec, cells)
            if box := _core.plain_box(key, cells, spec.shape, spec.dtype):
                self._patches().write_box(box[0], cells.reshape(box[1]))
                return
            selection = select(key, self.shape)
            cells = spread(cells, selection)
            self._patches().write(selection, cells)

    def resize(self, shape: tuple[int, ...]) -> None:
        shape = as_shape(shape)
        with self._draft.lock:
            self._check_changeable()
            spec, limits = self.entry.spec, self.storage_property("maxshape")
            if not spec.properties.get("maxshape") or not shape:
                raise TypeError(f"{self._label} was made without maxshape, so it cannot be resized")
            if len(shape) != len(limits):
                raise TypeError(f"{self._label} has {len(limits)} axes, unlike the shape {shape}")
            if any(most is not None and n > most for n, most in zip(shape, limits, strict=True)):
                raise _TooLargeError(f"{self._label}: {shape} exceeds its maxshape {limits}")
            self._draft.target.check_cells(self._label, spec, spec.blank((0,)))
            patches = self._patches()
            if any(map(int.__lt__, shape, spec.shape)):
                patches.cut_to(shape)
            if (earlier := self.entry.earlier_shape) is not None:
                self.entry.earlier_shape = tuple(map(min, earlier, shape))
            kept = spec.stored_shape and tuple(map(min, spec.stored_shape, shape))
            self.entry.spec = replace(spec, shape=shape, stored_shape=kept)


class DraftLocalArray(DraftDataset):
    """In a step to which blocks were added, it shows only those of this rank."""

    is_local = True
    shape = None  # type: ignore[assignment]

    def read_fallback_block(self, block: int) -> NDArray[Any]:
        with self._draft.lock:
            if self.entry.patches is None:
                return self._stored().read_fallback_block(block)
            return self.entry.patches.block(block)

    def write(self, key: Any, values: Any) -> None:
        raise TypeError(f"{self._label} has no shape: Group.append_block adds to a local array")

    def resize(self, shape: tuple[int, ...]) -> None:
        raise TypeError(f"{self._label} is a local array, which has no shape to change")


class _TooLargeError(ValueError, RuntimeError):
    """h5py raises the one or the other, depending on its version."""
