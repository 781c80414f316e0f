import platform

import msgspec
import pytest

from marcnet.errors import RunError
from marcnet.fleet.facts import Facts, read_facts
from marcnet.transport.endpoints import own_address

PI = Facts("Linux", "aarch64", 64, "3.13", "2.41", "pi", "/home/pi", "", "", [], [], [], False)


async def test_a_host_is_described_through_a_jump_host_and_a_chatty_shell(lab):
    _, car = lab.add(2)
    lab.alias("far.local", HostName=car.address, ProxyJump="car1", RequestTTY="force")
    (car.home / ".bashrc").write_text("printf 'Welcome!'")
    facts = await read_facts("far.local")
    assert (facts.address, facts.user, facts.home) == (car.address, "pi", str(car.home))
    assert (facts.machine, facts.glibc) == (platform.machine(), platform.libc_ver()[1])
    assert not facts.lingering
    assert own_address(facts.address) == lab.laptop.address


async def test_power_saving_and_serial_permissions_are_warned_of(lab):
    (car,) = lab.add(1)
    car.fake("iw", '[ $# = 1 ] && echo "phy#0\n\tInterface wlan0" || echo "Power save: on"')
    port = car.folder / "ttyUSB0"
    port.touch(0o660)
    facts = await read_facts("car1", [str(port), "/dev/null", "/dev/absent"])
    dozing, *denied = facts.warnings()
    assert "iw dev wlan0 set power_save off" in dozing
    assert any(f"may not open {port}; run `sudo usermod" in warning for warning in denied)
    assert not {"/dev/null", "/dev/absent"} & set(facts.denied_ports)


@pytest.mark.parametrize(
    ("python", "message"),
    [
        ('exec linux32 /usr/bin/python3 "$@"', "32-bit.*install the 64-bit"),
        (
            'exec /usr/bin/python3 -c "import sys; sys.version_info = (3, 9, 2); $3"',
            "its python3 is 3.9, and marcnet needs 3.11",
        ),
        ("exec absent", "python3 is not installed"),
    ],
)
async def test_an_unfit_host_gets_a_clear_message(lab, python, message):
    (car,) = lab.add(1)
    car.fake("python3", python)
    with pytest.raises(RunError, match=f"host car1: .*{message}"):
        await read_facts("car1")


def test_a_32_bit_system_on_a_64_bit_kernel_is_noticed():
    assert PI.obstacle() is None
    assert "32-bit" in msgspec.structs.replace(PI, bits=32).obstacle()


@pytest.mark.parametrize(
    ("reached_at", "expected"),
    [
        ("10.0.0.3", "10.0.0.3"),
        ("::ffff:10.0.0.3", "10.0.0.3"),
        ("fe80::3%wlan0", "10.0.0.3"),  # .local often resolves to a link-local address
        ("127.0.0.1", "172.16.0.3"),  # a tunnel
        ("", "172.16.0.3"),
    ],
)
def test_the_address_is_one_that_other_hosts_can_use(reached_at, expected):
    interfaces = [["127.0.0.1", "::1"], ["172.16.0.3"], ["10.0.0.3", "fe80::3"]]
    facts = msgspec.structs.replace(PI, reached_at=reached_at, interfaces=interfaces)
    assert facts.address == expected
