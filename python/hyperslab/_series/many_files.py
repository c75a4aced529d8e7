"""A series with a file for each iteration."""

from __future__ import annotations

import errno
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from hyperslab import _core
from hyperslab._base.errors import UnfinishedError, UnsupportedError, warn
from hyperslab._engine.nodes import OpenRequest, Store
from hyperslab._formats.registry import DEFAULT, format_named, name_by_suffix
from hyperslab._ranks import on_root
from hyperslab._series.encodings import Place, settle
from hyperslab._series.files import FAILURES, Opener, OpenFiles, Source
from hyperslab._series.patterns import Pattern
from hyperslab._series.store import SeriesStore

if TYPE_CHECKING:
    from numpy.typing import NDArray


class _Found(NamedTuple):
    """What one rank tells the others."""

    new: dict[int, Source]
    unfinished: dict[int, Source]
    format_name: str | None


class ManyFiles(SeriesStore):
    """The last files are no steps while they are unfinished, unless it `shows_unfinished`."""

    has_end = False

    def __init__(self, name: str, path: str, opener: Opener, *, shows_unfinished: bool) -> None:
        comm, storage = opener.choices["comm"], _core.Storage(name, opener.files)
        self._pattern = Pattern(name, path, opener.files)
        self._files = OpenFiles(storage, opener)
        self._shows_unfinished = shows_unfinished
        self.unfinished: dict[int, Source] = {}
        #: By name, for `decode_block`.
        self._sources: dict[str, Source] = {}
        found = on_root(comm, self._look)
        if not found.new and not found.unfinished:
            raise FileNotFoundError(errno.ENOENT, "No file matches the pattern", name)
        any_source = next(iter((found.new or found.unfinished).values()))
        format_name = found.format_name or name_by_suffix(any_source.path) or DEFAULT
        format = format_named(format_name)
        super().__init__(
            OpenRequest(name, path, "r", format, format_name, storage, opener.files, comm)
        )
        self._take_up(found)

    def _look(self) -> _Found:
        """Writers finish their files in order, so only the last are opened to ask."""
        self.unfinished |= {
            number: Source(*self._pattern.locate(found))
            for number, found in self._pattern.find_new().items()
        }
        new, unfinished, format_name = dict(sorted(self.unfinished.items())), {}, None
        for number in reversed(list(new)):
            try:
                store = self._files.open(new[number])
            except (UnfinishedError, FileNotFoundError):
                pass
            except UnsupportedError:
                if not self._sources:
                    raise
                break
            except FAILURES:
                break
            else:
                format_name = store.format_name
                if not store.writer_active:
                    break
            if self._shows_unfinished:
                break
            self._files.forget(new[number])
            unfinished[number] = new.pop(number)
        return _Found(new, unfinished, format_name)

    def _take_up(self, found: _Found) -> None:
        self.unfinished, self.writer_active = found.unfinished, bool(found.unfinished)
        self._sources |= {source.name: source for source in found.new.values()}
        self._add([Place(number, source) for number, source in found.new.items()])

    def refresh(self) -> None:
        # A restart may have written any of them again.
        self._files.forget_all()
        self._take_up(on_root(self.comm, self._look))

    def file_of(self, place: Place) -> Store:
        store = self._files.get(place.source)
        if place.base is None or not store.step_count:
            settle(place, store)
            if store.step_count > 1 and not place.base:
                warn(
                    f"{store.name} has {store.step_count} steps of its own, but is one step of "
                    f"{self.name}, which shows each name at its first",
                    RuntimeWarning,
                )
        return store

    def open_together(self, step: int) -> None:
        if self.comm is not None:
            self._files.open(self.places[step].source, together=True)

    def release(self, step: int) -> None:
        self._files.forget(self.places[step].source)

    def is_whole(self, place: Place) -> bool:
        return not self.file_of(place).writer_active

    def visit(self, steps: Iterable[int]) -> Iterator[tuple[int, Place]]:
        visits = list(super().visit(steps))
        turns = self._files.loading([place.source for _, place in visits])
        return (visit for visit, _ in zip(visits, turns, strict=True))

    def decode_block(self, table: _core.Table, block: int) -> NDArray[Any] | None:
        return self._files.get(self._sources[table.storage.name]).decode_block(table, block)

    def close(self) -> None:
        self._files.close()
        super().close()
