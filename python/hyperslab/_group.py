"""Groups."""

from __future__ import annotations

from collections.abc import (
    Callable,
    ItemsView,
    Iterable,
    Iterator,
    KeysView,
    MutableMapping,
    ValuesView,
)
from typing import Any

from hyperslab import _core, _paths
from hyperslab._dataset import Dataset
from hyperslab._formats.base import DatasetNode, GroupNode
from hyperslab._group_edits import GroupEdits
from hyperslab._h5py import h5py
from hyperslab._object import from_h5py
from hyperslab._policy import OnGap, OnOverlap


class Group(GroupEdits, MutableMapping[str, Any]):
    """A mapping from names to groups and datasets, as in h5py.

    Paths are `str` or `bytes`, and leading, trailing and doubled slashes do not matter, except that
    a leading one starts at the root. In BP, any prefix of a variable or attribute name is a group.

    >>> fields = f["data/0/fields"]
    >>> list(fields)
    ['B', 'E']
    >>> fields["E/y"].shape
    (64, 64)
    """

    __module__ = "hyperslab"
    visit_links = from_h5py("visit_links")
    visititems_links = from_h5py("visititems_links")

    def _find(self, name: Any) -> Any:
        if not isinstance(name, str | bytes):
            self.file._check_open()
            return self._wrap(*self._node.dereference(name))
        base, path = self._resolve(name)
        if not path:
            return Group(self.file, self._step, base._name, base._node) if name else None
        node = base._node.find(path)
        return None if node is None else base._wrap(_paths.join(base._name, path), node)

    def __getitem__(self, name: str | bytes) -> Any:
        found = self._find(name)
        if found is None:
            raise KeyError(self._describe_missing(name))
        return found

    def _describe_missing(self, name: str | bytes) -> str:
        base, path = self._resolve(name)
        wanted = _paths.join(base._name, path) if path else ""
        step = "" if self._step is None else f" at step {self._step}"
        message = f"{self.file.filename} has no {wanted!r}{step}"
        if not self.file._store.step_count and not self.file._store.writable:
            return f"{message}: its writer finished no step, and is still running or was killed"
        node, walked = base._node, ""
        for part in path.split("/"):
            child = node.find(part) if part else None
            if isinstance(child, DatasetNode):
                return f"{message}: {walked + part!r} is a dataset"
            if not isinstance(child, GroupNode):
                if part and node.contains(part):
                    return f"{message}: {walked + part!r} is a link that leads nowhere"
                return message + _paths.suggestion(part, node.names(), walked)
            node, walked = child, f"{walked}{part}/"
        return message

    def get(
        self, name: str | bytes, default: Any = None, getclass: bool = False, getlink: bool = False
    ) -> Any:
        """The member, or `default` if there is none.

        With `getlink`, h5py's `HardLink`, `SoftLink` or `ExternalLink` instead. With `getclass`,
        the class of either.
        """
        if getlink:
            base, path = self._resolve(name)
            found = (base._node.link(path) or h5py().HardLink()) if name in self else None
        else:
            try:
                found = self._find(name)
            except KeyError:  # a link into a missing file
                found = None
        if found is None:
            return default
        return type(found) if getclass else found

    def __contains__(self, name: object) -> bool:
        if not self:
            return False
        base, path = self._resolve(_paths.as_text(name))
        return base._node.contains(path) if path else bool(name)

    def __iter__(self) -> Iterator[str]:
        self.file._check_open()
        return iter(self._node.names())

    def __reversed__(self) -> Iterator[str]:
        return reversed(list(self))

    def __len__(self) -> int:
        self.file._check_open()
        return len(self._node.names())

    def keys(self) -> KeysView[str]:
        """The members' names."""
        return _Keys(self)

    def values(self) -> ValuesView[Any]:
        """The members; None for a link that leads nowhere."""
        return _Values(self)

    def items(self) -> ItemsView[str, Any]:
        """Pairs of name and member."""
        return _Items(self)

    def visit(self, func: Callable[[str], Any]) -> Any:
        """Call ``func(path)`` for every group and dataset below, until it returns something."""
        return self.visititems(lambda path, _: func(path))

    def visititems(self, func: Callable[[str, Any], Any]) -> Any:
        """Call ``func(path, member)`` for everything below, once, until it returns something.

        >>> f.visititems(lambda path, member: print(path, member))
        """
        seen = {self._node.identity()}
        pending = [("", self._node, iter(sorted(self)))]
        while pending:
            prefix, group, names = pending[-1]
            if (name := next(names, None)) is None:
                pending.pop()
                continue
            if group.link(name) is not None or (node := group.find(name)) is None:
                continue
            if (identity := node.identity()) is not None and identity in seen:
                continue
            seen.add(identity)
            path = prefix + name
            if (result := func(path, self._wrap(_paths.join(self._name, path), node))) is not None:
                return result
            if isinstance(node, GroupNode):
                pending.append((f"{path}/", node, iter(sorted(node.names()))))
        return None

    def read_many(
        self,
        names: Iterable[str | bytes],
        *,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
    ) -> list[Any]:
        """``[self[name][()] for name in names]`` in one threaded call, for many small datasets.

        >>> samples = f["train"].read_many(f"sample{i}/x" for i in range(1000))
        """
        if isinstance(names, str | bytes):
            raise TypeError("names must be a sequence of names, not one name")
        results: list[Any] = []
        requests = {}
        for name in names:
            dataset = self[name]
            if not isinstance(dataset, Dataset):
                raise TypeError(f"{self.file.filename}: {dataset.name} is not a dataset")
            if request := dataset._plain_request(on_gap, on_overlap, fill_value):
                requests[len(results)] = request
                results.append(None)
            else:
                results.append(
                    dataset.read((), on_gap=on_gap, on_overlap=on_overlap, fill_value=fill_value)
                )
        arrays = _core.read_whole(list(requests.values()), self.file._threads)
        for place, array in zip(requests, arrays, strict=True):
            results[place] = array if array.ndim else array[()]
        return results

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def _describe_step(self) -> str:
        count = self.file._store.step_count
        if self._step is not None and self.file._store.has_steps:
            return f", step {self._step} of {count}"
        return f", union of {count} steps" if count > 1 else ""

    def __repr__(self) -> str:
        if not self:
            return "<closed hyperslab.Group>"
        return f"<hyperslab.Group {self._name!r} ({len(self)} members{self._describe_step()})>"

    def _repr_html_(self) -> str:
        from hyperslab._html import group_html

        return group_html(self)


GroupEdits._group_class = Group


class _Keys(KeysView[str]):
    _mapping: Group

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._mapping)

    def __repr__(self) -> str:
        return f"<keys {list(self)}>"


class _Values(ValuesView[Any]):
    _mapping: Group

    def __iter__(self) -> Iterator[Any]:
        return map(self._mapping.get, self._mapping)

    def __reversed__(self) -> Iterator[Any]:
        return map(self._mapping.get, reversed(self._mapping))


class _Items(ItemsView[str, Any]):
    _mapping: Group

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return ((name, self._mapping.get(name)) for name in self._mapping)

    def __reversed__(self) -> Iterator[tuple[str, Any]]:
        return ((name, self._mapping.get(name)) for name in reversed(self._mapping))
