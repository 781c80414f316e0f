"""One emulated car with a real guard, agent and operator, and every way of upsetting them.

The tests check that zero arrives; bench/stopping.py times it.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from marcnet.vehicles.contact import Contact
from marcnet.vehicles.emulation.emulator import Emulator
from marcnet.vehicles.protocol import Order, Plan
from marcnet.vehicles.settings import Car, Cars
from marcnet.vehicles.station import orders


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.001)
    return result


@contextmanager
def running(cars, fleet):
    """An emulator in a thread, where a test can reach into it."""
    emulator, done = Emulator(cars, fleet, seed=0), threading.Event()
    thread = threading.Thread(target=emulator.run, args=(done.is_set,))
    thread.start()
    try:
        yield emulator
    finally:
        done.set()
        thread.join()
        emulator.close()


class Rig:
    def __init__(self, board="yahboom"):
        self._make = board

    def __enter__(self):
        with ExitStack() as self._undo:
            self.emulator = self._undo.enter_context(running(Cars(), {"a": Car(self._make)}))
            self.board = self.emulator.boards["a"]
            settings = msgspec.json.encode((self.emulator.cars, self.emulator.fleet))
            self.operator = self._start("operator", settings, group=0)
            plan = self.operator.stdout.readline()
            self.guards = {"a": Contact(msgspec.json.decode(plan, type=Plan).endpoint.address)}
            private = Path(self.guards["a"].address.removeprefix("ipc://")).parent
            self._undo.callback(shutil.rmtree, private, ignore_errors=True)
            self.agent = self._start("agent", plan, group=self.operator.pid)
            self.guard = int(self.agent.stdout.readline())
            self.wait_until_cruising()
            self._undo = self._undo.pop_all()
        return self

    def __exit__(self, *_):
        self._undo.close()

    def _start(self, role, argument, group):
        command = [sys.executable, "-P", Path(__file__).with_name("stand_ins.py"), role, argument]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, **pipes, text=True, process_group=group)
        self._undo.enter_context(process)
        self._undo.callback(process.kill)
        return process

    def tell_agent(self, mood):
        with suppress(BrokenPipeError):
            print(mood, file=self.agent.stdin, flush=True)

    def status(self):
        return orders.ask(self.guards, Order("report"), 30)["a"]

    def at_rest(self):
        return not any(self.board.command)

    def wait_until_cruising(self):
        wait_for(lambda: abs(complex(*self.board.command[:2])) > 0.19)

    def stays_at_rest(self):
        """Whether every command is zero while the board makes its next few reports."""
        seen, exchange = [], self.board.exchange
        self.board.exchange = lambda *args: (exchange(*args), seen.append(self.at_rest()))
        wait_for(lambda: len(seen) >= 20)
        del self.board.exchange
        return all(seen)


def _signal(whom, number):
    return lambda rig: os.kill(rig.guard if whom == "guard" else getattr(rig, whom).pid, number)


def _mood(mood):
    return lambda rig: rig.tell_agent(mood)


def _streaming(on):
    return lambda rig: setattr(rig.emulator, "streaming", on)


def _playback(on):
    return lambda rig: setattr(rig.emulator.motive, "playback", on)


def _order(action):
    return lambda rig: orders.command(rig.guards, Order(action), 30)


# What happens, what undoes it, and what the guard says meanwhile.
PASSING = {
    "the behavior hangs": (_mood("hang"), _mood("well"), "no fresh command"),
    "the behavior returns NaN": (_mood("nan"), _mood("well"), "not finite"),
    "the agent freezes": (
        _signal("agent", signal.SIGSTOP),
        _signal("agent", signal.SIGCONT),
        "no fresh command",
    ),
    "the guard freezes": (_signal("guard", signal.SIGSTOP), _signal("guard", signal.SIGCONT), None),
    "poses stop": (_streaming(False), _streaming(True), "not tracked"),
    "the car is untracked": (
        lambda rig: rig.emulator.hidden.add(1),
        lambda rig: rig.emulator.hidden.clear(),
        "not tracked",
    ),
    "the operator goes silent": (
        _signal("operator", signal.SIGSTOP),
        _signal("operator", signal.SIGCONT),
        "no heartbeat",
    ),
    "Motive plays a recording": (_playback(True), _playback(False), "recording"),
    "stop": (_order("stop"), _order("release"), "stop"),
}

FINAL = {
    "the behavior raises": _mood("raise"),
    "the agent is killed": _signal("agent", signal.SIGKILL),
    "the guard is killed": _signal("guard", signal.SIGKILL),
    "the operator is killed": _signal("operator", signal.SIGKILL),
    "all but the guard are killed": lambda rig: os.killpg(rig.operator.pid, signal.SIGKILL),
    "Ctrl-C": lambda rig: os.killpg(rig.operator.pid, signal.SIGINT),
    "the run ends": _mood("end"),
}
