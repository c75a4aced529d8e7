"""The C++ layers depend on each other as docs/architecture.md says."""

import re

import pytest

from support.processes import TESTS

SOURCES = TESTS.parent / "cpp" / "src"
#: From the bottom up. "hyperslab" is the public headers.
LAYERS = [
    "hyperslab",
    "geometry",
    "io",
    "comm",
    "codec",
    "index",
    "format",
    "read",
    "pipeline",
    "api",
]


@pytest.mark.parametrize("layer", sorted(path.name for path in SOURCES.iterdir()))
def test_includes_point_down(layer):
    allowed = set(LAYERS[: LAYERS.index(layer) + 1]) - ({"format"} if layer == "read" else set())
    for path in (SOURCES / layer).rglob("*.?pp"):
        text = path.read_text()
        assert set(re.findall(r'^#include "(\w+)/', text, re.MULTILINE)) <= allowed, path
        assert not re.search(r"#include <(pybind11|Python\.h)", text), path
