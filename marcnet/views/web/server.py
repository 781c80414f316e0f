"""Serves one run's page.

Any site that is open in the same browser can send requests to loopback. It cannot know the secret
path, and a request that names another host, or comes from another origin, is refused even with it.
"""

import secrets
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

import msgspec

from marcnet.errors import InputError, RunError
from marcnet.views.web.address import Address
from marcnet.views.web.feed import Feed
from marcnet.views.web.html import html
from marcnet.views.web.viewers import Viewers

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Page(ThreadingHTTPServer):
    """Serves from a thread, from now until `close`. Each request has a thread of its own, so that
    a stop never waits for a log to be read."""

    def __init__(self, feed: Feed, address: Address) -> None:
        super().__init__(address.listener.getsockname(), _Request, bind_and_activate=False)
        self.socket.close()
        self.socket = address.listener
        self.feed, self.address, self.url = feed, address, address.url
        self.html = html(feed.devices).encode()
        self.viewers = Viewers()
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()

    def __repr__(self) -> str:
        return f"Page({self.url!r})"

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Request(BaseHTTPRequestHandler):
    server: Page
    timeout = 30

    def log_message(self, *_: Any, **__: Any) -> None:
        """The terminal belongs to the run."""

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:  # the tab was closed
            self.close_connection = True

    def do_GET(self) -> None:
        host = self.headers.get("Host", "")
        own = f"http://{host}"
        secret, _, name = self.path.removeprefix("/").partition("/")
        if not (
            host.partition(":")[0] in ("127.0.0.1", "localhost")  # any port, for `ssh -L`
            and self.headers.get("Origin", own) == own
            and secrets.compare_digest(secret.encode(), self.server.address.secret.encode())
        ):
            self._send(b"Open the whole address that marcnet printed.", HTTPStatus.FORBIDDEN)
            return
        name, _, viewer = name.partition("?")
        try:
            self._answer(name, viewer)
        except (InputError, RunError) as error:
            self._send(str(error).encode(), HTTPStatus.INTERNAL_SERVER_ERROR)

    do_POST = do_GET

    def _answer(self, name: str, viewer: str) -> None:
        page = self.server
        match self.command, name:
            case "GET", "" if not self.path.partition("?")[0][1:].count("/"):
                self._send(b"", HTTPStatus.FOUND, Location=f"/{page.address.secret}/")
            case "GET", "":
                page.viewers.expect_one()
                self._send(page.html, kind="text/html")
            case "GET", "status":
                with page.viewers.answering(viewer):
                    self._send(msgspec.json.encode(page.feed.status()), kind="application/json")
            case "GET", "data":
                with page.viewers.answering(viewer):
                    data, ended = page.feed.next()
                    self._send(data, kind="application/json")
                if ended:
                    page.viewers.saw_the_end(viewer)
            case "POST", "stop" if page.feed.control:
                page.feed.control.stop()
                self._send(b"{}", HTTPStatus.ACCEPTED, "application/json")
            case _:
                self._send(b"There is no such page.", HTTPStatus.NOT_FOUND)

    def _send(
        self, body: bytes, status: int = HTTPStatus.OK, kind: str = "text/plain", **more: str
    ) -> None:
        self.send_response(status)
        about = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | about | more).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
