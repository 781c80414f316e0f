import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marcnet.errors import InputError, RunError
from marcnet.fleet.keys import fleet_keys, read_keys
from marcnet.fleet.paths import folder_name
from marcnet.transport.keys import COORDINATOR

SAMPLES = Path(__file__).parent / "samples"
HOSTS = {"a": "car1", "b": None}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MARCNET_HOME", str(tmp_path))
    return tmp_path / "keys"


def test_keys_are_distinct_lasting_and_private(folder):
    keys = fleet_keys("lab", HOSTS)
    assert keys == fleet_keys("lab", HOSTS)
    assert len({*keys.public.values(), *fleet_keys("other", HOSTS).public.values()}) == 6
    assert not any(path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir()))
    assert keys.secret["a"] not in repr(keys) + repr(keys.pair("a"))
    with pytest.raises(RunError, match="no key for '@coordinator'"):
        keys.only(["a"]).pair(COORDINATOR)


def test_only_an_agent_that_moves_gets_a_new_key(folder):
    before, after = fleet_keys("lab", HOSTS), fleet_keys("lab", HOSTS | {"a": "car2"})
    assert [name for name in before.public if before.pair(name) != after.pair(name)] == ["a"]


def test_no_agent_may_take_the_coordinators_name(folder):
    with pytest.raises(InputError, match="reserved"):
        fleet_keys("lab", {COORDINATOR: "car1"})


def test_the_stored_formats_still_open(folder):
    folder.mkdir()
    shutil.copy(SAMPLES / "seed.json", folder / "lab.json")
    assert fleet_keys("lab", HOSTS).only(["a"]) == read_keys(SAMPLES / "keys.json")


@pytest.mark.parametrize("content", ["", '{"format": 2}', '{"format": 1, "seed": ""}'])
def test_a_damaged_seed_is_named_and_kept(folder, content):
    folder.mkdir()
    (folder / "lab.json").write_text(content)
    with pytest.raises(RunError, match=r"lab\.json is damaged"):
        fleet_keys("lab", HOSTS)
    assert (folder / "lab.json").read_text() == content


@settings(derandomize=True, deadline=None)
@given(st.text(), st.text())
def test_each_fleet_has_a_plain_folder_of_its_own(one, other):
    name = folder_name(one)
    assert Path(name).name == name and name[0] not in ".-" and len(name) <= 64
    assert (name.lower() == folder_name(other).lower()) == (one == other)


def test_an_agent_loads_nothing_of_deploy():
    code = "import sys, marcnet.transport.keys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"packaging", "marcnet.fleet.ssh", "networkx", "rich"} & set(loaded)
