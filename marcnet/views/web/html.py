"""The page as one HTML document that needs nothing else."""

import hashlib
from base64 import b64encode
from importlib.resources import files
from string import Template

_SCRIPTS = ("basics", "network", "charts", "arena", "tables", "main")


def _part(name: str) -> str:
    return (files("marcnet.views.web") / "page" / name).read_text(encoding="utf-8")


def html(data: bytes = b"null", stoppable: bool = False) -> str:
    """Without `data`, the page asks its server. The stop button does not wait for the answer."""
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    script = "\n".join(_part(f"{name}.js") for name in _SCRIPTS)
    digests = (b64encode(hashlib.sha256(text.encode()).digest()) for text in (plotly, script))
    return Template(_part("index.html")).substitute(
        allowed=" ".join(f"'sha256-{digest.decode()}'" for digest in digests),
        style=_part("style.css"),
        data=data.decode().replace("<", r"\u003c"),  # no name can close the script
        stop_hidden="" if stoppable else "hidden",
        plotly=plotly,
        script=script,
    )
