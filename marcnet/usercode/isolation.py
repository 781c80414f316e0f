"""Makes a forked agent or worker behave like a program that the user started."""

import gc
import io
import logging
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from marcnet.usercode.importer import namespaces


def _variables() -> list[Any]:
    return list({id(value): value for each in namespaces() for value in each.values()}.values())


def seed_globals(seed: int) -> None:
    """Seed the global generators of Python, NumPy and torch."""
    import numpy as np

    random.seed(seed)
    np.random.seed([seed % 2**32, seed >> 32])
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def seed_apart(seed: int) -> None:
    """Also seed the generators that the user's modules keep: copies of them would draw alike."""
    import numpy as np

    seed_globals(seed)
    torch = sys.modules.get("torch")
    for value in _variables():
        if isinstance(value, np.random.Generator):
            value.bit_generator.state = type(value.bit_generator)(random.getrandbits(64)).state
        elif isinstance(value, np.random.RandomState | random.Random):
            value.seed(random.getrandbits(32))
        elif torch and isinstance(value, torch.Generator):
            value.manual_seed(random.getrandbits(63))


@contextmanager
def keeping_globals() -> Iterator[None]:
    """The caller's global generators go on afterwards as if the block had not run."""
    import numpy as np

    torch = sys.modules.get("torch")
    states = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        if torch:
            torch.set_rng_state(states[2])


def flush_files() -> None:
    """Write out what open files hold, since a forked process ends without doing so."""
    # The collector does not list what was made before the fork, such as a module's variables.
    values = [*_variables(), *gc.get_objects()]
    kinds = {kind for kind in set(map(type, values)) if issubclass(kind, io.IOBase)}
    for file in [value for value in values if type(value) in kinds]:
        with suppress(Exception):
            file.flush()


@contextmanager
def flushing_files() -> Iterator[None]:
    """Flush after the block, without a search through all that a notebook held before it."""
    was_frozen = gc.get_freeze_count()
    if not was_frozen:
        gc.freeze()
    try:
        yield
    finally:
        flush_files()
        if not was_frozen:
            gc.unfreeze()


def logging_levels() -> dict[str, int]:
    """Each logger's level where one is set. The root's is under ""."""
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    return {name: level for name, each in loggers.items() if (level := getattr(each, "level", 0))}


def log_like_caller(levels: dict[str, int]) -> None:
    """Records of the levels that the caller chose go to standard error."""
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)
    if logging.lastResort:
        logging.lastResort.setLevel(logging.NOTSET)


def refuse_debugging(command: str) -> None:
    """For a process that has no terminal."""

    def refuse(*_: Any, **__: Any) -> None:
        raise RuntimeError(f"breakpoint() has no terminal under `{command}`; use `marcnet sim`")

    sys.breakpointhook = refuse
