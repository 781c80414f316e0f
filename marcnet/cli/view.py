import contextlib
import time
from argparse import ArgumentParser, Namespace

from marcnet.cli import options
from marcnet.cli.plot import add_span
from marcnet.views.web import view


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a run folder, finished or not")
    parser.add_argument("--out", metavar="FILE", help="save the page as one HTML file, and exit")
    parser.add_argument("--port", type=int, default=0, metavar="N", help="default: a free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    add_span(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    span = {"start": arguments.start, "stop": arguments.stop}
    if arguments.out:
        path = view(arguments.folder, arguments.out, **span)
        if arguments.json:
            options.show_json(arguments, {"file": str(path)})
        return 0
    page = view(arguments.folder, port=arguments.port, browser=not arguments.no_browser, **span)
    with page, contextlib.suppress(KeyboardInterrupt):  # the usual way to end it
        if arguments.json:
            options.show_json(arguments, {"url": page.url})
            arguments.stdout.flush()
        while True:
            time.sleep(3600)
    return 0
