"""What a release offers and stores, in forms that a later one can be compared with."""

import argparse
import inspect
import json
import pickle
import re
import warnings
from enum import Enum
from importlib import import_module
from unittest import mock

import numpy as np

import hyperslab as hs
from hyperslab import fn

#: Special methods that give an object a behaviour which programs rely on.
PROTOCOLS = {
    f"__{name}__"
    for name in """array dlpack dlpack_device dask_tokenize enter exit getitem setitem delitem iter
    next len contains reversed call bool add radd sub rsub mul rmul truediv rtruediv floordiv mod
    pow and or xor neg abs invert""".split()  # noqa: SIM905
}


def parameters(function):
    """The name, kind and default of each; None if it cannot be inspected."""
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [
        [p.name, p.kind.name, None if p.default is p.empty else _stable_repr(p.default)]
        for p in found
        if p.name not in ("self", "cls")
    ]


def _stable_repr(value):
    return re.sub(r" at 0x\w+", "", repr(value))


def returned_classes(folder):
    """Classes that programs get from calls, but cannot name."""
    with hs.File(folder / "tree.h5") as file:
        dataset = file["records"]
        objects = {
            "File.steps": file.steps,
            "Dataset.blocks": dataset.blocks,
            "Dataset.history": dataset.history,
            "Dataset.astype": dataset.astype(dataset.dtype),
            "Dataset.fields": dataset.fields("x"),
            "Dataset.asstr": file["words"].asstr(),
        }
    return {name: type(value) for name, value in objects.items()}


def names(folder):
    """Every public name, with its parameters if it is called."""
    found = {}

    def add_class(path, cls):
        for name in dir(cls):
            if name in PROTOCOLS:
                found[f"{path}.{name}"] = None
            elif not name.startswith("_"):
                member = getattr(cls, name)
                is_ours = getattr(member, "__module__", "").startswith("hyperslab")
                is_method = is_ours and inspect.isroutine(member)
                found[f"{path}.{name}"] = parameters(member) if is_method else None
        for name in getattr(cls, "__dataclass_fields__", ()):
            found[f"{path}.{name}"] = None
        for base in cls.__mro__[1:]:
            if not base.__module__.startswith("hyperslab.") and base.__name__[0] != "_":
                found[f"{path} is a {base.__name__}"] = None

    def add(path, thing):
        if inspect.ismodule(thing):
            found[path] = None
            for name in thing.__all__:
                add(f"{path}.{name}", getattr(thing, name))
        elif inspect.isclass(thing):
            found[path] = parameters(thing) if thing.__name__ in _CALLED else None
            add_class(path, thing)
        else:
            found[path] = parameters(thing)

    add("hyperslab", hs)
    for name in ("math", "pipeline", "plugin.pytorch", "plugin.jax", "plugin.generic"):
        add(f"hyperslab.{name}", import_module(f"hyperslab.{name}"))
    add("hyperslab.types.Constant", hs.types.Constant)
    found.update({f"hyperslab.types.{name}": None for name in dir(hs.types) if name.isupper()})
    for path, cls in returned_classes(folder).items():
        add_class(path, cls)
    found.update({f"hyperslab.{name}": None for name in _from_h5py()})
    return found


_CALLED = {
    *("File", "Writer", "Box", "Overlap", "Part", "Stats", "CoverageError", "SampleInfo"),
    *("Pipeline", "BatchIterator", "Series", "WrittenChunkInfo"),
    *("DALIGenericIterator", "DALIClassificationIterator", "ROCALNumpyIterator"),
}


def _from_h5py():
    import h5py

    offered = [name for name in dir(h5py) if name[0] != "_" and hasattr(hs, name)]
    ours = {name: getattr(hs, name) for name in offered}
    return [
        name
        for name, thing in ours.items()
        if any(getattr(h5py, name) is kind for kind in getattr(thing, "__mro__", [thing]))
    ]


def flags():
    """By command, its arguments in their order and its options, with what each takes."""
    from hyperslab._cli import main

    class Caught(Exception):
        pass

    def catch(parser, *_):
        raise Caught(parser)

    try:
        with mock.patch.object(argparse.ArgumentParser, "parse_args", catch):
            main([])
    except Caught as caught:
        (top,) = caught.args
    (commands,) = (a.choices for a in top._actions if isinstance(a.choices, dict))
    found = {}
    for command, parser in {"": top, **commands}.items():
        arguments = [action for action in parser._actions if not action.option_strings]
        for action in parser._actions:
            for word in action.option_strings or [f"argument {arguments.index(action)}"]:
                found[f"{command} {word}".strip()] = {
                    "values": action.nargs,
                    "required": action.required,
                    "default": _stable_repr(action.default),
                    "choices": sorted(action.choices or ()),
                }
    return found


def routes(folder):
    """The viewer's, each with a query and the keys of its answer."""
    from hyperslab._display.viewer import make_app

    queries = {
        "file": {},
        "members": {"key": "/"},
        "item": {"key": "/field", "step": "0"},
        "picture": {"key": "/field", "select": ":, :", "width": "320", "height": "320"},
        "table": {"key": "/field", "select": "0, :"},
    }
    with hs.File(folder / "notes.bp") as file:
        client = make_app(file, "t").test_client()
        return {
            name: sorted(client.get(f"/api/{name}", query_string={"token": "t", **query}).json)
            for name, query in queries.items()
        }


def describe(value):
    """What an object amounts to, in JSON's types."""
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, BaseException):
        kinds = [k.__name__ for k in type(value).__mro__ if k.__module__ in _NAMED_MODULES]
        return [sorted(k for k in kinds if k[0] != "_"), describe(getattr(value, "coverage", None))]
    if isinstance(value, np.ndarray | np.generic):
        return [str(value.dtype), list(value.shape), repr(value.tolist())]
    for name, parts in _PARTS.items():
        if name in (kind.__name__ for kind in type(value).__mro__):
            return [name, *map(describe, parts(value))]
    if isinstance(value, dict):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    return repr(value)


def _cells(dataset):
    return dataset.read(..., on_gap="mask", on_overlap="last")


def _fields(thing):
    return [getattr(thing, name) for name in thing.__dataclass_fields__]


_NAMED_MODULES = ("hyperslab", "builtins")
#: By the name of a class, what to describe of its objects.
_PARTS = {
    "Coverage": lambda c: [c.selected_cells, c.gaps, c.overlaps, c.exact, c.mask()],
    "AttributeManager": lambda attrs: [dict(attrs)],
    "BackendArray": lambda array: [array.get_duck_array()],
    "_Reader": lambda source: [source[...]],
    "Block": lambda block: [block.number, block.box, block.writer, block.read()],
    "Blocks": list,
    "Steps": list,
    "History": lambda history: [history.read(on_gap="mask", on_overlap="last")],
    "_View": lambda view: [view[...]],
    "Series": lambda series: [dict(series.iterations)],
    "Iterations": lambda iterations: [dict(iterations)],
    "Iteration": lambda iteration: [iteration.time, dict(iteration.meshes)],
    "Record": lambda record: [dict(record)],
    "Record_Component": lambda component: [component[...], component.unit_SI],
    "Container": lambda container: [dict(container)],
    "Dataset": lambda d: [d.name, d.on_gap, d.attrs, _cells(d)],
    "Group": lambda group: [group.name, group.attrs, dict(group)],
    **dict.fromkeys(["Box", "Part", "Stats", "SampleInfo"], _fields),
}


def content(path):
    """All that a stored file holds."""
    with warnings.catch_warnings(action="ignore"), hs.File(path) as file:
        return describe([file.format, file.writer_active, file.steps])


def resumed_batches(folder, checkpoint, runs):
    """A pipeline, and the batches that it gave."""
    pipe = hs.Pipeline(3, num_threads=2, seed=11, checkpoint=checkpoint)
    rows = fn.readers.dataset(folder / "tree.h5", "chunked", random_shuffle=True, name="rows")
    pipe.set_outputs(rows, fn.random.uniform(range=(0, 1000), dtype="i4"))
    return pipe, [[batch.as_array().tolist() for batch in pipe.run()] for _ in range(runs)]


class Pickler(pickle.Pickler):
    """Pickles name files by their absolute paths, so this takes the samples' folder out of them."""

    def __init__(self, stream, folder):
        super().__init__(stream)
        self._folder = str(folder)

    def persistent_id(self, value):
        if isinstance(value, str) and self._folder in value:
            return json.dumps(value.split(self._folder))
        return None


class Unpickler(pickle.Unpickler):
    def __init__(self, stream, folder):
        super().__init__(stream)
        self._folder = str(folder)

    def persistent_load(self, parts):
        return self._folder.join(json.loads(parts))
