import sys
from itertools import pairwise

import numpy as np
import pytest
from matplotlib.bezier import BezierSegment
from matplotlib.text import Text

import marcnet
from marcnet import InputError
from marcnet.views.figures.style import panels
from tests.commands import FIG1, ROOT
from tests.views.runs import cut_short, simulate

OF_A_RUN = {"states", "spread", "weights", "graph", "links"}


def texts(figure):
    return {text.get_text() for text in figure.findobj(Text)}


def line(axes, label):
    (found,) = (each for each in axes.get_lines() if each.get_label() == label)
    return found


def test_the_command_draws_what_the_run_holds_inside_the_folder(mixed, cli, workdir):
    figures = cli("plot", mixed.folder, "--out", "out", "--format", "svg", "--json").json["figures"]
    assert set(figures) == OF_A_RUN | {"paths", "metric-error_db", "metric-../reward"}
    assert {workdir / path for path in figures.values()} == set((workdir / "out").iterdir())
    assert all("<svg" in (workdir / path).read_text() for path in figures.values())


def test_lines_are_the_runs_values_and_names_are_text(mixed):
    figures = marcnet.plot(mixed)
    for component, axes in enumerate(figures["states"].axes):
        drawn = line(axes, "<b>x</b>").get_ydata()
        assert (drawn == mixed.agent("<b>x</b>").state[:, component]).all()
    assert {"_é=1/2", "$\\nosuch{$", "erratic faulty", "round"} <= texts(figures["states"])
    spread = line(figures["spread"].axes[0], "largest distance").get_ydata()
    assert spread[-1] == pytest.approx(mixed.outcome.spread)
    assert figures["spread"].axes[0].get_yscale() == "log"
    first = figures["weights"].axes[0].get_lines()[0].get_ydata()
    np.testing.assert_array_equal(first, mixed.agent(mixed.names[0]).weights[:, 0])
    lost = [100 * link["lost"] / 700 for link in mixed.summary["links"]]
    assert [bar.get_height() for bar in figures["links"].axes[1].patches] == pytest.approx(lost)
    reward = line(figures["metric-../reward"].axes[0], "honest mean")
    assert reward.get_ydata().tolist() == list(range(49, 700, 50))


def test_a_pdf_has_no_type_3_fonts(mixed, tmp_path):
    marcnet.plot(mixed, "spread").savefig(tmp_path / "spread.pdf")
    pdf = (tmp_path / "spread.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


@pytest.mark.parametrize("part", [0, 0.01, 0.9])
def test_a_partial_run_plots(mixed, tmp_path, part):
    run = cut_short(mixed, tmp_path / "cut", part)
    figures = marcnet.plot(run, ["states", "spread"], out=tmp_path / "out")
    assert line(figures["states"].axes[0], "<b>x</b>").get_xdata()[-1] == run.rounds[-1] < 700
    assert (tmp_path / "out" / "spread.png").read_bytes().startswith(b"\x89PNG")


def test_a_liars_vast_values_do_not_flatten_the_honest(tmp_path):
    settings = {"run.rounds": 100, "agents.0.fault": "garbage", "agents.2.initial": 1e90}
    figure = marcnet.plot(marcnet.sim(FIG1, settings, tmp_path / "run"), "states", out=tmp_path)
    run = marcnet.load(tmp_path / "run")
    low, high = figure.axes[0].get_ylim()
    assert low < run.states[:, 3:].min() <= run.states[:, 3:].max() < high
    assert high - low <= 2.001 * np.ptp(run.states[:, 3:])


def test_many_agents_pool_their_weights_unless_one_is_chosen(tmp_path):
    text = 'seed = 1\nrun.rounds = 20\ngraph.generator = { kind = "hearing", n = 200, k = 3 }'
    run = simulate(tmp_path, text)
    assert "600 from honest" in texts(marcnet.plot(run, "weights"))
    assert "agent 17" in texts(marcnet.plot(run, "weights", agents=[17]))


def test_flickering_weights_are_drawn_as_their_running_mean(tmp_path):
    settings = {"run.rounds": 249, "run.mode": "lockstep", "defaults.behavior": "w-msr"}
    run = marcnet.sim(FIG1, settings, tmp_path / "run")
    figure = marcnet.plot(run, "weights", agents=[4])
    assert figure.get_supylabel().endswith("running mean")
    ends = [each.get_ydata()[-1] for each in figure.axes[0].get_lines()]
    assert ends == pytest.approx(run.agent(4).weights[-10:].mean(axis=0))


def test_a_learning_curve_has_the_mean_of_each_episode(tmp_path):
    run = simulate(tmp_path, settings={"run.episode": 100})
    (axes,) = marcnet.plot(run, "metric-../reward").axes
    assert axes.get_ylabel().endswith("episode mean")
    points = [[end, end - 26] for end in range(100, 701, 100)]
    assert line(axes, "honest mean").get_xydata().tolist() == points


def test_long_round_numbers_do_not_run_into_each_other():
    figure, (axes,) = panels()
    axes.plot([0, 160_000], [0, 1])
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
    assert not any(left.overlaps(right) for left, right in pairwise(boxes))


def test_no_arrow_runs_through_a_node_of_the_papers_graph(tmp_path):
    figure = marcnet.plot(marcnet.sim(FIG1, {"run.rounds": 5}, tmp_path / "run"), "graph")
    figure.draw_without_rendering()
    (axes,) = figure.axes
    nodes = np.vstack([each.get_xydata() for each in axes.get_lines()])
    assert len(axes.patches) == 28
    for arrow in axes.patches:
        curve = BezierSegment(arrow.get_path().vertices[:3])(np.linspace(0.2, 0.8, 30))
        assert np.linalg.norm(curve[:, None] - nodes, axis=2).min() > 0.07


def test_tracks_follow_the_cars(tmp_path):
    run = marcnet.sim(ROOT / "topologies" / "cars.toml", {"run.duration": 3}, tmp_path / "run")
    track = marcnet.plot(run, "tracks", out=tmp_path).axes[0].get_lines()[0]
    assert track.get_xdata()[-1] == run.agent(0).metrics["car.x"][-1]


def test_runs_share_one_set_of_axes_named_by_their_laws(tmp_path):
    runs = [
        marcnet.sim(FIG1, {"run.rounds": 50, "defaults.behavior": law, "run.mode": mode}, out)
        for law, mode in (("average", "async"), ("q-consensus", "lockstep"))
        for out in [tmp_path / mode]
    ]
    figures = marcnet.plot(runs, out=tmp_path)
    (axes,) = figures["spread"].axes
    assert axes.get_xlabel() == "round"
    for run, law in zip(runs, ("average", "q-consensus"), strict=True):
        assert line(axes, law).get_xydata()[-1] == pytest.approx([50, run.outcome.spread])


def test_a_comparison_keeps_the_peak_of_each_stretch(mixed):
    (axes,) = marcnet.plot([mixed, mixed], "spread", labels=["a", "b"]).axes
    every = line(marcnet.plot(mixed, "spread").axes[0], "largest distance").get_ydata()
    assert line(axes, "b").get_ydata().tolist() == [every[0], *every[1:].reshape(100, 7).max(1)]


def test_a_sweep_shows_its_rates_and_grid(tmp_path):
    vary = {"defaults.behavior": ["average", "trust"], "agents.0.fault": ["random", "constant"]}
    settings = {"run.rounds": 100, "run.mode": "lockstep"}
    sweep = marcnet.sweep(FIG1, 8, vary, settings, tmp_path / "sweep", workers=1)
    figures = marcnet.plot(sweep.folder, out=tmp_path)
    rates, valid = figures["rates"].axes[0], [100 * cell["valid"] for cell in sweep.cells]
    assert line(rates, "agreed").get_xdata().tolist() == [cell["agreed"] for cell in sweep.cells]
    intervals = [segment[:, 0].tolist() for segment in rates.collections[0].get_segments()]
    assert intervals == [cell["agreed_interval"] for cell in sweep.cells]
    assert figures["heatmap"].axes[0].images[0].get_array().tolist() == [valid[:2], valid[2:]]
    assert valid[:2] != valid[2:]
    with pytest.raises(InputError, match="is a sweep"):
        marcnet.view(sweep.folder, tmp_path / "page.html")
    with pytest.raises(InputError, match="are for runs"):
        marcnet.plot(sweep, start=10)


def test_a_sweep_draws_its_curves(tmp_path):
    file, settings = ROOT / "topologies" / "lms-sparse.toml", {"run.rounds": 30}
    sweep = marcnet.sweep(file, 2, set=settings, out=tmp_path / "sweep", workers=1)
    name, curve = next(iter(sweep.curves().items()))
    (axes,) = marcnet.plot(sweep, f"curve-{name}").axes
    assert (axes.get_lines()[0].get_ydata() == curve).all()
    assert axes.get_xlabel() == "round"
    assert axes.get_ylabel().endswith("MSD (dB)")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"figure": "state"}, "did you mean 'states'"),
        ({"agents": ["nobody"]}, "--agent: the graph has no agent"),
        ({"labels": ["a", "b"]}, "2 given for 1"),
        ({"start": 5, "stop": 5}, "--to must be more"),
        ({"start": 900}, "ends before"),
        ({"figure": "spread", "out": "spread.pdf"}, "--format pdf"),
    ],
)
def test_bad_input_says_what_to_change(mixed, workdir, options, message):
    with pytest.raises(InputError, match=message):
        marcnet.plot(mixed, **options)


def test_a_missing_extra_gives_the_install_command(mixed, monkeypatch):
    for package, call in (("matplotlib", marcnet.plot), ("plotly", marcnet.view)):
        monkeypatch.setitem(sys.modules, package, None)
        with pytest.raises(InputError, match=r'pip install "\.\[plot\]"'):
            call(mixed)
