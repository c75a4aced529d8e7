"""The groups and datasets of a series.

They look their originals up at each use: holding them would keep every file open.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from hyperslab._base.errors import CorruptFileError
from hyperslab._base.paths import join, relative
from hyperslab._engine.nodes import DatasetNode, GroupNode, Node
from hyperslab._series.files import FAILURES
from hyperslab._series.names import members_at

if TYPE_CHECKING:
    from hyperslab._core import Table
    from hyperslab._series.encodings import Place
    from hyperslab._series.store import SeriesStore


class SeriesNode(Node):
    store: SeriesStore
    #: With the version of the series that they are from.
    _attributes: tuple[object, Mapping[str, Any]] = None, {}

    def __init__(
        self, store: SeriesStore, path: str, step: int | None, place: Place | None
    ) -> None:
        self.store = store
        #: Relative, and empty for the root.
        self.path = path
        #: None for a group that is the union of all steps.
        self.step = step
        #: Of the iteration that it shows. The union's root finds that at its first use.
        self._place = place

    @property
    def place(self) -> Place:
        if self._place is None:
            self._place = next(_holders(self.store, self.path))[1]
        return self._place

    def original(self) -> Any:
        node = next(self.store.nodes_at(self.place, self.path), None)
        if node is None or isinstance(node, DatasetNode) != isinstance(self, DatasetNode):
            name = self.place.source.name
            raise CorruptFileError(f"{name} no longer has /{self.path}; open the series again")
        return node

    def attributes(self) -> Mapping[str, Any]:
        if not self.store.step_count:
            return {}
        version, values = self._attributes
        if version != self.store.version():
            values = self.original().attributes()
            if isinstance(values, dict):  # Any other mapping would keep its file open.
                self._attributes = self.store.version(), values
        return _WithoutSnapshot(values) if self.path and self.path == self.place.base else values

    def attribute_dtype(self, name: str) -> Any:
        return self.original().attribute_dtype(name)

    def identity(self) -> object:
        is_linkable = self.path and self.store.format.has_links
        return (self.step, self.original().identity()) if is_linkable else None

    def h5py_object(self) -> Any:
        return self.original().h5py_object() if self.store.step_count else None


class _WithoutSnapshot(Mapping[str, Any]):
    """Only one encoding has the iteration's number in an attribute."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def __getitem__(self, name: str) -> Any:
        if name == "snapshot":
            raise KeyError(name)
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._values if name != "snapshot")

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _holders(
    series: SeriesStore, path: str, among: Iterator[tuple[int, Place]] | None = None
) -> Iterator[tuple[int, Place, Node]]:
    """Damaged files are passed over, unless no other one can be read."""
    failures = []
    for step, place in among or series.names.candidates(series, path):
        try:
            series.file_of(place)
        except FAILURES as error:
            failures.append(error)
            continue
        if (node := next(series.nodes_at(place, path), None)) is not None:
            yield step, place, node
    if failures and len(failures) == series.step_count:
        raise failures[0]


class SeriesGroup(SeriesNode, GroupNode):
    def names(self) -> Sequence[str]:
        if self.step is None:
            return self.store.names.members(self.store, self.path)
        return members_at(self.store, self.place, self.path)

    def find(self, path: str) -> Node | None:
        full = join(self.path, path)
        if self.step is not None:
            node = next(self.store.nodes_at(self.place, full), None)
            return node and self._wrap(full, self.step, self.place, node)
        if (first := next(_holders(self.store, full), None)) is None:
            return None
        node = first[2]
        # openPMD stores an array without cells as a constant, and a later step may have some.
        if isinstance(node, GroupNode) and not node.names() and "value" in node.attributes():
            steps = self.store.names.steps_of(self.store, full)
            later = _holders(self.store, full, ((s, self.store.places[s]) for s in steps))
            first = next((held for held in later if isinstance(held[2], DatasetNode)), first)
        return self._wrap(full, *first)

    def _wrap(self, path: str, step: int, place: Place, node: Node) -> Node:
        if isinstance(node, DatasetNode):
            return SeriesDataset(self.store, path, step, place)
        kind = SeriesGroup if isinstance(node, GroupNode) else SeriesNode
        return kind(self.store, path, self.step, place)

    def contains(self, path: str) -> bool:
        return self.find(path) is not None or self.link(path) is not None

    def link(self, path: str) -> Any:
        if not self.store.format.has_soft_links or not self.store.step_count:
            return None
        place = self.place
        link = self.store.file_of(place).root(None).link(place.stored_path(join(self.path, path)))
        if link is None or hasattr(link, "filename") or not link.path.startswith("/"):
            return link
        return type(link)(f"/{place.shown_path(relative(link.path))}")

    def dereference(self, reference: Any) -> tuple[str, Node]:
        if self.step is None:
            raise TypeError("a name must be str or bytes; a reference holds only in its own step")
        name, node = self.original().dereference(reference)
        path = self.place.shown_path(relative(name))
        return f"/{path}", self._wrap(path, self.step, self.place, node)


def _originals(name: str) -> Any:
    return property(lambda self: getattr(self.original(), name))


class SeriesDataset(SeriesNode, DatasetNode):
    step: int

    def __init__(self, store: SeriesStore, path: str, step: int, place: Place) -> None:
        super().__init__(store, path, step, place)
        self._description: tuple[Any, ...] | None = None

    def _described(self, place: int) -> Any:
        if self._description is None or not self._description[-1]:
            node = self.original()
            self._description = node.shape, node.dtype, node.core_reads, node.immutable
        return self._description[place]

    shape = property(lambda self: self._described(0))
    dtype = property(lambda self: self._described(1))
    core_reads = property(lambda self: self._described(2))
    immutable = property(lambda self: self._described(3))
    is_local = _originals("is_local")
    lazy_table = _originals("lazy_table")
    dimension_scales = _originals("dimension_scales")
    readable_table = _originals("readable_table")
    listed_blocks = _originals("listed_blocks")
    shared_table = _originals("shared_table")
    default_on_gap = _originals("default_on_gap")
    text_encoding = _originals("text_encoding")
    plain_index = _originals("plain_index")
    read_fallback = _originals("read_fallback")
    read_fallback_block = _originals("read_fallback_block")
    storage_property = _originals("storage_property")

    def table(self) -> Table:
        table: Table = self.original().table()
        return table

    def steps(self) -> tuple[int, ...]:
        return self.store.names.steps_of(self.store, self.path)

    def at_step(self, step: int) -> DatasetNode:
        return SeriesDataset(self.store, self.path, step, self.store.places[step])

    def tables(self, steps: Iterable[int]) -> list[Table]:
        return [self.at_step(step).lazy_table() for step, _ in self.store.visit(steps)]
