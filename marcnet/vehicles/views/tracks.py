"""The cars from above: where each drove, and which way it was heading."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from marcnet.core.arrays import Array
from marcnet.vehicles.settings import Cars
from marcnet.views.figures import style
from marcnet.views.figures.style import COLUMN, DASHED, FAULTY, HONEST, key
from marcnet.views.history import History

_ARROWS = 5  # along each track
_MOST_NAMED = 30


def tracks(history: History, cars: Cars, curves: list[Array], agents: list[int]) -> Figure:
    figure, (axes,) = style.panels(size=(COLUMN, 3.2))
    poses = np.stack(curves)
    for car in agents:
        seen = np.flatnonzero(np.isfinite(poses[:2, :, car]).all(axis=0))
        x, y, heading = poses[:, seen, car]
        color, dashes = (FAULTY, DASHED) if history.faulty[car] else (HONEST, "-")
        axes.plot(x, y, color=color, linestyle=dashes, linewidth=0.8)
        axes.plot(x[0], y[0], "o", color=color, markerfacecolor="white")
        axes.add_patch(Circle((x[-1], y[-1]), cars.diameter / 2, color=color, alpha=0.3, lw=0))
        # At even distances, so that a car that stands still gets one arrow.
        driven = np.append(0, np.cumsum(np.hypot(np.diff(x), np.diff(y))))
        count = int(np.clip(driven[-1] / (2 * cars.diameter), 1, _ARROWS))
        at = np.searchsorted(driven, np.linspace(driven[-1], 0, count, endpoint=False), "right") - 1
        axes.quiver(
            *(x[at], y[at], np.cos(heading[at]), np.sin(heading[at])),
            color=color,
            units="inches",
            scale=7,
            width=0.011,
            headwidth=5,
            zorder=3,
        )
        if len(agents) <= _MOST_NAMED:
            name = style.short(history.topology.names[car], 12)
            away = np.arctan2(y[0] - y[-1], x[0] - x[-1])  # from the track
            offset = 8 * np.cos(away), 8 * np.sin(away)
            place: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center"}
            axes.annotate(name, (x[0], y[0]), offset, size=7, **place)
    if cars.arena:
        # As an artist, which does not widen the view to a hall that the cars never used.
        (left, right), (near, far) = cars.arena.x, cars.arena.y
        axes.add_artist(Rectangle((left, near), right - left, far - near, fill=False, ec="0.3"))
    axes.margins(0.1)
    axes.set_aspect("equal", "datalim")
    axes.set(xlabel="x (m)", ylabel="y (m)")
    handles = [key("honest", color=HONEST)]
    if history.faulty[agents].any():
        handles.append(key("faulty", color=FAULTY, linestyle=DASHED))
    handles.append(key("start", color="0.3", marker="o", markerfacecolor="white", linestyle=""))
    style.legend(figure, [*handles, key("heading", color="0.3", marker=">", linestyle="")])
    return figure
