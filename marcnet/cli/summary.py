from argparse import ArgumentParser, Namespace

import marcnet
from marcnet.cli import options, sweep, verdict


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="the folder of a run or a sweep")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    from marcnet.records.sweeps import Sweep

    stored = marcnet.load(arguments.folder)
    (sweep.report if isinstance(stored, Sweep) else verdict.report)(arguments, stored)
    return 0
