import io
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from marcnet.errors import RunError
from marcnet.vehicles import protocol
from marcnet.vehicles.boards import BOARDS
from marcnet.vehicles.connections import Server
from marcnet.vehicles.contact import Contact
from marcnet.vehicles.safety.driver import Driver
from marcnet.vehicles.settings import Car, Cars
from marcnet.vehicles.station.bridge import Bridge
from marcnet.vehicles.station.operator import Operator
from tests.vehicles.rig import running, wait_for


@contextmanager
def booted(cars, fleet):
    with (
        Operator(cars, fleet, honest=fleet, tolerance=0.1, seed=3) as operator,
        ExitStack() as undo,
    ):
        with ThreadPoolExecutor() as pool:
            drivers = [undo.enter_context(d) for d in pool.map(Driver, operator.plans.values())]
        yield operator, drivers


def test_emulated_cars_of_every_make_travel_together_with_no_question_asked():
    with booted(Cars(timeout=1.0), {make: Car(make) for make in BOARDS}) as (operator, drivers):
        private = Path(operator.guards["yahboom"].address.removeprefix("ipc://")).parent
        assert private.stat().st_mode & 0o777 == 0o700
        operator.arm(confirm=pytest.fail)
        starts = [wait_for(lambda d=driver: d.pose) for driver in drivers]

        def step():
            for driver in drivers:
                driver.drive(3.0)
            return operator.report().metrics["travel_seconds"] >= 1.5

        wait_for(step)
        for driver, start in zip(drivers, starts, strict=True):
            end = wait_for(lambda d=driver: d.pose)
            assert math.atan2(end.y - start.y, end.x - start.x) == pytest.approx(3.0, abs=0.05)
        metrics = operator.report().metrics
        assert (metrics["travel_agreed"], metrics["collisions"], metrics["arena_exits"]) == (
            1,
            0,
            0,
        )
    assert not private.exists()


def test_real_cars_move_only_after_the_check_and_a_yes(monkeypatch):
    fleet = {"a": Car(start=(0, 0, 0)), "b": Car("wheeltec", start=(2, 0, 0))}
    with running(Cars(), fleet) as lab, booted(lab.cars, lab.fleet) as (operator, drivers):
        lab.boards["a"].firmware.volts = 9.0
        lab.hidden.add(2)
        wait_for(lambda: drivers[0].telemetry.volts == 9 and drivers[1].telemetry.volts)
        with pytest.raises(RunError, match=r"a: low battery: 9.0 V.*\n.*b: rigid body 2 is not"):
            operator.arm(confirm=pytest.fail, patience=1.0)
        lab.boards["a"].firmware.volts = 12.0
        lab.hidden.clear()

        monkeypatch.setattr("sys.stdin", io.StringIO("yes\n"))
        with pytest.raises(RunError, match="in a terminal"):
            operator.arm()
        reports = []
        with pytest.raises(RunError, match="did not confirm"):
            operator.arm(confirm=reports.append)
        assert "car b: wheeltec, 24.0 V, at (2.00, " in reports[0]
        assert [driver.status.hold for driver in drivers] == ["disarmed"] * 2

        operator.arm(confirm=lambda report: True)
        wait_for(lambda: drivers[0].drive(0.0) or any(lab.boards["a"].command))
        with (
            Operator(
                lab.cars, lab.fleet, honest=(), tolerance=0.1, seed=0, afar=operator.guards
            ) as second,
            pytest.raises(RunError, match="another operator"),
        ):
            second.arm(confirm=lambda report: True)
        operator.disarm()
        wait_for(lambda: drivers[0].drive(0.0) or drivers[0].status.hold == "disarmed")
        wait_for(lambda: not any(lab.boards["a"].command))


def test_the_check_names_a_silent_tracker_and_guard():
    with running(Cars(), {"a": Car()}) as lab:
        lab.streaming = False
        with (
            Operator(lab.cars, lab.fleet, honest=(), tolerance=0.1, seed=0) as operator,
            pytest.raises(RunError, match=r"tracker at .* does not answer.*\n.*a: its guard"),
        ):
            operator.arm(patience=0.1)


def test_the_bridge_tells_a_car_only_of_itself_and_of_cars_close_by():
    fleet = {name: Car(start=(x, 0, 0)) for name, x in {"a": 0, "near": 0.6, "far": 3}.items()}
    with (
        running(Cars(), fleet) as lab,
        closing(Server(protocol.GuardEndpoint("tcp://127.0.0.1:*"))) as guard,
    ):
        turned = lab.fleet | {"a": replace(lab.fleet["a"], yaw_offset=0.5)}
        bridge = Bridge(lab.cars, turned, {"a": Contact(guard.socket.last_endpoint.decode())})
        try:
            sights = wait_for(lambda: [s for _, s in guard.requests(0) if getattr(s, "pose", None)])
        finally:
            bridge.close()
    assert (sights[0].pose.x, sights[0].pose.yaw) == (0, 0.5)
    assert sights[0].others == (pytest.approx((0.6, 0)),)
