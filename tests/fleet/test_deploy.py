import asyncio
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from marcnet.errors import InputError
from marcnet.fleet import bundle, ssh
from marcnet.fleet.install import PARTS, Fleet, deploy, survey
from marcnet.fleet.keys import read_keys
from marcnet.fleet.onhost import store
from marcnet.fleet.owner import request_for
from marcnet.fleet.paths import path_on_host
from tests.fleet.hosts import shell

REPOSITORY = Path(__file__).parents[2]
NAME = '-the lab\'s "fleet" $x'


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A marcnet outside the checkout, which a test may edit."""
    monkeypatch.setattr(bundle, "PACKAGE", shutil.copytree(bundle.PACKAGE, tmp_path / "marcnet"))
    return bundle.PACKAGE


@pytest.fixture
def fleet(tmp_path, package):
    law, data = tmp_path / "my lab" / "-it's a law.py", tmp_path / 'da"ta é'
    law.parent.mkdir()
    law.write_text("gain = 1")
    (data / "empty").mkdir(parents=True)
    (data / "values.csv").write_text("1,2")
    return Fleet(NAME, {"car1": ["a"]}, ["here"], [law, data])


async def deployed(fleet, **options):
    states, failures = await deploy(fleet, **options)
    ssh.insist({}, failures)
    return states


async def outdated(fleet):
    states, failures = await survey(fleet)
    ssh.insist({}, failures)
    return {host: state.outdated for host, state in states.items()}


async def test_hosts_get_a_working_install_and_then_only_changes(lab, fleet, package):
    cars = lab.add(2)
    fleet = replace(fleet, hosts={"car1": ["a"], "car2": ["-b's", "c d"]})
    law, data = fleet.files
    assert await outdated(fleet) == dict.fromkeys(fleet.hosts, PARTS)
    first = await deployed(fleet)
    keys = fleet.keys()
    for car in cars:
        install, own = first[car.name].install, fleet.hosts[car.name]
        secrets = install.release / "keys.json"
        code = "import marcnet.transport.curve, numpy, importlib.metadata as m; "
        code += "print(*sorted(d.name for d in m.distributions()))"
        names = await ssh.run(car.name, install.python("-c", code))
        assert names == b"PyNaCl cffi marcnet msgspec numpy pycparser pyserial pyzmq uvloop\n"
        assert car.run("cat", install.release / path_on_host(law)) == "gain = 1"
        assert car.run("ls", install.release / path_on_host(data)).split() == [
            "empty",
            "values.csv",
        ]
        assert read_keys(Path(secrets)) == keys.only(own)
        assert not any(Path(p).stat().st_mode & 0o077 for p in (secrets, install.folder))
        patterns = [word for key in keys.secret.values() for word in ("-e", key)]
        assert shell("grep", "-rlF", *patterns, car.folder) == f"{secrets}\n"

    again = await deployed(fleet)
    for host, state in again.items():  # among the facts is the free disk, which keeps changing
        assert state == replace(first[host], facts=state.facts, updated=(), sent_bytes=0)

    law.write_text("gain = 22")
    assert await outdated(fleet) == dict.fromkeys(fleet.hosts, ("files",))
    (package / "new.py").write_text("x = 1")
    (data / "values.csv").unlink()
    for car, state in zip(cars, (await deployed(fleet)).values(), strict=True):
        assert (state.updated, state.outdated, state.sent_bytes) == (("code", "files"), (), 14)
        assert car.run(*state.install.python("-c", "import marcnet.new as n; print(n.x)")) == "1\n"
        assert car.run("ls", state.install.release / path_on_host(data)) == "empty\n"
        assert not Path(first[car.name].install.release).exists()

    moved = replace(fleet, hosts={"car1": ["a", "c d"], "car2": ["-b's"]})
    assert await outdated(moved) == {"car1": ("keys",), "car2": ("keys",)}
    assert (await outdated(replace(fleet, requirements=["gymnasium"])))["car1"] == ("libraries",)
    # Another fleet shares what is there.
    other = await deployed(Fleet("other", {"car1": ["z"]}))
    assert other["car1"].sent_bytes == 0
    assert (await outdated(fleet))["car1"] == ()


async def test_an_install_outlives_whatever_goes_wrong_with_the_next(lab, fleet, package):
    (car,) = lab.add(1)
    law = fleet.files[0]
    first = (await deployed(fleet))["car1"].install
    current = Path(first.folder / "current")

    def still_works():
        car.run(current / "venv/bin/python", "-I", "-c", "import marcnet, numpy")
        assert current.resolve() == Path(first.release)
        assert Path(first.release / path_on_host(law)).read_text() == "gain = 1"

    # New code that does not import.
    law.write_text("gain = 2")
    sound = (package / "__init__.py").read_text()
    (package / "__init__.py").write_text("import absent")
    _, failures = await deploy(fleet)
    assert "car1: the new install does not work" in str(failures["car1"])
    still_works()

    # The power fails at the last step, as the new release is being tried.
    trying = car.home / "trying"
    (package / "__init__.py").write_text(
        f"import signal; open({str(trying)!r}, 'w'); signal.pause()"
    )
    task = asyncio.create_task(deploy(fleet))
    while not trying.exists():
        assert not task.done()
        await asyncio.sleep(0.01)
    assert not any(fleet.keys().secret["a"] in line for line in car.processes().values())
    car.power_off()
    await ssh.disconnect("car1")
    assert isinstance((await task)[1]["car1"], ssh.Unreachable)
    car.boot()
    still_works()

    # A process that runs from the old release keeps it; the half-built one goes.
    (package / "__init__.py").write_text(sound)
    pipe = subprocess.PIPE
    agent = await ssh.spawn("car1", first.python("-c", "input('up')"), stdin=pipe, stdout=pipe)
    await agent.stdout.readexactly(2)
    second = (await deployed(fleet))["car1"].install
    assert set(Path(first.folder).glob("releases/*")) == {Path(first.release), Path(second.release)}
    await agent.communicate(b"\n")

    # A file edited on the host is noticed and put right.
    Path(second.release / path_on_host(law)).write_text("gain = 3")
    assert await outdated(fleet) == {"car1": ("files",)}
    third = (await deployed(fleet))["car1"].install
    assert Path(third.release / path_on_host(law)).read_text() == "gain = 2"


async def test_a_transfer_that_breaks_off_stores_nothing_partial(lab):
    (car,) = lab.add(1)
    whole, cut = bundle.Blob.of(b"whole"), bundle.Blob.of(b"cut short")
    sending = [(blob.digest, blob.size) for blob in (whole, cut)]
    request = request_for("lab") | {"root": "store", "release": {}, "sending": sending}
    with pytest.raises(RuntimeError, match="did not arrive whole"):
        await ssh.run_script("car1", "store", request, [b"whole", b"cut"])
    assert [path.name for path in car.home.glob("store/objects/*")] == [whole.digest]


async def test_an_unfit_host_holds_nobody_back(lab, fleet):
    _, unfit = lab.add(2)
    unfit.fake("python3", "exec absent")
    states, failures = await deploy(replace(fleet, hosts={"car1": ["a"], "car2": ["b"]}))
    assert (list(states), list(failures)) == (["car1"], ["car2"])


async def test_two_names_for_one_host_are_refused(lab, fleet):
    (car,) = lab.add(1)
    lab.alias("twin", HostName=car.address)
    with pytest.raises(InputError, match="car1 and twin are the same machine"):
        await deploy(replace(fleet, hosts={"car1": ["a"], "twin": ["b"]}))
    assert not list(car.home.iterdir())


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    command = ["systemd-analyze", "--user", "verify", REPOSITORY / "deploy/marcnet.service"]
    environment = {"HOME": "/home/pi", "XDG_RUNTIME_DIR": str(tmp_path), "PATH": "/usr/bin:/bin"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0
    assert "marcnet" not in done.stderr  # a misspelt key is only a warning


def test_the_stored_manifest_still_opens():
    manifest = store.read_manifest(Path(__file__).parent / "samples")
    assert set(manifest["fingerprint"]) == set(PARTS)
