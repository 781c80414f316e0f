"""Which figures there are to draw."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from marcnet.errors import InputError, suggest
from marcnet.records.loading import load
from marcnet.records.run import Run
from marcnet.records.sweeps import Sweep
from marcnet.topology.events import node_index
from marcnet.views.devices import device_views
from marcnet.views.figures import comparison, links, network, plane, style, sweeps, traces
from marcnet.views.figures.lines import Layout
from marcnet.views.history import History
from marcnet.views.timeline import ALL, Span, Timeline

Offer = dict[str, Callable[[], Figure]]

_NUMBERS = 8_000_000  # that are kept of a run


def on_offer(
    sources: Sequence[Any],
    labels: Sequence[str] | None,
    agents: Sequence[str | int] | None,
    span: Span,
    layout: Layout,
) -> Offer:
    loaded = [each if isinstance(each, Run | Sweep) else load(each) for each in sources]
    runs = [each for each in loaded if isinstance(each, Run)]
    if len(loaded) == 1 and isinstance(loaded[0], Sweep):
        if labels or agents or span != ALL:
            raise InputError("--label, --agent, --from and --to are for runs, and this is a sweep")
        return sweeps.on_offer(loaded[0], layout)
    if len(runs) < len(loaded) or not runs:
        raise InputError("name one or more runs, or one sweep by itself")
    if labels and len(labels) != len(runs):
        raise InputError(f"--label: {len(labels)} given for {len(runs)} runs; give one for each")
    if agents and len(runs) > 1:
        raise InputError("--agent chooses the weights of one run; plot each run by itself")
    chosen = [node_index(runs[0].topology.graph, name, "--agent") for name in agents or ()]
    histories = [History(run, Timeline(run.folder, run.topology, _NUMBERS, span)) for run in runs]
    if layout.x or layout.lines or layout.panels:
        raise InputError("--x, --lines and --panels are for a sweep, and this is a run")
    labels = labels or comparison.labels_of(histories)
    several = len(runs) > 1
    offer = comparison.on_offer(histories, labels) if several else _of_one_run(histories[0], chosen)
    for name in {name: None for run in runs for name in run.outcome.curves}:
        offer[f"curve-{name}"] = partial(comparison.curve, runs, labels, name, span)
    if layout.y:
        known = {name.partition("-")[2] or name: name for name in offer}
        if layout.y not in known:
            raise InputError(f"--y: the run has no {layout.y!r}; {suggest(layout.y, known)}")
        offer = {known[layout.y]: offer[known[layout.y]]}
    for name in offer if layout.log else ():
        if name.startswith(("curve-", "metric-")):
            offer[name] = partial(_on_log_scale, offer[name])
    return offer


def _on_log_scale(draw: Callable[[], Figure]) -> Figure:
    (axes,) = (figure := draw()).axes
    values = [np.asarray(line.get_ydata(), float) for line in axes.get_lines()]
    style.log_scale(axes, np.concatenate([[], *values]))
    return figure


def _of_one_run(history: History, chosen: list[int]) -> Offer:
    offer: Offer = {}
    if has_states := history.topology.run.record != "metrics":
        offer["states"] = partial(traces.states, history)
    if has_states and plane.plane_of(history.topology):
        offer["paths"] = partial(plane.paths, history)
    if has_states and np.count_nonzero(~history.faulty) > 1:
        offer["spread"] = partial(traces.spread, history)
    if np.isfinite(history.weights).any():
        offer["weights"] = partial(network.weights, history, chosen)
    if 0 < len(history.topology.graph.senders) <= network.MOST_LINKS:
        offer["graph"] = partial(network.graph, history)
    if history.counts["received"].any() or history.counts["lost"].any():
        offer["links"] = partial(links.health, history)
    if devices := device_views(history.topology):
        offer |= devices.figures(history)
    return offer | {f"metric-{m}": partial(traces.metric, history, m) for m in history.metrics}
