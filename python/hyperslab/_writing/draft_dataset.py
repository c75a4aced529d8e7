"""Reading and writing the datasets of a draft."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.policy import Policy
from hyperslab._base.selection import Selection, select, split_fields
from hyperslab._engine.nodes import DatasetNode
from hyperslab._engine.reading import read_node
from hyperslab._writing.boxes import bounds, outline_rows, slices
from hyperslab._writing.draft_node import DraftNode
from hyperslab._writing.patches import Patches
from hyperslab._writing.tree import DatasetEntry
from hyperslab._writing.values import Shape, as_cells, as_shape, spread

if TYPE_CHECKING:
    from numpy.typing import NDArray


_FILLING = Policy("fill", "last", None, 0)


class DraftDataset(DraftNode[DatasetEntry], DatasetNode):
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
            self.entry.patches = self._draft.new_patches(self.entry.spec)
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
            if spec.dtype.names:
                key, values = self._whole_records(key, values)
            cells = as_cells(values, spec.dtype)
            draft.target.check_cells(self._label, spec, cells)
            if box := _core.plain_box(key, cells, spec.shape, spec.dtype):
                self._patches().write_box(box[0], cells.reshape(box[1]))
                return
            selection = select(key, self.shape)
            cells = spread(cells, selection)
            self._patches().write(selection, cells)

    def _whole_records(self, key: Any, values: Any) -> tuple[Any, Any]:
        """As in h5py, an index or the values may name some fields. The others stay as they are."""
        key, names = split_fields(key, self.dtype)
        own, given = self.dtype.names or (), getattr(values, "dtype", np.dtype(int)).names or ()
        if not names and not (given and {*given} < {*own}):
            return key, values
        for name in names:
            if name not in own:
                raise ValueError(f"{self._label} has no field {name!r}")
        if len(names) > 1 and not given:
            values, given = as_cells(values, self.dtype[names]), tuple(names)
        records = np.array(self.read_fallback(key), self.dtype)
        for name in names or given:
            part = values[name] if name in given else values
            records[name] = as_cells(part, self.dtype[name].base)
        return key, records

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


class DraftEmpty(DraftDataset):
    shape = None  # type: ignore[assignment]

    def write(self, key: Any, values: Any) -> None:
        raise TypeError(f"{self._label} has no shape, and so no cells to write")


class _TooLargeError(ValueError, RuntimeError):
    """h5py raises the one or the other, depending on its version."""
