"""One web page for recorded and live runs. `page/` holds what the browser runs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, overload

from marcnet.errors import require

if TYPE_CHECKING:
    from marcnet.records.run import Run
    from marcnet.views.web.server import Page


@overload
def view(
    run: Run | str | Path,
    out: None = None,
    *,
    port: int = 0,
    browser: bool = True,
    start: float | None = None,
    stop: float | None = None,
) -> Page: ...


@overload
def view(
    run: Run | str | Path, out: str | Path, *, start: float | None = None, stop: float | None = None
) -> Path: ...


def view(
    run: Run | str | Path,
    out: str | Path | None = None,
    *,
    port: int = 0,
    browser: bool = True,
    start: float | None = None,
    stop: float | None = None,
) -> Page | Path:
    """Serve a run's page in the background, until it is closed; or save it as the file `out`."""
    require("the web page", "plot", "plotly")
    from marcnet.exports.files import open_run, replacing
    from marcnet.views.history import parse_span
    from marcnet.views.web.address import Address
    from marcnet.views.web.feed import Feed
    from marcnet.views.web.html import html
    from marcnet.views.web.server import Page

    run = open_run(run)
    feed = Feed(run.folder, parse_span(start, stop))
    if out is not None:
        with replacing(Path(out), run) as path:
            path.write_text(html(feed.devices, feed.next(saved=True)[0]), encoding="utf-8")
        return Path(out)
    if start:
        feed.next()  # refuses a start beyond the end
    page = Page(feed, Address.reserve(port))
    page.address.announce(browser)
    return page
