from argparse import ArgumentParser, Namespace
from pathlib import Path

from marcnet.cli import options
from marcnet.views.figures import FORMATS, draw, save


def add_span(parser: ArgumentParser) -> None:
    unit = "rounds in lockstep, otherwise seconds"
    parser.add_argument("--from", dest="start", type=float, metavar="T", help=f"begin here; {unit}")
    parser.add_argument("--to", dest="stop", type=float, metavar="T", help="end here")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", metavar="RUN", help="runs to compare, or one sweep")
    parser.add_argument("--out", metavar="DIR", help="default: figures/ in the first folder")
    parser.add_argument("--format", choices=FORMATS, default="png")
    for option, metavar, job in (
        ("--figure", "NAME", "draw only this figure"),
        ("--label", "TEXT", "what to call each run, in order"),
        ("--agent", "NAME", "show this agent's weights"),
        ("--lines", "KEY", "of a sweep: a line for each value of this axis"),
        ("--panels", "KEY", "of a sweep: a panel for each value of this axis"),
    ):
        parser.add_argument(option, action="append", metavar=metavar, help=f"{job}; repeatable")
    parser.add_argument("--x", metavar="KEY", help="of a sweep: the axis or result on the x-axis")
    parser.add_argument("--y", metavar="NAME", help="draw only this result, measure or curve")
    parser.add_argument("--log", action="store_true", help="make the y-axis logarithmic")
    add_span(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    layout = {name: getattr(arguments, name) for name in ("x", "y", "lines", "panels", "log")}
    span = arguments.start, arguments.stop
    figures = draw(
        arguments.folders, arguments.figure, arguments.label, arguments.agent, span, **layout
    )
    # A comparison must not overwrite the first run's own figures.
    default = Path(arguments.folders[0], "figures", "compared" if arguments.folders[1:] else "")
    paths = save(figures, arguments.out or default, arguments.format)
    if arguments.json:
        options.show_json(arguments, {"figures": {name: str(p) for name, p in paths.items()}})
    else:
        options.show(arguments, "\n".join(map(str, paths.values())))
    return 0
