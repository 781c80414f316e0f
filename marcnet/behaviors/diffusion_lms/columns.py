"""Which column of a file of measurements holds what."""

import re

from marcnet.core import settings
from marcnet.tables.cells import folded, is_number, is_word, name_in
from marcnet.tables.layout import Column, Layout, heading
from marcnet.tables.rows import Table

_ROLES = {
    "time": ("time|timestamp|datetime|t", "date"),
    "agent": ("(agent|node|sensor|mote)(id)?",),
    "value": ("value|measurement|reading",),
}
_HINTS = {  # never taken, only suggested
    "time": "time|date|stamp|epoch|sec|when|clock|round|step|^ts$",
    "agent": "agent|node|sensor|mote|device|robot|station|name|who|id$",
    "value": "value|reading|measure|temp|heat",
}
_ROW_NUMBER = re.compile(r"|id|index|idx|row|no|nr|unnamed\d+")
_REGRESSORS = re.compile(r"((regressor|feature|phi)\d* |[aux]\d+ )+|[au] |a b (c )?|u v (w )?")


class Columns(settings.Table, frozen=True):
    """The behavior's `columns` table."""

    time: Column | tuple[Column, ...] | None = None  # several, such as date and time, are joined
    agent: Column | None = None
    value: Column | None = None
    regressors: tuple[Column, ...] | None = None


def find_layout(table: Table, columns: Columns) -> Layout:
    """Its places are time, agent, value and perhaps regressors; or else time and agents."""
    layout = Layout(table, _ROLES | {"regressors": ()}, columns, None, telling_titles=1)
    places, titles = layout.places, [heading(title) for title in layout.titles]
    open_to_regressors = columns.regressors is None and columns.value is None
    if not layout.header:
        layout.places = {role: [i] for i, role in enumerate(_ROLES)} | places
        layout.places |= {"regressors": layout.free} if open_to_regressors else {}
        return layout
    if {"date", "time"} <= set(titles) and columns.time is None:
        places["time"].insert(0, titles.index("date"))
    cells = {i: [c for row in layout.sample for c in row.cells[i : i + 1]] for i in layout.free}
    titled = [i for i in cells if i < len(titles) and not _ROW_NUMBER.fullmatch(titles[i])]
    numeric = [i for i in titled if any(map(is_number, cells[i]))]
    if set(places) == {"time"} and len(numeric) > 1:
        places["agents"] = [i for i in titled if i in numeric or not any(map(is_word, cells[i]))]
        if len({folded(name_in(layout.titles[i])) for i in places["agents"]}) < len(
            places["agents"]
        ):
            raise layout.error("two columns are titled with one agent's name; rename one")
    elif missing := [role for role in _ROLES if role not in places]:
        for role in missing:
            free = [
                i for i in (numeric if role == "value" else range(len(titles))) if i in layout.free
            ]
            places[role] = sorted(free, key=lambda i: not re.search(_HINTS[role], titles[i]))[:1]
        advice = f"say which, as in {layout.as_key({role: places[role] for role in missing})}"
        advice = advice if all(places[role] for role in missing) else "add one, with that title"
        raise layout.error(f"no column could be the {' or the '.join(missing)}; {advice}")
    elif open_to_regressors and (others := numeric + [i for i in cells if i >= len(titles)]):
        if others != numeric or not _REGRESSORS.fullmatch("".join(f"{titles[i]} " for i in others)):
            raise layout.error(
                f"{layout.spell(others)} may be regressors or other data; set "
                f"{layout.as_key({'regressors': []})} to leave them out, "
                f"or {layout.as_key({'regressors': others})}"
            )
        places["regressors"] = others
    return layout
