from argparse import ArgumentParser, Namespace

import marcnet
from marcnet.cli import options, sweep, verdict
from marcnet.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="the folder of a run or a sweep")
    sweep.add_table_options(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    from marcnet.records.sweeps import Sweep

    stored = marcnet.load(arguments.folder)
    shaped = arguments.rows or arguments.columns or arguments.value or arguments.format != "table"
    if shaped and not isinstance(stored, Sweep):
        raise InputError(
            "--format, --rows, --columns and --value are for sweeps, and this is a run"
        )
    (sweep.report if isinstance(stored, Sweep) else verdict.report)(arguments, stored)
    return 0
