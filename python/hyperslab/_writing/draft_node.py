"""What the groups and datasets of a draft have in common."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from hyperslab._base.errors import UnsupportedError
from hyperslab._engine.nodes import Node
from hyperslab._writing.draft import Draft
from hyperslab._writing.tree import Entry

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from hyperslab._writing.draft_store import DraftStore

EntryType = TypeVar("EntryType", bound=Entry)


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
        with self._draft.lock:
            if self._draft.tree.stored_attributes(self._entry):
                return sum(1 for _ in self)
            return len(self._entry.new_attributes)


class DraftNode(Node, Generic[EntryType]):
    store: DraftStore

    def __init__(self, store: DraftStore, entry: EntryType) -> None:
        self.store = store
        self.entry = entry
        self._draft = store.draft
        self._tree = store.draft.tree
        self._first_path = entry.path

    @property
    def new_path(self) -> str | None:  # type: ignore[override]
        entry = self.entry
        return None if entry.path == self._first_path or entry.is_anonymous else f"/{entry.path}"

    @property
    def is_unlinked(self) -> bool:  # type: ignore[override]
        return self.entry.deleted

    @property
    def _label(self) -> str:
        return self._tree.label(self.entry.path)

    def _check_changeable(self) -> None:
        self._draft.check_usable()
        self._check_exists()

    def _check_exists(self) -> None:
        if self.entry.deleted:
            cause = (
                "was given no name before the file was stored"
                if self.entry.is_anonymous
                else "was deleted"
            )
            raise ValueError(f"{self._label} {cause}")

    def identity(self) -> object:
        return self.entry

    def attributes(self) -> Mapping[str, Any]:
        return _Attributes(self._draft, self.entry)

    def attribute_dtype(self, name: str) -> Any:
        with self._draft.lock:
            target = self._draft.target
            value = self.entry.new_attributes.get(name, self.entry.committed_attributes.get(name))
            if value is not None:
                return target.attribute_dtype(value, _Attributes(self._draft, self._tree.root))
            stored = target.stored(self.entry.path)
            assert stored is not None
            return stored.attribute_dtype(name)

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
