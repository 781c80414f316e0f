"""Hosts as the first release left them. Its code comes from this repository's history."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import marcnet
from tests.commands import ROOT, logged_round, wait_until
from tests.fleet.test_up import RING, assert_complete, rounds_on

RELEASE = "4bbf240"


@pytest.fixture
def released(workdir):
    """An environment in which `python -m marcnet` is that release."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy of the repository has no history")
    (folder := workdir / "release").mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target=site", "."]
    subprocess.run(install, cwd=folder, check=True)
    return os.environ | {"PYTHONPATH": str(folder / "site")}


def test_one_deploy_updates_them_and_keeps_their_run_and_its_logs(lab, write, start, cli, released):
    hosts, file = lab.add(3), write(RING, "ring.toml")
    assert cli("deploy", file, env=released).status == 0
    old = start("up", file, "--out", "old", env=released)
    wait_until(lambda: logged_round("old", "c") > 0)
    old.process.kill()
    old.wait()
    assert any("fleet.resident" in line for line in hosts[0].processes().values())
    left_at = logged_round("old", "a")
    wait_until(lambda: rounds_on(hosts[0]) > left_at + 20)

    assert all("code" in host["updated"] for host in marcnet.deploy(file)["hosts"].values())
    (run,) = marcnet.status(file)["hosts"]["car1"]["runs"]
    assert (run["run"], run["agents"]) == (str(Path("old").resolve()), {"a": "running"})
    marcnet.down(file)
    assert_complete("old", "stopped")
    assert logged_round("old", "a") > left_at + 20
    assert not marcnet.up(file, {"run.rounds": 5}).failed
