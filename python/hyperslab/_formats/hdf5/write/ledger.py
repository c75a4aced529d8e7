"""Which cells of its new HDF5 datasets a writer has written. HDF5 itself does not record that."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from hyperslab._base.netcdf import is_netcdf_dimension
from hyperslab._base.real_h5py import h5py
from hyperslab._formats.hdf5.h5py_calls import encode
from hyperslab._writing.audit import coverage_of
from hyperslab._writing.boxes import outline_rows

if TYPE_CHECKING:
    from hyperslab._engine.coverage import Coverage
    from hyperslab._writing.values import Shape


def address_of(identifier: Any) -> object:
    """Equal for all names of an object, and for nothing else while it exists."""
    info = h5py().h5g.get_objinfo(identifier)
    return info.fileno, info.objno


class Account:
    def __init__(self, path: str) -> None:
        self.path = path
        #: An ordered set.
        self.boxes: dict[tuple[Shape, Shape], None] = {}
        self.complete = False

    def add(self, boxes: Iterable[tuple[Shape, Shape]]) -> None:
        if not self.complete:
            self.boxes.update(dict.fromkeys(boxes))

    def add_all(self, shape: Shape) -> None:
        self.boxes, self.complete = {((0,) * len(shape), shape): None}, True

    def resize(self, before: Shape, after: Shape) -> None:
        self.complete = False
        if any(map(int.__lt__, after, before)):
            cut = [
                (
                    start,
                    tuple(min(n, end - at) for at, n, end in zip(start, count, after, strict=True)),
                )
                for start, count in self.boxes
            ]
            self.boxes = {box: None for box in cut if min(box[1]) > 0}


class Ledger:
    def __init__(self, name: str) -> None:
        self._name = name
        self._accounts: dict[object, Account] = {}

    def open_account(self, dataset: Any, path: str, *, written: bool) -> None:
        shape = dataset.shape
        if shape is None or (written and dataset.chunks is None):
            return  # It can never have a gap.
        account = self._accounts[address_of(dataset.id)] = Account(path)
        if written:
            account.add_all(shape)

    def account(self, address: object) -> Account | None:
        return self._accounts.get(address)

    def rename(self, old: str, new: str | None) -> None:
        """Follow a group or a dataset that was moved, or deleted if `new` is None."""
        for address, account in list(self._accounts.items()):
            if account.path == old or account.path.startswith(f"{old}/"):
                if new is None:
                    del self._accounts[address]
                else:
                    account.path = new + account.path[len(old) :]

    def incomplete(self, file: Any) -> list[Coverage]:
        found = []
        for address, account in self._accounts.items():
            dataset = None if account.complete else file.get(encode(account.path))
            if dataset is None or address_of(dataset.id) != address:
                continue
            if not account.boxes and dataset.id.get_storage_size():
                continue  # It was written through h5py's low-level interface.
            if not account.boxes and is_netcdf_dimension(dataset.attrs):
                continue
            rows = outline_rows(list(account.boxes), dataset.ndim, -1)
            coverage = coverage_of(self._name, account.path[1:], dataset.shape, rows)
            if not coverage.complete:
                found.append(coverage)
        return found
