"""A path, a file object or an fsspec file system, as something that the core can read."""

from __future__ import annotations

import genericpath
import os
from typing import Any

from hyperslab._sources.files import FileObject, Files


def name_of(name: Any) -> str:
    """For messages."""
    return repr(name) if _is_file_object(name) else os.fsdecode(name)


def locate(
    name: Any, filesystem: Any = None, *, one_thread: bool = False
) -> tuple[str, Files | None]:
    """The path that `File`'s arguments stand for, and its file system unless that is local."""
    text = name_of(name)
    if _is_file_object(name):
        if filesystem is not None:
            raise ValueError(f"{text} is open already, so filesystem= is of no use for it")
        return text, FileObject(text, name)
    if filesystem is not None:
        from hyperslab._sources.filesystems import files_of

        files = files_of(filesystem, one_thread)
        return filesystem._strip_protocol(text), files
    path = os.path.expanduser(text)
    return path if os.path.isabs(path) or not path else os.path.join(os.getcwd(), path), None


def is_file(path: str) -> bool:
    """`os.path.isfile`, which ``hyperslab run`` makes true for the folders of datasets."""
    return genericpath.isfile(path)


def names_in_folder(folder: str, files: Files | None) -> list[str]:
    return os.listdir(folder) if files is None else files.names_in(folder)


def _is_file_object(name: Any) -> bool:
    return hasattr(name, "read") and hasattr(name, "seek")
