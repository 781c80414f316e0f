"""Motor boards: a driver for each, and the serial port or the own I/O through which it speaks."""

from marcnet.errors import InputError
from marcnet.vehicles.boards.board import Board, Framer, Telemetry
from marcnet.vehicles.boards.firmware import Firmware
from marcnet.vehicles.boards.hiwonder import Hiwonder
from marcnet.vehicles.boards.wheeltec import Wheeltec
from marcnet.vehicles.boards.yahboom import Yahboom
from marcnet.vehicles.plugins import build, load_class, missing_parameters
from marcnet.vehicles.settings import Car, Cars, Choice, split

__all__ = ["BOARDS", "Board", "Firmware", "Framer", "Telemetry", "board_for", "load_board"]

BOARDS: dict[str, type[Board]] = {"yahboom": Yahboom, "wheeltec": Wheeltec, "hiwonder": Hiwonder}


def board_class(choice: Choice) -> type[Board]:
    cls = load_class(split(choice)[0], Board, BOARDS)
    check_class(cls)
    return cls


def check_class(cls: type[Board]) -> None:
    needed = ("send", "receive") if cls.has_own_io() else ("command", "feed")
    if any(getattr(cls, name) is getattr(Board, name) for name in needed):
        raise InputError(
            f"{cls.__name__} must define command and feed, for a serial port, or send and receive, "
            "for I/O of its own"
        )
    if cls.has_own_io() and not cls.shareable and cls.stops_after is None:
        raise InputError(
            f"{cls.__name__} has its own I/O, and nothing would stop its robot if the guard froze. "
            "Set `shareable = True` in the class if the robot obeys two processes that have it "
            "open at once, or `stops_after` to the seconds of silence after which it stops itself"
        )
    if cls.firmware and not (isinstance(cls.firmware, type) and issubclass(cls.firmware, Firmware)):
        raise InputError(f"{cls.__name__}.firmware must be a subclass of Firmware, not an instance")


def load_board(choice: Choice) -> Board:
    """A new driver for a built-in name, "file.py:Class" or "module:Class", or a table with one."""
    return build(board_class(choice), split(choice)[1])


def board_for(name: str, cars: Cars, car: Car) -> Board:
    """The car's driver, if its board can do what the fleet asks."""
    try:
        board = load_board(car.board)
    except InputError as error:
        raise InputError(f"agents.{name}.car.board: {error}") from None
    _check_fit(name, cars, car, board)
    if isinstance(board, Hiwonder) and car.motor_type is not None:
        board.set_motor_type(car.motor_type)
    return board


def check_board_of(name: str, cars: Cars, car: Car) -> None:
    """A car that is not real may lack parameters, such as its robot's address."""
    cls = board_class(car.board)
    if cars.emulated and missing_parameters(cls, split(car.board)[1]):
        _check_fit(name, cars, car, cls.__new__(cls))
    else:
        board_for(name, cars, car)


def _check_fit(name: str, cars: Cars, car: Car, board: Board) -> None:
    whose, key = f"the {car.make} board of car {name}", f"agents.{name}.car"
    if cars.speed > board.top_speed:
        raise InputError(
            f"cars.speed = {cars.speed} is more than {whose} can do in every direction, "
            f"{board.top_speed} m/s"
        )
    if cars.acceleration > board.top_acceleration:
        raise InputError(
            f"cars.acceleration = {cars.acceleration} is more than {whose} brakes at, "
            f"{board.top_acceleration} m/s²"
        )
    if board.has_own_io() and not board.shareable and not (board.stops_after or 0) <= cars.timeout:
        raise InputError(
            f"cars.timeout = {cars.timeout} is less than the {board.stops_after} s for which "
            f"{whose} would drive on if its guard froze; raise it, or make the board shareable"
        )
    if not (board.sideways or car.differential):
        raise InputError(f'{key}: {whose} cannot drive sideways; set kinematics = "differential"')
    if car.motor_type is not None and not isinstance(board, Hiwonder):
        raise InputError(f"{key}.motor_type: only a hiwonder board takes one")
    if board.has_own_io() and car.port:
        raise InputError(f"{key}.port: {whose} has its own I/O; give it parameters instead")
    if car.host_packages and not board.has_own_io():
        raise InputError(f"{key}.host_packages: only a board with its own I/O can use them")
