"""Motor boards: a codec for each, and the serial port that any of them sits behind."""

from marcnet import usercode
from marcnet.errors import InputError, suggest
from marcnet.vehicles.boards.board import Board, Framer, Telemetry
from marcnet.vehicles.boards.hiwonder import Hiwonder
from marcnet.vehicles.boards.wheeltec import Wheeltec
from marcnet.vehicles.boards.yahboom import Yahboom
from marcnet.vehicles.settings import Car, Cars

__all__ = ["BOARDS", "Board", "Framer", "Telemetry", "board_for", "load_board"]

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


def board_for(name: str, cars: Cars, car: Car) -> Board:
    """The car's codec, if its board can do what the fleet asks."""
    try:
        board = load_board(car.board)
    except InputError as error:
        raise InputError(f"agents.{name}.car.board: {error}") from None
    if cars.speed > board.top_speed:
        raise InputError(
            f"cars.speed = {cars.speed} is more than the {car.board} board of car {name} can do "
            f"in every direction, {board.top_speed} m/s"
        )
    return board
