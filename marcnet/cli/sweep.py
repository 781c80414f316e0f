import sys
import warnings
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from marcnet import api
from marcnet.cli import FAILED, options
from marcnet.cli.progress import progress_bar
from marcnet.errors import InputError
from marcnet.records.formatting import for_terminal
from marcnet.topology.document import parse_values, split_setting

if TYPE_CHECKING:
    from marcnet.records.sweeps import Sweep


def add_arguments(parser: ArgumentParser) -> None:
    options.add_file(parser)
    parser.add_argument("--trials", type=int, default=100, metavar="N", help="in each cell (100)")
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="KEY=A,B",
        help="an axis of the grid; repeatable. `--vary case` takes all the file's cases",
    )
    parser.add_argument("--workers", type=int, metavar="N", help="default: one for each core")
    parser.add_argument("--cluster", metavar="ADDRESS", help="run on this Dask scheduler")
    add_table_options(parser)
    options.add_out(parser)
    options.add_json(parser)


def add_table_options(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=("table", "csv", "latex"), default="table")
    for option, place in (("--rows", "down the side"), ("--columns", "along the top")):
        job = f"pivot a sweep's table, with this axis {place}; repeatable"
        parser.add_argument(option, action="append", metavar="KEY", help=job)
    parser.add_argument("--value", metavar="NAME", help="the result that a pivoted table holds")


def _axes(settings: list[str]) -> dict[str, list[Any] | None]:
    axes: dict[str, list[Any] | None] = {}
    for setting in settings:
        key, text = ("case", "") if setting == "case" else split_setting(setting)
        if key in axes:
            raise InputError(f"--vary {key}: is given twice; list all its values in one")
        axes[key] = parse_values(text) if text else None
    return axes


def report(arguments: Namespace, sweep: "Sweep") -> int:
    format, pivot = arguments.format, (arguments.rows, arguments.columns, arguments.value)
    if arguments.json:
        options.show_json(arguments, sweep.summary)
    elif format != "table":
        options.show(arguments, (sweep.to_csv if format == "csv" else sweep.to_latex)(*pivot))
    else:
        table = options.columns([list(map(for_terminal, row)) for row in sweep.table(*pivot)])
        legend = "95% intervals; median settling round" if sweep.shows_agreement else "Means"
        if any(pivot):
            name = sweep.quantity(arguments.value, "--value")
            legend = f"Shows {for_terminal(sweep.title(name))}{' in %' * sweep.is_rate(name)}"
        if legend == "Means" and any(map(sweep.is_rate, sweep.own_quantities)):
            legend = "Rates with 95% intervals, and means"
        footer = f"{legend}. Seed {sweep.plan.seed}. In {sweep.folder}"
        caveats = [f"{line[0].upper()}{line[1:]}." for line in sweep.caveats]
        options.show(arguments, "\n".join([table, "", *caveats, footer]))
    if arguments.json or format != "table":
        for line in sweep.caveats:
            print(f"marcnet: warning: {line}", file=sys.stderr)
    if sweep.error:
        print(f"marcnet: {sweep.error}", file=sys.stderr)
    return FAILED if sweep.failed else 0


def run(arguments: Namespace) -> int:
    options.show_setup()
    warnings.filterwarnings("ignore", r"in [\d,]+ of [\d,]+ trials")  # the report has them
    with progress_bar("trials") as progress:
        sweep = api.sweep(
            arguments.file,
            arguments.trials,
            _axes(arguments.vary),
            arguments.set,
            arguments.out,
            workers=arguments.workers,
            cluster=arguments.cluster,
            progress=progress,
        )
    try:
        return report(arguments, sweep)
    except InputError as error:  # what a measure returns is not known before it has run
        again = f"The trials are kept; see `marcnet summary {sweep.folder}`"
        raise InputError(f"{error.args[0].rstrip('.')}. {again}".replace("?.", "?")) from None
