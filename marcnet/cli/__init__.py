"""The command line. Each command is a module with `add_arguments` and `run`, loaded when used."""

import argparse
import errno
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from time import monotonic

from marcnet import __version__
from marcnet.errors import POSIX_ONLY, InputError, RunError, require_posix, suggest
from marcnet.runtime.spawn import ONE_THREAD

COMMANDS = {
    "up": "run a topology as processes",
    "sim": "the same run in virtual time",
    "sweep": "many trials, over a grid of settings",
    "replay": "recompute a run from what each agent received",
    "check": "validate a topology, and say what its graph can tolerate",
    "train": "train learning agents",
    "summary": "sum up a stored run or sweep",
    "export": "write a run as one file",
    "plot": "draw the figures of runs or of a sweep",
    "view": "show a run in a web page",
    "deploy": "install on the hosts that a topology names",
    "status": "show those hosts, their agents and their links",
    "logs": "fetch what the hosts have logged",
    "down": "stop the agents on the hosts, and fetch their logs",
    "arm": "let cars drive that started at boot, or were held for long",
    "stop": "stop the cars, until `stop --release`",
    "bench": "measure latency and throughput",
    "example": "print a bundled topology",
}

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="marcnet", description="Agents that agree or learn together while some are faulty."
    )
    parser.add_argument("--version", action="version", version=f"marcnet {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    chosen = words[0] if words else ""
    if chosen not in COMMANDS and chosen and not chosen.startswith("-"):
        parser.error(f"there is no command {chosen!r}; {suggest(chosen, COMMANDS)}")
    if chosen in POSIX_ONLY:
        require_posix(f"`{chosen}`")
    for name, job in COMMANDS.items():
        command = commands.add_parser(name, help=job, description=f"{job.capitalize()}.")
        if name == chosen:
            module = import_module(f"marcnet.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(words)


def _interrupt(*_: object) -> None:
    raise KeyboardInterrupt


def _say(message: object, *_: object) -> None:
    print(f"marcnet: {message}", file=sys.stderr)


def execute(words: Sequence[str]) -> int:
    began = monotonic()
    try:
        try:
            arguments = parse(words)
            arguments.began, arguments.stdout = began, sys.stdout
            with redirect_stdout(sys.stderr):  # what a plug-in prints must not spoil our output
                status: int = arguments.run(arguments)
        finally:
            sys.stdout.flush()
    except InputError as error:
        _say(error)
        return BAD_INPUT
    except RunError as error:
        _say(error)
        return FAILED
    except KeyboardInterrupt as interrupt:
        _say(" ".join(["interrupted.", *getattr(interrupt, "__notes__", ())]))
        return INTERRUPTED
    except MemoryError:
        _say("this machine has too little memory; use fewer agents, links or components")
        return FAILED
    except OSError as error:
        return _explain(error)
    return status


def _explain(error: OSError) -> int:
    """What the system refused, where no nearer code has said it better."""
    if error.errno in (errno.EPIPE, errno.ENOSPC, errno.EIO) and not error.filename:
        # Python would otherwise try again at its exit, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.EPIPE:  # as in `marcnet … | head`
            return 0
        error.filename = "standard output"
    where = f"{str(error.filename)[:200]}: " if error.filename else ""
    advice = "; raise `ulimit -n`" if error.errno == errno.EMFILE else ""
    _say(f"{where}{error.strerror or error}{advice}")
    return BAD_INPUT if error.errno == errno.ENAMETOOLONG else FAILED


def main() -> None:
    for name, value in ONE_THREAD.items():  # work is spread over processes instead
        os.environ.setdefault(name, value)
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, _interrupt)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, _interrupt)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    warnings.showwarning = lambda message, *_: _say(f"warning: {message}")
    sys.exit(execute(sys.argv[1:]))
