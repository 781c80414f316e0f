import tomllib

import msgspec
import pytest

from marcnet.errors import InputError
from marcnet.vehicles.checks import check_fleet
from marcnet.vehicles.settings import Car, Cars

REAL = "tracker = '127.0.0.1'\narena = { x = [-2, 2], y = [-2, 2] }"


def cars(text):
    return msgspec.convert(tomllib.loads(text), Cars)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("speed = 2", "over max_speed"),
        ("speed = nan", "speed"),
        ("timeout = inf", "timeout"),
        ("sped = 0.2", "unknown field"),
        ("separation = 0.2", "between centres"),
        ("speed_step = 0.3", "no car would move"),
        ("tracker = '127.0.0.1'", "need an arena"),
        ("arena = { x = [2, -2], y = [-2, 2] }", r"arena.x .* \[lowest, highest\]"),
    ],
)
def test_unsafe_settings_are_refused(text, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        cars(text)


@pytest.mark.parametrize(
    ("text", "fleet", "message"),
    [
        ("", {"a": Car(port="port")}, "agents.a.car has a port, but cars.tracker"),
        (REAL, {"a": Car(body=1)}, "needs a port and a body"),
        (REAL, {"a": Car(port="port")}, "needs a port and a body"),
        ("", {"a": Car(body=1), "b": Car(body=1)}, "agents.b.car and agents.a.car"),
    ],
)
def test_a_fleet_is_wholly_real_or_wholly_emulated(text, fleet, message):
    with pytest.raises(InputError, match=message):
        check_fleet(cars(text), fleet)
