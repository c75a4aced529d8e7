"""What commands print."""

from __future__ import annotations

import json
import sys
from typing import Any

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


def say(line: str = "") -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding))


def say_json(document: Any) -> None:
    print(json.dumps(plain(document), indent=2, allow_nan=False))


def remark(line: str) -> None:
    print(f"hyperslab: {printable(line)}", file=sys.stderr)


def show_error(error: BaseException) -> None:
    remark(f"error: {error_text(error)}")


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """In place of `warnings.showwarning`. Later lines advise Python's callers, not a shell's."""
    remark("warning: " + str(message).partition("\n")[0])
