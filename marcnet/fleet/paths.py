"""Where marcnet keeps things between commands."""

import hashlib
import os
import re
from pathlib import Path, PurePosixPath

FOLDER = ".marcnet"  # in the user's home, here and on every host; the systemd unit names it too


def laptop_folder() -> Path:
    """This machine's keys and cached wheels. MARCNET_HOME moves them."""
    return Path(os.environ.get("MARCNET_HOME") or Path.home() / FOLDER).absolute()


def fleet_name(source: str) -> str:
    """A fleet is named after its topology file, so that variants of it share one install."""
    return Path(source).stem


def path_on_host(path: Path) -> PurePosixPath:
    """Where a file of this machine lies within a release on a host: under its whole path here."""
    return PurePosixPath("files", *Path(os.path.normpath(path.absolute())).parts[1:])


def folder_name(fleet: str) -> str:
    """A file name of this fleet's own, whatever its name holds."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,63}", fleet):
        return fleet
    readable = re.sub(r"[^a-z0-9]+", "-", fleet.lower()).strip("-")[:40]
    return f"{readable}+{hashlib.sha256(os.fsencode(fleet)).hexdigest()[:12]}"
