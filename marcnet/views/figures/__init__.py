"""Figures fit for a paper, chosen by what a run, several runs or a sweep hold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from marcnet.errors import InputError, require, suggest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from marcnet.records.run import Run
    from marcnet.records.sweeps import Sweep

    Source = Run | Sweep | str | Path

FORMATS = ("png", "svg", "pdf")

_QUICK_PNG: dict[str, Any] = {"pil_kwargs": {"compress_level": 2}}  # more takes as long as drawing


def plot(
    source: Source | Sequence[Source],
    figure: str | list[str] | None = None,
    *,
    x: str | None = None,
    y: str | None = None,
    lines: str | Sequence[str] | None = None,
    panels: str | Sequence[str] | None = None,
    log: bool = False,
    out: str | Path | None = None,
    format: str = "png",
    labels: Sequence[str] | None = None,
    agents: Sequence[str | int] | None = None,
    start: float | None = None,
    stop: float | None = None,
) -> Any:
    """A dict of matplotlib figures by name: those listed, or all. `out` is a folder to save in.

    It returns one figure if given one name, or any of these: the result `y`, and of a sweep the
    setting or result `x`, and the axes that make `lines` and `panels`. `log` is for the y-axis.
    """
    layout = {"x": x, "y": y, "lines": lines, "panels": panels}
    figures = draw(source, figure, labels, agents, (start, stop), log=log, **layout)
    if out is not None:
        save(figures, out, format)
    is_one = isinstance(figure, str) or any(layout.values())
    return next(iter(figures.values())) if is_one else figures


def draw(
    source: Source | Sequence[Source],
    figure: str | list[str] | None,
    labels: Sequence[str] | None,
    agents: Sequence[str | int] | None,
    span: tuple[float | None, float | None],
    **options: Any,
) -> dict[str, Figure]:
    require("plotting", "plot", "matplotlib")
    from marcnet.views.figures.choice import on_offer
    from marcnet.views.figures.lines import Layout
    from marcnet.views.figures.style import styled
    from marcnet.views.history import parse_span

    layout = Layout(**options)
    if figure and layout.is_chosen:
        raise InputError(
            "--figure names a ready figure; leave it out with --x, --y, --lines, --panels"
        )
    several = isinstance(source, Sequence) and not isinstance(source, str)
    sources = list(source) if several else [source]  # type: ignore[arg-type]
    offered = on_offer(sources, labels, agents, parse_span(*span), layout)
    names = [figure] if isinstance(figure, str) else figure or list(offered)
    for name in names:
        if name not in offered:
            raise InputError(f"there is no figure {name!r} of this; {suggest(name, offered)}")
    with styled():
        return {name: offered[name]() for name in names}


def save(figures: Mapping[str, Figure], folder: str | Path, format: str = "png") -> dict[str, Path]:
    from marcnet.exports.files import replacing

    if format not in FORMATS:
        raise InputError(f"unknown format {format!r}; {suggest(format, FORMATS)}")
    if (suffix := Path(folder).suffix[1:]) in FORMATS and not Path(folder).is_dir():
        raise InputError(f"--out {folder}: name a folder, and choose with --format {suffix}")
    # A plug-in names its metrics, and so their figures.
    paths = {name: Path(folder, f"{quote(name, safe='')[:200]}.{format}") for name in figures}
    for name, figure in figures.items():
        with replacing(paths[name]) as path:
            figure.savefig(path, format=format, **(_QUICK_PNG if format == "png" else {}))
    return paths
