"""Each example's command, and its result against a calculation that shares no code with it."""

import subprocess
import sys

import networkx as nx
import numpy as np
import pytest

import marcnet
from tests.commands import ROOT

EXAMPLES = ROOT / "examples"


@pytest.fixture
def example(workdir):
    """Runs its command, and gives the sweep or run that it drew."""

    def example(name):
        done = subprocess.run([sys.executable, EXAMPLES / f"{name}.py"], capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        assert (workdir / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        (folder,) = (workdir / "runs").iterdir()
        return marcnet.load(folder)

    return example


def table(name):
    return np.loadtxt(EXAMPLES / f"{name}.csv", delimiter=",", skiprows=1)


def test_weights_converge_at_the_spectral_rate(example):
    graph = nx.Graph(table("weights")[:, :2].tolist())
    spectrum = nx.laplacian_spectrum(graph)
    best = (spectrum[-1] - spectrum[1]) / (spectrum[-1] + spectrum[1])
    for i, j, data in graph.edges(data=True):
        data["weight"] = 1 / (1 + max(graph.degree[i], graph.degree[j]))
    metropolis = abs(1 - nx.laplacian_spectrum(graph)[1:]).max()
    rates = [cell["measures"]["rate"] for cell in example("weights").cells]
    assert rates == pytest.approx([metropolis, best], rel=1e-4) and best < metropolis


def test_push_sum_is_exact_under_jitter_and_running_sums_under_loss(example):
    sweep = example("push_sum")
    assert [cell["measures"]["success"] for cell in sweep.cells] == [1, 0, 1, 1]
    for law, loss in (("PushSum", 0), ("RunningSum", 0.2)):
        settings = {"defaults.behavior": f"push_sum.py:{law}", "links.loss": loss}
        states = marcnet.sim(EXAMPLES / "push_sum.toml", settings).states
        np.testing.assert_allclose(states[-1], states[0].mean(), atol=1e-10)


def test_gradient_tracking_reaches_the_optimum_where_descent_stops_short(example):
    sweep, rows = example("gradient_tracking"), table("gradient_tracking")
    a, b = rows[:, 1:3], rows[:, 3]
    best = np.linalg.solve(a.T @ a, a.T @ b)
    np.testing.assert_allclose(
        marcnet.sim(EXAMPLES / "gradient_tracking.toml").states[-1], [best] * 6, atol=1e-8
    )
    # Descent's fixed point solves (L / 3 + α H) x = α g.
    system = np.kron(nx.laplacian_matrix(nx.cycle_graph(6)).toarray() / 3, np.eye(2))
    pulls = np.zeros(12)
    for agent, (own, wanted) in enumerate(zip(np.split(a, 6), np.split(b, 6), strict=True)):
        span = slice(2 * agent, 2 * agent + 2)
        system[span, span] += 0.05 * own.T @ own / 5
        pulls[span] = 0.05 * own.T @ wanted / 5
    costs = [
        ((a @ x - b) ** 2).mean() / 2 for x in (best, *np.linalg.solve(system, pulls).reshape(6, 2))
    ]
    assert sweep.curves(0)["optimality_gap"][-1] == pytest.approx(max(costs) - costs[0], rel=1e-5)
    assert sweep.curves(1)["optimality_gap"][-1] < 1e-15


def test_event_triggered_consensus_trades_messages_for_error(example):
    sweep = example("event_triggered")
    start = marcnet.sim(EXAMPLES / "event_triggered.toml").states[0, :, 0]
    for cell, threshold in enumerate(np.logspace(-6, -1, 6)):
        x, said, speaks, messages = start, start, np.ones(10, bool), 0
        for _ in range(300):
            messages += 2 * speaks.sum()
            # Long silences magnify rounding errors, so the sum is in the law's own order.
            x = x + 0.2 * ((np.roll(said, 1) - said) + (np.roll(said, -1) - said))
            speaks = abs(x - said) > threshold
            said = np.where(speaks, x, said)
        trials = sweep.trials(cell)
        assert trials["messages_received"][0] == messages < 6000
        assert trials["measures.error"][0] == pytest.approx(abs(x - start.mean()).max(), rel=1e-6)


def test_the_formation_is_a_pentagon_around_a_center_that_coasts(example):
    run = example("formation")
    pentagon = np.array([[0, 0], [2, 0], [3, 1.5], [1, 3], [-1, 1.5]])
    place, velocity = run.states[0].mean(axis=0).reshape(2, 2)
    expected = pentagon - pentagon.mean(axis=0) + place + 20 * velocity
    np.testing.assert_allclose(run.states[-1, :, :2], expected, atol=1e-6)
    assert run.summary["measures"] == {"success": True}


def test_the_flock_follows_the_disk_graph(example):
    run = example("flocking")
    (p, v), links = np.split(run.states[0], 2, axis=1), set()
    for _ in range(200):
        near = np.linalg.norm(p[:, None] - p, axis=2) <= 1.1
        p, v = p + 0.05 * v, v + 0.05 * (near @ v - near.sum(axis=1)[:, None] * v)
        links.add(near.sum())
    np.testing.assert_allclose(run.states[-1], np.hstack([p, v]), atol=1e-9)
    assert len(links) > 1 and run.summary["measures"] == {"success": True}


def samples(seed, count):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (count, 2))
    return x, np.sin(x[:, 0]) + x[:, 1] / 2 + rng.normal(0, 0.1, count)


def loss_and_gradient(model, x, y):
    hidden = np.tanh(x @ model[:16].reshape(2, 8) + model[16:24])
    miss = hidden @ model[24:32] + model[32] - y
    back = np.outer(miss, model[24:32]) * (1 - hidden**2)
    gradient = np.r_[(x.T @ back).ravel(), back.sum(axis=0), miss @ hidden, miss.sum()]
    return (miss**2).mean(), 2 * gradient / len(y)


def clipped(own, models):
    return own + np.mean(
        [(m - own) * min(1, 0.1 / (np.linalg.norm(m - own) or 1)) for m in models], 0
    )


def test_sgd_under_alie_matches_backpropagation_by_hand(example):
    pytest.importorskip("torch")
    sweep = example("robust_sgd")
    first = marcnet.sim(EXAMPLES / "robust_sgd.toml", {"run.rounds": 1})
    data = [samples(agent, 64) for agent in np.flatnonzero(first.honest)]
    rules = [
        lambda _, m: m.mean(axis=0),
        lambda _, m: np.sort(m, axis=0)[3:7].mean(axis=0),
        clipped,
    ]
    for number, rule in enumerate(rules):
        models = first.states[0, first.honest]
        for round in range(1, 101):
            sent = np.vstack([models, *[models.mean(axis=0) - 1.5 * models.std(axis=0)] * 3])
            batch = slice(round % 16 * 4, round % 16 * 4 + 4)
            mixed = [rule(own, sent) for own in models]
            steps = [
                loss_and_gradient(m, x[batch], y[batch])[1]
                for m, (x, y) in zip(mixed, data, strict=True)
            ]
            models = mixed - 0.1 * np.array(steps)
        loss = loss_and_gradient(models.mean(axis=0), *samples(1000, 500))[0]
        attacked, spared = (sweep.trials(2 * number + k)["measures.final_loss"][0] for k in (1, 0))
        assert attacked == pytest.approx(loss, rel=1e-6) and attacked > spared


@pytest.mark.parametrize("name", ["car_rendezvous", "car_formation"])
def test_a_mixed_fleet_takes_its_places_by_the_cars_own_tracks(example, name):
    rogue = {"case": "rogue"}
    for run in (example(name), marcnet.sim(EXAMPLES / f"{name}.toml", rogue)):
        logs = [run.agent(car).metrics for car in run.names]
        tracks = np.array([log["car.x"] + 1j * log["car.y"] for log in logs])
        apart = abs(tracks[:, None] - tracks)
        assert apart[~np.eye(6, dtype=bool)].min() > 0.32
        assert max(abs(tracks.real).max(), abs(tracks.imag).max()) < 3 - 0.16
        if name == "car_rendezvous":
            assert apart[1:, 1:, -1].max() < 1.5 < apart[1:, 1:, 0].max() / 2
        else:  # chords of a hexagon
            steps = np.subtract.outer(range(5), range(5))
            np.testing.assert_allclose(
                apart[1:, 1:, -1], 2.6 * abs(np.sin(steps * np.pi / 6)), atol=0.1
            )
        assert run.summary["measures"] == {"success": True}
    furthest = max(abs(tracks[0].real).max(), abs(tracks[0].imag).max())
    assert furthest > 2.7 and apart[0, 1:].min() < 0.6  # it did go at walls and cars
