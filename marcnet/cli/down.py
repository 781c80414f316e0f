from argparse import ArgumentParser, Namespace

import marcnet
from marcnet.cli import hosts


def add_arguments(parser: ArgumentParser) -> None:
    hosts.add_target(parser)
    parser.add_argument(
        "--force", action="store_true", help="also end another's run that is in the way"
    )


def run(arguments: Namespace) -> int:
    hosts.show(
        arguments,
        lambda: marcnet.down(arguments.file, arguments.set, force=arguments.force),
        hosts.describe_runs,
    )
    return 0
