"""Random edits of a file through h5py's interface."""

import numpy as np

TYPES = ["?", "i1", "u2", "i8", "f4", "f8", "c8"]


def snapshot(member):
    """Everything in a group or a dataset, as plain values that compare with ==."""

    def describe(value):
        return value.dtype.str, value.shape, value.tolist()

    attributes = [(name, describe(value)) for name, value in member.attrs.items()]
    if hasattr(member, "keys"):
        return [(name, snapshot(below)) for name, below in member.items()], attributes
    return describe(member[...]), attributes


def _path(rng):
    return rng.choice(["", "/"]) + "/".join(rng.choice(list("abc"), rng.integers(1, 4)))


def _values(rng, shape, dtype):
    return rng.integers(0, 100, shape).astype(dtype)


def _shape(rng):
    return tuple(rng.integers(1, 6, rng.integers(0, 4)).tolist())


def _key(rng, shape):
    """An index that h5py takes for writing."""
    if shape and rng.random() < 0.15:
        return rng.random(shape) < 0.5
    items = []
    for extent in shape:
        first = int(rng.integers(extent))
        picks = slice(first, int(rng.integers(first, extent)) + 1, int(rng.integers(1, 3)))
        items.append(first if rng.random() < 0.3 else picks)
    if shape and rng.random() < 0.2:
        items[0] = np.unique(rng.integers(0, shape[0], 3)).tolist()
        items[1:] = [slice(None)] * len(items[1:])
    return tuple(items)


def _operation(rng, model, moves):
    """A function that edits a file."""
    names = []
    model.visit(names.append)
    datasets = [name for name in names if not hasattr(model[name], "keys")]
    owner, path, dtype = str(rng.choice(["/", *names])), _path(rng), rng.choice(TYPES)
    data, attribute, draw = (
        _values(rng, _shape(rng), dtype),
        str(rng.choice(["a", "p"])),
        rng.random(),
    )

    if draw < 0.35 and datasets:
        name = str(rng.choice(datasets))
        shape = model[name].shape
        if draw < 0.07 and shape:
            new_shape = tuple(rng.integers(1, 7, len(shape)).tolist())
            return lambda f: f[name].resize(new_shape)
        key = _key(rng, shape)
        values = _values(rng, np.empty(shape)[key].shape, model[name].dtype)
        return lambda f: f[name].__setitem__(key, values)
    if draw < 0.45:
        return lambda f: f.__setitem__(path, data)
    if draw < 0.62:
        options = {"maxshape": (None,) * data.ndim} if data.ndim else {}
        if rng.random() < 0.3 and dtype != "c8":
            options["fillvalue"] = np.ones((), dtype)[()]
        return lambda f: f.create_dataset(path, data.shape, dtype, **options)
    if draw < 0.67:
        return lambda f: f.create_group(path)
    if draw < 0.70:
        return lambda f: f.require_group(path)
    if draw < 0.82:
        return lambda f: f[owner].attrs.__setitem__(attribute, data)
    if draw < 0.86:
        return lambda f: f[owner].attrs.__delitem__(attribute)
    if (
        moves
        and draw < 0.93
        and owner != "/"
        and not f"{path.lstrip('/')}/".startswith(f"{owner}/")
    ):
        return lambda f: f.move(owner, path)
    return lambda f: f.__delitem__(path)


def apply_randomly(rng, count, model, file, moves=True):
    """Edit h5py's `model` and `file` alike. What fails on the one must fail on the other."""
    for _ in range(count):
        operation = _operation(rng, model, moves)
        try:
            operation(model)
        except (KeyError, OSError, TypeError, ValueError) as expected:
            try:
                operation(file)
            except type(expected):
                continue
            raise AssertionError(f"only h5py raised {expected!r}") from None
        operation(file)
