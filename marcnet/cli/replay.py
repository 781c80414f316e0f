from argparse import ArgumentParser, Namespace

from marcnet import api
from marcnet.cli import FAILED, options
from marcnet.cli.verdict import describe
from marcnet.records.formatting import for_terminal
from marcnet.topology.document import parse_value


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a run folder")
    parser.add_argument("--behavior", help="give the honest agents this law, and store the result")
    options.add_out(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    behavior = arguments.behavior and parse_value(arguments.behavior)
    result = api.replay(arguments.folder, behavior, arguments.out)
    found = result.difference
    if arguments.json:
        summary = result.run.summary if result.run else None
        checked = {"steps": result.steps, "messages_checked": result.messages_checked}
        options.show_json(arguments, checked | {"difference": found, "run": summary})
        return FAILED if found else 0
    text = f"No difference in {result.steps:,} steps."
    if not result.messages_checked:
        text += " Only states were compared: a run of format 1 does not hold what was sent."
    if found:
        values = f"  recorded {found.recorded[:8]}\n  replayed {found.replayed[:8]}"
        text = f"First difference: agent {for_terminal(found.agent)}, round {found.round}.\n"
        text += found.error or f"Its {found.part}:\n{values}"
    options.show(arguments, f"{text}\n\n{describe(result.run)}" if result.run else text)
    return FAILED if found else 0
