"""Attributes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base import paths
from hyperslab._base.casts import cast_clipped
from hyperslab._engine.nodes import GroupNode, Node, dtype_of
from hyperslab._objects.identifiers import AttrID

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from hyperslab._objects.object import Object


class AttributeManager(MutableMapping[str, Any]):
    """The attributes of a group or a dataset, as in h5py.

    A name with slashes reaches the attributes of other objects:

    >>> f["fields/E"].attrs["unitSI"] == f.attrs["/fields/E/unitSI"]
    True
    """

    __module__ = "hyperslab"

    def __init__(self, owner: Object[Node]) -> None:
        self._owner = owner

    def _own(self) -> Mapping[str, Any]:
        self._owner.file._check_open()
        return self._owner._node.attributes()

    def _locate(self, name: str | bytes, *, create: bool = False) -> tuple[Node, str]:
        """The node that has or would have the attribute, and its name there."""
        owner, text = self._owner, paths.as_text(name)
        owner.file._check_open()
        if "/" not in text or text in self._own():
            return owner._node, text
        path, _, last = paths.relative(text).rpartition("/")
        base = owner._root()._node if text.startswith("/") else owner._node
        if not path:
            return base, last
        if isinstance(base, GroupNode):
            if (node := base.find(path)) is not None:
                return node, last
            # HDF5 allows slashes in an attribute's own name, and h5py scripts rely on that.
            if create and (text.startswith("/") or owner._format.has_attribute_paths):
                return base.create_group(path), last
        return owner._node, text

    def _existing(self, name: str | bytes) -> tuple[Node, str, Mapping[str, Any]]:
        """The same with that node's attributes, or KeyError."""
        node, last = self._locate(name)
        attributes = node.attributes()
        if last not in attributes:
            raise KeyError(
                f"{self._owner._label} has no attribute {name!r}"
                + paths.suggestion(last, attributes)
            )
        return node, last, attributes

    def __getitem__(self, name: str | bytes) -> Any:
        _, last, attributes = self._existing(name)
        return _fresh(attributes[last])

    def get(self, name: str | bytes, default: Any = None) -> Any:
        """The attribute's value, or `default` if there is none."""
        node, last = self._locate(name)
        return _fresh(attributes[last]) if last in (attributes := node.attributes()) else default

    def __contains__(self, name: object) -> bool:
        node, last = self._locate(paths.as_text(name))
        return last in node.attributes()

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._own()))

    def __len__(self) -> int:
        return len(self._own())

    def __setitem__(self, name: str | bytes, value: Any) -> None:
        self.create(name, value)

    def create(
        self, name: str | bytes, data: Any, shape: Any = None, dtype: DTypeLike | None = None
    ) -> None:
        """Set an attribute, with a shape or type other than the value's own if they are given."""
        node, last = self._locate(name, create=True)
        node.set_attribute(last, data, shape, dtype)

    def modify(self, name: str | bytes, value: Any) -> None:
        """Set an attribute, keeping its shape and type if it exists."""
        node, last = self._locate(name)
        if last not in (attributes := node.attributes()):
            self.create(name, value)
            return
        label = f"{self._owner._label}: the attribute {last!r}"
        shape, dtype = getattr(attributes[last], "shape", ()), node.attribute_dtype(last).base
        if shape is None:
            raise OSError(f"{label} is empty, so it cannot be modified; assign to it instead")
        if dtype.kind in "biufc":
            is_numpy = isinstance(value, np.ndarray | np.generic)
            value = cast_clipped(np.asarray(value, None if is_numpy else dtype), dtype)
        elif not isinstance(value, np.ndarray):
            value = np.asarray(value, dtype)
        if value.shape != shape and (value.size, math.prod(shape)) != (1, 1):
            raise TypeError(f"{label} has the shape {shape}, not {value.shape}")
        node.modify_attribute(last, value.reshape(shape))

    def get_id(self, name: str | bytes) -> Any:
        """h5py's low-level identifier in HDF5. In other formats, one with `shape` and `dtype`."""
        node, last, attributes = self._existing(name)
        if (original := node.h5py_object()) is not None:
            return original.attrs.get_id(paths.as_bytes(last))
        value, dtype = attributes[last], node.attribute_dtype(last)
        return AttrID(self._owner, last, value, dtype if dtype.itemsize else dtype_of(value))

    def _as_written(self, name: str | bytes, value: Any) -> Any:
        """An attribute's value as h5py gives it, where the format shows strings in one way."""
        if not self._owner._format.blurs_strings or dtype_of(value).kind != "S":
            return value
        node, last = self._locate(name)
        dtype = node.attribute_dtype(last)
        if value.shape is None or not dtype.itemsize:
            return value
        if dtype.kind == "S":
            return np.asarray(value).astype(dtype)[()]
        return np.array([*map(paths.as_text, np.ravel(value))], dtype).reshape(value.shape)[()]

    def __delitem__(self, name: str | bytes) -> None:
        node, last = self._locate(name)
        if last not in node.attributes():
            raise KeyError(f"{self._owner._label} has no attribute {name!r}")
        node.delete_attribute(last)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        if not self._owner:
            return "<attributes in a closed file>"
        return f"<attributes of {self._owner._name!r}: {', '.join(self) or 'none'}>"


def _fresh(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray | np.void | list) else value
