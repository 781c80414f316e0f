"""Calls the user's `run.measure` on a trial, and checks what it returns."""

import traceback
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from marcnet import usercode
from marcnet.core.arrays import Array
from marcnet.records.folder import Outcome, write_json
from marcnet.records.outcome import LOST, finite
from marcnet.records.run import Run
from marcnet.records.thinning import thin
from marcnet.topology.resolved import Topology


@dataclass(frozen=True)
class Measured:
    values: dict[str, bool | float | None] = field(default_factory=dict)
    curves: dict[str, Array] = field(default_factory=dict)
    error: str | None = None  # its last line names the cause


class _WrongAnswer(Exception):
    pass


def measure(run: Run) -> Measured:
    """Whatever the measure does wrong, the trial is kept."""
    reference = run.topology.run.measure
    assert reference
    _end_with_the_honest(run)
    failure = f"run.measure ({reference.rpartition(':')[2]})"
    try:
        with np.errstate(all="ignore"):  # a law that diverges shows it in its results
            return _checked(usercode.load(reference)(run))
    except _WrongAnswer as error:
        return Measured(error=f"{failure} {error}")
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        trace, cause = "".join(traceback.format_list(frames)), f"{type(error).__name__}: {error}"
        return Measured(
            error=f"{failure} failed:\n{trace}{failure} raised {' '.join(cause.split())}"
        )


def _end_with_the_honest(run: Run) -> None:
    """How long a fault goes on after the honest agents are done depends on the runtime."""
    states, honest = run.states, run.honest
    last = max(run.last_rounds[honest].tolist(), default=len(states))
    if last + 1 >= len(states):
        return
    fates = run.outcome.fates
    if any(
        name not in fates or fates[name].status not in LOST for name in run.topology.honest_names
    ):
        run.rounds, run.states = run.rounds[: last + 1], states[: last + 1]


def _checked(answer: Any) -> Measured:
    if not (isinstance(answer, Mapping) and all(isinstance(name, str) for name in answer)):
        raise _WrongAnswer(
            'must return a dict with text for its keys, as in {"success": True}, not '
            + _shown(answer)
        )
    measured = Measured()
    for name, value in answer.items():
        try:
            array = np.asarray(value)
        except (ValueError, TypeError, RuntimeError):  # ragged, or a tensor that needs its gradient
            array = np.array(None)
        if value is None:
            measured.values[name] = None
        elif array.dtype.kind not in "biuf":
            raise _WrongAnswer(
                f"returned {_shown(value)} for {name!r}; that must be a boolean, a number, an "
                "array of them, or None"
            )
        elif name == "success" and (array.ndim or array.dtype != bool):
            raise _WrongAnswer(f"returned {_shown(value)} for 'success'; that must be one boolean")
        elif array.ndim > 1:
            raise _WrongAnswer(
                f"returned shape {array.shape} for {name!r}; a curve has one axis, so reduce the "
                "others, as with .max(axis=1)"
            )
        elif array.ndim:
            measured.curves[name] = array.astype(float)
        else:
            measured.values[name] = bool(array) if array.dtype == bool else float(array)
    return measured


def _shown(value: Any) -> str:
    return " ".join(f"{value!r:.60}".split())


def store_outcome(topology: Topology, folder: Path, outcome: Outcome) -> None:
    """Measure a run that has ended, if it has a measure, and write `outcome.json` in any case."""
    run = Run(folder, topology)
    run.outcome = outcome
    try:
        if topology.run.measure and run.lives:
            _add_measures(run)
    finally:
        write_json(folder / "outcome.json", outcome)


def _add_measures(run: Run) -> None:
    topology, outcome = run.topology, run.outcome
    topology.use_code()
    measured = measure(run)
    outcome.measures = {
        name: finite(value) if isinstance(value, float) else value
        for name, value in measured.values.items()
    }
    outcome.curves = {name: curve.tolist() for name, curve in measured.curves.items()}
    if measured.error:
        outcome.error = "\n".join(filter(None, [outcome.error, measured.error]))
        warnings.warn(measured.error.rpartition("\n")[2], stacklevel=1)
    elif topology.run.record_every > 1 and not topology.hosts:  # which keep the logs too
        for log in (log for logs in run.lives for log in logs):
            thin(log, topology.run.record_every)
