import networkx as nx
import pytest

import marcnet
from marcnet.cli.check_report import describe

FILE = 'run = { mode = "lockstep", rounds = 10 }\ngraph.generator = { kind = "complete", n = 10 }'


def check(write, edges, **more):
    return marcnet.check(write(FILE), {"graph": {"edges": [list(edge) for edge in edges]}, **more})


@pytest.mark.parametrize(
    ("network", "more"),
    [
        (nx.barbell_graph(6, 0), {}),
        (nx.cycle_graph(8), {}),
        (nx.cycle_graph(6, nx.DiGraph), {}),
        (nx.gnp_random_graph(14, 0.6, 1, directed=True), {}),
        (nx.gnp_random_graph(9, 0.7, 2), {"agents.0.pinned": True}),
        (nx.wheel_graph(9), {"events": [{"round": 3, "down": [[1, 2]]}]}),
    ],
)
def test_the_proposed_links_raise_f_and_none_is_needless(write, network, more):
    edges = list(network.to_directed().edges)
    before = check(write, edges, **more)
    links, f = before["proposed_links"], before["tolerated_faults"]
    after = check(write, edges + links, **more)
    assert after["edges"] == before["edges"] + len(links)
    assert after["tolerated_faults"] == f + 1
    assert after["robustness"] >= 2 * f + 3  # by the exhaustive search
    fewer = [link for link in links if set(link) != set(links[0])]
    assert check(write, edges + fewer, **more)["tolerated_faults"] == f


def test_a_graph_too_large_to_search_gets_links_too(write, monkeypatch):
    monkeypatch.setattr("marcnet.analysis.robustness.MAX_SOLVER_NODES", 0)
    edges = list(nx.barbell_graph(15, 0).to_directed().edges)
    links = check(write, edges)["proposed_links"]
    assert all((int(sender) < 15) != (int(receiver) < 15) for sender, receiver in links)
    assert check(write, edges + links)["tolerated_faults"] == 1


def test_a_complete_graph_needs_more_agents(write):
    report = marcnet.check(write(FILE))
    assert report["proposed_links"] == []
    assert "trust: f = 2, from the graph" in describe(report)
    assert "that takes 13 agents" in describe(report)


def test_the_missing_link_is_named(write):
    edges = [edge for edge in nx.complete_graph(5, nx.DiGraph).edges if edge[1] or edge[0] > 2]
    text = describe(check(write, edges))
    assert "trust: f = 0" in text and "Adding 1 link would raise the default f to 1" in text
    assert "1 → 0" in text or "2 → 0" in text


def test_an_f_above_the_graphs_is_pointed_out(write):
    (line,) = marcnet.check(write(FILE), {"defaults.behavior.f": 4})["setup"]
    assert line.startswith("trust: f = 4, as set") and "only known to tolerate 2" in line


def test_a_law_without_an_f_gets_no_advice(write):
    report = marcnet.check(write(FILE), {"defaults.behavior": "average"})
    assert (report["setup"], report["tolerated_faults"], report["proposed_links"]) == ([], None, [])
