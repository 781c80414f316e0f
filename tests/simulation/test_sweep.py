import csv
import json
import signal
import subprocess
import sys

import numpy as np
import pytest

import marcnet
from tests.commands import FIG1, wait_until

SHORT = {"run.rounds": 60, "links.loss": 0.1, "links.delay": 0.01}
LAWS = {"defaults.behavior": ["trust", "average"]}
JITTERY = """
    import marcnet
    from beside import GAIN

    class Jittery(marcnet.Behavior):
        def step(self, state, inbox):
            return state + GAIN * (inbox.values.mean(axis=0) - state) + self.rng.normal(0, 0.01)

        def metrics(self):
            return {"luck": self.rng.random()}
"""


def test_the_papers_four_mixes_agree_at_the_reference_rates(cli):
    result = cli("sweep", FIG1, "--trials=1000", "--set=run.mode=lockstep", "--vary=case", "--json")
    rates = [cell["agreed"] for cell in result.json["cells"]]
    assert rates == pytest.approx([0.84, 0.98, 0.56, 0.57], abs=0.06)


def test_results_do_not_depend_on_the_workers(workdir):
    one, three = (marcnet.sweep(FIG1, 30, LAWS, SHORT, workers=count) for count in (1, 3))
    assert (one.folder / "trials.csv").read_text() == (three.folder / "trials.csv").read_text()


def test_every_cell_meets_the_same_draws_even_without_a_seed(write):
    path = write(FIG1.read_text().replace("seed = 1", ""))
    sweep = marcnet.sweep(path, 10, {"run.tolerance": [0.1, 0.2]}, SHORT)
    assert np.array_equal(sweep.trials(0)["spread"], sweep.trials(1)["spread"])
    assert len(set(sweep.trials(0)["spread"])) == 10


@pytest.mark.parametrize("mode", ["lockstep", "async"])
def test_a_trial_can_be_run_again_alone_on_its_own_graph(write, mode):
    path = write(f"""
        seed = 3
        run = {{ mode = "{mode}", rate = 100, rounds = 60 }}
        graph = {{ generator = {{ kind = "gnp_random_graph", n = 9, p = 0.7 }}, redraw = true }}
        links = {{ noise = 0.01, loss = 0.2, jitter = 0.02 }}
        faults = {{ fault = "two-faced", count = 2 }}
    """)
    spreads = marcnet.sweep(path, 8).trials()["spread"]
    runs = {trial: marcnet.sim(path, trial=trial) for trial in (2, 7)}
    for trial, run in runs.items():
        assert run.summary["spread"] == pytest.approx(spreads[trial], rel=1e-9)
    assert len({run.topology.graph.senders.tobytes() for run in runs.values()}) == 2


def test_an_interrupted_sweep_resumes_and_only_with_the_same_settings(workdir, start, cli):
    words = ["sweep", FIG1, "--trials=500", "--vary", "seed=1,2,3,4,5,6", "--set=run.rounds=400"]
    command = start(*words, "--out=cut", "--workers=2")
    wait_until(lambda: any(workdir.glob("cut/parts/*.json")))
    command.process.send_signal(signal.SIGINT)
    assert command.wait().status == 130
    assert "--out cut" in command.stderr
    done = {path: path.stat().st_mtime_ns for path in workdir.glob("cut/parts/*.json")}
    assert len(marcnet.load("cut").cells) == len(done) < 6

    assert cli(*words, "--out=cut", "--set=links.loss=0.1").status == 2
    assert cli(*words, "--out=cut", "--json").json["cells"] == cli(*words, "--json").json["cells"]
    assert done == {path: path.stat().st_mtime_ns for path in done}


def test_the_table_json_csv_and_latex_tell_the_same(workdir, cli):
    laws = 'defaults.behavior=trust,{ kind = "w-msr", f = 1 }'
    result = cli("sweep", FIG1, "--trials=40", "--set=run.rounds=90", "--vary", laws, "--out=s")
    cells = json.loads((workdir / "s/results.json").read_text())["cells"]
    assert cells[1]["settings"] == {"defaults.behavior": {"kind": "w-msr", "f": 1}}
    rows = csv.DictReader((workdir / "s/results.csv").read_text().splitlines())
    latex = (workdir / "s/results.tex").read_text()
    for cell, row in zip(cells, rows, strict=True):
        low, high = cell["agreed_interval"]
        assert low <= cell["agreed"] == float(row["agreed"]) <= high
        assert 0.05 < high - low < 0.32
        text = f"{100 * cell['agreed']:.1f} ({100 * low:.1f} to {100 * high:.1f})"
        assert text in result.stdout and text in latex
    assert "w-msr f=1 &" in latex and r"agreed \%" in latex


def test_a_law_that_raises_fails_the_sweep_with_its_traceback(write, cli):
    write(JITTERY, "law.py")
    write("GAIN = None", "beside.py")
    result = cli("sweep", FIG1, "--trials=2", "--set=defaults.behavior=law.py:Jittery")
    assert result.status == 1
    assert "of trial" in result.stderr and "TypeError" in result.stderr


@pytest.fixture
def cluster(tmp_path_factory):
    """A real scheduler and two workers, on loopback."""
    folder = tmp_path_factory.mktemp("cluster")
    file = folder / "scheduler.json"
    shared = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    worker = ["worker", "--nthreads=1", "--no-nanny"]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *words, *shared, f"--scheduler-file={file}"], cwd=folder
        )
        for words in (["scheduler", "--port=0"], worker, worker)
    ]
    try:
        from distributed import Client

        with Client(scheduler_file=str(file), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_same_results_from_a_users_files(write, cli, cluster):
    write(JITTERY, "laws/law.py")
    write("GAIN = 0.3", "laws/beside.py")
    words = ["sweep", FIG1, "--trials=12", "--set=run.rounds=30", "--json"]
    words += ["--vary", "defaults.behavior=laws/law.py:Jittery,trust"]
    there = cli(*words, "--cluster", cluster.scheduler.address).json["cells"]
    assert there == cli(*words).json["cells"]
    assert 0.4 < there[0]["metrics"]["luck"] < 0.6
    loaded = cluster.run(lambda: [name for name in sys.modules if name.endswith(".beside")])
    assert any(loaded.values())


def test_a_behavior_that_seeks_no_agreement_is_tabled_by_its_metrics(workdir):
    sweep = marcnet.sweep(FIG1.with_name("lms-dense.toml"), 2, set={"run.rounds": 3})
    assert sweep.table()[0][:2] == ["trials", "msd_db"]


def test_every_redrawn_graph_must_suit_the_behavior_and_is_another_sweep(write):
    write(
        """
        import marcnet

        class Picky(marcnet.Behavior):
            def admit(self, name, senders):
                if FIRST.setdefault(name, senders) != senders:
                    raise ValueError("has other neighbors")

            def step(self, state, inbox):
                return state

        FIRST = {}
        """,
        "law.py",
    )
    path = write("""
        run.rounds = 2
        graph.generator = { kind = "gnp_random_graph", n = 9, p = 0.5 }
        defaults.behavior = "law.py:Picky"
    """)
    marcnet.sweep(path, 4, out="fixed")
    with pytest.raises(marcnet.InputError, match="holds a sweep with other"):
        marcnet.sweep(path, 4, set={"graph.redraw": True}, out="fixed")
    with pytest.raises(marcnet.InputError, match="has other neighbors"):
        marcnet.sweep(path, 4, set={"graph.redraw": True, "seed": marcnet.load("fixed").plan.seed})
