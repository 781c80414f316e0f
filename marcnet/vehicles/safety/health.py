"""Whether a motor board and its battery are fit to drive, judged from what the board reports."""

import msgspec

from marcnet.errors import RunError
from marcnet.vehicles.boards.board import Board, Telemetry, lowest_charge
from marcnet.vehicles.settings import Car

SILENCE_SECONDS = 2.5  # of a board that has answered; some report only once a second
SAG_SECONDS = 2.0  # a battery may dip this long under load


class BoardHealth:
    def __init__(self, car: Car, board: Board, now: float) -> None:
        self._car, self._board = car, board
        self._min_volts = board.min_volts if car.min_volts is None else car.min_volts
        self._warm_at = now + (board.warmup if car.warmup is None else car.warmup)
        self._started = self._charged = now
        self._first_volts = 0.0
        self.answered: float | None = None
        self.telemetry = Telemetry()

    def report(self, telemetry: Telemetry, now: float) -> None:
        news = {k: v for k, v in msgspec.structs.asdict(telemetry).items() if v is not None}
        self.telemetry = msgspec.structs.replace(self.telemetry, **news)
        self._first_volts = self._first_volts or telemetry.volts or 0.0
        self.answered = now

    def check(self, now: float, armed: bool) -> None:
        """Raise RunError if the car cannot go on."""
        car, fault = self._car, self._battery_fault()
        if self.answered is None and now - self._started > self._board.boot_seconds:
            raise RunError(
                f"no {car.make} board answers {car.place}; {self._board.when_silent}. "
                "Does `board` name the right make?"
            )
        if self.answered is not None and now - self.answered > SILENCE_SECONDS:
            last = f" ({fault})" if fault else ""
            raise RunError(
                f"the board {car.place} has gone silent{last}; {self._board.when_silent}"
            )
        if not (fault and armed):
            self._charged = now
        elif now - self._charged > SAG_SECONDS:
            raise RunError(fault)

    def unready(self, now: float, armed: bool) -> str | None:
        """Why the car may not drive for now."""
        if self.answered is None:
            return f"the {self._car.make} board {self._car.place} has not answered"
        if now < self._warm_at:
            return "the board may still be in its power-on self-test"
        if self.telemetry.disabled:
            why = self._battery_fault() or self._board.when_disabled
            return f"the board's motors are disabled: {why}"
        if self._min_volts != 0 and self.telemetry.volts is None:
            return "the board has not reported its battery; if it cannot, set min_volts = 0"
        return None if armed else self._battery_fault()

    def _battery_fault(self) -> str | None:
        if (volts := self.telemetry.volts) is None:
            return None
        low, advice = self._min_volts, "charge it"
        if low is None:
            low = lowest_charge(self._first_volts)
            advice = "charge it, or set min_volts if it is no lithium pack"
        if volts < low:
            return f"low battery: {volts:.1f} V, under {low:.1f} V; {advice}"
        if volts > (high := self._board.max_volts):
            return f"the battery gives {volts:.1f} V, over the board's {high:.1f} V"
        return None
