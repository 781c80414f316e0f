"""`run.record` keeps less, and changes no result."""

import numpy as np
import pytest

import marcnet
from marcnet.topology.experiment import Experiment
from marcnet.topology.footprint import log_bytes
from tests.commands import FIG1

LAW = """
    from marcnet.behaviors.average import Average

    class Reports(Average):
        def metrics(self):
            return {"twice": 2.0 * self.round}
"""
RING = """
    seed = 1
    run = { mode = "lockstep", rounds = 80 }
    graph.generator = { kind = "ring", n = 4, k = 2 }
    defaults = { behavior = "law.py:Reports", initial.size = 200, process_noise = 0.001 }
"""
VERDICT = ("agreed", "valid", "spread", "metrics")


@pytest.fixture
def ring(write):
    write(LAW, "law.py")
    return write(RING)


def size_of(run):
    return sum(log.stat().st_size for log in (run.folder / "logs").iterdir())


@pytest.mark.parametrize("command", [marcnet.sim, marcnet.up])
def test_each_level_keeps_what_it_names_and_gives_the_same_verdict(ring, command):
    whole, states, metrics = (
        command(ring, {"run.record": r}) for r in ("all", "states", "metrics")
    )
    assert whole.summary["agreed"]
    for run in (states, metrics):
        assert [run.summary[key] for key in VERDICT] == [whole.summary[key] for key in VERDICT]
        assert run.summary["agents"]["2"]["state"] == whole.summary["agents"]["2"]["state"]
        assert run.summary["links"] == whole.summary["links"]
        trace = run.agent(2)
        assert trace.metrics["twice"].tolist() == list(range(0, 162, 2))
        assert np.isnan(trace.received).all() and np.isnan(trace.weights).all()
        with pytest.raises(marcnet.InputError, match=r"set run\.record=all"):
            marcnet.replay(run)
    assert np.array_equal(states.states, whole.states)
    assert np.isnan(metrics.states).all()
    assert size_of(whole) > 2.5 * size_of(states) > 10 * size_of(metrics)
    for run in (whole, states):
        assert log_bytes(run.topology) == pytest.approx(size_of(run), rel=0.1)


def test_a_log_of_metrics_that_was_cut_short_does_not_guess(ring):
    run = marcnet.up(ring, {"run.record": "metrics", "run.rounds": 3000, "run.episode": 2000})
    (run.folder / "outcome.json").unlink()
    for log in (run.folder / "logs").iterdir():
        log.write_bytes(log.read_bytes()[:25_000])
    summary = marcnet.load(run.folder).summary
    assert 0 < summary["agents"]["0"]["rounds"] < 2000
    assert [summary[key] for key in ("agreed", "valid", "spread")] == [None] * 3


@pytest.mark.parametrize("record", ["states", "metrics"])
def test_the_views_and_exports_take_any_level(workdir, cli, record):
    marcnet.sim(FIG1, {"run.record": record, "run.rounds": 20}, "run")
    assert cli("plot", "run", "--out", "figures").status == 0
    assert (workdir / "figures/states.png").exists() == (record == "states")
    for suffix in ("csv", "parquet", "mat", "mcap"):
        assert marcnet.export("run", f"run.{suffix}").stat().st_size
    assert len(marcnet.dataframe("run")) == 10 * 21


@pytest.mark.parametrize("command", ["sim", "up"])
def test_a_run_whose_logs_cannot_fit_is_refused(ring, cli, workdir, command):
    result = cli(
        command, ring, "--set", "run.rounds=10000000", "--set", "defaults.initial.size=8000"
    )
    assert result.status == 2
    assert "the logs will take about 7,680.6 GB" in result.stderr  # 4 × 24,002 numbers a round
    assert not (workdir / "runs").exists()


def test_the_ceiling_of_a_law_that_ends_by_itself_is_no_length(ring, write):
    write(LAW.replace("return {", "self.done = self.round == 3; return {"), "law.py")
    assert marcnet.sim(ring, {"run.rounds": 10**11}).rounds[-1] <= 4


def test_a_measure_needs_the_states(ring):
    with pytest.raises(marcnet.InputError, match="a measure needs the states"):
        Experiment(ring, {"run.record": "metrics", "run.measure": lambda run: {}})
