"""Cars on other machines."""

import math
import os
import signal

import numpy as np
import pytest
import zmq

import marcnet
from marcnet.fleet.install import Fleet
from marcnet.topology.experiment import Experiment
from marcnet.transport.curve import pin
from marcnet.vehicles import connections, protocol
from marcnet.vehicles.arm import find_cars
from marcnet.vehicles.settings import Car, Cars
from marcnet.vehicles.station import orders
from tests.commands import ROOT, wait_until
from tests.fleet.test_up import assert_complete, assert_idle, words
from tests.vehicles.rig import running, wait_for

CARS = ROOT / "topologies" / "cars.toml"
PAIR = """
    run.rate = 20
    graph.edges = [["a", "b"], ["b", "a"]]
    cars.timeout = 1.0
    defaults = { behavior = "average", initial = 0 }
    agents.a = { host = "car1", car = { start = [0, 0, 0] } }
    agents.b = { host = "car2", car = { start = [0, 3, 0] } }
"""


def test_the_six_emulated_cars_drive_on_three_hosts_and_the_laptop(three, cli):
    settings = {f"agents.{agent}.host": f"car{agent % 3 + 1}" for agent in range(5)}
    marcnet.deploy(CARS, settings)
    settings |= {"run.duration": 3, "cars.timeout": 1.0}
    command = cli("up", CARS, *words(settings), "--out", "run", "--json")
    assert command.status == 0, command.stderr
    assert (command.json["metrics"]["collisions"], command.json["metrics"]["arena_exits"]) == (0, 0)
    assert_complete("run", "finished")
    for name in "2345":
        curves = marcnet.load("run").agent(name).metrics
        path = np.stack([curves["car.x"], curves["car.y"]], axis=1)
        path = path[np.isfinite(path[:, 0])]
        assert math.dist(path[0], path[-1]) > 0.05
    assert_idle(three.hosts)


class Watch:
    """What the guards say of themselves, and what their boards say of the wheels."""

    def __init__(self, file):
        self.topology = Experiment(file).topology()
        wait_until(lambda: len(find_cars(self.topology)[0].guards) == 2)
        self.guards = find_cars(self.topology)[0].guards

    def until(self, hold):
        def seen():
            statuses = orders.command(self.guards, protocol.Order("report"), 60).values()
            return all(
                status.hold == hold
                and status.telemetry.velocity
                and (status.telemetry.velocity[0] > 0.1) == (hold is None)
                and (hold is None or not any(status.telemetry.velocity))
                for status in statuses
            )

        wait_until(seen)


def test_far_cars_obey_the_stop_and_no_agent_and_halt_without_the_laptop(three, write, start, cli):
    file = write(PAIR, "pair.toml")
    marcnet.deploy(file)
    command = start("up", file, "--out", "run")
    watch = Watch(file)
    watch.until(None)
    assert cli("stop").stdout == "Stopped: a, b\n"
    watch.until("stopped")

    # A neighbor's key, valid as it is, does not open another's guard.
    keys, guard = Fleet.of(watch.topology).keys(), watch.guards["a"]
    with zmq.Context() as context, context.socket(zmq.DEALER) as neighbor:
        neighbor.linger = 0
        pin(neighbor, keys.pair("b"), guard.key)
        with neighbor.get_monitor_socket(zmq.EVENT_HANDSHAKE_FAILED_AUTH) as refusals:
            neighbor.connect(guard.address)
            connections.send(neighbor, protocol.Order("release"))
            assert refusals.poll(30_000)
            neighbor.disable_monitor()
    watch.until("stopped")

    marcnet.stop(file, release=True)
    watch.until(None)
    command.process.kill()
    watch.until("no heartbeat from the operator")
    marcnet.down(file)
    assert_idle(three.hosts)


def test_cars_that_start_at_boot_wait_for_an_operator(three, write, start, cli):
    file, hosts = write(PAIR, "pair.toml"), three.hosts[:2]
    assert "lockstep" in cli("deploy", file, "--boot", "--set", "run.mode=lockstep").stderr
    deployed = marcnet.deploy(file, boot=True)["hosts"]["car1"]
    assert "sudo loginctl enable-linger pi" in deployed["warnings"][-1]
    services = [host.start_as_at_boot() for host in hosts]
    watch = Watch(file)
    watch.until("disarmed")
    assert sorted(marcnet.stop(file)) == ["a", "b"]
    watch.until("stopped")
    marcnet.stop(file, release=True)
    operator = start("arm", file)
    watch.until(None)
    operator.process.send_signal(signal.SIGINT)
    assert operator.wait().stdout == "Armed: a, b. Ctrl-C disarms.\n"
    watch.until("disarmed")
    with pytest.raises(marcnet.RunError, match="other settings"):
        marcnet.arm(file, {"cars.speed": 0.1})

    assert len(marcnet.down(file)["runs"]) == 2
    assert [service.wait(30) for service in services] == [0, 0]  # so systemd leaves them down
    assert marcnet.deploy(file)["hosts"]["car1"]["at_boot"]
    marcnet.deploy(file, boot=False)
    assert not marcnet.status(file)["hosts"]["car1"]["at_boot"]
    assert not list(hosts[0].home.glob(".config/systemd/user/**/*.service"))


def test_a_law_that_needs_its_pose_waits_at_boot_for_an_operator(three, write, law, start):
    body = "def setup(self, x): return self.pose[1]\ndef step(self, x, inbox): return x\n"
    law(f"{body}def drive(self, x): return 0.2, 0")
    file = write(PAIR.replace('"average"', '"law.py:Law"'), "pair.toml")
    marcnet.deploy(file, boot=True)
    for host in three.hosts[:2]:
        host.start_as_at_boot()
    watch = Watch(file)
    watch.until("disarmed")
    assert not three.hosts[1].logs()
    operator = start("arm", file)
    watch.until(None)
    assert next(three.hosts[1].logs()[0].blocks()).state[0].item() == pytest.approx(3)
    operator.process.send_signal(signal.SIGINT)
    operator.wait()
    marcnet.down(file)
    marcnet.deploy(file, boot=False)


def test_the_unit_halts_a_board_that_was_left_driving(three, write):
    host = three.hosts[0]
    with running(Cars(), {"a": Car()}) as lab:
        board = lab.boards["a"]
        os.chown(board.path, host.uid, host.uid)
        text = f"""
            graph.nodes = ["a"]
            graph.edges = []
            cars = {{ tracker = "127.0.0.1", arena = {{ x = [-2, 2], y = [-2, 2] }} }}
            agents.a = {{ host = "car1", car = {{ port = "{board.path}", body = 1 }} }}
        """
        marcnet.deploy(write(text, "pair.toml"), boot=True)
        board.command = (0.2, 0.0, 0.0)
        assert host.start_as_at_boot("ExecStopPost").wait(60) == 0
        wait_for(lambda: not any(board.command))


def test_a_stop_that_a_car_did_not_hear_holds_when_it_is_back_in_reach(three, write, start, cli):
    file = write(PAIR, "pair.toml")
    marcnet.deploy(file)
    command = start("up", file)
    watch = Watch(file)
    watch.until(None)
    three.laptop.cut()
    assert "no answer to 'stop'" in cli("stop").stderr
    three.laptop.heal()
    watch.until("stopped")
    marcnet.stop(file, release=True)
    watch.until(None)
    command.process.send_signal(signal.SIGINT)
    command.wait()
    assert_idle(three.hosts)
