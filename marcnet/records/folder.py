"""The files of a run folder: `run.json` at the start, `logs/` as it goes, `outcome.json` last."""

import itertools
import sys
import time
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

import marcnet
from marcnet.errors import InputError, check_utf8
from marcnet.records import upgrades
from marcnet.records.log import writing
from marcnet.topology.resolved import Topology, to_plain

FORMAT = 2

T = TypeVar("T")


class ProcessInfo(Struct, omit_defaults=True):
    """Where an agent ran."""

    pid: int | None
    host: str
    address: str | None = None
    key: str | None = None  # the public one, if it publishes under CURVE


class Manifest(Struct):
    format: int
    runtime: Literal["up", "sim"]
    seed: int
    versions: dict[str, str]
    topology: Topology
    agents: dict[str, ProcessInfo]
    code: dict[str, str] = {}  # the SHA-256 of each file of the user's code that ran


class Fate(Struct):
    """What became of an agent that did not simply finish."""

    status: str
    error: str | None = None
    restarts: int = 0


class Outcome(Struct):
    agreed: bool | None  # None where the logs cannot tell, or the law is not judged
    valid: bool | None
    spread: float | None
    settled_round: int | None
    metrics: dict[str, float | None]
    seeks_agreement: bool = True
    boot_seconds: float | None = None
    rounds_per_second: float | None = None
    interrupted: bool = False
    error: str | None = None  # why the whole run failed, if it did
    fates: dict[str, Fate] = {}
    honest: int | None = None  # how many; this and the next are None in format 1
    survivors: int | None = None  # the honest agents that were present and alive at the end
    met_at_start: bool = False  # the initial states were within the tolerance already
    nan_share: dict[str, float] = {}  # of the honest agents, for each metric that some had as NaN
    seconds_held: dict[str, float] = {}  # for each agent with a real device
    alarms: list[str] = []  # each names a device that moved when it should not have
    measures: dict[str, bool | float | None] = {}  # what `run.measure` returned, but for its arrays
    curves: dict[str, list[float | None]] = {}  # and those


def create_folder(out: str | Path | None, source: str | Path, inner: str = "logs") -> Path:
    """A new folder with an empty one in it, by default under `runs/`."""
    stem = f"{Path(source).stem}-{time.strftime('%Y%m%d-%H%M%S')}"
    check_utf8(Path(out or stem).absolute())
    for number in itertools.count(1):
        folder = Path(out) if out else Path("runs", stem if number == 1 else f"{stem}-{number}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not any(folder.iterdir()):
                (folder / inner).mkdir()  # of two runs that race for a name, one fails here
                break
        except OSError as error:
            if not (isinstance(error, FileExistsError) and folder.is_dir()):
                raise InputError(
                    f"cannot create {folder}: {error.strerror}; name another folder with --out"
                ) from None
        if out:
            raise InputError(f"{folder} is not empty and is never overwritten; name another --out")
    return folder


def log_path(folder: Path, first_agent: int, life: int = 0) -> Path:
    # By number, since a name is only ever text.
    return folder / "logs" / f"{first_agent:06d}-{life:04d}.log"


def write_json(path: Path, value: Any) -> None:
    """Whole or not at all, since others may be watching the folder."""
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        partial.write_bytes(msgspec.json.encode(value, enc_hook=to_plain) + b"\n")
        partial.replace(path)


def read_json(path: Path, kind: type[T]) -> T:
    try:
        text = path.read_bytes()
        if (found := upgrades.format_of(text)) > FORMAT:
            raise InputError(f"{path} has format {found}; upgrade marcnet to read it")
        return upgrades.decode(text, kind)
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}; is that the right folder?"
        ) from None
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged: {error}") from None


def write_manifest(
    folder: Path, runtime: Literal["up", "sim"], topology: Topology, agents: dict[str, ProcessInfo]
) -> None:
    versions = {
        "marcnet": marcnet.__version__,
        "python": sys.version.split()[0],
        "numpy": np.__version__,
    }
    sources = topology.code.sources if topology.code else {}
    digests = {path: sha256(text).hexdigest() for path, text in sources.items()}
    stored = msgspec.structs.replace(topology, code=None)  # sharing a run must not share the code
    manifest = Manifest(FORMAT, runtime, topology.seed, versions, stored, agents, digests)
    write_json(folder / "run.json", manifest)
