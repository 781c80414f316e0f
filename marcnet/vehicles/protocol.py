"""What passes between a guard and the lab computer. `connections` carries it.

A guard answers every request with its `Status`. A message may come twice, late or out of order.
"""

import secrets
from typing import Literal

import msgspec
from msgspec import Struct, field

from marcnet.transport.keys import Credentials
from marcnet.vehicles.boards import Telemetry
from marcnet.vehicles.settings import Car, Cars
from marcnet.vehicles.tracking.pose import Pose

STOPPED, DISARMED = "stopped", "disarmed"  # the holds that others than a guard tell apart
NO_OPERATOR = "no heartbeat from the operator"


class GuardEndpoint(Struct, frozen=True):
    """Where a guard listens. All but the address is for a car on another machine."""

    address: str
    listener: int | None = None  # a descriptor that is bound there already
    credentials: Credentials | None = None
    datagrams: int | None = None  # the descriptor of the UDP socket with the same port number
    private: str | None = None  # an address that takes no key, for its own machine's user

    @property
    def descriptors(self) -> list[int]:
        return [each for each in (self.listener, self.datagrams) if each is not None]


class Plan(Struct, frozen=True):
    """All that an agent needs to drive its car."""

    name: str
    cars: Cars
    car: Car
    endpoint: GuardEndpoint
    real: bool = True  # an emulated car has a tracker and a port too, but hurts nobody


class Heartbeat(Struct, frozen=True, tag=True):
    """The operator's heartbeat, with this car's pose and the positions of the cars close to it.

    `echo` repeats the clock in the guard's last answer. The guard dates the message by it, so one
    that sat in a queue is known to be old although the machines' clocks do not agree.
    """

    bridge: int
    echo: float | None  # None while the bridge does not hear the guard
    pose: Pose | None = None
    pose_age: float = 0.0
    others: tuple[tuple[float, float], ...] = ()
    halted: bool = False  # a stop is in force, which may not have reached this guard directly
    number: int = 0  # rises with each
    playback: bool = False  # the tracker is playing a recording
    tracker_is_silent: bool = False  # which explains a pose that goes stale


class Order(Struct, frozen=True, tag=True):
    """Arming is for one bridge: another operator's heartbeat does not set the car going.

    An order is sent until it is answered, and carried out once. One that lets a car move needs
    an `echo`, as in a heartbeat, to show that it is recent.
    """

    action: Literal["arm", "disarm", "stop", "release", "report"]
    bridge: int = 0
    echo: float | None = None
    id: int = field(default_factory=lambda: secrets.randbits(62))


class Status(Struct, frozen=True):
    clock: float  # the guard's own
    hold: str | None = "starting"  # why the wheels are held, or None while they are driven
    unready: str | None = "starting"  # what would hold them though armed and commanded
    armed_for: int | None = None  # a bridge
    stopped: bool = False
    limited: bool = True
    heading: float | None = None
    pose: Pose | None = None
    telemetry: Telemetry = Telemetry()
    address: str = ""
    error: str | None = None  # why the guard has ended
    commanded: bool = False  # its agent has taken a step
    lapsed: bool = False  # it was held for so long that it waits to be armed again
    standing: bool | None = None  # as the tracker sees it, or None if that is not known


Request = Heartbeat | Order

REQUESTS: msgspec.msgpack.Decoder[Request] = msgspec.msgpack.Decoder(Request)
STATUSES = msgspec.msgpack.Decoder(Status)
