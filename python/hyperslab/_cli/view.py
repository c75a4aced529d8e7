"""``hyperslab view``."""

from __future__ import annotations

import contextlib
import html
import os
import sys
import tempfile
import threading
import webbrowser
from argparse import Namespace
from collections.abc import Iterator

from hyperslab._cli.output import say
from hyperslab._display.viewer import Viewer
from hyperslab._objects.file import File


def run(options: Namespace) -> int:
    with (
        File(options.file, series=options.series or None) as file,
        Viewer(file, options.port) as viewer,
    ):
        say(f"{file.filename} is at {viewer.url}")
        port = viewer.port
        say(
            f"From another machine, first run: ssh -L {port}:127.0.0.1:{port} {os.uname().nodename}"
        )
        say("Ctrl-C stops it.")
        sys.stdout.flush()
        has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        opens = has_display and sys.stdout.isatty() and not options.no_browser
        with _in_browser(viewer.url) if opens else contextlib.nullcontext():
            viewer.serve()
    return 0


@contextlib.contextmanager
def _in_browser(url: str) -> Iterator[None]:
    """By way of a private file, since every user of the machine can see a command's arguments."""
    with tempfile.NamedTemporaryFile("w", prefix="hyperslab-", suffix=".html") as page:
        page.write(f'<meta http-equiv="refresh" content="0;url={html.escape(url)}">')
        page.flush()
        threading.Thread(target=webbrowser.open, args=[f"file://{page.name}"], daemon=True).start()
        yield
