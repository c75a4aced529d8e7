"""Write api.md from the docstrings: python docs/build_api.py"""

import inspect
import re
from functools import cached_property
from importlib import import_module
from pathlib import Path

import hyperslab as hs
from hyperslab._objects.blocks import Blocks
from hyperslab._objects.history import History

HEADER = """# API reference

Built from the docstrings by `docs/build_api.py`. The examples assume `import hyperslab as hs`, an
open file `f` and a `dataset` in it.
"""
#: Public through what `Dataset` returns, though not by name.
RETURNED = [("Dataset.blocks", Blocks), ("Dataset.history", History)]
#: Public, though ``import *`` leaves them out.
MODULES = [
    f"hyperslab.{name}"
    for name in ("math", "types", "plugin.pytorch", "plugin.jax", "plugin.generic")
]

#: Classes that users make themselves.
CALLED = (
    *("File", "Writer", "Box", "Columns", "Pipeline", "BatchIterator", "Series"),
    *("DALIGenericIterator", "DALIClassificationIterator", "ROCALNumpyIterator"),
)


class Verbatim(str):
    __repr__ = str.__str__


def signature(function):
    """Without annotations, which an editor shows better."""
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name not in ("self", "cls") and not parameter.name.startswith("_")
    ]
    for i, parameter in enumerate(parameters):
        if parameter.default is ...:
            parameters[i] = parameter.replace(default=Verbatim("..."))
    return re.sub(r"<[^<>]* at 0x\w+>", "...", str(inspect.Signature(parameters)))


def markdown(thing):
    paragraphs = []
    for paragraph in (inspect.getdoc(thing) or "").replace("``", "`").split("\n\n"):
        if paragraph.startswith(">>>"):
            paragraph = f"```pycon\n{paragraph}\n```"
        elif paragraph.startswith("Args:\n"):
            paragraph = re.sub(r"^    (\S[^:\n]*):", r"- `\1`:", paragraph[6:], flags=re.MULTILINE)
            paragraph = re.sub(r"^ {4,}", "  ", paragraph, flags=re.MULTILINE)
        paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)


def members(cls, documented):
    """Its own public members, and those of hyperslab's bases that have no section yet."""
    for base in cls.__mro__:
        if base in documented and base is not cls:
            return
        if base.__module__.startswith("hyperslab"):
            for name, member in vars(base).items():
                is_property = isinstance(member, property | cached_property)
                if not name.startswith("_") and (is_property or inspect.isroutine(member)):
                    yield name, member if is_property else getattr(cls, name), is_property


def describe(name, thing, documented):
    if inspect.ismodule(thing):
        yield f"## `{name}`\n\n{markdown(thing)}"
        names = ["Constant", "to_numpy_type"] if thing is hs.types else thing.__all__
        inner = [(f"{name}.{member}", getattr(thing, member)) for member in names]
        if thing is hs:
            inner += RETURNED + [(module, import_module(module)) for module in MODULES]
        for pair in sorted(inner, key=lambda pair: section_order(*pair)):
            yield from describe(*pair, documented)
    elif not inspect.isclass(thing):
        yield f"### `{name}{signature(thing)}`\n\n{markdown(thing)}"
    elif thing not in documented:
        documented.add(thing)
        called = thing.__name__ in CALLED
        yield f"### `{name}{signature(thing.__init__) if called else ''}`\n\n{markdown(thing)}"
        for member_name, (member, is_property) in sorted(
            {n: (m, p) for n, m, p in reversed(list(members(thing, documented)))}.items()
        ):
            call = "" if is_property else signature(member)
            yield f"**`.{member_name}{call}`** {markdown(member)}".rstrip()


def section_order(name, thing):
    """Bases before the classes that add to them, and submodules last."""
    leading = ["hyperslab.Group", "hyperslab.File", "hyperslab.Writer", "hyperslab.Dataset"]
    return inspect.ismodule(thing), [*leading, name].index(name), name


def build():
    return "\n\n".join([HEADER.rstrip(), *describe("hyperslab", hs, set())]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(build())
