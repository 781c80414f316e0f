import numpy as np
import pytest

import marcnet
from marcnet.topology.experiment import Experiment


@pytest.fixture
def placed(write):
    file = write('seed = 1\ngraph.generator = { kind = "hearing", n = 40, k = 5 }')

    def placed(faults, trial=0, **settings):
        return Experiment(file, {"faults": faults, "graph.redraw": True, **settings}).topology(
            trial
        )

    return placed


def faulty_heard(topology):
    graph = topology.graph
    return np.bincount(graph.receivers, topology.faulty[graph.senders], len(graph))


@pytest.mark.parametrize(("rule", "count"), [({"count": 7}, 7), ({"fraction": 0.3}, 12)])
def test_each_trial_has_as_many_faults_in_other_places(placed, rule, count):
    first, again, second = (placed({"fault": "walk", **rule}, trial).faulty for trial in (0, 0, 1))
    assert first.sum() == second.sum() == count
    assert (first == again).all() and (first != second).any()


@pytest.mark.parametrize("local", [1, 2])
def test_local_placement_fills_the_graph_up_to_its_bound(placed, local):
    topology = placed({"fault": "constant", "local": local})
    heard = faulty_heard(topology)
    assert heard.max() == local
    for agent in np.flatnonzero(~topology.faulty):
        assert (heard[topology.graph.receivers_of(agent)] == local).any()


def test_rules_add_up_and_spare_pinned_agents(placed):
    rules = [{"fault": "walk", "count": 30}, {"fault": "drift", "count": 9}]
    topology = placed(rules, agents={"5": {"pinned": True}})
    assert np.flatnonzero(~topology.faulty).tolist() == [5]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"count": 41}, "40 are left"),
        ({"count": 20, "local": 1}, "raise `local`"),
        ({"count": 1, "fraction": 0.5}, "not both"),
        ({}, "needs `count`"),
    ],
)
def test_what_cannot_be_placed_is_refused(placed, rule, message):
    with pytest.raises(marcnet.InputError, match=message):
        placed({"fault": "walk", **rule})
