"""The process behind `live_page`. Its input names the run, and closes when the run is over."""

import json
import socket
import sys
from pathlib import Path

from marcnet.views.web.address import Address
from marcnet.views.web.feed import Feed
from marcnet.views.web.server import Page


def main() -> None:
    if not (line := sys.stdin.readline()):
        return  # the run never started
    folder, secret, opened = json.loads(line)
    feed = Feed(Path(folder))
    with Page(feed, Address(socket.socket(fileno=int(sys.argv[1])), secret)) as page:
        if opened:
            page.viewers.expect_one()
        sys.stdin.read()
        page.viewers.wait()


if __name__ == "__main__":
    main()
