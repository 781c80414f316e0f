"""What is done to save memory or room must not change a result."""

import csv
import json
import tempfile

import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import marcnet
from marcnet.records.traces import join
from tests.commands import FIG1
from tests.views.runs import LAW, simulate

# Batches of several sizes, whose agents lie mixed in the graph, and a metric that comes and goes.
BATCHES = """
    seed = 2
    run = { mode = "lockstep", rounds = 120 }
    graph.generator = { kind = "barabasi_albert", n = 30, m = 2 }
    links = { loss = 0.4, noise = 0.01 }
    defaults = { behavior = "law.py:Law", initial.size = 3 }
"""
BATCHED_LAW = LAW.replace("(QConsensus):", "(QConsensus):\n    batch_safe = True\n")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr("marcnet.records.recorder._MOST_ROWS", 7)
    return simulate(tmp_path, BATCHES, law=BATCHED_LAW)


@pytest.fixture
def no_room(monkeypatch):
    monkeypatch.setattr("marcnet.records.scratch._ROOM", 0)


@pytest.mark.parametrize(("slab", "window"), [(1, 1), (30_000, 2_000_000), (2**30, 2**30)])
def test_pieces_hold_what_the_logs_hold(run, no_room, monkeypatch, slab, window):
    monkeypatch.setattr("marcnet.records.traces._SLAB", slab)
    monkeypatch.setattr("marcnet.records.traces._WINDOW", window)
    order = np.random.default_rng(0).permutation(30)[:25].tolist()
    pieces = list(run.pieces(order))
    assert list(dict.fromkeys(int(piece.name) for piece in pieces)) == order
    assert max(len(block.agents) for block in run.blocks()) > 5
    for agent in order:
        trace = join([piece for piece in pieces if piece.name == str(agent)])
        blocks = [block for block in run.blocks() if agent in block.agents]
        column = blocks[0].agents.index(agent)
        state, weights, age, usable, payload = (
            np.concatenate([getattr(block, name)[..., column] for block in blocks])
            for name in ("state", "weights", "age", "usable", "payload")
        )
        assert_array_equal(trace.round, np.arange(121))
        assert_array_equal(trace.state, state)
        assert_array_equal(trace.weights, weights)
        assert_array_equal(trace.age, age)
        assert_array_equal(trace.usable, usable)
        assert_array_equal(trace.received, np.where(usable[..., None], payload, np.nan))
        rewarded = np.where(trace.round % 50 == 49, trace.round, np.nan)
        assert_array_equal(trace.metrics["../reward"], rewarded)


def test_a_row_group_holds_many_agents(run, tmp_path):
    path = marcnet.export(run, tmp_path / "run.parquet")
    assert pq.read_metadata(path).num_row_groups == 1
    rows = pq.read_table(path, filters=[("round", "=", 120)]).to_pylist()
    assert [row["agent"] for row in rows] == list(run.names)
    for row in rows:
        trace = run.agent(row["agent"])
        assert tuple(row["neighbor"]) == trace.senders
        assert_array_equal(row["y2"], trace.received[-1, :, 2])


def test_a_temporary_folder_that_cannot_be_written_is_named(run, no_room, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(marcnet.RunError, match="set TMPDIR"):
        marcnet.export(run, tmp_path / "run.csv")


def test_a_summary_leaves_out_large_states_alone(workdir, cli):
    def simulated(size):
        return marcnet.sim(FIG1, {"run.rounds": 2, "defaults.initial": {"size": size}})

    usual, large = simulated(10_000), simulated(10_001)
    assert usual.summary["agents"]["4"]["state"] == usual.final_states[4].tolist()
    assert usual.summary["agents"]["4"].keys() - large.summary["agents"]["4"].keys() == {"state"}
    assert len(json.dumps(large.summary)) < 10_000
    assert_array_equal(large.final_states, large.states[-1])
    assert f"{large.final_states[4, 2]:.4g} …" in cli("summary", large.folder).stdout


def test_a_sweep_that_is_set_aside_on_disk_has_the_same_results(workdir, no_room, monkeypatch):
    def measure(run):
        trial = run.topology.trial
        late = {"late": trial} if trial >= 8 else {}
        return {"even": trial % 2 == 0, "third": trial % 2 == 0 if trial % 3 else None, **late}

    monkeypatch.setattr("marcnet.simulation.sweep._BATCHED", 40)
    with pytest.warns(UserWarning, match="has no value"):
        sweep = marcnet.sweep(FIG1, 12, set={"run.rounds": 9, "run.measure": measure})
    assert len(list(sweep.folder.glob("parts/*"))) == 3
    (cell,), trials = sweep.cells, sweep.trials()
    assert cell["measures"] == {"even": 0.5, "third": 0.5, "late": 9.5}
    assert cell["measure_trials"] == {"even": 12, "third": 8, "late": 4}
    assert cell["spread"] == np.median(trials["spread"])
    with (sweep.folder / "trials.csv").open() as file:
        heading, *rows = csv.reader(file)
    assert heading == list(trials)
    columns = (map(str, column.tolist()) for column in trials.values())
    assert rows == list(map(list, zip(*columns, strict=True)))
    assert (trials["measures.even"].dtype, trials["measures.third"].dtype) == (bool, float)
