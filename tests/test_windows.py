"""What must work on Windows, tried here with the modules and calls that it lacks taken away."""

import os
import tomllib

import pytest
from packaging.requirements import Requirement

from marcnet.errors import POSIX_ONLY
from tests.commands import FIG1, ROOT

# Python imports this before all else. These libraries have Windows code of their own, but here
# they need what is then taken away.
WITHOUT_POSIX = """
import os, signal, subprocess, sys, threading
import loky.backend.fork_exec, psutil

for name in "fcntl grp pty pwd resource termios tty uvloop".split():
    sys.modules[name] = None
for name in "fork pread killpg".split():
    delattr(os, name)
for name in "SIGHUP SIGALRM SIGCONT pause setitimer".split():
    delattr(signal, name)
"""


@pytest.fixture
def windows(write, cli):
    folder = write(WITHOUT_POSIX, "site/sitecustomize.py").parent
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    return lambda *words: cli(*words, env=os.environ | {"PYTHONPATH": path})


@pytest.mark.parametrize("file", [FIG1, FIG1.with_name("cars.toml")], ids=["fig1", "cars"])
def test_simulation_and_its_views_work(windows, file):
    short = ("--set", "run.rounds=40")
    for words in (
        ["check", file],
        ["sim", file, *short, "--out", "run"],
        ["sweep", file, *short, "--trials=4", "--workers=2", "--out", "sweep"],
        ["plot", "run"],
        ["plot", "sweep"],
        ["export", "run", "--out", "run.parquet"],
        ["replay", "run"],
        ["view", "run", "--out", "run.html"],
    ):
        result = windows(*words)
        complaints = [line for line in result.stderr.splitlines() if "trust: f = " not in line]
        assert (result.status, complaints) == (0, []), words


@pytest.mark.parametrize("command", POSIX_ONLY)
def test_the_other_commands_point_to_wsl(windows, command):
    result = windows(command, FIG1)
    assert result.status == 2 and "WSL" in result.stderr


def test_uvloop_is_not_installed_there():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (marker,) = (each.marker for each in map(Requirement, declared) if each.name == "uvloop")
    assert marker.evaluate({"sys_platform": "linux"})
    assert not marker.evaluate({"sys_platform": "win32"})
