"""The options that commands share, and their one way to print."""

from argparse import ArgumentParser, Namespace
from typing import Any


def add_file(parser: ArgumentParser, optional_use: str | None = None) -> None:
    count = "?" if optional_use else None
    parser.add_argument("file", nargs=count, metavar="FILE", help=optional_use or "a topology file")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a setting, as in run.mode=lockstep; repeatable",
    )


def add_trial(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--trial", type=int, default=0, metavar="N", help="take the draws of this trial of a sweep"
    )


def add_out(parser: ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="the folder to create; default: under runs/")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document, and no more")


def show_setup() -> None:
    """Have a run say on standard error how its files were read and its classes are set up."""
    import logging

    logger, handler = logging.getLogger("marcnet.setup"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("marcnet: %(message)s"))
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


def show(arguments: Namespace, text: str) -> None:
    print(text.rstrip("\n"), file=arguments.stdout)


def show_json(arguments: Namespace, document: Any) -> None:
    import msgspec

    show(arguments, msgspec.json.encode(document, enc_hook=lambda array: array.tolist()).decode())


def columns(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
