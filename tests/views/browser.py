"""Headless Chromium, for the tests of the page."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.commands import wait_until

expect.set_options(timeout=15_000)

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
        context.set_default_timeout(15_000)
        context.on("weberror", lambda failure: errors.append(failure.error))
        yield context.new_page()
    assert not errors


def address(command):
    return wait_until(lambda: re.search(r"http://\S+", command.stderr))[0]


def table(tab, name):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return tab.locator(f"#{name} tbody tr").evaluate_all(cells)


def statuses(tab):
    return {row[0]: row[2] for row in table(tab, "agents")}
