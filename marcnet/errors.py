"""The two ways that a command fails. Each message names its cause and, where known, the fix."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec


class InputError(ValueError):
    """What the user gave is wrong, and nothing has started. Exit status 2."""


class RunError(RuntimeError):
    """An agent, a host, a device or the disk failed. Exit status 1."""


@contextmanager
def reading(path: os.PathLike[str]) -> Iterator[None]:
    """Whatever goes wrong with a user's data file is bad input, and names that file."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path}: it is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def check_utf8(*texts: str | os.PathLike[str]) -> None:
    """Refuse a path or a setting that could not be stored with a run."""
    for text in map(str, texts):
        try:
            text.encode()
        except UnicodeEncodeError:
            raise InputError(f"{text!a} is not UTF-8; rename it, or type it anew") from None


POSIX_ONLY = ("up", "deploy", "status", "logs", "down", "arm", "stop", "bench")  # commands


def is_posix() -> bool:
    """Whether processes can be forked and files locked."""
    try:
        import fcntl  # noqa: F401
        import resource  # noqa: F401
    except ImportError:
        return False
    return True


def require_posix(job: str) -> None:
    if not is_posix():
        raise InputError(
            f"{job} needs Linux or macOS. On Windows, install marcnet inside WSL "
            "(`wsl --install`); sim, sweep, check, plot and export work without it"
        )


@contextmanager
def parsing(format: str) -> Iterator[None]:
    """Around a library's parser, which may raise anything at a damaged file."""
    try:
        yield
    except (InputError, UnicodeDecodeError):
        raise
    except Exception as error:
        raise InputError(f"it is not valid {format}: {str(error)[:200]!r}") from None


def require(job: str, extra: str, *packages: str) -> None:
    """Refuse a job whose optional packages are missing, without importing them."""
    if missing := [name for name in packages if not find_spec(name)]:
        raise InputError(
            f'{job} needs {" and ".join(missing)}: pip install ".[{extra}]" in a checkout, '
            f"or pip install {' '.join(missing)}"
        )


def suggest(word: str, choices: Iterable[str]) -> str:
    """The likely fix for a word that is not among the choices."""
    names = sorted(choices)
    if close := get_close_matches(word.lower() if word.lower() in names else word, names, n=1):
        return f"did you mean {close[0]!r}?"
    if not names:
        return "there are none to choose from"
    return "choose from " + ", ".join(names[:20]) + (", …" if len(names) > 20 else "")
