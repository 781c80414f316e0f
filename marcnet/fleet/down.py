"""`marcnet down`."""

from pathlib import Path
from typing import Any

from marcnet.fleet import runs
from marcnet.fleet.install import Fleet
from marcnet.fleet.logs import collect
from marcnet.runtime.blocking import complete
from marcnet.topology.document import Settings


def down(target: str | Path, set: Settings = ()) -> dict[str, Any]:
    """Stop the agents on the hosts of a topology file or a run folder, and fetch their logs."""
    return complete(collect(Fleet.of(runs.topology_of(target, set)), stop=True))
