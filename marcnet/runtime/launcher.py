"""The coordinator's handle on one machine's host process, wherever that is."""

import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from marcnet.runtime.control import Order, as_line
from marcnet.runtime.pipes import LineReader


class Launcher(Protocol):
    host: str | None  # None for this machine
    agents: list[int]
    interface: str  # the address at which other machines reach it
    replies: LineReader  # it ends once the agents have, and their logs are in the run folder

    @property
    def silence(self) -> float:
        """Seconds for which the machine has been out of touch."""

    def attend(self, folder: Path) -> None:
        """Called first, with the run folder."""

    def order(self, order: Order) -> None: ...

    def stop(self) -> None:
        """Have the agents stopped, without waiting for that."""

    def abandon(self) -> str | None:
        """Wait no longer for the replies to end. Returns what the user must know of that."""

    def last_words(self) -> str:
        """Why the replies ended early, as far as is known."""


@dataclass
class Crew:
    """The machines of a run, and the keys by which their agents know each other."""

    launchers: list[Launcher]
    public: dict[str, str]
    secret: dict[str, str] = field(repr=False)  # of the agents on this machine
    fleet: str | None = None  # its name, if there are other machines


class LocalLauncher:
    host: str | None = None
    silence = 0.0

    def __init__(self, process: "subprocess.Popen[bytes]", agents: list[int], interface: str):
        assert process.stdin and process.stdout
        self._process, self._orders = process, process.stdin
        self.agents, self.interface = agents, interface
        self.replies = LineReader(process.stdout.fileno())

    def attend(self, folder: Path) -> None:
        pass  # its agents write there themselves

    def order(self, order: Order) -> None:
        with suppress(BrokenPipeError):  # its replies will say why
            self._orders.write(as_line(order))
            self._orders.flush()

    def stop(self) -> None:
        with suppress(BrokenPipeError):
            self._orders.close()

    def abandon(self) -> None:
        self._process.kill()  # stuck in a plug-in's import; its agents die with it

    def last_words(self) -> str:
        return "the host process ended, and its agents with it"
