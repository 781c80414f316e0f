"""What the commands for hosts share: they report on those that answered, then on the others."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from typing import Any

from marcnet.cli import options
from marcnet.records.formatting import for_terminal

Report = dict[str, Any]


def add_target(parser: ArgumentParser) -> None:
    options.add_file(parser)
    parser.epilog = "The folder of a run on hosts serves as FILE too."
    options.add_json(parser)


def show(
    arguments: Namespace, job: Callable[[], Report], describe: Callable[[Report], Iterable[str]]
) -> Report:
    from marcnet.fleet.ssh import HostsFailed

    try:
        report = job()
    except HostsFailed as failure:
        report = failure.report
    if arguments.json:
        options.show_json(arguments, report)
    elif text := "\n".join(map(for_terminal, describe(report))):
        options.show(arguments, text)
    if report["errors"]:
        raise HostsFailed(report)
    return report


def size(count: int) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e5 else f"{count / 1e3:.1f} kB"


def describe_runs(report: Report) -> Iterable[str]:
    for run in report["runs"]:
        yield f"{run['run']}: {run['state']}; fetched {size(run['fetched_bytes'])}"
    for run in report.get("ended", ()):
        yield f"{run['host']}: ended the run of {run['owner']}, whose logs wait there"
    if not (report["runs"] or report["errors"] or report.get("ended")):
        yield "Nothing is running, and no logs are left on the hosts."
