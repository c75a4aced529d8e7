"""What commands print."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any

from hyperslab._base.errors import Error
from hyperslab._base.text import error_text, plain, printable
from hyperslab._cli.job import is_spokesman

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
    """A generator in it is a list, which is printed as it comes."""
    sys.stdout.writelines(_json_text(document, "\n"))
    print()


def _json_text(value: Any, newline: str) -> Iterator[str]:
    if isinstance(value, Generator):
        brackets, items = "[]", (("", item) for item in value)
    elif isinstance(value, dict) and any(isinstance(item, Generator) for item in value.values()):
        brackets, items = "{}", ((f"{json.dumps(key)}: ", item) for key, item in value.items())
    else:
        yield json.dumps(plain(value), indent=2, allow_nan=False).replace("\n", newline)
        return
    before = brackets[0]
    for key, item in items:
        yield f"{before}{newline}  {key}"
        yield from _json_text(item, f"{newline}  ")
        before = ","
    yield newline + brackets[1] if before == "," else brackets


def remark(line: str) -> None:
    if is_spokesman():
        print(f"hyperslab: {printable(line)}", file=sys.stderr)


def show_error(error: BaseException) -> None:
    remark(f"error: {error_text(error)}")


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """In place of `warnings.showwarning`. Later lines advise Python's callers, not a shell's."""
    headline = str(message).partition("\n")[0]
    print(f"hyperslab: warning: {printable(headline)}", file=sys.stderr)


def table_lines(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    """Aligned columns: text to the left and numbers to the right. None is a missing value."""

    def word(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.8g}"
        return "--" if value is None else printable(str(value))

    listed = list(rows)
    lines = [list(map(word, row)) for row in (header, *listed)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    aligns = [str.ljust if type(v) is str else str.rjust for v in (listed or [header])[0]]
    for line in lines:
        yield "  ".join(
            align(text, width) for align, text, width in zip(aligns, line, widths, strict=True)
        )
