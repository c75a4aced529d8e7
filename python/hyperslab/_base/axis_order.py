"""Where h5py and NumPy order a result's axes differently.

If a slice parts an integer from a list, as in ``[0, :, [1, 2]]``, NumPy puts the list's axis first.
h5py leaves each axis in its place.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from hyperslab._base.selection import Apart, is_multi_block

_BASIC = frozenset({int, slice, type(...)})


def may_differ(key: Any) -> bool:
    """A quick test, which rules out most indices."""
    if isinstance(key, tuple):
        return not _BASIC.issuperset(map(type, key))
    return type(key) is bool


def _is_integer(item: Any) -> bool:
    return isinstance(item, int | np.integer) or (isinstance(item, np.ndarray) and not item.ndim)


def _moved_list(key: Any, ndim: int) -> tuple[int, Any] | None:
    """The axis and the picks of an index's only list, if NumPy moves that axis."""
    if not isinstance(key, tuple):
        return None
    items = [item for item in key if not isinstance(item, str)]
    spans = [isinstance(item, slice) or item is ... or is_multi_block(item) for item in items]
    picking = [place for place, is_span in enumerate(spans) if not is_span]
    lists = [place for place in picking if not _is_integer(items[place])]
    if len(lists) != 1 or not any(spans[picking[0] : picking[-1]]):
        return None
    (place,) = lists
    axis = ndim - len(items) + place if any(item is ... for item in items[:place]) else place
    picks = np.asarray(items[place])
    return (axis, picks) if picks.ndim == 1 and picking.index(place) < axis < ndim else None


def differs_in_h5py(key: Any, shape: tuple[int, ...]) -> bool:
    """Whether h5py takes this index, and orders the axes in another way."""
    if (moved := _moved_list(key, len(shape))) is None:
        return False
    axis, picks = moved
    if any(isinstance(item, slice) and (item.step or 1) < 0 for item in key):
        return False
    if picks.dtype.kind not in "iu":
        return bool(picks.dtype == bool or not picks.size)
    return bool((np.diff(picks.astype(np.int64) % (shape[axis] or 1)) > 0).all())


def in_h5py_order(key: Any, ndim: int) -> Any:
    """An index for `select` that leaves each axis in its place. As in h5py, True is 1."""
    if type(key) is bool and ndim:
        return int(key)
    if not isinstance(key, tuple) or not ndim:
        return key
    if bool in map(type, key):
        key = tuple(int(item) if type(item) is bool else item for item in key)
    if _moved_list(key, ndim) is None:
        return key
    return tuple(Apart(item) if _is_integer(item) else item for item in key)


def for_numpy(array: Any, key: Any) -> tuple[Any, Any]:
    """A view and an index with which NumPy picks what `select` does for a key with `Apart`."""
    if not isinstance(key, tuple) or Apart not in map(type, key):
        return array, key
    integers = (item if type(item) is Apart or item is ... else slice(None) for item in key)
    return array[tuple(integers)], tuple(item for item in key if type(item) is not Apart)
