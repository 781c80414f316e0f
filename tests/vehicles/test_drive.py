"""Laws that see their pose and say how to drive, in every runtime."""

import math

import numpy as np
import pytest

import marcnet
from marcnet.errors import InputError
from marcnet.topology.experiment import Experiment
from tests.commands import ROOT

PAIR = """
    seed = 1
    run = { rate = 20, duration = 2 }
    graph.edges = [["a", "b"], ["b", "a"]]
    cars = { slip = 0, acceleration = 2, timeout = 0.5 }
    agents.a.car = { start = [-1, 0, 1] }
    agents.b.car = { start = [1, 2, 0], kinematics = "differential" }
"""
EAST = """
    batch_safe = True

    def state_size(self):
        return 4

    def setup(self, state):
        return np.concatenate([self.pose, np.nan_to_num(self.telemetry.velocity[:1])])

    def step(self, state, inbox):
        return self.setup(state)

    def drive(self, state):
        return 0.1 + 0 * state[0], 0
"""


@pytest.fixture
def pair(write):
    return write(PAIR)


@pytest.mark.parametrize(("command", "slack"), [("sim", 0.015), ("up", 0.1)])
def test_a_law_sees_its_pose_from_setup_on_and_replays_without_a_car(pair, law, command, slack):
    run = getattr(marcnet, command)(pair, law(EAST))
    assert not run.failed and not run.topology.run.circle
    assert run.states[0, :, :3] == pytest.approx(np.array([[-1, 0, 1], [1, 2, 0]]), abs=1e-6)
    way = 0.1 * (2 - 0.1 - 0.05)  # less the wheels' lag, the ramp, and the wait for the first step
    ends = np.array([[-1 + way, 0, 1], [1 + way, 2, 0]])
    assert run.states[-1, :, :3] == pytest.approx(ends, abs=slack)
    assert np.median(run.states[20:, :, 3], axis=0) == pytest.approx(
        [0.1 * math.cos(1), 0.1], abs=0.005
    )
    assert marcnet.replay(run.folder).difference is None


def test_a_batch_is_checked_and_replayed_with_its_poses(pair, law):
    settings = law(EAST) | {"run.mode": "lockstep"}
    assert marcnet.replay(marcnet.sim(pair, settings).folder).difference is None
    marcnet.testing.check_behavior(Experiment(pair, settings).topology().main_class)
    law(EAST.replace("0 * state[0]", "0.01 * state[0].mean()"))
    with pytest.raises(InputError, match="`drive` is not the same in a batch"):
        marcnet.sim(pair, settings)


@pytest.mark.parametrize(
    ("velocity", "message"),
    [
        ("np.nan, 0", r"returned (nan, 0), which is not finite"),
        ("0, 0, 1e308", "not finite"),
        ("0.2", "returned 0.2, not (vx, vy) or (vx, vy, wz)"),
        ("None", "returned None"),
        ("np.zeros((2, 2))", "returned shape (2, 2)"),
        ("state", "returned shape (4,)"),
        ("'00'", "returned '00'"),
    ],
)
def test_a_bad_drive_ends_its_agent_and_its_car_stands(pair, law, velocity, message):
    body = EAST.replace("0.1 + 0 * state[0], 0", f"({velocity}) if self.round > 9 else (0.2, 0)")
    law(EAST.replace("0.1 + ", ""), name="still.py")
    ahead = {"behavior": "still.py:Law", "car": {"start": [1, 0, 0]}}
    run = marcnet.sim(pair, law(body) | {"run.mode": "lockstep", "agents.b": ahead})
    assert "Law.drive returned" in run.outcome.fates["a"].error
    assert message in run.outcome.fates["a"].error
    assert run.summary["metrics"]["closest"] == pytest.approx(2 - 0.2 * 0.45, abs=0.02)


def test_the_default_drive_is_the_heading_and_a_fault_may_take_the_wheel(pair, law):
    law(
        "def drive(self, state): return -self.inner.drive(state) / 2",
        base="marcnet.Fault",
        name="f.py",
    )
    settings = {"defaults.initial": 0, "defaults.behavior": "average", "run.duration": 8}
    run = marcnet.sim(pair, settings | {"agents.a.fault": {"kind": "f.py:Law", "start": 80}})
    speed = np.diff(run.agent("a").metrics["car.x"]) * 20
    assert (speed[20:75].mean(), speed[110:].mean()) == pytest.approx((0.2, -0.1), abs=0.005)


def test_a_law_with_no_news_drives_on_but_a_crashed_one_does_not(pair, law):
    settings = law(f"{EAST}\n    def message(self, state):\n        return None")
    moved = np.ptp(
        marcnet.sim(pair, settings | {"agents.b.fault": "crash"}).states[:, :, 0], axis=0
    )
    assert moved == pytest.approx([0.185, 0], abs=0.015)


def test_what_needs_a_car_or_a_heading_says_so(pair, four, law):
    run = marcnet.sim(four, law(EAST))
    assert "Law uses self.pose, which only an agent that drives" in run.outcome.fates["0"].error
    with pytest.raises(InputError, match=r"agents\.b: trust has no `drive`, so its state must be"):
        marcnet.sim(pair, law(EAST) | {"agents.b.behavior": "trust"})


def test_a_law_may_keep_a_pose_of_its_own(four, law):
    body = "def setup(self, x): self.pose = 7\ndef step(self, x, inbox): return self.pose"
    assert (marcnet.sim(four, law(body)).states[-1] == 7).all()


def test_q_velocity_by_hand(workdir):
    pair = {
        "graph": {"edges": [[1, 0]]},
        "run": {"mode": "lockstep", "rounds": 1, "space": "circle"},
    }
    pair |= {"agents": {"0": {"initial": 0.0}, "1": {"initial": 2.0}}}
    for directions, heading in ((0, 1.0), (4, math.pi / 2)):  # the mean velocity bisects the two
        behavior = {"kind": "q-velocity", "directions": directions}
        run = marcnet.sim(pair, {"defaults.behavior": behavior})
        assert run.states[1, 0, 0] == pytest.approx(heading)


def test_the_papers_experiment_agrees_on_velocities_but_not_in_radians(workdir):
    sweep = marcnet.sweep(ROOT / "topologies/cars.toml", 20, {"case": None}, workers=1)
    velocities, radians = sweep.cells
    assert velocities["agreed"] == velocities["metrics"]["travel_agreed"] == 1
    assert radians["agreed"] < 0.5
