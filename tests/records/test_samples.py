"""What a release stored opens whole in every later one. These samples are never regenerated."""

import json
from pathlib import Path

import numpy as np
import pytest

import marcnet

SAMPLES = Path(__file__).with_name("samples")


@pytest.mark.parametrize("name", ["run-1", "run-2"])
def test_a_run_opens_whole_and_replays(name):
    run = marcnet.load(SAMPLES / name)
    expected = json.loads((SAMPLES / f"{name}.json").read_text())
    assert {key: run.summary[key] for key in expected["summary"]} == expected["summary"]
    assert run.events == expected["events"]
    for agent, columns in expected["traces"].items():
        for key, values in columns.items():
            np.testing.assert_array_equal(getattr(run.agent(agent), key), np.array(values, float))
    assert marcnet.replay(run).difference is None


def test_a_run_with_cars_of_format_1_keeps_its_cars():
    run = marcnet.load(SAMPLES / "cars-1")
    assert run.topology.devices.shared["speed"] == 0.3
    assert run.topology.devices.own["b"]["start"] == [0.0, 3.0, 0.0]
    assert set(run.summary["metrics"]) >= {"collisions", "closest"}
    assert run.agent("b").metrics["car.y"][0] == 3
    assert marcnet.plot(run, "tracks").axes[0].get_xlabel() == "x (m)"
    assert marcnet.replay(run).difference is None


@pytest.mark.parametrize("name", ["sweep-1", "sweep-2"])
def test_a_sweep_opens_whole(name):
    sweep = marcnet.load(SAMPLES / name)
    stored = json.loads((sweep.folder / "results.json").read_text())["cells"]
    for cell, expected in zip(sweep.cells, stored, strict=True):
        assert cell["settings"] == expected["settings"]
        for key in ("trials", "agreed", "valid", "agreed_interval", "settled_round", "spread"):
            assert cell[key] == pytest.approx(expected[key])
    assert sweep.trials(1)["trial"].tolist() == [0, 1, 2, 3]


def test_a_measure_is_read_without_its_code():
    sweep = marcnet.load(SAMPLES / "sweep-2")
    stored = json.loads((sweep.folder / "results.json").read_text())["cells"]
    for cell, expected in zip(sweep.cells, stored, strict=True):
        assert cell["measures"] == pytest.approx(expected["measures"])
    run = marcnet.load(SAMPLES / "run-2")
    assert run.curves["gap"] == pytest.approx(np.ptp(run.states[:, run.honest, 0], axis=1))
