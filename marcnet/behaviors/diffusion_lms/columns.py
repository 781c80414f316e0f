"""Which column of a file of measurements holds what."""

import re
from typing import NoReturn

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
    layout = Layout(table, _ROLES | {"regressors": ()}, columns, None, eager=True)
    places, titles = layout.places, [heading(title) for title in layout.titles]
    may_add_regressors = columns.regressors is None and columns.value is None
    if not layout.header:
        layout.places = {role: [i] for i, role in enumerate(_ROLES)} | places
        layout.places |= {"regressors": layout.free} if may_add_regressors else {}
        return layout
    if {"date", "time"} <= set(titles) and columns.time is None:
        places["time"].insert(0, titles.index("date"))
    cells = {i: [c for row in layout.sample for c in row.cells[i : i + 1]] for i in layout.free}
    data = [i for i in cells if i >= len(titles) or not _ROW_NUMBER.fullmatch(titles[i])]
    numeric = [i for i in data if any(map(is_number, cells[i]))]
    # These include a column that is empty in all of the first rows.
    wordless = [i for i in data if titles[i:] and (i in numeric or not any(map(is_word, cells[i])))]
    if set(places) == {"time"} and len(wordless) > 1:
        places["agents"] = wordless
        if len({folded(name_in(layout.titles[i])) for i in wordless}) < len(wordless):
            raise layout.error("two columns are titled with one agent's name; rename one")
    elif not set(_ROLES) <= set(places):
        _suggest_columns(layout, titles, numeric)
    elif may_add_regressors:
        titled = [i for i in wordless if i in numeric or _REGRESSORS.fullmatch(f"{titles[i]} ")]
        declared = _REGRESSORS.fullmatch("".join(f"{titles[i]} " for i in titled))
        if numeric and not (declared and set(numeric) <= set(titled)):
            raise layout.error(
                f"{layout.spell(numeric)} may be regressors or other data; set "
                f"{layout.as_key({'regressors': []})} to leave them out, "
                f"or {layout.as_key({'regressors': numeric})}"
            )
        places["regressors"] = titled
    return layout


def _suggest_columns(layout: Layout, titles: list[str], numeric: list[int]) -> NoReturn:
    """Refuse a header that lacks a role, with the likeliest column for it."""
    places = layout.places
    missing = [role for role in _ROLES if role not in places]
    if not places and not any(re.fullmatch(rf"\D*({_HINTS['agent']})", title) for title in titles):
        missing = ["time"]  # the others may be a column for each agent
    for role in missing:
        free = [i for i in layout.free if i < len(titles) and (role != "value" or i in numeric)]
        likeliest = sorted(
            free, key=lambda i: (not re.search(_HINTS[role], titles[i]), titles[i] == "id")
        )
        places[role] = likeliest[:1]
    advice = f"say which, as in {layout.as_key({role: places[role] for role in missing})}"
    advice = advice if all(places[role] for role in missing) else "add one, with that title"
    raise layout.error(f"no column could be the {' or the '.join(missing)}; {advice}")
