"""Which files `fn.readers.numpy` reads. Names are bytes, which also gives them their order."""

from __future__ import annotations

import codecs
import fnmatch
import os
import re
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from hyperslab._pipeline.arguments import at_most_one

Path: TypeAlias = str | bytes | os.PathLike[str]


def _encode(path: Path) -> bytes:
    encoded = os.path.expanduser(os.fsencode(path))
    if b"\0" in encoded:
        raise ValueError(f"a path cannot hold a null byte: {os.fsdecode(encoded)!r}")
    return encoded


def as_list(values: Path | Iterable[Path]) -> list[Path]:
    return [values] if isinstance(values, str | bytes | os.PathLike) else list(values)


def find_files(
    file_root: Path | None,
    files: Path | Iterable[Path] | None,
    file_list: Path | None,
    file_filter: str | Iterable[str],
) -> tuple[bytes, list[bytes]]:
    """An absolute folder, and the names, of which the relative ones lie in that folder."""
    at_most_one(files=files, file_list=file_list)
    root = None if file_root is None else _encode(file_root)
    if files is not None:
        names = [_encode(name) for name in as_list(files)]
        empty = "files is empty"
    elif file_list is not None:
        listing = _encode(file_list)
        root = os.path.dirname(listing) if root is None else root
        names = _read_list(listing, root)
        empty = f"the file_list {os.fsdecode(listing)} names no file"
    elif root is not None:
        patterns = [os.fsdecode(pattern) for pattern in as_list(file_filter)]
        pattern = re.compile("|".join(map(fnmatch.translate, patterns)))
        names = _walk(os.fsdecode(root or b"."), "", pattern, frozenset())
        empty = f"no file in {os.fsdecode(root)} matches the file_filter {file_filter!r}"
    else:
        raise ValueError("it needs file_root, files or file_list")
    if not names:
        raise ValueError(empty)
    return os.path.join(os.getcwdb(), root or b""), names


def _walk(
    folder: str, prefix: str, pattern: re.Pattern[str], above: frozenset[tuple[int, int]]
) -> list[bytes]:
    """The folder's own files, then those of each subfolder. `above` stops loops of links."""
    status = os.stat(folder)
    identity = (status.st_dev, status.st_ino)
    if identity in above:
        return []
    own, folders = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                folders.append(entry.name)
            elif pattern.match(entry.name):
                own.append(prefix + entry.name)
    # Encoding them all at once takes a fraction of the time.
    names = sorted(os.fsencode("\0".join(own)).split(b"\0")) if own else []
    for name in sorted(folders, key=os.fsencode):
        names += _walk(os.path.join(folder, name), f"{prefix}{name}/", pattern, above | {identity})
    return names


def _read_list(listing: bytes, root: bytes) -> list[bytes]:
    with open(os.fsdecode(listing), "rb") as file:
        content = file.read()
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16").encode()
    if b"\0" in content:
        raise ValueError(f"the file_list {os.fsdecode(listing)} is not text in UTF-8 or UTF-16")
    return list(_names_in(content, root))


def _names_in(content: bytes, root: bytes) -> Iterator[bytes]:
    for raw in content.splitlines():
        # On any line, since lists get joined.
        line = raw.removeprefix(codecs.BOM_UTF8)
        name = line.strip()
        if name:
            spaces_belong = name != line and os.path.exists(os.path.join(root, line))
            yield os.path.expanduser(line if spaces_belong else name)
