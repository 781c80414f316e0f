"""Describe this host. Changes nothing."""

import getpass
import json
import os
import platform
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any


def main(request: dict[str, Any]) -> dict[str, Any]:
    user = getpass.getuser()
    boot_id = Path("/proc/sys/kernel/random/boot_id")
    library, version = platform.libc_ver()
    return {
        "system": platform.system(),
        "machine": platform.machine(),
        "bits": 8 * struct.calcsize("P"),  # a 32-bit Pi OS runs a kernel that says aarch64
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "glibc": version if library == "glibc" else None,
        "user": user,
        "home": str(Path.home()),
        "instance": socket.gethostname() + (boot_id.read_text() if boot_id.exists() else ""),
        "reached_at": "".join(os.environ.get("SSH_CONNECTION", "").split()[2:3]),
        "interfaces": interfaces(),
        "power_saving": power_saving(),
        "denied_ports": denied_ports(request["ports"]),
        "free_bytes": shutil.disk_usage(Path.home()).free,
        "lingering": Path("/var/lib/systemd/linger", user).exists(),
    }


def interfaces() -> list[list[str]]:
    """The addresses of each interface that is up, beginning with those of the default route."""
    links = json.loads(output("ip", "-json", "address", "show", "up") or "[]")
    routes = json.loads(output("ip", "-json", "route", "show", "default") or "[]")
    links.sort(key=lambda link: link.get("ifname") not in {route.get("dev") for route in routes})
    return [[a["local"] for a in link.get("addr_info", ()) if "local" in a] for link in links]


def power_saving() -> list[str]:
    """The Wi-Fi interfaces that doze between packets."""
    lines = map(str.split, output("iw", "dev").splitlines())
    names = [words[1] for words in lines if words[:1] == ["Interface"]]
    return [name for name in names if ": on" in output("iw", "dev", name, "get", "power_save")]


def denied_ports(named: list[str]) -> list[str]:
    ports = {*Path("/dev").glob("ttyUSB*"), *Path("/dev").glob("ttyACM*"), *map(Path, named)}
    present = [port for port in ports if os.access(port, os.F_OK)]
    return sorted(str(port) for port in present if not os.access(port, os.R_OK | os.W_OK))


def output(*command: str) -> str:
    """What a tool prints, or nothing where the host lacks it."""
    path = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    try:
        return subprocess.check_output(
            command, env={"PATH": path}, text=True, stderr=subprocess.DEVNULL, timeout=5
        )
    except (OSError, subprocess.SubprocessError):
        return ""
