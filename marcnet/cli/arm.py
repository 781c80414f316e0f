from argparse import ArgumentParser, Namespace

import marcnet
from marcnet.cli import options
from marcnet.records.formatting import for_terminal


def add_arguments(parser: ArgumentParser) -> None:
    options.add_file(parser)


def run(arguments: Namespace) -> int:
    def announce(cars: list[str]) -> None:
        options.show(arguments, for_terminal(f"Armed: {', '.join(cars)}. Ctrl-C disarms."))
        arguments.stdout.flush()

    cars = marcnet.arm(arguments.file, arguments.set, armed=announce)
    options.show(arguments, for_terminal(f"Armed again: {', '.join(cars)}"))
    return 0
