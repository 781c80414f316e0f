"""Checks of what a behavior's hooks return. Each error names the class, the hook and the fix."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy import ndarray

from marcnet.core.arrays import Array
from marcnet.core.behavior import Behavior
from marcnet.core.settings import LARGEST

_FLOAT = np.dtype(np.float64)


def state(given: Any, shape: tuple[int, ...], behavior: Behavior, hook: str) -> Array:
    if type(given) is ndarray and given.shape == shape and given.dtype is _FLOAT:
        return given.copy()
    if given is None:
        raise TypeError(f"{type(behavior).__name__}.{hook} must return the state")
    array = np.array(given, np.float64, ndmin=1)
    if array.shape != shape:
        raise ValueError(
            f"{type(behavior).__name__}.{hook} returned shape {array.shape}, "
            f"but the state has shape {shape}"
        )
    return array


def velocity(given: Any, batch: tuple[int, ...], behavior: Behavior) -> Array:
    """(vx, vy, wz), with the batch's axis. A part that is the same for all may lack that."""
    hook = f"{type(behavior).__name__}.drive"
    try:
        if len(given) not in (2, 3) or isinstance(given, str | bytes | Mapping):
            raise ValueError
        parts = np.zeros((3, *batch))
        for index, part in enumerate(given):
            if np.shape(part) not in ((), batch):
                raise ValueError
            parts[index] = part
    except (TypeError, ValueError):
        shown = f"shape {given.shape}" if isinstance(given, np.ndarray) else f"{given!r:.60}"
        raise ValueError(f"{hook} returned {shown}, not (vx, vy) or (vx, vy, wz)") from None
    if not (np.abs(parts) <= LARGEST).all():
        raise ValueError(f"{hook} returned {given!r:.60}, which is not finite; (0, 0) stands still")
    return parts


def check_weights(behavior: Behavior, links: tuple[int, ...]) -> None:
    weights = behavior.weights
    if weights is not None and np.asarray(weights, np.float64).shape != links:
        raise ValueError(
            f"{type(behavior).__name__}.weights has shape {np.shape(weights)}; "
            f"it needs one number for each neighbor, {links}"
        )


def metrics(behavior: Behavior, batch: tuple[int, ...]) -> dict[str, Any]:
    """Each as a float, or as an array over the batch."""
    numbers: dict[str, Any] = {}
    for name, value in _named(behavior.metrics(), behavior, "metrics").items():
        if isinstance(value, float) and not batch:
            numbers[name] = value
            continue
        try:
            if value is None or isinstance(value, str | bytes) or np.iscomplexobj(value):
                raise TypeError
            column = np.full(batch, value, float)
        except (TypeError, ValueError):
            raise TypeError(
                f"{type(behavior).__name__}.metrics: {name!r} is {value!r:.60}, not one number; "
                "leave out a metric that has no value, and store arrays with `results`"
            ) from None
        numbers[name] = column if batch else float(column)
    return numbers


def results(behavior: Behavior, batch: tuple[int, ...]) -> dict[str, Array]:
    """With agents on the last axis, even where there is only one."""
    arrays = {}
    for name, value in _named(behavior.results(), behavior, "results").items():
        array = np.array(value)
        if array.dtype.hasobject or (batch and array.shape[-1:] != batch):
            wanted = "an array with the batch's axis at its end" if batch else "an array of numbers"
            raise TypeError(f"{type(behavior).__name__}.results: {name!r} is not {wanted}")
        arrays[name] = array if batch else array[..., None]
    return arrays


def _named(given: Any, behavior: Behavior, hook: str) -> Mapping[str, Any]:
    if not (isinstance(given, dict | Mapping) and all(isinstance(name, str) for name in given)):
        raise TypeError(
            f"{type(behavior).__name__}.{hook} must return a dict with text for its keys, "
            f"not {given!r:.60}"
        )
    return given
