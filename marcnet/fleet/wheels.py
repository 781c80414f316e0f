"""The wheels that a host needs, downloaded once on the laptop and kept for offline use."""

import argparse
import hashlib
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from marcnet.errors import InputError, RunError
from marcnet.fleet.paths import laptop_folder

# What a host needs beside marcnet, as distribution: module.
HOST_LIBRARIES = {
    "msgspec": "msgspec",
    "numpy": "numpy",
    "pynacl": "nacl.public",
    "pyserial": "serial",
    "pyzmq": "zmq",
    "uvloop": "uvloop",
}
OLDEST_GLIBC = 17  # 2.17, where manylinux for aarch64 begins


@dataclass(frozen=True)
class Target:
    """What decides whether a wheel runs on a host."""

    machine: str  # "aarch64"
    python: str  # "3.13"
    glibc: str  # "2.41"

    def platforms(self) -> list[str]:
        """Every tag that fits, best first: pip does not infer older ones from a newer."""
        minors = range(int(self.glibc.split(".")[1]), OLDEST_GLIBC - 1, -1)
        tags = [*(f"manylinux_2_{minor}" for minor in minors), "manylinux2014"]
        return [f"{tag}_{self.machine}" for tag in tags]


def requirements(extra: Sequence[str] = ()) -> list[str]:
    """What to install on a host, before any version is chosen."""
    declared = map(Requirement, metadata.requires("marcnet") or ())
    # Without their markers: those are about this machine, and a host is always Linux.
    wanted = [f"{n.name}{n.specifier}" for n in declared if n.name in HOST_LIBRARIES]
    return sorted({str(need) for need in (*wanted, *map(_parse, extra))})


def identity(target: Target, extra: Sequence[str] = ()) -> str:
    """Names a wheel set without needing it, or the network."""
    wanted = requirements(extra)
    digest = hashlib.sha256(repr((wanted, _ceilings(wanted))).encode()).hexdigest()[:16]
    return f"{target.machine}-python{target.python}-glibc{target.glibc}-{digest}"


def gather(target: Target, extra: Sequence[str] = ()) -> list[Path]:
    """The wheels for a target, with pip's own among them, so that the host needs no pip."""
    folder = laptop_folder() / "wheels" / identity(target, extra)
    if not any(folder.glob("*.whl")):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            _download(target, extra, Path(scratch))
            try:
                Path(scratch, "wheels").rename(folder)
            except OSError:
                if not any(folder.glob("*.whl")):  # otherwise another deploy got there first
                    raise
    return sorted(folder.glob("*.whl"))


def _download(target: Target, extra: Sequence[str], scratch: Path) -> None:
    wanted = requirements(extra)
    constraints = scratch / "constraints.txt"
    constraints.write_text("torch<0\n")  # fail at once if an extra depends on it
    command = [
        *(sys.executable, "-m", "pip", "download", "--quiet", "--no-input", "--retries=1"),
        *("--disable-pip-version-check", "--only-binary=:all:", "--implementation=cp"),
        f"--python-version={target.python}",
        *(f"--platform={tag}" for tag in target.platforms()),
        f"--constraint={constraints}",
        f"--dest={scratch / 'wheels'}",
        "pip",
        *wanted,
    ]
    # The laptop's own versions come first, so that a host computes what the simulator did. They
    # may all be older than the host's Python, and then any version that marcnet accepts will do.
    for ceilings in (_ceilings(wanted), []):
        done = subprocess.run([*command, *ceilings], capture_output=True, text=True)
        if done.returncode == 0:
            return
    said = " ".join(re.findall(r"^ERROR: (.*)", done.stderr, re.MULTILINE)) or done.stderr.strip()
    later = [sys.executable, "-m", "marcnet.fleet.wheels", *vars(target).values(), *extra]
    raise RunError(
        f"cannot gather wheels for Python {target.python} on {target.machine}: {said[-600:]}\n"
        "If this machine is offline, run this once where it is online, then deploy again:\n"
        f"  {shlex.join(later)}"
    )


def _ceilings(wanted: Sequence[str]) -> list[str]:
    """No newer than on this machine, for each requirement that this machine satisfies."""
    ceilings = []
    for need in map(Requirement, wanted):
        with suppress(metadata.PackageNotFoundError):
            version = Version(metadata.version(need.name)).public
            if version in need.specifier:
                ceilings.append(f"{need.name}<={version}")
    return ceilings


def _parse(text: str) -> Requirement:
    try:
        need = Requirement(text)
    except InvalidRequirement:
        raise InputError(f"{text!r} is not a requirement; write it like 'gymnasium>=1'") from None
    if canonicalize_name(need.name) == "torch":
        raise InputError("torch does not go to a host; train here, and deploy the policies")
    return need


def main() -> None:
    parser = argparse.ArgumentParser(description="Fetch a host's wheels for a later deploy.")
    parser.add_argument("machine", choices=["aarch64", "x86_64"])
    parser.add_argument("python", type=Version, help="such as 3.13")
    parser.add_argument("glibc", type=Version, help="such as 2.41")
    parser.add_argument("extra", nargs="*", help="further requirements, such as gymnasium")
    given = parser.parse_args()
    python, glibc = (f"{version.major}.{version.minor}" for version in (given.python, given.glibc))
    try:
        print(*gather(Target(given.machine, python, glibc), given.extra), sep="\n")
    except (InputError, RunError) as error:
        parser.exit(2 if isinstance(error, InputError) else 1, f"{error}\n")


if __name__ == "__main__":
    main()
