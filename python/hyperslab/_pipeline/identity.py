"""What tells a reader's data from other data, wherever its folder is."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from typing import Any

_SHOWN_NAMES = 4


def identify(
    paths: Iterable[str], datasets: Sequence[str] = (), samples: Any = None
) -> dict[str, Any]:
    """`paths` are absolute. `samples` says in JSON's types how the datasets are divided."""
    paths = [os.path.normpath(path) for path in paths]
    # The first and the last in order share no more than all do.
    folder = os.path.commonpath([os.path.dirname(min(paths)), os.path.dirname(max(paths))])
    names = [path[len(folder) :].lstrip("/") for path in paths]
    digest = hashlib.sha256(json.dumps([names, samples]).encode()).hexdigest()
    return {"files": names[:_SHOWN_NAMES], "datasets": list(datasets), "digest": digest}


def difference(then: dict[str, Any], now: dict[str, Any]) -> str | None:
    if then["digest"] == now["digest"]:
        return None
    for key, what in (("files", "the first files"), ("datasets", "the datasets")):
        if then[key] != now[key]:
            return f"{what} were {then[key]}, and are {now[key]} here"
    return f"after {now['files']} it had other files, or other members, shapes, steps or samples"
