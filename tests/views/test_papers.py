"""A sweep's figure and table, by its axes."""

import shutil
import subprocess

import networkx as nx
import numpy as np
import pytest

import marcnet

ODD = "[a] 50% & $τ_1$ <b>"


class Shift(marcnet.Behavior):
    batch_safe = True

    by: float = 1.0

    def step(self, state, inbox):
        return state + self.by


def measure(run):
    """Known by heart: 1000 × agents + 10 × by + faults."""
    moved = (run.states - run.states[0])[:, run.honest].mean(axis=(1, 2))
    value = 1000 * len(run.names) + round(moved[-1]) + (~run.honest).sum()
    return {
        "success": run.topology.trial < (~run.honest).sum(),
        "value": value,
        "tiny": -2e-11,
        "moved": moved,
    }


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    experiment = {
        "run": {"mode": "lockstep", "rounds": 10, "measure": measure},
        "faults": {"fault": "crash"},
    }
    vary = {
        "faults.count": [2, 0, 1],
        "graph": {"five": nx.complete_graph(5), ODD: nx.complete_graph(6)},
        "defaults.behavior": [Shift(by=1), Shift(by=2)],
    }
    return marcnet.load(
        marcnet.sweep(experiment, 4, vary, out=tmp_path_factory.mktemp("s"), workers=1).folder
    )


def drawn(figure):
    return {
        (panel.get_title(), line.get_label()): line.get_xydata().tolist()
        for panel in figure.axes
        for line in panel.lines
    }


def test_by_default_a_number_is_on_x_with_a_line_for_each_law(sweep):
    lines = drawn(marcnet.plot(sweep, "measure-value"))
    assert len(lines) == 4 and lines[ODD, "Shift by=2"] == [[0, 6020], [1, 6021], [2, 6022]]
    figure = marcnet.plot(sweep, x="faults.count")
    assert drawn(figure)["five", "Shift by=1"] == [[0, 0], [1, 25], [2, 50]]
    assert figure.axes[0].get_ylabel() == "success (%)"
    low, high = figure.axes[0].collections[0].get_segments()[2][:, 1]
    assert (low, high) == pytest.approx((15.0, 85.0), abs=0.01)  # Wilson's for 2 of 4


def test_axes_go_where_they_are_put_and_are_never_pooled(sweep):
    figure = marcnet.plot(sweep, x="graph", y="value", lines="count", log=True)
    assert [y for _, y in drawn(figure)["Shift by=2", "faults.count=1"]] == [5021, 6021]
    assert [panel.get_yscale() for panel in figure.axes] == ["log", "log"]
    lines = drawn(marcnet.plot(sweep, x="value", y="success", lines="graph", panels="behavior"))
    assert lines["Shift by=1", "five"] == [[5010, 0], [5011, 25], [5012, 50]]
    curves = drawn(marcnet.plot(sweep, y="moved", panels="graph"))
    assert len(curves) == 12
    np.testing.assert_allclose(curves["five", "faults.count=0, Shift by=2"][7], [7, 14])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"y": "valeu"}, "did you mean 'value'"),
        ({"x": "loss"}, "its axes are faults.count, graph"),
        ({"lines": "grahp"}, "did you mean 'graph'"),
        ({"x": "graph", "panels": "graph"}, "taken by --x"),
        ({"x": "graph", "y": "moved"}, "a curve by round"),
    ],
)
def test_a_wrong_name_gets_its_fix(sweep, options, cause):
    with pytest.raises(marcnet.InputError, match=cause):
        marcnet.plot(sweep, **options)


def test_tables_pivot(sweep):
    heading, *rows = sweep.table(rows="graph", columns="faults.count", value="value")
    assert heading == ["graph", "behavior", "faults.count=2", "faults.count=0", "faults.count=1"]
    assert rows[1] == ["five", "Shift by=2", "5,022", "5,020", "5,021"] and len(rows) == 4
    assert sweep.table(columns="count")[1][2:] == ["50 (15–85)", "0 (0–49)", "25 (4–70)"]
    assert sweep.to_csv(["graph", "count"], value="value").splitlines()[1] == "five,2,5012.0,5022.0"
    assert r"$-2 \cdot 10^{-11}$" in sweep.to_latex(value="tiny")
    assert "&lt;b&gt;" in sweep._repr_html_() and "<b>" not in sweep._repr_html_()
    assert sweep.plan.labelled["graph"]["five"]["nodes"] == [0, 1, 2, 3, 4]


def test_latex_compiles_with_any_label(sweep, workdir):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex, from texlive-latex-base")
    tables = [
        sweep.to_latex(),
        sweep.to_latex("graph", "count"),
        sweep.to_latex(None, "graph", "tiny"),
    ]
    text = r"\documentclass{article}\begin{document}" + "\n".join(tables) + r"\end{document}"
    (workdir / "table.tex").write_text(text, encoding="utf-8")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "table"], capture_output=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stdout[-1000:]


def test_a_sweep_is_a_dataframe(sweep):
    trials = marcnet.dataframe(sweep)
    assert len(trials) == 48 and trials.groupby("faults.count").success.mean().tolist() == [
        0,
        0.25,
        0.5,
    ]
    cells = marcnet.dataframe(sweep.folder, "cells").set_index(
        ["faults.count", "graph", "defaults.behavior"]
    )
    assert cells.value[1, ODD, "Shift by=2"] == 6021
    curves = marcnet.dataframe(sweep, "curves").query("point == 10")
    np.testing.assert_allclose(curves["mean"], [10, 20] * 6)


def test_the_commands_take_the_same_options(sweep, cli):
    options = "--x", "count", "--y", "value", "--lines", "graph", "--panels", "behavior", "--log"
    assert list(cli("plot", sweep.folder, *options, "--json").json["figures"]) == ["value-by-count"]
    table = cli(
        "summary", sweep.folder, "--columns", "count", "--value", "value", "--format", "latex"
    )
    assert table.stdout.strip() == sweep.to_latex(columns="count", value="value").strip()


def test_planar_states_are_drawn_as_paths(workdir):
    experiment = {"run": {"mode": "lockstep", "rounds": 5}, "graph": nx.cycle_graph(3)}
    run = marcnet.sim(experiment, {"defaults.initial": {"size": 4}, "links.position": [3, 1]})
    (panel,) = marcnet.plot(run, "paths").axes
    np.testing.assert_array_equal(panel.lines[2].get_xydata(), run.states[:, 2, [3, 1]])
    with pytest.raises(marcnet.InputError, match="no figure 'paths'"):
        marcnet.plot(marcnet.sim(experiment), "paths")
