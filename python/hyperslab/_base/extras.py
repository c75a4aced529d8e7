"""Importing what only some features need."""

from __future__ import annotations

from importlib import import_module
from typing import Any


def require(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or raise ImportError that names the extra which brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module.partition('.')[0]} ({error}). It comes with the extra "
            f"hyperslab[{extra}]: in hyperslab's source folder, run pip install '.[{extra}]'",
            name=module,
        ) from error
