"""Q-consensus in async mode, where values repeat. Lockstep is checked against the equations."""

import pytest

import marcnet
from tests.commands import FIG1

SLOWER = {"agents.5.rate": 100, "agents.6.rate": 50}


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({"links.loss": 0.5, "links.burst": 5}, id="values that come in fits"),
        pytest.param(SLOWER | {"run.duration": 5}, id="slower neighbors"),
        pytest.param(SLOWER, id="neighbors that finish first"),
    ],
)
def test_fig1_mostly_agrees_with(workdir, settings):
    # The paper's rule agrees in 38% of the first. Fading every repeated value loses the others.
    assert marcnet.sweep(FIG1, 30, set=settings, workers=1).cells[0]["agreed"] >= 0.7
