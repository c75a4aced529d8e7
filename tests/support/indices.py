"""Random NumPy indices of every kind."""

import numpy as np


def random_slice(rng, extent):
    def bound():
        return None if rng.random() < 0.35 else int(rng.integers(-extent - 2, extent + 3))

    return slice(bound(), bound(), rng.choice([None, None, 1, 2, 3, 7, -1, -2]))


def random_index(rng, shape):
    """An index that is valid for `shape`: integers, slices, lists, masks, None and '...'."""
    arrays = rng.choice(["none", "none", "one", "points", "grid", "mask"])
    points = int(rng.integers(0, 9))
    items, axis, used = [], 0, 0
    while axis < len(shape):
        extent, draw = shape[axis], rng.random()
        wants_array = extent > 0 and draw < 0.55 and arrays != "none"
        axis += 1
        if wants_array and arrays == "mask" and not used:
            rank = int(rng.integers(1, len(shape) - axis + 2))
            items.append(rng.random(shape[axis - 1 : axis - 1 + rank]) < rng.random())
            axis, used = axis + rank - 1, 1
        elif wants_array and arrays == "one" and not used:
            picks = rng.integers(-extent, extent, (2, points) if draw < 0.1 else points)
            items.append(picks.tolist() if draw > 0.3 else picks)
            used = 1
        elif wants_array and arrays == "points":
            items.append(rng.integers(-extent, extent, points))
        elif wants_array and arrays == "grid":
            along = [1] * len(shape)
            along[(axis * 2) % len(shape) if len(shape) % 2 else axis - 1] = -1
            items.append(rng.integers(0, extent, rng.integers(1, 5)).reshape(along))
        elif extent > 0 and draw > 0.8:
            items.append(rng.choice([int, np.int64])(rng.integers(-extent, extent)))
        else:
            items.append(slice(None) if rng.random() < 0.3 else random_slice(rng, extent))

    if rng.random() < 0.3:
        first = int(rng.integers(0, len(items) + 1))
        items[first : first + int(rng.integers(0, 3))] = [...]
    elif rng.random() < 0.3:
        del items[int(rng.integers(0, len(items) + 1)) :]
    if rng.random() < 0.15:
        items.insert(int(rng.integers(0, len(items) + 1)), None)
    return items[0] if len(items) == 1 and rng.random() < 0.5 else tuple(items)


def assert_same(actual, expected):
    """Equal in type, shape, dtype and values."""
    assert type(actual) is type(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(actual, expected)
