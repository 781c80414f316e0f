"""How things are shown. What users wrote, such as an agent's name, stays mere text."""

import re
import unicodedata
from collections.abc import Sequence
from html import escape

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "*": "{*}",  # like a bracket, it would join the \\ that ends the row before
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "\n": " ",
    "–": "--",
    "−": "$-$",
    "±": r"$\pm$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "∞": r"$\infty$",
}
# Labels often have Greek letters, which pdfLaTeX knows only as mathematics.
for _letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ":
    _name = unicodedata.name(_letter).split()[-1].lower().replace("lamda", "lambda")
    _LATEX[_letter] = f"$\\{_name.title() if _letter.isupper() else _name}$"


def for_spreadsheet(text: str) -> str:
    """An apostrophe keeps a cell from being run as a formula."""
    number = re.fullmatch(r"-\d+(\.\d+)?(e[-+]?\d+)?", text)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) and not number else text


def for_latex(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in text)


def number_for_latex(text: str) -> str:
    """Text with figures in it, whose signs and powers of ten are set as mathematics."""
    text = re.sub(
        r"([\d.]+)e([-+]\d+)", lambda m: rf"${m[1]} \cdot 10^{{{int(m[2])}}}$", for_latex(text)
    )
    return re.sub(r"^-(?=[\d$])", "$-$", text).replace("$$", "")


def as_html(rows: Sequence[Sequence[str]], notes: Sequence[str]) -> str:
    """A table whose first row is its heading, and lines under it, for a notebook."""
    lines = (
        "".join(f"<{tag}>{escape(text)}</{tag}>" for text in row)
        for tag, row in zip(["th", *["td"] * len(rows)], rows, strict=False)
    )
    table = "".join(f"<tr>{line}</tr>" for line in lines)
    # Jupyter would otherwise set what lies between two dollar signs as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><table>{table}</table>'
        f"<p>{'<br>'.join(map(escape, notes))}</p></div>"
    )


def metric_text(value: float | None, nan_share: float | None = None) -> str:
    if nan_share:
        return f"NaN in {100 * nan_share:.3g}% of agents"
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def for_terminal(text: str) -> str:
    """Control characters are spelled out."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
