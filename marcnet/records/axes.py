"""The axes of a sweep, as tables and figures name them and group cells along them."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from marcnet.errors import InputError, suggest

Names = str | Sequence[str] | None  # one axis, or several


def setting_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _readable(value: Any, brief: bool, key: str = "kind") -> str:
    """{ kind = "w-msr", f = 1 } reads "w-msr f=1". If `brief`, a class goes without its file."""
    if isinstance(value, dict):
        texts = {name: _readable(item, brief, name) for name, item in value.items()}
        return " ".join(
            text if name == "kind" else f"{name}={text}" for name, text in texts.items()
        )
    if isinstance(value, list):
        return f"({', '.join(_readable(item, brief, key) for item in value)})"
    if brief and key == "kind" and isinstance(value, str) and ":" in value:
        return value.rpartition(":")[2].rpartition("<locals>.")[2]
    if brief and isinstance(value, float):  # without the rounding errors of `np.linspace`
        return f"{value:.12g}"
    return setting_text(value)


class Axes:
    def __init__(self, cells: list[dict[str, Any]], labelled: Iterable[str]) -> None:
        """Each cell has its settings by key. The `labelled` axes have labels in their place."""
        self._cells, self.keys = cells, list(cells[0])
        self._texts: dict[str, list[str]] = {}
        for key in self.keys:
            values = [cell[key] for cell in cells]
            names_code = key not in labelled and any(
                word in key for word in ("behavior", "fault", "measure")
            )
            self._texts[key] = [
                _readable(value, True, "kind" if names_code else "") for value in values
            ]
            if len(set(self._texts[key])) < len(set(map(setting_text, values))):
                self._texts[key] = [_readable(value, False) for value in values]

    def value(self, cell: int, key: str) -> Any:
        return self._cells[cell][key]

    def text(self, cell: int, key: str) -> str:
        return self._texts[key][cell]

    def label(self, cell: int, keys: Sequence[str]) -> list[str]:
        """A name speaks for itself, and a number follows the last word of its key."""
        return [
            self.text(cell, key)
            if isinstance(self.value(cell, key), str | dict)
            else f"{self._last_words(key)}={self.text(cell, key)}"
            for key in keys
        ]

    def _last_words(self, key: str) -> str:
        word = key.rpartition(".")[2]
        is_clear = len(self.matching(word)) == 1 and word not in ("count", "fraction")
        return word if is_clear else self.title(key)

    def title(self, key: str) -> str:
        short = key.removeprefix("defaults.").removeprefix("behavior.")
        return short if self.matching(short) == [key] else key

    def size(self, key: str) -> int:
        return len(set(self._texts[key]))

    def is_numeric(self, key: str) -> bool:
        return all(type(cell[key]) in (int, float) for cell in self._cells)

    def matching(self, name: str) -> list[str]:
        """An axis is known by its key, or by the end of that, as `count` for `faults.count`."""
        return [name] if name in self.keys else [k for k in self.keys if k.endswith(f".{name}")]

    def choose(self, **options: Names) -> list[list[str]]:
        """The keys that each option names. No axis may be named twice."""
        chosen, taken = [], dict[str, str]()
        for option, names in options.items():
            keys = []
            for name in [names] if isinstance(names, str) else names or ():
                if len(found := self.matching(name)) != 1:
                    fix = suggest(name, found or self.keys)
                    raise InputError(f"--{option}: the sweep has no one axis {name!r}; {fix}")
                if found[0] in taken:
                    raise InputError(f"--{option}: {name} is taken by --{taken[found[0]]} already")
                taken[found[0]] = option
                keys += found
            chosen.append(keys)
        return chosen

    def others(self, *taken: Sequence[str]) -> list[str]:
        """Those that vary and have no place yet. Cells are never pooled, so each needs one."""
        placed = {key for keys in taken for key in keys}
        return [key for key in self.keys if key not in placed and self.size(key) > 1]

    def groups(self, keys: Sequence[str]) -> list[list[int]]:
        """The cells that have the same values of these keys, with the first key slowest."""
        ranks = {key: {t: n for n, t in enumerate(dict.fromkeys(self._texts[key]))} for key in keys}
        groups: dict[tuple[int, ...], list[int]] = {}
        for cell in range(len(self._cells)):
            groups.setdefault(tuple(ranks[k][self.text(cell, k)] for k in keys), []).append(cell)
        return [groups[place] for place in sorted(groups)]
