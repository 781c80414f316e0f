"""The manual's definition of a verdict, in plain loops over a whole log. It shares no code with
the judge."""

import itertools
import math


def records_of(run, name):
    """Each round that the agent recorded, as (round, time, present, state)."""
    try:
        trace = run.agent(name)
    except LookupError:
        return []
    return list(zip(trace.round, trace.time, trace.present, trace.state.tolist(), strict=True))


def verdict(run, rate, rates):
    """`rate` is a typical honest agent's, and `rates` has each agent's own."""
    settings, agents = run.topology.run, run.summary["agents"]
    lockstep, tolerance = settings.mode == "lockstep", settings.tolerance
    records = {name: records_of(run, name) for name in run.names if not agents[name]["faulty"]}

    def clock(record):
        return record[0] if lockstep else record[1] * rate

    def death(name):
        if agents[name]["status"] != "died" or not records[name]:
            return math.inf
        return clock(records[name][-1]) + (1 if lockstep else rate / rates[name]) - 1e-9

    def states_at(moment):
        for name, rows in records.items():
            past = [row for row in rows if clock(row) <= moment + 1e-10]
            if past and past[-1][2] and moment < death(name):
                yield name, past[-1][3]

    def width(moment):
        states = [state for _, state in states_at(moment)]
        pairs = itertools.product(states, states)
        return max((math.dist(a, b) for a, b in pairs), default=math.inf)

    ends = [death(n) if death(n) < math.inf else clock(r[-1]) for n, r in records.items() if r]
    last = math.ceil(max(ends, default=0) - 1e-6)
    settled = last + 1
    while settled > 0 and width(settled - 1) < tolerance:
        settled -= 1
    agreed, final = settled <= 0.9 * last, dict(states_at(last))

    began = 0
    if settings.episode:
        began = (settings.rounds - 1) // settings.episode * settings.episode
    starts = []
    for name, rows in records.items():
        episode = [row for row in rows if row[0] >= began]
        if any(row[2] for row in episode):
            starts.append(episode[0][3])
            again = (e for e in run.events if (e["agent"], e["kind"]) == (name, "restart"))
            if any(event["round"] > began for event in again):
                starts.append(rows[0][3])
    valid = agreed and all(
        min(s[k] for s in starts) - tolerance / 2 <= x <= max(s[k] for s in starts) + tolerance / 2
        for state in final.values()
        for k, x in enumerate(state)
    )
    return {
        "agreed": agreed,
        "valid": valid,
        "settled_round": settled if settled <= last else None,
        "spread": width(last) if final else None,
        "survivors": len(final),
    }
