"""A topology of four agents, and a way to give them a law of a few lines."""

from textwrap import dedent, indent

import pytest

FOUR = """
    seed = 1
    run = { mode = "lockstep", rounds = 100 }
    graph.generator = { kind = "complete", n = 4 }
    defaults.behavior = "average"
"""


@pytest.fixture
def four(write):
    return write(FOUR, "four.toml")


@pytest.fixture
def law(write):
    """Write `class Law` with this body, and give the setting that has every agent run it."""

    def law(body, above="", base="marcnet.Behavior", name="law.py"):
        heading = "import os, sys, time\nimport numpy as np\nimport marcnet\n"
        members = indent(dedent(body), "    ")
        write(f"{heading}{dedent(above)}\n\nclass Law({base}):\n{members}", name)
        return {"defaults.behavior": f"{name}:Law"}

    return law
