"""How far apart agents are. Points are (d, agents, moments or trials)."""

import numpy as np

from marcnet.core.arrays import Array, wrap


def _norm(offsets: Array) -> Array:
    norm: Array = np.abs(offsets[0]) if len(offsets) == 1 else np.sqrt((offsets**2).sum(axis=0))
    return norm


def _unrolled(points: Array) -> Array:
    """Headings as offsets from the first, which is exact while they fit in a half circle."""
    return wrap(points - points[:, :1])


def spread(points: Array, circle: bool = False) -> Array:
    """The largest distance between two agents; NaN where a state is not finite."""
    with np.errstate(all="ignore"):
        if circle:
            points = _unrolled(points)
        sides = points.max(axis=1) - points.min(axis=1)
        if len(points) == 1 and not (circle and (sides > np.pi).any()):
            return np.where(np.isfinite(sides[0]), sides[0], np.nan)
        # Outermost agents first: two agents within r of the center are within 2r of each other.
        radii = _norm(points - points.mean(axis=1, keepdims=True))
        columns = np.arange(points.shape[2])
        widest = np.zeros(len(columns))
        for agents in np.argsort(-radii, axis=0):
            if not (2 * radii[agents, columns] > widest).any():
                break
            offsets = points - points[:, None, agents, columns]
            widest = np.maximum(widest, _norm(wrap(offsets) if circle else offsets).max(axis=0))
        return np.where(np.isfinite(sides).all(axis=0), widest, np.nan)


def together(points: Array, tolerance: float, circle: bool = False) -> Array:
    """Where the spread is below the tolerance. The bounding box settles most cases cheaply."""
    flat = _unrolled(points) if circle else points
    sides = np.maximum.reduce(flat, axis=1) - np.minimum.reduce(flat, axis=1)
    close: Array = _norm(sides) < tolerance
    if len(points) > 1 or tolerance > np.pi / 2:
        unsure = ~close & (circle | (sides.max(axis=0) < tolerance))
        if unsure.any():
            close[unsure] = spread(points[:, :, unsure], circle) < tolerance
    return close
