"""The files of a series, of which only those in recent use are open."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hyperslab import _core
from hyperslab._base.errors import Error, FolderError, UnfinishedError
from hyperslab._engine.nodes import Store
from hyperslab._formats import open_store
from hyperslab._formats.registry import name_by_suffix
from hyperslab._ranks import on_root
from hyperslab._sources import names_in_folder
from hyperslab._sources.files import Files

#: What opening or searching a bad file raises.
FAILURES = (Error, OSError)

# A few files may hold a descriptor of h5py's. More keep their metadata.
_ACTIVE_FILES = 8
_KEPT_FILES = 1024
_KEPT_BYTES = 64 << 20
#: Files that are loaded in one go, for each thread.
_BATCH_FILES = 32


class Source(NamedTuple):
    #: For messages.
    name: str
    path: str


class _EmptyFolderError(FolderError, UnfinishedError):
    pass


@dataclass(frozen=True)
class Opener:
    """The arguments of `File` that hold for every file."""

    files: Files | None
    format: str | None
    #: The other fields of `OpenRequest`.
    choices: dict[str, Any]

    def open(self, source: Source, *, together: bool = False, **given: Any) -> Store:
        choices: Any = self.choices | {"comm": self.choices["comm"] if together else None}
        try:
            return open_store(
                source.name, source.path, self.files, "r", self.format, **given, **choices
            )
        except FolderError:
            path = source.path.rstrip("/")
            if not name_by_suffix(path) or on_root(
                choices["comm"], lambda: bool(names_in_folder(path, self.files))
            ):
                raise
        raise _EmptyFolderError(
            f"{source.name} is a folder, but empty: its writer has only begun, or was killed"
        )


class OpenFiles:
    """A file that makes way is not closed, so the tables that it has given stay readable.

    Threads may share this. At worst two of them open the same file.
    """

    def __init__(self, storage: _core.Storage, opener: Opener) -> None:
        self._storage, self._opener = storage, opener
        #: With the size of its metadata. The oldest comes first, in both.
        self._kept: dict[Source, tuple[Store, int]] = {}
        self._active: dict[Source, Store] = {}
        self._kept_bytes = 0

    def get(self, source: Source) -> Store:
        if (store := self._active.get(source)) is None:
            kept = self._kept.get(source)
            store = self._active[source] = kept[0] if kept else self.open(source)
            for oldest in list(self._active)[:-_ACTIVE_FILES]:
                if resting := self._active.pop(oldest, None):
                    resting.rest()
        return store

    def open(self, source: Source, *, together: bool = False) -> Store:
        """Anew. If `together`, this is collective, and one rank reads the metadata for all."""
        self.forget(source)
        before = self._metadata_bytes()
        storage = self._storage.member(source.name)
        store = self._opener.open(source, together=together, storage=storage)
        store.rest()
        self._keep(source, store, self._metadata_bytes() - before)
        return store

    def loading(self, sources: Sequence[Source]) -> Iterator[None]:
        """One turn for each source, before which it has been opened, with others on all threads."""
        threads = self._opener.choices["threads"] or _core.default_threads(0)
        threads = max(threads, self._opener.files.concurrency if self._opener.files else 0)
        done, count = 0, threads
        while batch := sources[done : done + count]:
            file_bytes = self._load([s for s in batch if s not in self._kept], threads)
            yield from [None] * len(batch)
            done += len(batch)
            room = min(_KEPT_BYTES // (2 * file_bytes + 1), _KEPT_FILES // 2)
            count = max(min(room, 2 * count, threads * _BATCH_FILES), 1)

    def _load(self, sources: list[Source], threads: int) -> int:
        """Returns the mean size of their metadata. A failure is left for `get` to meet."""
        if not sources:
            return 0
        before = self._metadata_bytes()
        storages = [self._storage.member(source.name) for source in sources]
        catalogs = _core.open_catalogs(storages, [source.path for source in sources], threads)
        file_bytes = (self._metadata_bytes() - before) // len(sources)
        for source, storage, loaded in zip(sources, storages, catalogs, strict=True):
            try:
                store = loaded and self._opener.open(source, storage=storage, loaded=loaded)
            except FAILURES:
                continue
            if store:
                store.rest()
                self._keep(source, store, file_bytes)
        return file_bytes

    def _metadata_bytes(self) -> int:
        return self._storage.counters()["metadata_bytes"]

    def _keep(self, source: Source, store: Store, size_bytes: int) -> None:
        while self._kept and (len(self._kept) >= _KEPT_FILES or self._kept_bytes > _KEPT_BYTES):
            for oldest in list(self._kept)[: len(self._kept) // 8 + 1]:
                self.forget(oldest)
        self._kept[source] = store, size_bytes
        self._kept_bytes += size_bytes

    def forget(self, source: Source) -> None:
        self._kept_bytes -= self._kept.pop(source, (None, 0))[1]
        if store := self._active.pop(source, None):
            store.rest()

    def forget_all(self) -> None:
        self._kept, self._active, self._kept_bytes = {}, {}, 0

    def close(self) -> None:
        stores = list(self._active.values())
        self.forget_all()
        for store in stores:
            store.close()
