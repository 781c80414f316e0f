"""Motor boards: a codec for each, and the serial port that any of them sits behind."""

from marcnet import usercode
from marcnet.errors import InputError, suggest
from marcnet.vehicles.boards.board import Board, Framer, Telemetry
from marcnet.vehicles.boards.hiwonder import Hiwonder
from marcnet.vehicles.boards.wheeltec import Wheeltec
from marcnet.vehicles.boards.yahboom import Yahboom

__all__ = ["BOARDS", "Board", "Framer", "Telemetry", "load_board"]

BOARDS: dict[str, type[Board]] = {"yahboom": Yahboom, "wheeltec": Wheeltec, "hiwonder": Hiwonder}


def load_board(reference: str) -> Board:
    """A new codec for a built-in board's name, "file.py:Class" or "module:Class"."""
    if reference in BOARDS:
        return BOARDS[reference]()
    if ":" not in reference:
        raise InputError(f"no board is called {reference!r}; {suggest(reference, BOARDS)}")
    try:
        kind = usercode.load(reference)
    except Exception as error:  # a user's file may raise anything
        raise InputError(f"cannot load {reference}: {type(error).__name__}: {error}") from error
    if not (isinstance(kind, type) and issubclass(kind, Board)) or kind.__abstractmethods__:
        raise InputError(
            f"{reference} must subclass marcnet.vehicles.boards.Board and define command and feed"
        )
    return kind()
