"""How things are shown. What users wrote, such as an agent's name, stays mere text."""

import re

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
}


def for_spreadsheet(text: str) -> str:
    """An apostrophe keeps a cell from being run as a formula."""
    number = re.fullmatch(r"-\d+(\.\d+)?(e[-+]?\d+)?", text)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) and not number else text


def for_latex(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in text)


def metric_text(value: float | None, nan_share: float | None = None) -> str:
    if nan_share:
        return f"NaN in {100 * nan_share:.3g}% of agents"
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def for_terminal(text: str) -> str:
    """Control characters are spelled out."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
