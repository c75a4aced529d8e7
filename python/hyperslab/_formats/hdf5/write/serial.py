"""HDF5 from one process: h5py does the writing, and this keeps account of the cells."""

from __future__ import annotations

import os
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import UnsupportedError
from hyperslab._base.leaking import abandon
from hyperslab._base.paths import ANONYMOUS, h5py_name
from hyperslab._base.real_h5py import h5py
from hyperslab._base.selection import Selection, select
from hyperslab._engine.nodes import DatasetNode, GroupNode, Node, OpenRequest
from hyperslab._formats.hdf5.h5py_calls import decode
from hyperslab._formats.hdf5.h5py_dataset import H5pyDataset
from hyperslab._formats.hdf5.h5py_group import H5pyGroup
from hyperslab._formats.hdf5.h5py_node import H5pyNode
from hyperslab._formats.hdf5.h5py_store import H5pyStore, path_in_own_file
from hyperslab._formats.hdf5.store import outdate_readers
from hyperslab._formats.hdf5.write import fork
from hyperslab._formats.hdf5.write.chunks import Chunking, around
from hyperslab._formats.hdf5.write.ledger import Ledger, address_of
from hyperslab._formats.hdf5.write.output import create_attribute, open_output, sync_file
from hyperslab._writing import audit
from hyperslab._writing.boxes import as_box, clusters, selected_boxes, slices
from hyperslab._writing.lifetime import Owner
from hyperslab._writing.values import as_cells, spread, wraps_around

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from hyperslab._writing.values import Shape


class _Finish:
    """What closing needs. It has no reference to the `Store`, so that dropping that closes it."""

    def __init__(self, request: OpenRequest) -> None:
        self._on_gap = request.on_gap
        self.output, self._claim = open_output(request, shareable=True)
        self.ledger = Ledger(request.name)
        self.is_done = False
        if self._claim is not None:
            fork.guard(self.output, self._claim.status)
        self._synced_path = request.path if request.write_options.sync else None
        if self._synced_path and self._claim is None:
            self.output.close()
            raise UnsupportedError(f"{request.name}: sync= needs a single file on a disk")

    def sync(self) -> None:
        if self._synced_path:
            sync_file(self._synced_path)

    def __call__(self, *, may_retry: bool = False, closes: bool = True) -> None:
        file, incomplete = self.output.file, []
        try:
            try:
                if file and self._on_gap not in ("fill", "mask"):
                    incomplete = self.ledger.incomplete(file)
            finally:
                if closes:
                    self.output.close()
                self.sync()
        finally:
            self.is_done = not (may_retry and file)
            if file and self.is_done and closes:
                abandon(self.output)
            if self._claim is not None and self.is_done:
                self._claim.release()
        audit.report((audit.gap_finding(incomplete), self._on_gap))


class _Attributed(H5pyNode):
    store: SerialHdf5Store

    @property
    def path(self) -> str:
        self._follow_renames()
        return self._path

    @path.setter
    def path(self, path: str) -> None:
        self._path = self._first_path = path
        self._renames, self._is_unlinked = self.store.renames, False

    def _follow_renames(self) -> None:
        """HDF5 may tell a stale name after a move, which `path_in_own_file` sees through."""
        if self._renames != self.store.renames and not self.is_closed:
            self._renames = self.store.renames
            name = path_in_own_file(self.id)
            self._is_unlinked = name is None
            self._path = self._path if name is None else decode(name).rstrip("/")

    @property
    def new_path(self) -> str | None:  # type: ignore[override]
        return None if self.path == self._first_path else self._path or "/"

    @property
    def is_unlinked(self) -> bool:  # type: ignore[override]
        self._follow_renames()
        return self._is_unlinked

    def _editable(self) -> Any:
        """h5py's object."""
        self.store.check_writable()
        self.store.note_change()
        return self.h5py_object()

    def set_attribute(
        self, name: str, value: Any, shape: Any = None, dtype: DTypeLike | None = None
    ) -> None:
        create_attribute(self._editable(), h5py_name(name), value, shape, dtype)

    def modify_attribute(self, name: str, value: NDArray[Any]) -> None:
        self._editable().attrs.modify(h5py_name(name), value)

    def delete_attribute(self, name: str) -> None:
        del self._editable().attrs[h5py_name(name)]


def _new_name(path: str | None) -> str | bytes | None:
    return None if path is None else h5py_name(path or ".")


def _cells_to_filter(shape: Any, data: Any, options: dict[str, Any]) -> NDArray[Any] | None:
    """The data of a new dataset, if it is better written afterwards, through the core's filters."""
    if data is None or not any(map(options.get, ("compression", "shuffle", "fletcher32"))):
        return None
    cells = np.asarray(data) if hasattr(data, "__array__") else None
    if cells is None or not cells.ndim or not cells.size or cells.dtype.hasobject:
        return None
    return cells if shape is None or np.array_equal(np.ravel(shape), cells.shape) else None


class _Group(_Attributed, H5pyGroup):
    def _node(self, made: Any, path: str | None) -> Any:
        full = f"{ANONYMOUS}{made.id.id:x}" if path is None else f"{self.path}/{path}"
        node: Any = self.store.wrap(made.id, full)
        node._object = made
        node.store.note_change()
        return node

    def create_group(self, path: str | None, **options: Any) -> GroupNode:
        made = self._editable().create_group(_new_name(path), **options)
        node: GroupNode = self._node(made, path)
        return node

    def create_dataset(
        self, path: str | None, shape: Any, dtype: DTypeLike | None, data: Any, **options: Any
    ) -> DatasetNode:
        if path is not None and (cells := _cells_to_filter(shape, data, options)) is not None:
            dtype = cells.dtype if dtype is None else dtype
            empty = self.create_dataset(path, cells.shape, dtype, None, **options)
            try:
                empty.write(..., cells)
            except BaseException:
                self.delete(path)
                raise
            return empty
        made = self._editable().create_dataset(_new_name(path), shape, dtype, data, **options)
        node: _Dataset = self._node(made, path)
        node.is_new = "dcpl" not in options
        node.store.output.keep(made)
        if options.get("fillvalue") is None and not options.get("external"):
            node.store.ledger.open_account(made, node.path, written=data is not None)
        return node

    def create_virtual_dataset(self, path: str | None, layout: Any, fillvalue: Any) -> DatasetNode:
        made = self._editable().create_virtual_dataset(_new_name(path), layout, fillvalue)
        node: DatasetNode = self._node(made, path)
        return node

    def assign(self, path: str, value: Any) -> None:
        links = h5py().SoftLink, h5py().ExternalLink, h5py().HLObject, np.dtype
        old = value.path if isinstance(value, H5pyNode) else ""
        if not isinstance(value, (Node, *links)):
            value = self._editable().create_dataset(None, data=value)  # as h5py does
            self.store.output.keep(value)
        elif isinstance(value, Node):
            value = value.h5py_object()
            if value is None or value.id.fileno != self.id.fileno:
                raise OSError(f"{self.label}: a link cannot lead to another file; use Group.copy")
        self._editable()[_new_name(path)] = value
        if old.startswith(ANONYMOUS):
            self.store.note_rename(old, f"{self.path}/{path}")

    def delete(self, path: str) -> None:
        if not self.store.writable:
            super().delete(path)
        del self._editable()[_new_name(path)]
        self.store.note_rename(f"{self.path}/{path}", None)

    def move(self, path: str, new_group: _Group, new_path: str) -> None:
        old, new = f"{self.path}/{path}", f"{new_group.path}/{new_path}"
        self._editable().move(h5py_name(path), h5py_name(new_path if new_group is self else new))
        self.store.note_rename(old, new)


class _Dataset(_Attributed, H5pyDataset):
    _account_key: object = None
    #: It was made through this node, by h5py's options.
    is_new = False

    @cached_property
    def _chunking(self) -> Chunking | None:
        return Chunking.of(self.h5py_object(), is_new=self.is_new)

    def _account(self) -> Any:
        if self._account_key is None:
            self._account_key = address_of(self.id)
        return self.store.ledger.account(self._account_key)

    def write(self, key: Any, values: Any) -> None:
        dataset, shape = self._editable(), self.id.shape
        self.store.output.keep(dataset)
        if type(values) is not np.ndarray and wraps_around(values, self.dtype):
            values = np.asarray(values)  # HDF5 clips those.
        box = _core.plain_box(key, values, shape or (), self.dtype)
        if box is None and self._chunking is not None:
            box, values = _as_box_of_cells(key, values, shape, self.dtype)
        if box is not None:
            self._write_box(box[0], values.reshape(box[1]))
            if account := self._account():
                account.add([box])
            return
        items = key if isinstance(key, tuple) else (key,)
        if shape is None or any(isinstance(item, h5py().RegionReference) for item in items):
            dataset[key] = values
            if account := self._account():
                account.add_all(shape or ())
            return
        fields = [item for item in items if isinstance(item, str)]
        selection = select(tuple(i for i in items if not isinstance(i, str)), shape)
        if fields or self.dtype.subdtype or h5py().check_vlen_dtype(self.dtype) not in _TEXT:
            dataset[key] = values
        else:
            self._write_selection(dataset, key, items, selection, values)
        if account := self._account():
            account.add(selected_boxes(selection))

    def _write_box(self, start: Shape, cells: NDArray[Any]) -> None:
        dataset, chunking = self.h5py_object(), self._chunking
        whole = chunking and chunking.whole_part(dataset, start, cells.shape)
        if chunking is None or not whole:
            self._write_through_hdf5(start, cells)
            return
        chunking.write(dataset, whole[0], cells[slices(*whole, start)], self.store.threads)
        for part in around((start, cells.shape), whole):
            self._write_through_hdf5(part[0], cells[slices(*part, start)])

    def _write_through_hdf5(self, start: Shape, cells: NDArray[Any]) -> None:
        space = self.id.get_space()  # h5py would take an index apart again.
        space.select_hyperslab(start, cells.shape)
        self.id.write(h5py().h5s.create_simple(cells.shape), space, np.ascontiguousarray(cells))

    def _write_selection(
        self, dataset: Any, key: Any, items: tuple[Any, ...], selection: Selection, values: Any
    ) -> None:
        if not (selection.reversed or selection.has_lists or any(map(_is_exotic, items))):
            dataset[key] = values
        elif (cells := spread(as_cells(values, self.dtype), selection)).size:
            view = selection.view(cells)
            if box := as_box(selection):
                dataset[slices(*box)] = view
                return
            for cluster in clusters(selection):
                where = slices(cluster.start, cluster.count)
                around = dataset[where]
                cluster.scatter(view, around)
                dataset[where] = around

    def resize(self, shape: tuple[int, ...]) -> None:
        before = self.id.shape
        self.store.output.keep(self._editable())
        self._editable().resize(shape)
        if account := self._account():
            account.resize(before, self.id.shape)


#: What `check_vlen_dtype` gives for all but ragged arrays.
_TEXT = (None, str, bytes)


def _as_box_of_cells(key: Any, values: Any, shape: Shape, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """A write to a box, with values that NumPy converts as HDF5 would. Else None and the values."""
    items = key if isinstance(key, tuple) else (key,)
    if any(map(_is_exotic, items)) or not isinstance(values, np.ndarray | np.generic | int | float):
        return None, values
    given = np.asarray(values).dtype
    is_alike = given.kind in {"f": "fiu", "i": "iu", "u": "iu"}.get(dtype.kind, "")
    selection = select(key, shape)
    if (given == dtype or is_alike) and selection.size and (box := as_box(selection)):
        with np.errstate(over="ignore"):
            return box, selection.view(spread(as_cells(values, dtype), selection))
    return None, values


def _is_exotic(item: Any) -> bool:
    """Part of NumPy's indexing, but not of h5py's."""
    return isinstance(item, bool) or not (item is ... or isinstance(item, int | np.integer | slice))


class SerialHdf5Store(H5pyStore):
    group_class = _Group
    dataset_class = _Dataset
    live = True
    #: How often a name was moved or deleted, or an anonymous object given one.
    renames = 0

    def __init__(self, request: OpenRequest) -> None:
        super().__init__(request)
        if request.comm is not None:
            raise UnsupportedError(f"{self.name}: ranks cannot share a file object")
        self._owner = Owner(request.name)
        self._finish = _Finish(request)
        self.output, self.ledger = self._finish.output, self._finish.ledger
        self.writable = request.mode != "r"
        self.threads = request.threads
        # Dropping a file that someone else has opened must not close it for them.
        self._finalizer = self._owner.close_with(
            self, partial(self._finish, closes=request.handle is None)
        )
        if request.handle is not None:
            self.live = self.writable or self.file.swmr_mode
            self.has_path = self.file.driver == "sec2"
            if self.has_path:  # Its name may be relative to another working folder.
                self.path = os.path.realpath(f"/proc/self/fd/{self.file.id.get_vfd_handle()}")
        self._has_changed = False

    @property
    def file(self) -> Any:
        return self.output.file

    def check_writable(self) -> None:
        self.check_usable()
        if not self.writable:
            super().end_step()
        self._owner.check()

    def note_change(self) -> None:
        if not self._has_changed and self.has_path:
            outdate_readers(self.path)
            self.keep_while_linked()
        self._has_changed = True

    def note_rename(self, old: str, new: str | None) -> None:
        self.renames += 1
        self.ledger.rename(old, new)

    def flush(self) -> None:
        if self.writable:
            self._owner.check()
        self.output.flush()
        self._finish.sync()

    def flush_for_core(self) -> None:
        if self.writable and self._owner.is_here:
            self.output.flush()

    def end_step(self) -> None:
        self.check_writable()
        raise UnsupportedError(f"{self.name}: HDF5 has no steps; only BP has")

    def close(self) -> None:
        is_ours = self._owner.is_here and self._finalizer.alive
        try:
            if is_ours:
                self._finish(may_retry=self.block_ending is None)
        finally:
            self.stays_open = is_ours and not self._finish.is_done
            if is_ours and not self.stays_open:
                self._finalizer.detach()
            if not self.stays_open:
                super().close()
