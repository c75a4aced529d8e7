"""HDF5 from several ranks, with a serial h5py.

At each commit rank 0 makes the objects and allocates the contiguous datasets. All ranks then write
their cells at those offsets, and filter their chunks. Cells that only HDF5 can store are written in
turns.
"""

from __future__ import annotations

import errno
import io
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.leaking import abandon
from hyperslab._base.real_h5py import h5py
from hyperslab._base.slabs import slab_cells, slabs
from hyperslab._engine.nodes import DatasetNode, Node, OpenRequest
from hyperslab._formats.hdf5.h5py_calls import encode
from hyperslab._formats.hdf5.properties import declared_encoding
from hyperslab._formats.hdf5.write.chunks import Chunking, is_as_in_memory
from hyperslab._formats.hdf5.write.output import Output, create_attribute, open_output, sync_file
from hyperslab._formats.hdf5.write.placing import PlacingFile
from hyperslab._formats.hdf5.write.shared_chunks import Filtered, Recorder, SharedChunks
from hyperslab._writing.boxes import slices
from hyperslab._writing.scratch import write_box
from hyperslab._writing.target import FILTER_PROPERTIES, Commit, DatasetSpec, Target
from hyperslab._writing.values import Shape, as_cells, reshaped

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from hyperslab._ranks.meeting import Ranks
    from hyperslab._writing.claim import Claim
    from hyperslab._writing.patches import Patches

#: The options of h5py.File that apply to every opening; the others apply to a new file.
_ACCESS_OPTIONS = ("libver", "locking", "alignment_threshold", "alignment_interval")
#: Long enough for a glance at the file by another program.
_LOCK_PATIENCE_SECONDS = 1.0
#: About the metadata of a group or a dataset.
_OBJECT_BYTES = 2048


class ParallelHdf5Target(Target):
    format = "hdf5"

    def __init__(self, request: OpenRequest, ranks: Ranks) -> None:
        super().__init__(request, ranks)
        if request.file_object is not None or "driver" in request.h5py_options:
            raise UnsupportedError(f"{request.name}: ranks cannot share a file object or a driver")
        self._claim: Claim | None = None
        #: Open between commits only if closing it has failed.
        self._output: Output | None = None
        self._placing: PlacingFile | None = None
        #: On rank 0, the objects that a commit has made but not finished.
        self._half_made: list[str] = []
        ranks.on_root(self._create)
        self.existed = request.mode in ("a", "r+")
        self.scratch_folder = os.path.dirname(request.path)
        # Each call is tried out here first, so that it fails at once and as it would in h5py.
        self._trial = h5py().File(io.BytesIO(), "w", libver=request.h5py_options.get("libver"))

    def _create(self) -> None:
        self._output, self._claim = open_output(self.request, shareable=False)
        try:
            self._close_output()
        except BaseException:
            self._release()
            raise

    @contextmanager
    def _opened(self, *, to_place: bool = False) -> Iterator[Output]:
        self._close_output()
        request, given = self.request, self.request.h5py_options
        options = {name: given[name] for name in _ACCESS_OPTIONS if name in given}
        self._placing = PlacingFile(request.path) if to_place else None
        source = self._placing or request.path
        self._output = Output(request.name, source, "r+", options, _LOCK_PATIENCE_SECONDS)
        try:
            yield self._output
        finally:
            self._close_output()

    def _close_output(self) -> None:
        if self._output is not None:
            self._output.close()
            self._output = None
        if self._placing is not None:
            self._placing.close()
            self._placing = None

    def check_name(self, label: str, path: str) -> None:
        if "\0" in path:
            raise ValueError(f"{label}: a name cannot hold a zero byte")

    def check_link(self, label: str, link: Any) -> None:
        if isinstance(link, Node | np.dtype):
            raise UnsupportedError(f"{label}: hard links and named types need a single rank")

    def new_dataset(
        self,
        label: str,
        shape: Any,
        dtype: DTypeLike | None,
        data: Any,
        options: dict[str, Any],
        earlier: DatasetSpec | None,
    ) -> tuple[DatasetSpec, NDArray[Any] | None]:
        if isinstance(data, h5py().Empty) or options.keys() & {"dcpl", "dapl"}:
            raise UnsupportedError(f"{label}: h5py.Empty and property lists need a single rank")
        cells = None
        if data is not None:
            if dtype is None:
                data = np.asarray(data) if hasattr(data, "__array__") else data
                sample = data.flat[:1] if isinstance(data, np.ndarray) else data
                dtype = self._trial.create_dataset(None, data=sample).dtype
            self.check_cells(label, DatasetSpec((), np.dtype(dtype)), np.empty(0))
            cells = reshaped(as_cells(data, np.dtype(dtype)), shape)
            shape = cells.shape
        made = self._trial.create_dataset(None, shape, dtype, **options)
        if made.shape is None:
            raise UnsupportedError(f"{label}: a dataset without a shape needs a single rank")
        properties = {name: value for name in FILTER_PROPERTIES if (value := getattr(made, name))}
        if made.chunks:
            properties["maxshape"] = made.maxshape
            options = {**options, "chunks": made.chunks, "maxshape": made.maxshape}
        if options.get("fillvalue") is not None:
            properties["fillvalue"] = made.fillvalue
        spec = DatasetSpec(made.shape, made.dtype, properties, options)
        self.check_cells(label, spec, np.empty(0))
        return spec, cells

    def check_cells(self, label: str, spec: DatasetSpec, cells: NDArray[Any]) -> None:
        dtype = spec.dtype
        if dtype.subdtype or (dtype.hasobject and not h5py().check_string_dtype(dtype)):
            raise UnsupportedError(f"{label}: ragged, array and reference types need a single rank")
        if cells.dtype.hasobject and any(b"\0" in text for text in cells.flat):
            raise ValueError(f"{label}: a string of variable length cannot hold a zero byte")

    def new_attribute(
        self, label: str, name: str, value: Any, shape: Any, dtype: DTypeLike | None, earlier: Any
    ) -> Any:
        attributes = self._trial.attrs
        attributes.create(encode(name), value, shape, dtype)
        shown, stored_type = attributes[encode(name)], attributes.get_id(encode(name)).dtype
        del attributes[encode(name)]
        if h5py().check_ref_dtype(stored_type):
            raise UnsupportedError(f"{label}: references need a single rank")
        return shown if isinstance(shown, h5py().Empty) else np.asarray(shown, stored_type.base)

    def text_encoding(self, node: DatasetNode) -> str | None:
        return declared_encoding(node.dtype)

    def has_slow_filters(self, spec: DatasetSpec) -> bool:
        return spec.properties.get("compression") == "gzip"

    def commit(self, commit: Commit) -> None:
        self.close_reader()  # HDF5 locks a file that is being read.
        with nullcontext() if self._claim is None else self._claim.lent_to_hdf5():
            try:
                self.ranks.on_all(self._close_output)
                self._commit(commit)
            except BaseException:
                if self._half_made:  # Their cells would read as zeros.
                    with suppress(OSError), self._opened() as output:
                        self._remove_half_made(output.file)
                raise
        self._half_made.clear()

    def _commit(self, commit: Commit) -> None:
        offsets, filtered = self.ranks.on_root(partial(self._make_objects, commit))
        self.ranks.on_all(partial(self._write_in_place, commit, offsets))
        if filtered:
            self._write_chunks(commit, filtered)
        done = offsets.keys() | filtered.keys()
        rest = {path: ranks for path, ranks in commit.writers.items() if path not in done}
        for rank in sorted({rank for ranks in rest.values() for rank in ranks}):
            paths = [path for path in rest if path in commit.patches and rank == self.ranks.rank]
            self.ranks.on_all(partial(self._write_through_h5py, commit, paths))
        if self.request.write_options.sync:
            self.ranks.on_all(partial(sync_file, self.request.path))

    def _write_chunks(self, commit: Commit, filtered: dict[str, Filtered]) -> None:
        with ExitStack() as stack:
            output = cache(lambda: stack.enter_context(self._opened(to_place=True)))
            # An open dataset keeps its index of chunks in memory.
            opened = lru_cache(1)(lambda path: output().file[encode(path)])

            def dataset(path: str) -> Any:
                output().keep(opened(path))
                return opened(path)

            def place(path: str, starts: list[Shape], ends: list[int]) -> list[int]:
                own = dataset(path)
                assert self._placing is not None
                return self._placing.place(own, starts, ends)

            def check_room(size_bytes: int) -> None:
                self._check_room(size_bytes + size_bytes // 8 + _OBJECT_BYTES)

            chunks = SharedChunks(self.ranks, commit, filtered, self.request.threads)
            chunks.write(self.request.path, Recorder(check_room, dataset, place))
            self.ranks.on_all(stack.close)

    def _remove_half_made(self, file: Any) -> None:
        _delete(file, self._half_made)
        self._half_made.clear()

    def _make_objects(self, commit: Commit) -> tuple[dict[str, int], dict[str, Filtered]]:
        """Returns the offsets of the datasets that are written in place, and those to filter."""
        changes, offsets, filtered = commit.changes, {}, {}
        new = {path: spec for path, spec in changes.datasets.items() if spec.stored_shape is None}
        with self._opened() as output:
            self._check_room(*_room_needed(commit, new))
            file = output.file
            self._remove_half_made(file)
            _delete(file, changes.deleted)
            self._half_made += [*changes.groups, *changes.links, *new]
            for path in sorted(changes.groups):
                file.create_group(path, **changes.groups[path])
            for path, link in changes.links.items():
                file[path] = link
            for path, spec in changes.datasets.items():
                dataset = _declare(file, path, spec)
                output.keep(dataset)
                in_place = commit.writers[path] and path not in commit.disputed
                if in_place and (offset := _allocate(dataset, spec)) is not None:
                    offsets[path] = offset
                elif commit.writers[path] and (
                    chunking := Chunking.of(dataset, is_new=path in new)
                ):
                    filtered[path] = Filtered(chunking, dataset.id.get_storage_size() > 0)
            for path, values in changes.attributes.items():
                owner = file[encode(path or "/")]
                for name, value in values.items():
                    if value is not None:
                        create_attribute(owner, encode(name), value)
                    elif encode(name) in owner.attrs:
                        del owner.attrs[encode(name)]
        return offsets, filtered

    def _check_room(self, taken_bytes: int, sparse_bytes: int = 0) -> None:
        """HDF5 never recovers from failing to write its metadata, so that must not be tried."""
        with open(self.request.path, "r+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            try:
                os.posix_fallocate(file.fileno(), size, taken_bytes)
                file.truncate(size + taken_bytes + sparse_bytes)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise OSError(error.errno, error.strerror, self.request.name) from None
            finally:
                file.truncate(size)

    def _write_in_place(self, commit: Commit, offsets: dict[str, int]) -> None:
        with open(self.request.path, "r+b", buffering=0) as file:
            for path in filter(offsets.__contains__, commit.patches):
                spec = commit.changes.datasets[path]
                for start, cells in _large_blocks(commit.patches[path], spec):
                    write_box(file.fileno(), offsets[path], spec.shape, start, cells)
                    commit.scratch.drop_pages()

    def _write_through_h5py(self, commit: Commit, paths: list[str]) -> None:
        if not paths:
            return
        with self._opened() as output:
            file = output.file
            for path in paths:
                dataset, spec = file[encode(path)], commit.changes.datasets[path]
                output.keep(dataset)
                for start, cells in _large_blocks(commit.patches[path], spec):
                    dataset[slices(start, cells.shape)] = cells
                    commit.scratch.drop_pages()

    def close(self, *, together: bool, finished: bool) -> None:
        self.close_reader()
        self._trial.close()
        self._release()
        if together:
            self.ranks.on_all(lambda: None)

    def _release(self) -> None:
        if self._output is not None:
            abandon(self._output)
        if self._claim is not None:
            self._claim.release()


def _room_needed(commit: Commit, new: dict[str, DatasetSpec]) -> tuple[int, int]:
    """For the metadata, and for the contiguous datasets."""
    changes = commit.changes
    values = [value for named in changes.attributes.values() for value in named.values()]
    objects = 1 + len(changes.groups) + len(changes.links) + len(changes.datasets)
    metadata_bytes = _OBJECT_BYTES * objects + sum(getattr(v, "nbytes", 0) for v in values)
    cell_bytes = sum(
        math.prod(spec.shape) * spec.dtype.itemsize
        for path, spec in new.items()
        if commit.writers[path] and not spec.options.get("chunks")
    )
    return metadata_bytes, cell_bytes


def _delete(file: Any, paths: list[str]) -> None:
    for path in paths:
        if file.get(encode(path), getlink=True) is not None:
            del file[encode(path)]


def _declare(file: Any, path: str, spec: DatasetSpec) -> Any:
    if spec.stored_shape is None:
        return file.create_dataset(path, spec.shape, spec.dtype, **spec.options)
    dataset = file[encode(path)]
    for shape in (spec.stored_shape, spec.shape):
        if dataset.shape != shape:
            dataset.resize(shape)
    return dataset


def _allocate(dataset: Any, spec: DatasetSpec) -> int | None:
    """Where the cells are in the file, if they lie there as they do in memory."""
    library, creation = h5py(), dataset.id.get_create_plist()
    if (
        creation.get_layout() != library.h5d.CONTIGUOUS
        or creation.get_external_count()
        or not is_as_in_memory(dataset, spec.dtype)
    ):
        return None
    if not dataset.id.get_storage_size():
        first = (1,) * len(spec.shape)
        dataset[slices((0,) * len(first), first)] = spec.blank(first)
    offset: int = dataset.id.get_offset()
    return offset


def _large_blocks(patches: Patches, spec: DatasetSpec) -> Iterator[tuple[Shape, NDArray[Any]]]:
    """A rank's cells. Blocks that fill a box are joined, since that makes for longer writes."""
    rows = patches.rows(0)
    if len(rows) > 1:
        starts, counts = np.split(rows[:, :-1], 2, axis=1)
        start = tuple(starts.min(axis=0).tolist())
        count = tuple(((starts + counts).max(axis=0) - start).tolist())
        if counts.prod(axis=1).sum() == math.prod(count):
            for at, size in slabs(start, count, slab_cells(spec.dtype)):
                yield at, patches.paint(at, np.empty(size, spec.dtype))
            return
    yield from patches.blocks()
