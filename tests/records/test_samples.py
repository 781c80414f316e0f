"""What a release stored opens whole in every later one. These samples are never regenerated."""

import json
from pathlib import Path

import numpy as np
import pytest

import marcnet

SAMPLES = Path(__file__).with_name("samples")


def test_a_run_of_format_1_opens_whole_and_replays():
    run = marcnet.load(SAMPLES / "run-1")
    expected = json.loads((SAMPLES / "run-1.json").read_text())
    assert {key: run.summary[key] for key in expected["summary"]} == expected["summary"]
    assert run.events == expected["events"]
    for name, columns in expected["traces"].items():
        for key, values in columns.items():
            np.testing.assert_array_equal(getattr(run.agent(name), key), np.array(values, float))
    assert marcnet.replay(run).difference is None


def test_a_run_with_cars_of_format_1_keeps_its_cars():
    run = marcnet.load(SAMPLES / "cars-1")
    assert run.topology.devices.shared["speed"] == 0.3
    assert run.topology.devices.own["b"]["start"] == [0.0, 3.0, 0.0]
    assert set(run.summary["metrics"]) >= {"collisions", "closest"}
    assert run.agent("b").metrics["car.y"][0] == 3
    assert marcnet.plot(run, "tracks").axes[0].get_xlabel() == "x (m)"
    assert marcnet.replay(run).difference is None


def test_a_sweep_of_format_1_opens_whole():
    sweep = marcnet.load(SAMPLES / "sweep-1")
    stored = json.loads((sweep.folder / "results.json").read_text())["cells"]
    for cell, expected in zip(sweep.cells, stored, strict=True):
        assert cell["settings"] == expected["settings"]
        for key in ("trials", "agreed", "valid", "agreed_interval", "settled_round", "spread"):
            assert cell[key] == pytest.approx(expected[key])
    assert sweep.trials(1)["trial"].tolist() == [0, 1, 2, 3]
