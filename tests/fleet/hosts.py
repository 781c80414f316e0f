"""Hosts for tests: network namespaces on a bridge, each with a real sshd and an ordinary user.

Any test folder gets them with `from tests.fleet.hosts import lab, laptop_folder` in its conftest.
The test process is the laptop. Each namespace lives only while this process holds its stdin, so
none outlives a killed test run, and the machine's own users and files are left alone.
"""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from marcnet.fleet import ssh
from marcnet.records.log import Log
from marcnet.runtime.blocking import complete

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
TOOLS = ("ip", "mount", "nft", "nsenter", "python3", "ssh", "ssh-keygen", "sshd", "unshare")
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": {"PATH": PATH}}

# The last command keeps the namespaces open, while the shell, as process 1, reaps orphans.
BOOT = """
mount --bind "$1/passwd" /etc/passwd
mount -t tmpfs -o mode=755 run /run
mkdir /run/sshd
echo "$2" > /proc/sys/kernel/hostname
echo unplugged
read plugged
ip link set lo up
ip address add "$3/24" dev eth0
ip link set eth0 up
"$(command -v sshd)" -f "$1/sshd_config" -E "$1/sshd.log"
cat
exit
"""


def shell(*command):
    done = subprocess.run(
        list(map(str, command)), env={"PATH": PATH}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{command}: {done.stderr}"
    return done.stdout


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def make_ssh_key(path):
    shell("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path)
    return path.with_suffix(".pub").read_text()


def end(process):
    process.kill()
    process.communicate()


class Port:
    """A socket of the lab's switch."""

    def __init__(self, lab, name, number):
        self.lab, self.name, self.number = lab, name, number
        self.address = f"{lab.subnet}.{number}"

    def plug(self, interface, pid):
        mac = f"02:00:00:00:00:{self.number:02x}"  # the same after a reboot, as on a real board
        peer = f"peer name {interface} address {mac} netns {pid}"
        self.lab.switch(f"link add port{self.number} up master switch type veth {peer}")

    def cut(self):
        """Lose every packet, silently, as Wi-Fi does."""
        self.lab.switch(f"link set port{self.number} nomaster")

    def heal(self):
        self.lab.switch(f"link set port{self.number} master switch")


class Host(Port):
    """`name` is an ssh alias for the user pi. `home` is visible to the test, and awkwardly named.

    Programs in `bin` come first on the host's PATH.
    """

    def __init__(self, lab, name, number):
        super().__init__(lab, name, number)
        self.process = None
        self.uid = 100_000 + 256 * lab.number + number
        self.folder = lab.folder / name
        self.home, self.bin = self.folder / "pi's home", self.folder / "bin"
        for folder in (self.folder, self.home, self.bin):
            folder.mkdir()
            folder.chmod(0o755)
        os.chown(self.home, self.uid, self.uid)
        self.host_key = make_ssh_key(self.folder / "host_key")
        (self.folder / "passwd").write_text(
            "root:*:0:0::/:/bin/sh\nsshd:*:101:65534::/run/sshd:/bin/false\n"
            f"pi:*:{self.uid}:{self.uid}::{self.home}:/bin/bash\n"
        )
        (self.folder / "sshd_config").write_text(
            f"HostKey {self.folder}/host_key\nAuthorizedKeysFile {lab.folder}/id.pub\n"
            f"SetEnv PATH={self.bin}:/usr/bin:/bin\n"
            "StrictModes no\nUsePAM no\nPidFile none\nPermitRootLogin no\n"
            "KexAlgorithms curve25519-sha256\n"  # the default takes ten times as long
        )

    def boot(self):
        spaces = ["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        script = ["sh", "-ec", BOOT, "sh", self.folder, self.name, self.address]
        self.process = subprocess.Popen(["unshare", *spaces, *script], **PIPES)
        assert self.process.stdout.readline() == "unplugged\n"
        self.plug("eth0", self.process.pid)
        print(file=self.process.stdin, flush=True)
        wait_until(self._listens)

    def power_off(self):
        """End everything on the host, with no goodbye on the network. Its files stay."""
        if self.process is not None:
            process, self.process = self.process, None
            try:
                self.lab.switch(f"link delete port{self.number}")
            finally:
                end(process)
            wait_until(lambda: not self.processes())

    def run(self, *command):
        """Run a command as the user, without the network's help, and return its output."""
        return shell(*self._as_user(command))

    def start_as_at_boot(self, key="ExecStart"):
        """Run a line of the installed unit, as systemd would. It ends with the host."""
        unit = self.home / ".config/systemd/user/default.target.wants/marcnet.service"
        settings = dict(line.partition("=")[::2] for line in unit.read_text().splitlines())
        words = [word.replace("%h", str(self.home)) for word in settings[key].split()]
        command = self._as_user([settings["Environment"], *words])
        process = subprocess.Popen(list(map(str, command)), env={"PATH": PATH}, cwd="/")
        self.lab.cleanup.callback(end, process)
        return process

    def _as_user(self, command):
        spaces = f"/proc/{self.process.pid}/ns"
        return [
            *("nsenter", f"--net={spaces}/net", f"--mount={spaces}/mnt"),
            *(f"--pid={spaces}/pid_for_children", f"--setuid={self.uid}", f"--setgid={self.uid}"),
            *("env", f"HOME={self.home}", *command),
        ]

    @contextmanager
    def dropping(self, *rules):
        """Have nftables drop the incoming packets that match a rule."""
        nft = ("nsenter", f"--net=/proc/{self.process.pid}/ns/net", "nft")
        drops = "".join(f"{rule} drop; " for rule in rules)
        shell(
            *nft, f"table inet cut {{ chain in {{ type filter hook input priority 0; {drops}}}; }}"
        )
        try:
            yield
        finally:
            shell(*nft, "delete table inet cut")

    @contextmanager
    def moved(self):
        """Take another address for a while, as from a new lease. The name follows it."""
        old, new = self.address, f"{self.lab.subnet}.{self.number + 100}"
        with self.lab.known_hosts.open("a") as file:
            file.write(f"{new} {self.host_key}")
        self._readdress(old, new)
        try:
            yield
        finally:
            self._readdress(new, old)
            complete(ssh.disconnect(self.name))

    def _readdress(self, old, new):
        ip = ("nsenter", f"--net=/proc/{self.process.pid}/ns/net", "ip", "address")
        shell(*ip, "delete", f"{old}/24", "dev", "eth0")
        shell(*ip, "add", f"{new}/24", "dev", "eth0")
        config = self.lab.ssh_config
        config.write_text(config.read_text().replace(f"HostName {old}\n", f"HostName {new}\n"))
        self.address = new

    def agents(self):
        """The ids of marcnet's processes here."""
        return [pid for pid, line in self.processes().items() if " -m marcnet." in line]

    def logs(self):
        """The agents' logs, as they lie on the host."""
        return [Log(path) for path in sorted(self.home.glob(".marcnet/fleets/*/runs/*/logs/*"))]

    def processes(self):
        """The user's command lines, by process id as the test sees it."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if f"\nUid:\t{self.uid}\t" in (folder / "status").read_text():
                    found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
        return found

    def fake(self, program, script):
        """Put a shell script in a program's place."""
        (self.bin / program).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / program).chmod(0o755)

    def _listens(self):
        assert self.process.poll() is None, f"{self.name} did not boot"
        with suppress(OSError), socket.create_connection((self.address, 22), timeout=0.2):
            return True
        return False


class Lab:
    """A switch, with the laptop on it. `add` makes hosts."""

    def __init__(self, cleanup):
        self.cleanup = cleanup
        self.hosts = []
        self.folder = Path(tempfile.mkdtemp(prefix="marcnet-lab-", dir="/tmp"))
        cleanup.callback(shutil.rmtree, self.folder)
        shell("mount", "-t", "tmpfs", "-o", "mode=755", "lab", self.folder)  # installs are large
        cleanup.callback(shell, "umount", "--lazy", self.folder)
        make_ssh_key(self.folder / "id")
        (self.folder / "id.pub").chmod(0o644)
        self.known_hosts = self.folder / "known_hosts"
        self.ssh_config = self.folder / "ssh_config"
        self.ssh_config.write_text(
            f"User pi\nIdentityFile {self.folder}/id\nIdentityAgent none\n"
            f"UserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile /dev/null\n"
        )
        self.names = []
        self._reserve_subnet()
        script = "ip link add switch up type bridge; echo up; exec cat"
        self.process = subprocess.Popen(["unshare", "--net", "sh", "-ec", script], **PIPES)
        cleanup.callback(end, self.process)
        assert self.process.stdout.readline() == "up\n"
        self.laptop = Port(self, f"marcnet{self.number}", 1)
        self.laptop.plug(self.laptop.name, os.getpid())
        cleanup.callback(shell, "ip", "link", "delete", self.laptop.name)
        shell("ip", "address", "add", f"{self.laptop.address}/24", "dev", self.laptop.name)
        shell("ip", "link", "set", self.laptop.name, "up")

    def add(self, count):
        """Boot more hosts, named car1, car2 and so on."""
        for _ in range(count):
            host = Host(self, f"car{len(self.hosts) + 1}", len(self.hosts) + 2)
            self.hosts.append(host)
            self.cleanup.callback(host.power_off)
            self.alias(host.name, HostName=host.address)
            with self.known_hosts.open("a") as file:
                file.write(f"{host.address} {host.host_key}")
            host.boot()
        return self.hosts[-count:]

    def alias(self, name, **options):
        self.names.append(name)
        with self.ssh_config.open("a") as file:
            print(f"Host {name}", *(f"{k} {v}" for k, v in options.items()), sep="\n", file=file)

    def switch(self, command):
        shell("nsenter", f"--net=/proc/{self.process.pid}/ns/net", "ip", *shlex.split(command))

    def _reserve_subnet(self):
        """The route claims a subnet among rival test runs, and keeps its packets on this machine.

        198.18.0.0/15 is set aside for tests.
        """
        for self.number in range(256):
            self.subnet = f"198.18.{self.number}"
            route = ["unreachable", f"{self.subnet}.0/24", "metric", "9999"]
            with suppress(AssertionError):
                shell("ip", "route", "add", *route)
                self.cleanup.callback(shell, "ip", "route", "delete", *route)
                return
        pytest.fail("no test subnet is free; see `ip route show type unreachable`")


@pytest.fixture(scope="session")
def laptop_folder(tmp_path_factory):
    """MARCNET_HOME for the whole test run, so that wheels are gathered once."""
    folder = tmp_path_factory.getbasetemp() / "laptop"
    folder.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MARCNET_HOME", str(folder))
        yield folder


@contextmanager
def making_hosts():
    if sys.platform != "linux" or os.geteuid() != 0:
        pytest.skip("making hosts takes network namespaces, and so root on Linux")
    if missing := [tool for tool in TOOLS if not shutil.which(tool, path=PATH)]:
        pytest.skip(f"making hosts takes {', '.join(missing)}")
    if subprocess.run(["unshare", "--net", "--mount", "true"], env={"PATH": PATH}).returncode:
        pytest.skip("this container may not make namespaces")
    with ExitStack() as cleanup, pytest.MonkeyPatch.context() as patch:
        lab = Lab(cleanup)
        patch.setenv("MARCNET_SSH_CONFIG", str(lab.ssh_config))
        try:
            yield lab
        finally:
            complete(ssh.on_each(lab.names, ssh.disconnect))


@pytest.fixture
def lab(laptop_folder):
    with making_hosts() as lab:
        yield lab


@pytest.fixture(scope="session")
def _lasting_lab(laptop_folder):
    with making_hosts() as lab:
        lab.add(3)
        yield lab


@pytest.fixture
def three(_lasting_lab, monkeypatch):
    """A lab of three hosts that tests share, so that the libraries are installed once."""
    monkeypatch.setenv("MARCNET_SSH_CONFIG", str(_lasting_lab.ssh_config))
    yield _lasting_lab
    _lasting_lab.laptop.heal()
    for host in _lasting_lab.hosts:
        if host.agents() or not host.process:
            host.power_off()
            complete(ssh.disconnect(host.name))
            host.boot()
        for runs in host.home.glob(".marcnet/fleets/*/runs"):
            shutil.rmtree(runs)
