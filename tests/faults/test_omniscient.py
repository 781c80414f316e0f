import networkx as nx
import numpy as np
import pytest

import marcnet
from marcnet.faults.alie import ALIE

pytestmark = [
    pytest.mark.usefixtures("workdir"),
    pytest.mark.filterwarnings("ignore:the honest agents are not rooted"),
]


def experiment(fault, behavior="average"):
    return {
        "seed": 1,
        "run": {"mode": "lockstep", "rounds": 8},
        "graph": nx.cycle_graph(8),
        "defaults": {"behavior": behavior, "initial": {"size": 2}},
        "agents": {0: {"fault": fault}, 4: {"fault": fault}},
    }


def test_alie_sends_this_rounds_mean_less_z_deviations_over_the_same_links():
    run = marcnet.sim(experiment({"kind": "alie", "z": 1.5}))
    honest = run.states[:-1, run.honest]
    assert run.agent(1).senders == ("0", "2") and len(run.summary["links"]) == 16
    lies = honest.mean(axis=1) - 1.5 * honest.std(axis=1)
    np.testing.assert_allclose(run.agent(1).received[1:, 0], lies)
    assert marcnet.replay(run).difference is None


def test_the_default_z_follows_from_the_counts():
    # 24 faulty of 50 need 2 supporters, and Φ(1.426) = 24 / 26.
    faults = {
        "graph": nx.complete_graph(50),
        "agents": {},
        "faults": {"fault": "alie", "count": 24},
    }
    run = marcnet.sim(experiment(None), faults)
    honest, trace = run.states[0, run.honest], run.agent(run.topology.honest_names[0])
    lie = trace.received[1, trace.senders.index(run.names[np.argmin(run.honest)])]
    np.testing.assert_allclose((honest.mean(axis=0) - lie) / honest.std(axis=0), 1.426, atol=1e-3)


class Reporter(marcnet.Behavior):
    """Odd agents are silent after round 0. The state becomes the fields of the first neighbor."""

    bookkeeping = ("own",)

    def message(self, state):
        number = int(self.name)
        return marcnet.Message(
            state, to=not (self.round and number % 2), data=number, own=number + 50
        )

    def step(self, state, inbox):
        return np.array([inbox.fields["data"][0], inbox.fields["own"][0]])


def test_fields_get_their_own_lie_and_the_silent_do_not_count():
    run = marcnet.sim(experiment(ALIE(z=1), Reporter))
    everyone = np.array([1, 2, 3, 5, 6, 7])
    np.testing.assert_allclose(
        run.states[1:3, 1], [[everyone.mean() - everyone.std(), 50], [4 - 2, 50]]
    )
    assert marcnet.replay(run).difference is None


class Opposite(marcnet.Fault):
    batch_safe = omniscient = True

    def message(self, state):
        return self.forged(state, -self.overheard.values.sum(axis=0))


@pytest.mark.parametrize("mode", ["lockstep", "async"])
@pytest.mark.parametrize("fault", ["alie", Opposite])
def test_a_sweep_gives_each_fault_its_own_trial(fault, mode):
    given = experiment(None) | {"agents": {}, "faults": {"fault": fault, "local": 1}}
    settings = {"graph.redraw": True, "run.mode": mode}
    settings["run.measure"] = lambda run: {"sum": run.states.sum(), "honest": run.honest.sum()}
    given["graph"] = {"generator": {"kind": "hearing", "n": 9, "k": 2}}
    trials = marcnet.sweep(given, 8, set=settings, workers=1).trials()
    assert len(set(trials["measures.honest"])) > 1
    runs = [marcnet.sim(given, settings, trial=trial) for trial in range(8)]
    np.testing.assert_allclose(trials["measures.sum"], [run.states.sum() for run in runs])
    assert marcnet.replay(runs[0]).difference is None


def test_processes_refuse_it_before_the_run(workdir):
    with pytest.raises(marcnet.InputError, match=r"alie is omniscient.*marcnet sim"):
        marcnet.up(experiment("alie"))
    assert not (workdir / "runs").exists()


@pytest.mark.parametrize("fault", [ALIE, Opposite])
def test_the_checker_takes_it(fault):
    marcnet.testing.check_behavior(fault)
