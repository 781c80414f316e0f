"""What the page says of the cars now, and its emergency stop.

All of it comes from the operator's report, whoever gave the orders. What became of the page's own
stop is told only where that report cannot tell.
"""

import shlex
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from marcnet.errors import InputError, RunError
from marcnet.records.devices import DeviceReport, DeviceState, read_report
from marcnet.vehicles.protocol import DISARMED, STOPPED
from marcnet.vehicles.stop import stop
from marcnet.views.devices import Notice

_STALE = 1.5  # seconds; the operator reports ten times in each
_UNCONFIRMED = "THE STOP IS NOT CONFIRMED"
_BY_HAND = "Press Ctrl-C in the run's terminal, or switch the cars off."


@dataclass
class _Attempt:
    began: float
    done: bool = False
    error: str | None = None


class CarControl:
    def __init__(self, folder: Path, real: bool) -> None:
        self._folder, self._real = folder, real
        self._attempt: _Attempt | None = None

    def stop(self) -> None:
        self._attempt = attempt = _Attempt(time.time())
        threading.Thread(target=self._carry_out, args=[attempt], daemon=True).start()

    def _carry_out(self, attempt: _Attempt) -> None:
        try:
            stop(self._folder)
        except (InputError, RunError, OSError) as error:
            attempt.error = str(error)
        attempt.done = True

    def notices(self, ended: bool) -> list[Notice]:
        attempt = self._attempt  # first, so that the report is no older than it
        report = read_report(self._folder)
        fresh = not ended and abs(time.time() - report.written_at) < _STALE
        disarmed = {state.hold for state in report.agents.values()} == {DISARMED}
        over = ended or (disarmed and not fresh)
        notices = [Notice("danger", f"ALARM: {each.text}", lasting=True) for each in report.alarms]
        if fresh and report.stop:
            if self._attempt is attempt:
                self._attempt = None
            return [*notices, self._stop_in_force(report), *self._holds(report)]
        if attempt and not (fresh and attempt.done and not attempt.error):
            notices.append(self._own_stop(attempt, over))
        if fresh:
            return notices + self._holds(report)
        if over:
            return notices + self._at_the_end(report)
        if report.written_at:
            since = time.strftime("%F %X", time.localtime(report.written_at))
            text = f"The run has not reported on its cars since {since}. They may be moving."
            notices.append(Notice("danger", text))
        return notices

    def _command(self, name: str, *options: str) -> str:
        return shlex.join(["marcnet", name, str(self._folder), *options])

    def _stop_in_force(self, report: DeviceReport) -> Notice:
        release, states = self._command("stop", "--release"), report.agents.values()
        if all(state.confirmed for state in states):
            return Notice("good", "Every car confirmed the stop. To drive on:", release)
        cars = _grouped({name: _under_stop(state) for name, state in report.agents.items()})
        if all(state.standing for state in states):
            advice = "Switch off a car that does not answer. To drive on with the others:"
            return Notice("warning", f"{_UNCONFIRMED} by every car. {cars} {advice}", release)
        advice = "Switch off any car that goes on moving. To drive on:"
        return Notice("danger", f"{_UNCONFIRMED}. {cars} {advice}", release)

    def _own_stop(self, attempt: _Attempt, over: bool) -> Notice:
        if not attempt.done:
            return Notice("danger", f"{_UNCONFIRMED} yet. If the cars move on, switch them off.")
        at = time.strftime("%X", time.localtime(attempt.began))
        if attempt.error:
            return Notice("danger", f"{_UNCONFIRMED} ({at}): {attempt.error}\n{_BY_HAND}")
        text = f"The cars confirmed a stop at {at}."
        if over:
            return Notice("good", text)
        return Notice("warning", f"{text} To release it:", self._command("stop", "--release"))

    def _holds(self, report: DeviceReport) -> list[Notice]:
        held = {
            name: f"Held ({state.hold})"
            for name, state in report.agents.items()
            if state.hold not in (None, STOPPED)
        }
        notices = [Notice("warning", _grouped(held))] if held else []
        if lapsed := [name for name, state in report.agents.items() if state.needs_arming]:
            text = f"Held for too long: {', '.join(lapsed)}. To drive on:"
            notices.append(Notice("warning", text, self._command("arm")))
        return notices

    def _at_the_end(self, report: DeviceReport) -> list[Notice]:
        """Nobody waits for emulated cars to stand, since they end with the run."""
        doubtful = self._real and not all(state.standing for state in report.agents.values())
        if not (doubtful or report.stop):
            return []
        seen = {
            name: "Stood at its end" if state.standing else "NOT seen to stand at its end"
            for name, state in report.agents.items()
        }
        text = f"The run is over, and has no stop left to release. {_grouped(seen)}"
        if doubtful:
            return [Notice("danger", f"{text} Switch off any car that moves.", lasting=True)]
        return [Notice("good", f"{text} To drive again, start a new run.", lasting=True)]


def _under_stop(state: DeviceState) -> str:
    if state.confirmed:
        return "Stood"
    seen = {True: "seen to stand", False: "STILL MOVING", None: "not seen by the tracker"}
    return f"{'Took the stop' if state.stopped else 'Did not answer'}, {seen[state.standing]}"


def _grouped(words: dict[str, str]) -> str:
    """From what is said of each car, to one sentence for all of which the same is said."""
    groups = defaultdict(list)
    for name, text in words.items():
        groups[text].append(name)
    return " ".join(f"{text}: {', '.join(names)}." for text, names in groups.items())
