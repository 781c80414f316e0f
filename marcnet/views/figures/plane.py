"""Planar states from above: the path of each agent."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from marcnet.topology.resolved import Topology
from marcnet.views.figures import style
from marcnet.views.figures.style import COLUMN, DASHED, FAULTY, HONEST, key
from marcnet.views.history import History

_MOST_PATHS, _MOST_NAMED = 300, 12


def plane_of(topology: Topology) -> tuple[int, ...]:
    """The two components that are a position in the plane, if the state has them."""
    named = topology.proximity and topology.proximity.components
    components = named or tuple(range(min(3, topology.size)))
    return components if len(components) == 2 and not topology.run.circle else ()


def paths(history: History) -> Figure:
    figure, (axes,) = style.panels(size=(COLUMN, 3.2))
    components, handles = plane_of(history.topology), []
    x, y = (style.drawable(history.state[:, component]) for component in components)
    seen = np.isfinite(x) & np.isfinite(y)
    first, last = seen.argmax(axis=0), len(seen) - 1 - seen[::-1].argmax(axis=0)
    kinds: list[tuple[str, Any, dict[str, Any]]] = [
        ("honest", ~history.faulty, {"color": HONEST}),
        ("faulty", history.faulty, {"color": FAULTY, "linestyle": DASHED}),
    ]
    for label, kind, look in kinds:
        if not len(agents := np.flatnonzero(kind & seen.any(axis=0))):
            continue
        drawn, is_honest = agents[:_MOST_PATHS], label == "honest"
        # A liar's values may be vast, so only the honest agents' paths set the view.
        sets_view = is_honest or history.faulty.all()
        dots: dict[str, Any] = {"color": look["color"], "marker": "o", "linestyle": ""}
        lines = [Line2D(x[:, agent], y[:, agent], linewidth=0.6, **look) for agent in drawn]
        lines.append(Line2D(x[first[drawn], drawn], y[first[drawn], drawn], mfc="white", **dots))
        lines.append(Line2D(x[last[agents], agents], y[last[agents], agents], zorder=3, **dots))
        for line in lines:
            (axes.add_line if sets_view else axes.add_artist)(line)
        handles.append(key(label, **look))
    for agent in np.flatnonzero(seen.any(axis=0)) if x.shape[1] <= _MOST_NAMED else ():
        name, end = style.short(history.topology.names[agent], 12), last[agent]
        axes.annotate(
            name, (x[end, agent], y[end, agent]), (3, 3), textcoords="offset points", size=7
        )
    axes.margins(0.08)
    axes.set_aspect("equal", "datalim")
    axes.set(xlabel=f"state x{components[0]}", ylabel=f"state x{components[1]}")
    ends: dict[str, Any] = {"color": "0.3", "marker": "o", "linestyle": ""}
    style.legend(figure, [*handles, key("start", mfc="white", **ends), key("end", **ends)])
    return figure
