"""The optional folder of reference files that HYPERSLAB_CORPUS names."""

import json
import os
from pathlib import Path

import pytest

_named = os.environ.get("HYPERSLAB_CORPUS", "")
CORPUS = Path(_named).resolve() if _named and os.path.isdir(_named) else None

needs_corpus = pytest.mark.skipif(CORPUS is None, reason="HYPERSLAB_CORPUS names no folder")


def load_json(relative, default):
    """A JSON file of the corpus, or `default` without one."""
    return default if CORPUS is None else json.loads((CORPUS / relative).read_text())


def corpus_params(values, ids=str):
    """Test parameters drawn from the corpus; without it, one that skips with the reason."""
    if CORPUS is None:
        return [pytest.param(None, marks=needs_corpus)]
    return [pytest.param(value, id=ids(value)) for value in values]


def corpus_files(*patterns):
    """Test parameters for the paths that match, relative to the corpus."""
    found = sorted({p for pattern in patterns for p in CORPUS.glob(pattern)}) if CORPUS else []
    return corpus_params(found, ids=lambda path: str(path.relative_to(CORPUS)))
