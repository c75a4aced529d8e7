"""The folders depend on each other as docs/architecture.md says."""

import ast
import re

import pytest

from hyperslab._formats import registry
from support.processes import TESTS

SOURCES = TESTS.parent / "cpp" / "src"
PACKAGE = TESTS.parent / "python" / "hyperslab"
#: From the bottom up. "hyperslab" is the public headers.
CPP_LAYERS = [
    *("hyperslab", "system", "geometry", "number", "io", "comm", "codec", "index", "read"),
    *("write", "format", "collective", "points", "reduce", "pipeline", "api"),
]
PYTHON_LAYERS = [
    *("_core", "_base", "_ranks", "_sources", "_engine", "_writing", "_formats", "_series"),
    *(
        "_objects",
        "_analysis",
        "openpmd",
        "_display",
        "_interop",
        "_pipeline",
        "fn",
        "pipeline",
        "plugin",
        "_demo",
        "_cli",
    ),
]
#: Methods that are there for convenience, and import their implementation when called.
REACHING_UP = {"plot", "_repr_html_", "to_dask", "__dask_tokenize__"}


def folders(root):
    return sorted(p.name for p in root.iterdir() if p.is_dir() and p.name != "__pycache__")


@pytest.mark.parametrize("layer", folders(SOURCES))
def test_includes_point_down(layer):
    allowed = set(CPP_LAYERS[: CPP_LAYERS.index(layer) + 1])
    if layer in ("collective", "points", "reduce"):
        allowed.remove("format")
    for path in (SOURCES / layer).rglob("*.?pp"):
        text = path.read_text()
        assert set(re.findall(r'^#include "(\w+)/', text, re.MULTILINE)) <= allowed, path
        assert not re.search(r"#include <(pybind11|Python\.h)", text), path


def imports(node):
    """The names within hyperslab that are imported at run time, in functions too."""
    if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
        return
    if isinstance(node, ast.FunctionDef) and node.name in REACHING_UP:
        return
    if isinstance(node, ast.ImportFrom):
        assert node.level == 0
        names = [f"{node.module}.{alias.name}" for alias in node.names]
    else:
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
    yield from (name.partition(".")[2] for name in names if name.startswith("hyperslab."))
    for child in ast.iter_child_nodes(node):
        yield from imports(child)


def modules(folder):
    return ((path, ast.parse(path.read_text())) for path in folder.rglob("*.py"))


@pytest.mark.parametrize("layer", folders(PACKAGE))
def test_imports_point_down(layer):
    allowed = {*PYTHON_LAYERS[: PYTHON_LAYERS.index(layer) + 1], "__version__"}
    for path, tree in modules(PACKAGE / layer):
        assert {name.partition(".")[0] for name in imports(tree)} <= allowed, path


def test_few_modules_are_loose():
    assert len(list(PACKAGE.glob("*.py"))) <= 6


def test_only_the_formats_ask_which_format_it_is():
    names = {name.rstrip("345") for name in registry.NAMES} | set(registry.NAMES)
    for path, tree in modules(PACKAGE):
        # `dump` has formats of its own for its output.
        if "_formats" in path.parts or path.name == "dump.py":
            continue
        for node in ast.walk(tree):
            if isinstance(node, ast.Compare | ast.Call) and "format" in ast.unparse(node):
                operands = getattr(node, "comparators", None) or getattr(node, "args", [])
                found = {n.value for o in operands for n in ast.walk(o) if type(n) is ast.Constant}
                assert not found & names, (path, node.lineno)
        assert not [name for name in imports(tree) if re.match(r"_formats\.(bp|hdf5|np.)", name)], (
            path
        )
