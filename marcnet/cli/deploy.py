import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator

import marcnet
from marcnet.cli import hosts, options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_file(parser)
    options.add_json(parser)
    parser.add_argument(
        "--boot", action=BooleanOptionalAction, help="start the agents at boot, or no longer"
    )
    parser.add_argument("--force", action="store_true", help="replace what another starts at boot")


def run(arguments: Namespace) -> int:
    def job() -> hosts.Report:
        return marcnet.deploy(
            arguments.file, arguments.set, boot=arguments.boot, force=arguments.force, progress=_say
        )

    hosts.show(arguments, job, _describe)
    return 0


def _say(host: str, news: str) -> None:
    print(f"{host}: {news}", file=sys.stderr)


def _describe(report: hosts.Report) -> Iterator[str]:
    for host, state in report["hosts"].items():
        done = f"updated {', '.join(state['updated'])} ({hosts.size(state['sent_bytes'])} sent)"
        boot = "; starts at boot" if state["at_boot"] else ""
        yield f"{host}: {done if state['updated'] else 'up to date'}{boot}"
        yield from (f"  warning: {warning}" for warning in state["warnings"])
