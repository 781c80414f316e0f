from argparse import ArgumentParser, Namespace

from marcnet.cli import options
from marcnet.records.formatting import for_terminal
from marcnet.vehicles.stop import stop


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", nargs="?", help="a topology file or a run folder; default: all cars"
    )
    parser.add_argument("--release", action="store_true", help="let the cars drive again")
    parser.add_argument("--set", action="append", default=[], help="needed only if it named hosts")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    cars = sorted(stop(arguments.file, arguments.release, arguments.set))
    done = "released" if arguments.release else "stopped"
    if arguments.json:
        options.show_json(arguments, {done: cars})
    else:
        options.show(arguments, for_terminal(f"{done.capitalize()}: {', '.join(cars)}"))
    return 0
