"""Training, in the simulator and as processes."""

import shlex
import signal

import numpy as np
import pytest

import marcnet
from marcnet import InputError
from marcnet.learning import policy
from tests.commands import ROOT, logged_round, wait_until

pytest.importorskip("torch")

DDPG = ROOT / "topologies" / "fig1-ddpg.toml"
LEARNABLE = ROOT / "topologies" / "fig1-learnable.toml"
SHORT = {"run.mode": "lockstep", "run.rounds": 200}


def actors(training):
    return {key: each.arrays["actor"] for key, each in policy.read(training.policy).items()}


def test_fig1_learns_to_drop_the_random_agents_and_then_agrees(workdir):
    training = marcnet.train(DDPG, steps=800)
    use = SHORT | {"defaults.behavior.policy": str(training.folder)}
    run = marcnet.sim(DDPG, use, trial=1)
    for trace in map(run.agent, range(3, 10)):
        means = dict(zip(trace.senders, trace.weights[1:].mean(axis=0), strict=True))
        assert max(means.get("0", 0), means.get("1", 0)) < 0.03
    sweep = marcnet.sweep(DDPG, 40, {"run.mode": ["lockstep", "async"]}, use, workers=1)
    assert min(cell["agreed"] for cell in sweep.cells) >= 0.95
    rewards = training.agent(4).metrics["reward"]
    assert rewards[-100:].mean() > rewards[1:100].mean() + 10


def test_learnable_faults_share_a_reward_and_keep_averagers_further_apart_than_chance(workdir):
    law = {"defaults.behavior": "average"}
    training = marcnet.train(LEARNABLE, law, steps=800)
    traces = [training.agent(agent) for agent in range(3)]
    assert set(traces[0].senders) == set("3456789")
    rewards = np.array([trace.metrics["reward"][1:] for trace in traces])
    assert np.ptp(rewards, axis=0).max() < 2  # each hears its own link noise
    assert all(trace.state.min() >= 0 and trace.state.max() <= 1 for trace in traces)

    def spread(fault):
        faults = {f"agents.{agent}.fault": fault for agent in range(3)}
        return marcnet.sweep(LEARNABLE, 20, set=SHORT | law | faults, workers=1).cells[0]["spread"]

    learned = spread({"kind": "learnable", "policy": str(training.folder)})
    assert learned > 1.5 * max(spread("random"), spread("constant"))


def test_processes_learn_what_the_simulator_does_and_reset_by_themselves(trio):
    simulated, real = (marcnet.train(trio, steps=120, processes=each) for each in (False, True))
    assert len({agent.pid for agent in real.manifest.agents.values()}) == 3
    np.testing.assert_allclose(real.states, simulated.states, atol=1e-4)
    for key, actor in actors(simulated).items():
        np.testing.assert_allclose(actors(real)[key], actor, atol=1e-3)
    elsewhere = marcnet.sim(trio, {"defaults.behavior": "average", "run.episode": 100} | SHORT)
    np.testing.assert_array_equal(real.states[100], elsewhere.states[100])


def test_an_agent_learns_from_its_own_messages_alone(trio):
    """A replay gives each agent nothing but what it received."""
    replayed = marcnet.replay(marcnet.train(trio, steps=120))
    assert (replayed.steps, replayed.difference) == (360, None)


@pytest.mark.parametrize("how", [[], ["--processes"]])
def test_ctrl_c_keeps_a_checkpoint_and_prints_how_to_resume(trio, start, cli, how):
    command = start("train", trio, "--steps", 10**6, "--out", "first", *how)
    wait_until(lambda: logged_round("first", "a") > 100)
    command.process.send_signal(signal.SIGINT)
    assert command.wait().status == 130
    before = policy.read(trio.parents[1] / "first" / "checkpoint.npz")["d-ddpg", "a"]
    resume = shlex.split(command.stdout.rpartition("To resume: marcnet")[2])
    total = before.entry.steps + 50
    resumed = cli(*resume, "--steps", total, "--out", "second", "--json")
    assert (resumed.status, resumed.json["steps"]) == (0, total)
    after = policy.read(trio.parents[1] / "second" / "checkpoint.npz")["d-ddpg", "a"]
    gained = after.entry.steps - before.entry.steps
    assert 0 < gained == resumed.json["agents"]["a"]["rounds"]
    assert after.arrays["updates"] == before.arrays["updates"] + gained - 1


def test_the_sample_checkpoint_trains_on(trio):
    training = marcnet.train(trio, {"defaults.behavior.checkpoint": "checkpoint.npz"}, steps=20)
    before, after = (
        policy.read(folder / "checkpoint.npz")["d-ddpg", "a"]
        for folder in (trio.parent, training.folder)
    )
    assert after.entry.steps == 520
    np.testing.assert_array_equal(after.arrays["buffer"][:81], before.arrays["buffer"][19:])
    assert 0.95 < np.corrcoef(after.arrays["actor"], before.arrays["actor"])[0, 1] < 1 - 1e-6


def test_the_printed_command_gives_every_learner_its_policy(trio, cli):
    fault = 'agents.liar.fault=["constant", "learnable"]'
    trained = cli("train", trio, "--set", fault, "--steps", 5, "--out", "it's 1", "--json")
    assert cli(*trained.json["next"][1:]).status == 0, trained.json["next"]


def test_a_frozen_policy_stays_while_the_adversary_learns(trio):
    fixed = {"defaults.behavior.policy": "policy.npz", "defaults.behavior.frozen": True}
    training = marcnet.train(trio, fixed | {"agents.liar.fault": "learnable"}, steps=80)
    assert list(actors(training)) == [("learnable", "liar")]
    assert training.agent("a").weights[1:, 1].mean() < 0.03


def test_a_policy_runs_without_the_settings_that_sized_its_networks(trio):
    wide = {"agents.a.behavior.hidden": 12}
    use = {"defaults.behavior.policy": str(marcnet.train(trio, wide, steps=150).folder)}
    stacked, apart = marcnet.sim(trio, use), marcnet.sim(trio, use | wide)
    np.testing.assert_allclose(stacked.states, apart.states, atol=1e-12)


def test_a_fleet_trains_on_this_machine_with_its_cars_still(workdir):
    settings = {"defaults.behavior": "d-ddpg", "agents.3.host": "localhost"}
    cars = ROOT / "topologies" / "cars.toml"
    training = marcnet.train(cars, settings, steps=5)
    assert not training.topology.devices and not training.topology.site(3).host
    use = {"defaults.behavior": {"kind": "d-ddpg", "policy": str(training.folder)}}
    assert "car.x" in marcnet.sim(cars, use).agent(3).metrics


def test_training_survives_loss_garbage_and_larger_states(trio):
    harsh = {"links.loss": 0.3, "agents.liar.fault": "garbage", "defaults.initial": {"size": 2}}
    training = marcnet.train(trio, harsh | {"defaults.behavior.preset": "paper"}, steps=100)
    assert not training.failed
    assert len(actors(training)) == 2  # reading refuses an actor that is not finite


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"defaults.behavior": "average"}, {}, "no agent learns"),
        ({"run.mode": "async"}, {}, "always in lockstep"),
        ({}, {"steps": 0}, "--steps must be"),
        ({"defaults.behavior.checkpoint": "policy.npz"}, {}, "not a checkpoint"),
        ({}, {"resume": "first"}, "has taken 5 steps; ask for more"),
        ({}, {"resume": "plain"}, "not a run of `marcnet train`"),
        ({"defaults.behavior.hidden": 9}, {"resume": "first", "steps": 9}, "has layers of"),
        ({"agents.a.behavior": "average"}, {"resume": "first", "steps": 9}, "agent a does not"),
    ],
)
def test_bad_requests_are_refused(trio, settings, options, message):
    marcnet.train(trio, out="first", steps=5)
    marcnet.sim(trio, {"defaults.behavior": "average"}, out="plain")
    with pytest.raises(InputError, match=message):
        marcnet.train(trio, settings, **options)
