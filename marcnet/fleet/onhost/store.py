"""Keep this host's installs, under ~/.marcnet:

    objects/SHA256            each file that was sent, once, read-only
    libraries/SET/            a wheel set, installed; fleets share it
    fleets/FLEET/releases/X/  venv/, code/, files/, keys.json, manifest.json
    fleets/FLEET/current      a link to the release in force
    fleets/FLEET/owner.json   the laptop that deployed it; another's is in `FLEET@ITS_ID`
    fleets/FLEET/runs/        see `runs.py`
    fleets/FLEET/startup.json what to start at boot
    boot                      a link to the fleet that starts at boot

A release is built aside, tried and flushed to disk before `current` moves, in one step.
"""

import fcntl
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import suppress
from pathlib import Path

from marcnet.fleet.onhost.owners import Json, own_folder, owner_name, read_json

FORMAT = 1
STAMP = 946_684_800  # every object's mtime: an edit shows without hashing, whatever the clock says
STALL_SECONDS = 120
SPARE_SECONDS = 3600  # an unused object may belong to a deploy that is under way, or will resume
UNIT = "marcnet.service"


def main(request: Json) -> Json:
    os.umask(0o077)
    root = Path.home() / request["root"]
    fleet = own_folder(request)
    try:
        if "release" in request:
            receive(root / "objects", request["sending"])
            with (root / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                fleet = own_folder(request)  # another laptop may have come first meanwhile
                install(root, fleet, request["release"], request["owner"])
                prune(root)
        if "unit" in request:
            booting = (root / "boot").resolve()
            is_anothers = (
                booting.exists()
                and read_json(booting / "owner.json").get("id") != request["owner"]["id"]
            )
            if (
                request["unit"]
                and is_anothers
                and booting != fleet.resolve()
                and not request["force"]
            ):
                sys.exit(
                    f"it starts the agents of {owner_name(booting)} at boot; --force replaces them"
                )
            set_boot(root, fleet, request["unit"], request["startup"])
        return describe(root, fleet)
    except OSError as error:
        sys.exit(f"cannot install in {root}: {error}")


def describe(root: Path, fleet: Path) -> Json:
    release = (fleet / "current").resolve()
    manifest = read_manifest(release)
    return {
        "folder": str(fleet),
        "release": str(release) if manifest else None,
        "fingerprint": {
            part: digest
            for part, digest in manifest.get("fingerprint", {}).items()
            if is_intact(root, release, manifest, part)
        },
        "files": manifest.get("files", {}),
        "agents": manifest.get("agents", {}),
        "requirements": manifest.get("requirements", []),
        "objects": [path.name for path in root.glob("objects/*") if is_untouched(path)],
        "at_boot": (root / "boot").resolve() == fleet.resolve(),
    }


def read_manifest(release: Path) -> Json:
    """Empty if there is none that this marcnet can read, which makes every part out of date."""
    manifest = read_json(release / "manifest.json")
    return manifest if manifest.get("format") == FORMAT else {}


def is_intact(root: Path, release: Path, manifest: Json, part: str) -> bool:
    if part == "keys":
        return is_untouched(release / "keys.json")
    if part == "libraries":
        libraries = root / "libraries" / manifest["fingerprint"]["libraries"]
        return bool(libraries.is_dir() and (release / "venv/bin/python").exists())
    return all(is_untouched(release / path) for path, file in manifest[part].items() if file)


def is_untouched(path: Path) -> bool:
    return path.is_file() and path.stat().st_mtime == STAMP


def seal(path: Path) -> None:
    path.chmod(0o400)
    os.utime(path, (STAMP, STAMP))


def receive(objects: Path, sending: list[tuple[str, int]]) -> None:
    """Store the files that follow on stdin. Those that arrive whole survive an interruption."""
    objects.mkdir(parents=True, exist_ok=True)
    for name, remaining in sending:
        draft, digest = objects / f"draft-{os.getpid()}", hashlib.sha256()
        try:
            with draft.open("wb") as file:
                signal.alarm(STALL_SECONDS)  # sshd takes hours to notice a vanished laptop
                while chunk := sys.stdin.buffer.read(min(remaining, 1 << 16)):
                    signal.alarm(STALL_SECONDS)
                    remaining -= file.write(chunk)
                    digest.update(chunk)
                file.flush()
                os.fsync(file)
            if digest.hexdigest() != name:
                sys.exit("a file did not arrive whole; deploy again")
            seal(draft)
            draft.replace(objects / name)
        finally:
            draft.unlink(missing_ok=True)
    signal.alarm(0)


def install(root: Path, fleet: Path, order: Json, owner: Json) -> None:
    manifest = order["manifest"]
    libraries = root / "libraries" / manifest["fingerprint"]["libraries"]
    (fleet / "releases").mkdir(parents=True, exist_ok=True)
    release = Path(tempfile.mkdtemp(prefix="r", dir=fleet / "releases"))
    try:
        if not libraries.is_dir():
            install_wheels(root / "objects", manifest["wheels"], libraries)
        link_objects(root / "objects", manifest["code"] | manifest["files"], release)
        (release / "keys.json").write_text(order["keys"], "utf-8")
        seal(release / "keys.json")
        python = make_environment(release, libraries)
        trial = (python, "-I", "-m", "marcnet.fleet.trial")
        attempt("the new install does not work", *trial, given=order["trial"])
        (release / "manifest.json").write_text(json.dumps({"format": FORMAT, **manifest}))
    except BaseException:
        shutil.rmtree(release)
        raise
    (fleet / "owner.json").write_text(json.dumps(owner))
    os.sync()  # cars are switched off without warning
    point(fleet / "current", release.relative_to(fleet))


def link_objects(objects: Path, tree: dict[str, str | None], folder: Path) -> None:
    for name, digest in tree.items():
        path = folder / name
        (path.parent if digest else path).mkdir(parents=True, exist_ok=True)
        if digest:
            path.hardlink_to(objects / digest)


def install_wheels(objects: Path, wheels: dict[str, str | None], libraries: Path) -> None:
    libraries.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=libraries.parent) as name:
        scratch = Path(name)
        link_objects(objects, wheels, scratch)
        pip = next(scratch.glob("pip-*.whl"))
        attempt(
            "pip could not install the wheels",
            *(sys.executable, "-I", pip / "pip", "--isolated", "install", "--quiet"),
            *("--no-index", "--no-compile", "--no-cache-dir", "--disable-pip-version-check"),
            *("--target", scratch / "installed"),
            *(wheel for wheel in scratch.glob("*.whl") if wheel != pip),
            TMPDIR=name,
            PIP_CONFIG_FILE=os.devnull,
        )
        os.sync()
        (scratch / "installed").rename(libraries)


def make_environment(release: Path, libraries: Path) -> Path:
    """A virtual environment that sees this release's code and the shared libraries."""
    venv.create(release / "venv", symlinks=True)
    site = next(release.glob("venv/lib/python*/site-packages"))
    # Python runs this line as it starts, so `prune` can tell that the release is in use.
    hold = f"import fcntl, os; fcntl.flock(os.open({str(release)!a}, os.O_RDONLY), fcntl.LOCK_SH)"
    # Absolute, so that a process started through `current` keeps its release when that moves.
    add = f"import site; site.addsitedir({str(release / 'code')!a})"
    add += f"; site.addsitedir({str(libraries)!a})"
    (site / "marcnet.pth").write_text(f"{hold}\n{add}\n")
    return release / "venv/bin/python"


def attempt(problem: str, *command: str | Path, given: str = "", **environment: str) -> None:
    done = subprocess.run(
        command, env=os.environ | environment, input=given, capture_output=True, text=True
    )
    if done.returncode != 0:
        reason = done.stderr.strip()[-1000:] or f"status {done.returncode}"
        sys.exit(f"{problem}, so nothing was changed: {reason}")


def point(link: Path, target: Path) -> None:
    draft = link.with_name(f".{link.name}-draft")
    link.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    draft.replace(link)


def prune(root: Path) -> None:
    """Remove what is neither current nor in use."""
    kept = []
    for release in list(root.glob("fleets/*/releases/*")):
        if release.resolve() == (release.parent.parent / "current").resolve() or is_held(release):
            kept.append(read_manifest(release))
        else:
            shutil.rmtree(release)
    if not all(kept):
        return  # another version of marcnet made one, and there is no telling what it needs
    for libraries in list(root.glob("libraries/*")):
        if all(libraries.name != manifest["fingerprint"]["libraries"] for manifest in kept):
            # Renamed first: half of a set must not pass for the whole.
            shutil.rmtree(libraries.rename(tempfile.mkdtemp(dir=libraries.parent)))
    used = {d for each in kept for part in ("code", "files", "wheels") for d in each[part].values()}
    for path in root.glob("objects/*"):
        with suppress(FileNotFoundError):
            if path.name not in used and abs(time.time() - path.stat().st_ctime) > SPARE_SECONDS:
                path.unlink()


def is_held(release: Path) -> bool:
    descriptor = os.open(release, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def set_boot(root: Path, fleet: Path, unit_text: str | None, startup: str) -> None:
    """Start this fleet at the next boot in place of any other, or no longer start it.

    These are the links of `systemctl --user enable`, which needs a user manager to be running.
    """
    unit = Path.home() / ".config/systemd/user" / UNIT
    wanted = unit.parent / "default.target.wants" / UNIT
    if unit_text is not None:
        (fleet / "startup.draft").write_text(startup, "utf-8")
        os.sync()
        (fleet / "startup.draft").replace(fleet / "startup.json")
        point(root / "boot", fleet.relative_to(root))
        point(wanted, unit)
        unit.write_text(unit_text, "utf-8")
        with suppress(OSError, subprocess.TimeoutExpired):  # the laptop checks, and warns
            linger = ["loginctl", "--no-ask-password", "enable-linger"]
            subprocess.run(linger, capture_output=True, timeout=10)
        os.sync()
    elif (root / "boot").resolve() == fleet.resolve():
        for path in (wanted, unit, root / "boot", fleet / "startup.json"):
            path.unlink(missing_ok=True)
