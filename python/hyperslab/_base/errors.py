"""Exceptions and warnings."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hyperslab._engine.coverage import Coverage

_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_held: ContextVar[list[str] | None] = ContextVar("held_warnings", default=None)


class Error(Exception):
    """The base of hyperslab's exceptions. Each is also the built-in that h5py users catch."""

    __module__ = "hyperslab"


class CoverageError(Error, ValueError):
    """Cells were never written, or blocks disagree in them. `coverage` says which."""

    __module__ = "hyperslab"

    def __init__(self, message: str, coverage: Coverage | None = None) -> None:
        super().__init__(message)
        self.coverage = coverage


class CorruptFileError(Error, OSError):
    """A file lacks a part, is too short, contradicts itself or changed while it was open."""

    __module__ = "hyperslab"


class UnfinishedError(CorruptFileError):
    """A writer has begun a file, but none of it can be read yet; or ever, if it was killed."""

    __module__ = "hyperslab"


class FolderError(CorruptFileError, IsADirectoryError):
    """A folder is no dataset."""


class UnsupportedError(Error, NotImplementedError):
    """The file or the call needs something that hyperslab or the format does not have."""

    __module__ = "hyperslab"


class CoverageWarning(UserWarning):
    """Cells were never written, or blocks disagree in them, and the call went on."""

    __module__ = "hyperslab"


class AxisOrderWarning(UserWarning):
    """An index gave NumPy's order of axes, and h5py would give another."""

    __module__ = "hyperslab"


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Within it, this thread's coverage warnings go into a list, for one rank to issue later."""
    held: list[str] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def warn(message: str, category: type[Warning] = CoverageWarning) -> None:
    """Issue a warning that points at the nearest caller outside hyperslab."""
    if category is CoverageWarning and (held := _held.get()) is not None:
        held.append(message)
        return
    frame: FrameType | None = sys._getframe(1)
    level = 2
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
