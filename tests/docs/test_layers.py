"""The folders depend on each other as docs/architecture.md says."""

import re

import pytest

from support.processes import TESTS

SOURCES = TESTS.parent / "cpp" / "src"
PACKAGE = TESTS.parent / "python" / "hyperslab"
#: From the bottom up. "hyperslab" is the public headers.
CPP_LAYERS = [
    *("hyperslab", "system", "geometry", "number", "io", "comm", "codec", "index", "format"),
    *("read", "collective", "reduce", "pipeline", "api"),
]
PYTHON_LAYERS = [
    *("_core", "_base", "_ranks", "_sources", "_engine", "_writing", "_formats", "_objects"),
    *("_display", "_interop", "_pipeline", "fn", "openpmd", "_demo", "_cli"),
]
#: Methods that are there for convenience, and import their implementation when called.
REACHING_UP = {"plot", "_repr_html_", "to_dask", "__dask_tokenize__"}


def folders(root):
    return sorted(p.name for p in root.iterdir() if p.is_dir() and p.name != "__pycache__")


@pytest.mark.parametrize("layer", folders(SOURCES))
def test_includes_point_down(layer):
    allowed = set(CPP_LAYERS[: CPP_LAYERS.index(layer) + 1])
    if layer in ("read", "collective", "reduce"):
        allowed.remove("format")
    for path in (SOURCES / layer).rglob("*.?pp"):
        text = path.read_text()
        assert set(re.findall(r'^#include "(\w+)/', text, re.MULTILINE)) <= allowed, path
        assert not re.search(r"#include <(pybind11|Python\.h)", text), path
