"""The emulator in a process of its own: the world goes on while the operator's is paused."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import msgspec

from marcnet.errors import InputError, RunError
from marcnet.vehicles.boards import board_class
from marcnet.vehicles.contact import Contact
from marcnet.vehicles.emulation.emulator import Emulator
from marcnet.vehicles.emulation.relay import Relay
from marcnet.vehicles.motion.model import CarModel
from marcnet.vehicles.protocol import GuardEndpoint
from marcnet.vehicles.settings import Car, Cars
from marcnet.vehicles.spawn import read_config, spawn


class _EmulatorConfig(msgspec.Struct):
    cars: Cars
    fleet: dict[str, Car]
    seed: str  # it may pass 64 bits
    here: list[str]
    worlds: list[Contact]
    endpoint: GuardEndpoint | None
    parent: int
    answer: int  # an inherited descriptor


_Answer = tuple[Cars, dict[str, Car]] | str  # the settings, or what went wrong
_ANSWERS: msgspec.msgpack.Decoder[_Answer] = msgspec.msgpack.Decoder(_Answer)


@contextmanager
def emulate(
    cars: Cars,
    fleet: Mapping[str, Car],
    seed: int,
    here: Sequence[str],
    worlds: Sequence[Contact] = (),
    endpoint: GuardEndpoint | None = None,
) -> Iterator[tuple[Cars, dict[str, Car]]]:
    """Run emulated cars, and give the settings with their ports, bodies and tracker filled in.

    Those that are not `here` are on other machines: see `Relay` for `worlds` and `endpoint`.
    """
    CarModel(cars, fleet, seed)  # cars that do not fit are refused here, where it can be said
    with_firmware = (fleet[name] for name in here if board_class(fleet[name].board).firmware)
    packages = next((car.host_packages for car in with_firmware if car.host_packages), False)
    ours, theirs = os.pipe()
    config = _EmulatorConfig(
        cars, dict(fleet), str(seed), [*here], [*worlds], endpoint, os.getpid(), theirs
    )
    with os.fdopen(ours, "rb") as answer:
        with os.fdopen(theirs, "wb"):
            inherited = [theirs, *(endpoint.descriptors if endpoint else ())]
            process = spawn(__name__, config, inherited, packages)
        try:
            if not (packed := answer.read()):
                raise RunError("the car emulator did not start")
            if isinstance(settings := _ANSWERS.decode(packed), str):
                raise RunError(f"the car emulator did not start: {settings}")
            yield settings
        finally:
            process.kill()
            process.wait()


def main() -> None:
    config = read_config(_EmulatorConfig)
    with os.fdopen(config.answer, "wb") as answer:
        try:
            emulator = Emulator(config.cars, config.fleet, int(config.seed), config.here)
        except (InputError, RunError) as error:
            answer.write(msgspec.msgpack.encode(str(error)))
            return
        relay = Relay(emulator, config.endpoint, config.worlds)
        answer.write(msgspec.msgpack.encode((emulator.cars, emulator.fleet)))

    def is_orphaned() -> bool:
        relay.exchange()
        return os.getppid() != config.parent

    emulator.run(until=is_orphaned)
    os._exit(0)  # ZeroMQ would wait for its open sockets


if __name__ == "__main__":
    main()
