from argparse import ArgumentParser, Namespace

from marcnet import api
from marcnet.cli import options
from marcnet.cli.progress import progress_bar
from marcnet.cli.verdict import report


def add_arguments(parser: ArgumentParser) -> None:
    options.add_file(parser)
    options.add_trial(parser)
    options.add_out(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    options.show_setup()
    with progress_bar("rounds") as progress:
        result = api.sim(
            arguments.file,
            arguments.set,
            arguments.out,
            trial=arguments.trial,
            progress=progress,
            began=arguments.began,
        )
    return report(arguments, result)
