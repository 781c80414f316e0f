"""The time-outs of a run, in seconds."""

from msgspec import Struct

_CROWD = 100  # agents that one machine carries before its time-outs are stretched
_LONGEST_TURN = 0.25  # an agent that is told to stop must notice well before it is killed


class Timing(Struct, frozen=True):
    pulse: float  # between keep-alives, and between looks at who is alive
    deadline: float  # of silence, after which a neighbor is given up

    @classmethod
    def for_run(cls, deadline: float | None, agents_per_host: int) -> "Timing":
        stretch = max(1.0, agents_per_host / _CROWD)
        deadline = deadline or stretch
        return cls(min(0.1 * stretch, deadline / 5), deadline)

    @property
    def turn(self) -> float:
        """How long an agent steps before its event loop gets a look in, which is not cheap."""
        return min(self.pulse / 2, _LONGEST_TURN)

    @property
    def wait(self) -> float:
        """How long it then waits for one frame without the event loop."""
        return min(self.pulse / 4, _LONGEST_TURN)

    @property
    def redial(self) -> float:
        return 4 * self.pulse

    @property
    def patience(self) -> float:
        """How long a live neighbor may take over one round."""
        return 10 * self.deadline

    @property
    def absence(self) -> float:
        """How long the coordinator waits for a machine that is out of touch."""
        return 30 * self.deadline
