from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from typing import Any

from marcnet import api
from marcnet.cli import options
from marcnet.cli.live import live_table
from marcnet.cli.verdict import report


def add_arguments(parser: ArgumentParser) -> None:
    options.add_file(parser)
    options.add_trial(parser)
    options.add_out(parser)
    options.add_json(parser)
    parser.add_argument("--web", action="store_true", help="follow the run in a web page too")
    parser.add_argument(
        "--partial", action="store_true", help="run without the hosts that do not answer"
    )


def run(arguments: Namespace) -> int:
    options.show_setup()
    with ExitStack() as stack:
        watchers = []
        if arguments.web:
            from marcnet.views.web.watching import live_page

            watchers.append(stack.enter_context(live_page()))
        if table := stack.enter_context(live_table(arguments)):
            watchers.append(table)

        def watch(progress: Any) -> None:
            for watcher in watchers:
                watcher(progress)

        result = api.up(
            arguments.file,
            arguments.set,
            arguments.out,
            trial=arguments.trial,
            partial=arguments.partial,
            watch=watch,
            began=arguments.began,
        )
    return report(arguments, result)
