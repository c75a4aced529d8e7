"""What commands print."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

from hyperslab._cli.job import is_spokesman
from hyperslab._errors import Error
from hyperslab._text import error_text, plain, printable

#: What a wrong call or a bad file raises. Anything else is a bug, and keeps its traceback.
USER_ERRORS = (
    Error,
    OSError,
    LookupError,
    ValueError,
    TypeError,
    ImportError,
    MemoryError,
    OverflowError,
)


@contextlib.contextmanager
def ignoring_closed_pipe() -> Iterator[None]:
    """Ends the block quietly if the reader has gone, as ``head`` does, and drops later output."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def say(line: str = "") -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding))


def say_json(document: Any) -> None:
    print(json.dumps(plain(document), indent=2, allow_nan=False))


def remark(line: str) -> None:
    if is_spokesman():
        print(f"hyperslab: {printable(line)}", file=sys.stderr)


def show_error(error: BaseException) -> None:
    remark(f"error: {error_text(error)}")


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """In place of `warnings.showwarning`. Later lines advise Python's callers, not a shell's."""
    headline = str(message).partition("\n")[0]
    print(f"hyperslab: warning: {printable(headline)}", file=sys.stderr)
