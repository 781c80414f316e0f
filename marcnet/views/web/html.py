"""The page as one HTML document that needs nothing else."""

import hashlib
from base64 import b64encode
from collections import defaultdict
from importlib.resources import files
from string import Template

from marcnet.views.devices import DeviceViews

_SCRIPTS = ("basics", "connection", "header", "network", "plots", "charts", "tables", "main")


def _part(name: str) -> str:
    return (files("marcnet.views.web") / "page" / name).read_text(encoding="utf-8")


def html(devices: DeviceViews | None, data: bytes | None = None) -> str:
    """Without `data`, the page asks its server."""
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    added = defaultdict(str, devices.page_parts(live=data is None) if devices else {})
    script = "\n".join([*(_part(f"{name}.js") for name in _SCRIPTS), added["script"]])
    digests = (b64encode(hashlib.sha256(text.encode()).digest()) for text in (plotly, script))
    return Template(_part("index.html")).substitute(
        allowed=" ".join(f"'sha256-{digest.decode()}'" for digest in digests),
        style=_part("style.css") + added["style"],
        data=(data or b"null").decode().replace("<", r"\u003c"),  # no name can close the script
        controls=added["controls"],
        panel=added["panel"],
        plotly=plotly,
        script=script,
    )
