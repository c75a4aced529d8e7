"""A local web page that shows one file."""

from __future__ import annotations

import os
import secrets
import socket
import threading
from typing import TYPE_CHECKING, Any, Self

from hyperslab._base.errors import Error
from hyperslab._base.extras import require
from hyperslab._base.text import error_text, printable
from hyperslab._display.viewer.answers import ANSWERS
from hyperslab._objects.file import File

if TYPE_CHECKING:
    from flask import Flask, Response

_LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def make_app(file: File, token: str) -> Flask:
    flask = require("flask", "view", "The viewer")
    require("matplotlib", "view", "The viewer")
    app: Flask = flask.Flask(__name__)
    one_at_a_time = threading.Lock()  # matplotlib is not safe for threads

    @app.before_request
    def check_token() -> Any:
        # No cookie stands in for it: browsers send those to every port, and so to other users.
        given = flask.request.args.get("token", "")
        if secrets.compare_digest(given.encode(errors="replace"), token.encode()):
            return None
        return "Use the whole address that 'hyperslab view' printed, with its token.", 403

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    def page() -> Any:
        name = printable(os.path.basename(file.filename.rstrip("/")))
        return flask.render_template("index.html", name=name, token=token)

    @app.get("/api/<question>")
    def answer(question: str) -> Any:
        if question not in ANSWERS:
            flask.abort(404)
        try:
            with one_at_a_time:
                return ANSWERS[question](file, flask.request.args.to_dict())
        except (Error, OSError, LookupError, ValueError, TypeError, OverflowError) as error:
            return {"error": error_text(error)}, 400

    return app


class Viewer:
    """Listens on the loopback interface from the start. Port 0 picks a free one."""

    def __init__(self, file: File, port: int = 0) -> None:
        token = secrets.token_urlsafe(24)
        app = make_app(file, token)
        serving = require("werkzeug.serving", "view", "The viewer")
        # The log would have the token in every line.
        quiet = type("Quiet", (serving.WSGIRequestHandler,), {"log": lambda *_: None})
        # Werkzeug would exit on its own if the port is taken.
        with socket.create_server((_LOOPBACK, port)) as listener:
            self.port: int = listener.getsockname()[1]
            self._server = serving.make_server(
                _LOOPBACK, self.port, app, True, request_handler=quiet, fd=listener.fileno()
            )
        self.url = f"http://{_LOOPBACK}:{self.port}/?token={token}"

    def serve(self) -> None:
        """Until Ctrl-C."""
        self._server.serve_forever()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.server_close()
