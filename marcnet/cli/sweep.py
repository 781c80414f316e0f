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
    parser.add_argument("--format", choices=("table", "csv", "latex"), default="table")
    options.add_out(parser)
    options.add_json(parser)


def _axes(settings: list[str]) -> dict[str, list[Any] | None]:
    axes: dict[str, list[Any] | None] = {}
    for setting in settings:
        key, text = ("case", "") if setting == "case" else split_setting(setting)
        if key in axes:
            raise InputError(f"--vary {key}: is given twice; list all its values in one")
        axes[key] = parse_values(text) if text else None
    return axes


def report(arguments: Namespace, sweep: "Sweep", format: str = "table") -> int:
    if arguments.json:
        options.show_json(arguments, sweep.summary)
    elif format != "table":
        options.show(arguments, sweep.to_csv() if format == "csv" else sweep.to_latex())
    else:
        table = options.columns([list(map(for_terminal, row)) for row in sweep.table()])
        legend = "95% intervals; median settling round" if sweep.plan.seeks_agreement else "Means"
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
    return report(arguments, sweep, arguments.format)
