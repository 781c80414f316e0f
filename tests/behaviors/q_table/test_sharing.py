"""Whole runs, on a lake small enough to learn in a test."""

import itertools

import numpy as np
import pytest

import marcnet
from tests.commands import ROOT

pytest.importorskip("gymnasium")
pytestmark = pytest.mark.usefixtures("workdir")

LAKE = ROOT / "topologies" / "frozenlake.toml"
LAW = "defaults.behavior"
SMALL = {
    LAW: {"kind": "q-table", "env": "FrozenLake-v1", "episodes": 500, "max_steps": 30},
    f"{LAW}.options": {"is_slippery": False},
    f"{LAW}.exploration_decay": 0.01,
}
BRIEF = SMALL | {f"{LAW}.episodes": 40, "run.record_every": 1}
LIAR = {"kind": "corrupt", "size": 0.5, "lie": True}


def metrics(settings):
    return marcnet.sim(LAKE, SMALL | settings).summary["metrics"]


@pytest.mark.parametrize("mode", ["inflate", "deflate", "zero", "randomize"])
def test_the_vote_convicts_a_broken_agent_and_the_others_learn(mode):
    scores = metrics({"agents.2.fault": LIAR | {"mode": mode}})
    assert scores["detections"] > 0.95 and scores["false_convictions"] < 0.01
    assert scores["success_rate"] >= scores["intact_success_rate"] > 0.9


def test_without_the_vote_one_broken_agent_ruins_all():
    assert metrics({"agents.2.fault": LIAR, f"{LAW}.vote": "none"})["intact_success_rate"] < 0.2


def test_with_nobody_broken_only_the_papers_vote_convicts():
    intact = {"agents.2.fault": "none", f"{LAW}.options.is_slippery": True}
    assert metrics(intact)["false_convictions"] < 0.01
    assert metrics(intact | {f"{LAW}.vote": "paper"})["false_convictions"] > 0.2


def test_nobody_is_convicted_once_the_tables_have_converged():
    settings = SMALL | {"agents.2.fault": "none", f"{LAW}.episodes": 1000}
    sweep = marcnet.sweep(LAKE, 8, set=settings, workers=1)
    assert sweep.cells[0]["metrics"]["false_convictions"] < 0.01


@pytest.mark.parametrize(
    ("edges", "liars"),
    [
        pytest.param(list(itertools.combinations(range(5), 2)), (2, 4), id="two of five"),
        pytest.param([(i, (i + 1) % 6) for i in range(6)], (2, 5), id="a ring"),
    ],
)
def test_the_vote_extends_to_several_liars_and_partial_graphs(edges, liars):
    # What is heard before the first conviction takes some hundreds of episodes to fade.
    settings = {"graph.edges": edges, f"{LAW}.episodes": 1000}
    scores = metrics(settings | {f"agents.{n}.fault": LIAR for n in liars})
    assert scores["detections"] > 0.95 and scores["false_convictions"] < 0.01
    assert scores["intact_success_rate"] > 0.9


@pytest.mark.parametrize(
    ("mode", "own", "low", "high"),
    [("inflate", 1, 0, 0.1), ("deflate", 1, -0.1, 0), ("randomize", 0, 0, 0.1), ("zero", 0, 0, 0)],
)
def test_a_fault_changes_what_is_shared(mode, own, low, high):
    run = marcnet.sim(LAKE, BRIEF | {"agents.2.fault.mode": mode, "defaults.initial": [0.5] * 64})
    errors = run.agent(0).received[1:100, 1] - own * run.agent(2).state[:99]
    assert [errors.min(), errors.max()] == pytest.approx([low, high], abs=0.001)


def test_processes_simulator_sweep_and_replay_give_one_result():
    settings = BRIEF | {"run.deadline": 60, "agents.2.fault.lie": True}
    real, simulated = marcnet.up(LAKE, settings), marcnet.sim(LAKE, settings)
    np.testing.assert_array_equal(real.agent(0).state[:200], simulated.agent(0).state[:200])
    swept = marcnet.sweep(LAKE, 3, set=settings, workers=1).trials()
    first = {name: swept[f"metrics.{name}"][0] for name in real.summary["metrics"]}
    assert real.summary["metrics"] == simulated.summary["metrics"] == first
    assert marcnet.replay(real).difference is None
    assert marcnet.replay(simulated).difference is None


@pytest.mark.parametrize("command", [marcnet.sim, marcnet.up])
def test_it_votes_without_lockstep(command):
    run = command(LAKE, BRIEF | {"run.mode": "async", "run.rate": 200, "agents.2.fault": LIAR})
    assert run.summary["metrics"]["episodes"] == 40
    assert run.summary["metrics"]["detections"] > 0.5
    assert marcnet.replay(run).difference is None


@pytest.mark.parametrize(
    ("command", "fault"),
    [(marcnet.sim, "crash"), (marcnet.sim, "garbage"), (marcnet.up, "constant")],
)
def test_the_run_ends_though_a_neighbor_never_finishes(command, fault):
    run = command(LAKE, BRIEF | {"agents.2.fault": fault})
    assert not run.failed and run.summary["metrics"]["episodes"] == 40


def test_ballots_survive_noisy_lossy_links():
    scores = metrics({"links.noise": 0.001, "links.loss": 0.2, "agents.2.fault": LIAR})
    assert scores["detections"] > 0.95 and scores["false_convictions"] < 0.01


@pytest.mark.parametrize(
    "alone", [{"graph.edges": [[0, 2]], "graph.directed": True}, {f"{LAW}.share": False}], ids=str
)
def test_an_agent_that_hears_nobody_learns_alone(alone):
    assert metrics(alone | {"agents.2.fault": LIAR})["intact_success_rate"] > 0.9


def test_it_learns_an_environment_of_the_users_own(write):
    write(
        """
        import gymnasium

        class Doors(gymnasium.Env):
            observation_space = gymnasium.spaces.Discrete(3, start=1)
            action_space = gymnasium.spaces.Discrete(3, start=1)

            def reset(self, seed=None, options=None):
                super().reset(seed=seed)
                self.right = int(self.np_random.integers(1, 4))
                return self.right, {}

            def step(self, action):
                return self.right, float(action == self.right), True, False, {}
        """,
        "endpoints.py",
    )
    law = {
        "kind": "q-table",
        "make": "endpoints.py:Doors",
        "episodes": 300,
        "exploration_decay": 0.05,
    }
    assert marcnet.sim(LAKE, {LAW: law}).summary["metrics"]["intact_success_rate"] > 0.95


@pytest.mark.parametrize(("env", "size"), [("Taxi-v4", 3000), ("Blackjack-v1", 1408)])
def test_it_runs_on_other_environments(env, size):
    law = {"kind": "q-table", "env": env, "episodes": 5, "max_steps": 20}
    run = marcnet.sim(LAKE, {LAW: law})
    assert not run.failed and run.states.shape[2] == size


@pytest.mark.parametrize(
    ("case", "expected"),
    [(1, (10**6, 1000, 0.8, 0.7)), (2, (10**5, 10_000, 0.8, 0.9)), (3, (10**6, 1000, 0.7, 0.7))],
)
def test_the_papers_cases_are_a_setting_away(case, expected):
    run = marcnet.sim(LAKE, [f"case={case}", "run.rounds=20"])
    law = run.topology.main_role.behavior.parameters
    assert tuple(map(law.get, ("episodes", "max_steps", "learning_rate", "penalty"))) == expected
    assert law["vote"] == "paper" and not run.failed


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("env=CartPole-v1", "observations of CartPole-v1 are a Box"),
        ("env=FrozenPond-v1", "cannot make FrozenPond-v1"),
        ("start=64", "64 is not among the 64 states"),
        ("start=19", "is it a hole"),
        ("start={0=0, 1=16}", "no cell for '2'"),
        ("ballot_size=1", "ballot_size = 2"),
        ("max_exploration=0", "must not be above"),
    ],
)
def test_parameters_that_cannot_work_are_refused(setting, message):
    with pytest.raises(marcnet.InputError, match=message):
        marcnet.sim(LAKE, [f"{LAW}.{setting}"])
