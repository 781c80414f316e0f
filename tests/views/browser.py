"""Headless Chromium, for the tests of the page."""

import re
import select
import shutil
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.commands import wait_until

expect.set_options(timeout=60_000)

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (program := next(found, None)):
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def tab(browser):
    """A tab on a touch screen. No script may fail in it, nor in another of its context."""
    errors = []
    with browser.new_context(has_touch=True) as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda failure: errors.append(failure.error))
        yield context.new_page()
    assert not errors


def address(command):
    return wait_until(lambda: re.search(r"http://\S+", command.stderr))[0]


class _Forwarding(socketserver.BaseRequestHandler):
    def handle(self):
        link, ends, stalled = self.server, [self.request], False
        with suppress(OSError), socket.create_connection(link.target) as far:
            ends.append(far)
            while not link.closed:
                for end in select.select(ends, [], [], 0.1)[0]:
                    data, stalled = end.recv(65536), stalled or link.stalled
                    if not (data or (stalled and end is far)):
                        return
                    if not stalled:
                        (far if end is self.request else self.request).sendall(data)
                    elif not data:
                        ends.remove(far)  # nor does the browser learn that the server hung up


@contextmanager
def forwarded(url):
    """The page through another port, as with `ssh -L`. While the link is `stalled` it swallows
    everything, and a connection that lost anything is never heard of again."""
    port = urlsplit(url).port
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Forwarding) as link:
        link.target, link.stalled, link.closed = ("127.0.0.1", port), False, False
        link.url = url.replace(f":{port}/", f":{link.server_address[1]}/")
        threading.Thread(target=link.serve_forever, args=[0.05]).start()
        try:
            yield link
        finally:
            link.closed = True
            link.shutdown()


def table(tab, name):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return tab.locator(f"#{name} tbody tr").evaluate_all(cells)


def statuses(tab):
    return {row[0]: row[2] for row in table(tab, "agents")}
