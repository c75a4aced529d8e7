"""Names of groups, datasets and attributes."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

#: HDF5's own limit on the links that one path may pass.
MAX_LINKS = 16
#: Stands for the path of an object that no group holds, and begins those of its members.
ANONYMOUS = "(anonymous)"


def as_text(name: object) -> str:
    if isinstance(name, str):
        return name
    if isinstance(name, bytes):
        return name.decode("utf-8", "surrogateescape")
    raise TypeError(f"a name must be str or bytes, not {type(name).__name__}")


def as_bytes(text: object) -> bytes:
    if isinstance(text, str):
        return text.encode("utf-8", "surrogateescape")
    if isinstance(text, bytes):
        return bytes(text)
    raise TypeError(f"a string is needed, not {type(text).__name__}")


def h5py_name(name: str) -> Any:
    """As h5py takes and gives a name: a `str` if it is UTF-8, and else its bytes."""
    try:
        name.encode()
    except UnicodeEncodeError:
        return as_bytes(name)
    return name


def relative(path: str) -> str:
    """Without leading, trailing or doubled slashes, and without parts that are a dot."""
    if "//" in path or "." in path:
        return "/".join(part for part in path.split("/") if part not in ("", "."))
    return path.strip("/")


def join(group: str, path: str) -> str:
    """A group's path, absolute or not, with a relative one below it. Either may be empty."""
    if not path:
        return group
    return group + path if group in ("", "/") else f"{group}/{path}"


def suggestion(wanted: str, names: Iterable[str], prefix: str = "") -> str:
    """A sentence on which of `names` may have been meant, to append to an error."""
    from difflib import get_close_matches

    # Bounded, since code that catches KeyError should not pay for a huge group.
    candidates = list(islice(names, 500))
    near = [name for name in candidates if name.casefold() == wanted.casefold()]
    near = near or get_close_matches(wanted, candidates, n=3)
    if near:
        return ". Did you mean " + " or ".join(repr(prefix + name) for name in near) + "?"
    if not candidates:
        return ""
    listed = ", ".join(repr(prefix + name) for name in candidates[:8])
    return f". It has {listed}{', ...' if len(candidates) > 8 else ''}"


def is_named(path: str, patterns: Sequence[str]) -> bool:
    """Whether a path, or a group above it, matches one of the patterns."""
    inside = f"{path.strip('/')}/".lstrip("/")
    wanted = (f"{pattern.strip('/')}/".lstrip("/") for pattern in patterns)
    return any(
        inside.startswith(prefix) or fnmatch.fnmatchcase(inside, f"{prefix}*") for prefix in wanted
    )
