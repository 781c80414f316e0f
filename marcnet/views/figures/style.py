"""How every figure looks: one column of a paper wide, and legible without its colors.

The colors follow Okabe and Ito's. Whatever they tell apart also differs in dashes, marker or shade.
"""

import io
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from marcnet.core.arrays import Array
from marcnet.records.formatting import for_terminal

COLUMN, PAGE = 3.5, 7.16  # inches
HONEST, FAULTY, PALE_FAULTY = "#0072b2", "#d55e00", "#eeb48c"
DASHED = (0, (4, 2))

_COLORS = (HONEST, "#009e73", "#000000", "#cc79a7", "#56b4e9", "#7b5ea7", "#555555")
_MARKERS = "o^vDP<>*"
_DASHES = ("-", "--", "-.", ":")
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.xmargin": 0.01,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "figure.labelsize": 8,
    "lines.linewidth": 1.0,
    "lines.markersize": 3,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.4,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a name with dollar signs is no formula
    "text.usetex": False,
}

MOST_DISTINCT = len(_COLORS)


def styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_SETTINGS)


class PaperFigure(Figure):
    """Keeps its style when it is saved later, and shows in a notebook without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png", dpi=150)
        return picture.getvalue()


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (COLUMN, 2.4), **sharing: Any
) -> tuple[Figure, list[Axes]]:
    figure = PaperFigure(size, layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axes in grid:  # six-digit rounds would run into each other
        axes.locator_params("x", nbins=6 if columns <= 2 else 3)
        axes.locator_params("y", nbins=6)
    return figure, grid


def short(text: str, most: int = 20) -> str:
    text = for_terminal(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def distinct(rank: int, points: int, dashes: bool = False) -> dict[str, Any]:
    """The look of one line among several. Markers are staggered, since lines often coincide."""
    return {
        "color": _COLORS[rank % len(_COLORS)],
        "marker": _MARKERS[rank % len(_MARKERS)],
        "markevery": (points * (1 + 2 * (rank % 7)) // 60, max(1, points // 4)),
        "markeredgecolor": "white",
        "markeredgewidth": 0.3,
        "markersize": 4,
        "linewidth": 0.7,
        "linestyle": _DASHES[rank % len(_DASHES)] if dashes else "-",
    }


def key(label: str, **look: Any) -> Line2D:
    """A legend entry for what is not a single line."""
    return Line2D([], [], label=label, **look)


def legend(figure: Figure, handles: Sequence[Any]) -> None:
    """Above the axes, where it hides no data. The figure grows to make room."""
    if not handles:
        return
    labels = [handle.get_label() for handle in handles]
    width, height = figure.get_size_inches()
    inches = [0.42 + 0.055 * len(label) for label in labels]

    def fits(rows: int) -> bool:
        columns = np.array_split(inches, math.ceil(len(labels) / rows))
        return bool(sum(column.max() for column in columns) <= width)

    rows = next(filter(fits, range(1, len(labels))), len(labels))
    figure.set_size_inches(width, height + 0.14 * rows)
    entries = figure.legend(
        handles,
        ["-"] * len(labels),
        loc="outside upper center",
        ncols=math.ceil(len(labels) / rows),
    )
    for text, label in zip(entries.get_texts(), labels, strict=True):
        text.set_text(label)  # given earlier, a label that starts with _ would be dropped


def drawable(values: Array) -> Array:
    """matplotlib overflows on values near the largest float."""
    return np.where(np.isfinite(values), values.clip(-1e150, 1e150), np.nan)


def bundle(axes: Axes, x: Array, columns: Array, **look: Any) -> None:
    """Many lines of one look. So many as to bloat a PDF go into it as a picture."""
    points = np.stack(np.broadcast_arrays(x, columns.T), axis=2)
    axes.add_collection(LineCollection(list(points), rasterized=columns.size > 50_000, **look))
    axes.autoscale_view()


def log_scale(axes: Axes, values: Array) -> None:
    """Over whole decades. Zero, which it cannot show, lies below the axis."""
    positive = values[np.isfinite(values) & (values > 0)].clip(1e-17, 1e100)
    if not positive.size:
        return  # nothing that it could show, so the axis stays linear
    low, high = np.floor(np.log10(positive.min()) - 0.02), np.ceil(np.log10(positive.max()))
    axes.set_ylim(10**low, 10 ** (high + 0.05))
    axes.set_yscale("log")
    axes.minorticks_off()
    axes.grid(axis="y", color="0.9", linewidth=0.5)
    axes.yaxis.set_major_formatter(
        FuncFormatter(lambda y, _: "10" + str(round(math.log10(y))).translate(_SUPERSCRIPT))
    )
