import functools
import json

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import marcnet
from marcnet.records.estimates import Band

pytestmark = pytest.mark.usefixtures("workdir")


def experiment(measure, **run):
    return {
        "seed": 3,
        "run": {"mode": "lockstep", "rounds": 30, "measure": measure, **run},
        "graph": nx.wheel_graph(6),
        "links": {"loss": 0.2, "noise": 0.01},
        "defaults": {"behavior": "w-msr"},
        "agents": {2: {"fault": "random"}},
    }


def error(run):
    states = run.states[:, run.honest]
    gap = abs(states - states[0].mean(axis=0)).max(axis=(1, 2))
    return {"success": gap[-1] < 0.05, "final_gap": gap[-1], "gap": gap}


def everything(run):
    return error(run) | {
        "area": run.states.sum(),
        "rounds": len(run.rounds),
        "lost": sum(link["lost"] for link in run.summary["links"]),
        "age": sum(link["mean_age"] for link in run.summary["links"]),
        "spread": run.summary["spread"],
        "last_weight": run.summary["agents"]["0"]["weights"]["1"],
        "weight": np.nansum(run.agent(0).weights),
        "events": len(run.events),
    }


@pytest.mark.parametrize("every", [1, 7])
def test_sim_sweep_and_up_give_one_value_however_little_is_logged(every):
    whole = marcnet.sim(experiment(None), trial=2)
    expected = everything(whole)
    curve = expected.pop("gap")
    thinned = experiment(everything, record_every=every)
    for command in (marcnet.sim, marcnet.up):
        run = marcnet.load(command(thinned, trial=2).folder)
        assert run.summary["measures"] == pytest.approx(expected, rel=1e-12)
        np.testing.assert_allclose(run.curves["gap"], curve, rtol=1e-12)
        assert run.rounds.tolist() == sorted({*range(0, 31, every), 30})
        np.testing.assert_allclose(run.states, whole.states[run.rounds], rtol=1e-12)
        assert run.summary["links"] == whole.summary["links"]
    trials = marcnet.sweep(thinned, 4, workers=2).trials()
    assert {name: trials[f"measures.{name}"][2] for name in expected} == pytest.approx(expected)


def test_a_summary_that_the_measure_reaches_by_a_detour_is_right_too():
    def measure(run):
        return {"age": getattr(run, "SUMMARY".lower())["links"][0]["mean_age"]}

    alone = marcnet.sim(experiment(measure), trial=1).summary["measures"]["age"]
    assert marcnet.sweep(experiment(measure), 2).trials()["measures.age"][1] == alone > 0


def test_booleans_are_rates_numbers_means_and_arrays_bands():
    sweep = marcnet.sweep(experiment(error), 12, workers=1)
    runs = [marcnet.sim(experiment(None), trial=trial) for trial in range(12)]
    gaps = np.array([error(run)["gap"] for run in runs])
    (cell,), half = sweep.cells, 1.959964 * gaps.std(axis=0, ddof=1) / np.sqrt(12)
    rate = (gaps[:, -1] < 0.05).mean()
    assert 0 < rate < 1
    assert cell["measures"] == pytest.approx({"success": rate, "final_gap": gaps[:, -1].mean()})
    for end in cell["measure_intervals"]["success"]:  # Wilson's ends solve this
        assert abs(rate - end) == pytest.approx(1.959964 * np.sqrt(end * (1 - end) / 12))
    np.testing.assert_allclose(
        sweep.bands()["gap"].interval, gaps.mean(axis=0) + np.array([-half, half])
    )
    assert sweep.table()[0] == ["trials", "success %", "final_gap"]


@pytest.mark.parametrize("mode", ["lockstep", "async"])
def test_every_sweep_counts_the_messages_to_honest_agents(mode):
    plain = experiment(None, mode=mode, rounds=600)
    trials = marcnet.sweep(plain, 2).trials()
    links = [link for link in marcnet.sim(plain, trial=1).summary["links"] if link["to"] != "2"]
    for count in ("received", "lost"):
        assert trials[f"messages_{count}"][1] == sum(link[count] for link in links)
    if mode == "lockstep":
        assert trials["messages_received"][0] + trials["messages_lost"][0] == 17 * 600


@given(arrays(float, (9, 3), elements=st.floats(-100, 100)), st.integers(1, 8))
def test_bands_join_to_the_same_whatever_the_split(curves, split):
    band = Band.of(list(curves[:split]), True).joined(Band.of(list(curves[split:]), True))
    np.testing.assert_allclose(band.mean, curves.mean(axis=0), atol=1e-9)
    np.testing.assert_allclose(band.squares, 9 * curves.var(axis=0), atol=1e-7)


class Quits(marcnet.Behavior):
    dies: bool = False

    def setup(self, state):
        self.last = int(self.shared_rng.integers(5, 15))

    def step(self, state, inbox):
        assert not (self.dies and self.name == "1" and self.round == 3)
        self.done = self.round == self.last
        return (state + inbox.values.mean(axis=0)) / 2


@pytest.mark.filterwarnings("ignore:in . of . trials")
@pytest.mark.parametrize("dies", [False, True])
def test_agents_that_end_early_or_die_are_measured_alike(dies):
    def measure(run):
        states = run.states[:, run.honest]
        ends = {"rounds": len(states), "missing": np.isnan(states).sum(), "failed": run.failed}
        return ends | {"last": np.nansum(states[-1])}

    settings = {"defaults.behavior": Quits(dies=dies)}
    trials = marcnet.sweep(experiment(measure), 4, set=settings, workers=1).trials()
    assert len(set(trials["measures.rounds"])) > 1
    for trial, command in enumerate([marcnet.sim] * 3 + [marcnet.sim if dies else marcnet.up]):
        alone = command(experiment(measure), settings, trial=trial).summary["measures"]
        assert alone == pytest.approx({name: trials[f"measures.{name}"][trial] for name in alone})
        assert alone["failed"] == dies == (alone["missing"] > 0)


@pytest.mark.parametrize(
    ("measure", "cause"),
    [
        (lambda run: 1 / 0, "raised ZeroDivisionError"),
        (lambda run: True, "must return a dict"),
        (lambda run: {"note": "fine"}, "returned 'fine' for 'note'"),
        (lambda run: {"all": run.states}, r"shape \(31, 6, 1\) for 'all'"),
        (lambda run: {"success": 0.5}, "must be one boolean"),
    ],
)
def test_a_measure_that_fails_names_its_cause_and_loses_nothing(measure, cause):
    with pytest.warns(UserWarning, match=cause):
        run = marcnet.load(marcnet.sim(experiment(measure)).folder)
    assert run.failed and run.summary["spread"] > 0 and len(run.rounds) == 31
    with pytest.warns(UserWarning, match=f"in 3 of 3 trials run.measure .*{cause}"):
        sweep = marcnet.sweep(experiment(measure), 3, workers=1)
    assert sweep.failed and sweep.complete and (sweep.trials()["spread"] > 0).all()


def test_a_result_over_some_of_the_trials_says_so():
    def measure(run):
        trial = run.topology.trial
        return {"odd": None if trial == 0 else trial % 2 == 1, "wild": np.inf if trial else 1.0}

    with pytest.warns(UserWarning, match="in 1 of 4 trials 'odd' has no value"):
        sweep = marcnet.sweep(experiment(measure), 4, workers=1)
    assert sweep.cells[0]["measures"] == {"odd": pytest.approx(2 / 3), "wild": None}
    assert sweep.table(value="odd")[1][0].endswith(" in 3 of 4")
    assert sweep.trials()["measures.wild"].tolist() == [1, np.inf, np.inf, np.inf]


@pytest.mark.parametrize(
    ("measure", "cause"),
    [
        (lambda: {}, "must take one argument"),
        (Quits, "is not a function"),
        ("m.py", "m.py:name"),
        ("m.py:eror", "did you mean 'error'"),
    ],
)
def test_what_cannot_be_a_measure_is_refused_before_the_run(write, workdir, measure, cause):
    write("def error(run): return {}", "m.py")
    with pytest.raises(marcnet.InputError, match=f"run.measure.*{cause}"):
        marcnet.sweep(experiment(measure), 2)
    assert not (workdir / "runs").exists()


def test_a_sweep_is_resumed_only_with_the_same_measure():
    def above(run, limit):
        return {"above": run.states.max() > limit}

    for _ in range(2):
        marcnet.sweep(experiment(functools.partial(above, limit=0.5)), 2, out="kept", workers=2)
    with pytest.raises(marcnet.InputError, match="other trials, settings or files"):
        marcnet.sweep(experiment(functools.partial(above, limit=0.6)), 2, out="kept")


def test_success_leads_the_verdict_and_opening_a_run_runs_no_measure(write, workdir, cli):
    code = "open('imported', 'w')\ndef m(run): return {'size': 2.5, 'success': True, 'c': [1, 2]}"
    write(code, "m.py")
    file = write("run = { rounds = 5, measure = 'm.py:m' }\ngraph.edges = [[0, 1]]")
    said = cli("sim", file, "--out", "run").stdout
    assert "\nSuccess.\nsize 2.5\n" in said and "gree" not in said
    (workdir / "imported").unlink()
    assert cli("summary", "run", "--json").json["measures"] == {"size": 2.5, "success": True}
    assert marcnet.plot("run", y="c").axes[0].lines[0].get_ydata().tolist() == [1, 2]
    assert "Success." in marcnet.load("run")._repr_html_()
    assert not (workdir / "imported").exists()
    assert json.loads((workdir / "run/outcome.json").read_text())["curves"] == {"c": [1, 2]}
