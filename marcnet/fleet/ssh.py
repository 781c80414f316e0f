"""Commands on other hosts, through the system's OpenSSH.

The user's keys, aliases, jump hosts and known hosts apply as they do in a terminal, but nothing
ever prompts. MARCNET_SSH_CONFIG names a file to read in place of ~/.ssh/config.
"""

import asyncio
import hashlib
import json
import os
import re
import shlex
import signal
import stat
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeVar

from marcnet.errors import InputError, RunError

T = TypeVar("T")

CONNECT_SECONDS = 8
OPTIONS = (
    "BatchMode=yes",
    "ServerAliveInterval=3",  # with the count: ride out a Wi-Fi gap, give up after about 15 s
    "ServerAliveCountMax=4",
    "ControlMaster=auto",
    "ControlPersist=60",
    "ClearAllForwardings=yes",  # these three undo what an alias may set for interactive use
    "RemoteCommand=none",
    "RequestTTY=no",
)
SSH_FAILED, NOT_FOUND = 255, 127
HINTS = {
    "IDENTIFICATION HAS CHANGED": "its host key has changed; `ssh {host}` says what to do",
    "Host key verification failed": "run `ssh {host}` once, to check and accept its host key",
    "Permission denied": "run `ssh-copy-id {host}`, or `ssh-add` if your key has a passphrase",
    "Could not resolve": "check the name, and that the host is on and on this network",
}

# Any Python can parse this, so one that is too old for the script still says so.
BOOTSTRAP = (
    "import json, sys; "
    "sys.version_info < (3, 11) and sys.exit("
    '"its python3 is %d.%d, and marcnet needs 3.11 or later; '
    'install 64-bit Raspberry Pi OS Bookworm or later" % sys.version_info[:2]); '
    "source, request = json.loads(sys.stdin.buffer.readline()); "
    "exec(source); print(); print(json.dumps(main(request)))"
)
PYTHON = ("python3", "-I", "-c", BOOTSTRAP)


class Unreachable(RunError):
    """SSH could not reach a host or log in, or lost the connection."""

    def __init__(self, host: str, said: str) -> None:
        hints = (hint for sign, hint in HINTS.items() if sign in said)
        hint = next(hints, "check that it is on, and that `ssh {host}` logs in without a prompt")
        reason = said.splitlines()[-1].rstrip(".") if said else "the connection was lost"
        super().__init__(f"cannot reach host {host}: {reason}; {hint.format(host=host)}")
        self.host = host


class HostsFailed(RunError):
    """A command failed on some hosts. `report` tells what it did on the others."""

    def __init__(self, report: dict[str, Any]) -> None:
        super().__init__("\n".join(dict.fromkeys(report["errors"].values())))
        self.report = report


async def spawn(host: str, argv: Sequence[str], **streams: Any) -> asyncio.subprocess.Process:
    """Start a command on a host. Each word of `argv` arrives as it is, never as shell syntax.

    `streams` are the stdin, stdout, stderr and limit of `asyncio.create_subprocess_exec`. Stdout
    may begin with whatever the user's shell prints as it starts.
    """
    command = [*_ssh(host), "--", host, "exec " + shlex.join(argv)]
    try:
        # BatchMode does not reach the ssh that talks to a jump host. With no terminal and no
        # askpass program, that one cannot prompt either.
        return await asyncio.create_subprocess_exec(
            *command,
            env=os.environ | {"SSH_ASKPASS_REQUIRE": "never"},
            start_new_session=True,
            **{"stdin": asyncio.subprocess.DEVNULL, **streams},
        )
    except FileNotFoundError:
        raise RunError(f"cannot reach host {host}: install OpenSSH's `ssh` here") from None


async def run(
    host: str, argv: Sequence[str], stdin: Iterable[bytes] = (), timeout: float | None = 60
) -> bytes:
    """Run a command on a host and return its output. A failure is a RunError naming the host."""
    # Files, since a shared connection keeps a pipe open after the ssh that brought it has ended.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        pipe = asyncio.subprocess.PIPE
        process = await spawn(host, argv, stdin=pipe, stdout=output, stderr=errors)
        assert process.stdin is not None
        try:
            async with asyncio.timeout(timeout):
                await _feed(process.stdin, stdin)
                status = await process.wait()
        except TimeoutError:
            raise Unreachable(host, f"no answer in {timeout:g} s") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                if process.stdin.transport.get_write_buffer_size():
                    process.stdin.transport.abort()
                process.stdin.close()
                await process.wait()
        if status != 0:
            raise failure(host, argv[0], status, _contents(errors))
        return _contents(output)


def failure(host: str, program: str, status: int, stderr: bytes) -> RunError:
    """The error for a command that ended with a status other than zero."""
    said = stderr.decode(errors="replace").strip()
    if status == SSH_FAILED:
        return Unreachable(host, said)
    if status == NOT_FOUND:
        return RunError(f"host {host}: {program} is not installed there")
    return RunError(f"host {host}: {said[-2000:] or f'{program} ended with status {status}'}")


async def run_script(
    host: str,
    script: str,
    request: Mapping[str, object],
    payload: Iterable[bytes] = (),
    timeout: float | None = 60,
) -> bytes:
    """Run a script of `onhost` under the host's python3, and return its answer, as JSON.

    The request travels on stdin, ahead of the payload, so it may hold secrets.
    """
    output = await run(host, PYTHON, chain([_header(script, request)], payload), timeout)
    return output.rstrip().rpartition(b"\n")[2]  # a login shell may have printed a greeting


@asynccontextmanager
async def converse(
    host: str, script: str, request: Mapping[str, object]
) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    """Run a script of `onhost`, and give its output and its input. Leaving ends that input.

    Reading past the end of its output raises the RunError that says why it ended.
    """
    with tempfile.TemporaryFile() as errors:
        pipe = asyncio.subprocess.PIPE
        process = await spawn(host, PYTHON, stdin=pipe, stdout=pipe, stderr=errors, limit=1 << 22)
        assert process.stdin and process.stdout
        try:
            process.stdin.write(_header(script, request))
            yield process.stdout, process.stdin
            process.stdin.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.communicate(), CONNECT_SECONDS)
        except asyncio.IncompleteReadError:
            raise failure(host, PYTHON[0], await process.wait(), _contents(errors)) from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            # A shared connection holds these pipes, and `wait` would last until it let go.
            process._transport.close()  # type: ignore[attr-defined]
            await process.wait()


def _header(script: str, request: Mapping[str, object]) -> bytes:
    return json.dumps([_source(script), request]).encode() + b"\n"


def _source(module: str) -> str:
    """With the text of each module beside it in place of the line that imports that."""
    text = files("marcnet.fleet.onhost").joinpath(f"{module}.py").read_text("utf-8")
    imports = r"(?m)^from marcnet\.fleet\.onhost\.(\w+) import .*$"
    return re.sub(imports, lambda found: _source(found[1]), text)


async def on_each(
    hosts: Iterable[str], job: Callable[[str], Awaitable[T]]
) -> tuple[dict[str, T], dict[str, RunError]]:
    """Do a job on every host at once: the results of some, and the failures of the others."""
    names = list(dict.fromkeys(hosts))
    results: dict[str, T] = {}
    failures: dict[str, RunError] = {}
    outcomes = await asyncio.gather(*map(job, names), return_exceptions=True)
    for host, outcome in zip(names, outcomes, strict=True):
        if isinstance(outcome, RunError):
            failures[host] = outcome
        elif isinstance(outcome, BaseException):
            raise outcome
        else:
            results[host] = outcome
    return results, failures


def insist(report: dict[str, Any], failures: Mapping[str, RunError]) -> dict[str, Any]:
    """A command's report with its `errors`, by host. If there are any, it is raised instead."""
    report = report | {"errors": {host: str(error) for host, error in failures.items()}}
    if failures:
        raise HostsFailed(report)
    return report


async def disconnect(host: str) -> None:
    """Close the shared connection to a host, and every command that still uses it."""
    quiet = asyncio.subprocess.DEVNULL
    command = [*_ssh(host), "-O", "exit", "--", host]
    process = await asyncio.create_subprocess_exec(*command, stdin=quiet, stderr=quiet)
    await process.wait()


def _ssh(host: str) -> list[str]:
    # ssh pastes the name into a ProxyCommand, which a local shell then reads.
    if not re.fullmatch(r"\w[\w.@:%/+\[\]-]*", host) or "@-" in host:
        raise InputError(
            f"{host!r} is not a host; write it as you would for ssh: "
            "an alias, pi@car3.local or ssh://pi@car3.local:2222"
        )
    config = os.environ.get("MARCNET_SSH_CONFIG", "")
    route = hashlib.sha256(os.fsencode(f"{config}\0{host}")).hexdigest()[:8]
    options = (
        *OPTIONS,
        f"ConnectTimeout={CONNECT_SECONDS}",
        f"ControlPath={_socket_folder()}/{route}-%C",
    )
    return ["ssh", *(["-F", config] if config else []), *(f"-o{option}" for option in options)]


def _socket_folder() -> Path:
    """A private folder for shared connections, in /tmp because a socket's path must be short."""
    folder = Path(f"/tmp/marcnet-ssh-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise RunError(f"{folder} is not a folder that only you can use; remove it")
    return folder


async def _feed(pipe: asyncio.StreamWriter, chunks: Iterable[bytes]) -> None:
    with suppress(ConnectionError):  # the command ended early, and its status will say why
        for chunk in chunks:
            if pipe.is_closing():
                break
            pipe.write(chunk)
            await pipe.drain()
    pipe.close()


def _contents(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()
