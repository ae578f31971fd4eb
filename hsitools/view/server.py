"""Bokeh's server on the loopback address, where every route lies behind a token."""

from __future__ import annotations

import asyncio
import secrets
import socket
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from bokeh.application import Application
from bokeh.application.handlers.function import FunctionHandler
from bokeh.document import Document
from bokeh.resources import Resources
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPHeaders, HTTPMessageDelegate, HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets
from tornado.web import ErrorHandler, OutputTransform, RequestHandler

from hsitools.errors import HsiError, OptionError

LOOPBACK = "127.0.0.1"
HEADERS = {
    # Bokeh starts from a script in the page, and styles its widgets likewise.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "base-uri 'none'; form-action 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Server:
    """Serves, from a thread of its own, the page that `build` puts in each new document."""

    def __init__(self, build: Callable[[Document], None], port: int = 0) -> None:
        if not 0 <= port <= 65535:
            raise OptionError(f"--port is {port}. Give 1 to 65535, or leave it out for any free one.")
        try:
            sockets = bind_sockets(port, LOOPBACK, socket.AF_INET)
        except OSError as error:
            raise HsiError(f"Cannot listen on port {port}: {error.strerror}. Give another --port.") from error
        # The browser sends a widget that was added later back whole, the first time that it is used.
        warnings.filterwarnings("ignore", "reference already known")
        port, token = sockets[0].getsockname()[1], secrets.token_hex(24)
        self.url = f"http://{LOOPBACK}:{port}/{token}/"
        routes, started = _Routes(build, port, token), Future[Callable[[], object]]()
        self._thread = threading.Thread(
            target=asyncio.run, args=[_serve(routes, sockets, started)], daemon=True
        )
        self._thread.start()
        self._stop = started.result()

    def close(self) -> None:
        if self._thread.is_alive():
            self._stop()
            self._thread.join()


async def _serve(
    routes: _Routes, sockets: list[socket.socket], started: Future[Callable[[], object]]
) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    try:
        http = HTTPServer(routes)
        http.add_sockets(sockets)
        server = BaseServer(IOLoop.current(), routes, http)
        server.start()
    except Exception as error:
        started.set_exception(error)
        return
    started.set_result(lambda: loop.call_soon_threadsafe(stop.set))
    await stop.wait()
    server.stop()
    await http.close_all_connections()


class _Routes(BokehTornado):
    """The token is the first part of every path, and in no cookie, which other ports would be sent too."""

    def __init__(self, build: Callable[[Document], None], port: int, token: str) -> None:
        self._hosts, self._token = [f"{name}:{port}" for name in (LOOPBACK, "localhost")], token
        super().__init__(
            Application(FunctionHandler(build)),
            prefix=token,
            extra_websocket_origins=self._hosts,
            use_index=False,
            ico_path="none",
            include_headers=[],
            include_cookies=[],
            transforms=[_Headers],
        )

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> HTTPMessageDelegate:  # type: ignore[override]
        host, given = request.headers.get("Host"), [*request.path.split("/"), ""][1]
        if (
            host in self._hosts
            and request.headers.get("Origin") in (None, f"http://{host}")
            and secrets.compare_digest(given.encode(), self._token.encode())
        ):
            return super().find_handler(request, **kwargs)
        return self.get_handler_delegate(request, ErrorHandler, {"status_code": 403})

    def resources(self, absolute_url: str | bool | None = None) -> Resources:
        """From the installed package, whatever Bokeh's settings say, and without MathJax."""
        return Resources(
            "server", root_url=f"/{self._token}/", components=["bokeh", "bokeh-widgets"], minified=True
        )

    def log_request(self, handler: RequestHandler) -> None:
        """Paths hold the token."""


class _Headers(OutputTransform):
    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        headers.update(HEADERS)
        return status_code, headers, chunk
