"""`marcnet down`."""

from typing import Any

from marcnet.fleet import runs
from marcnet.fleet.install import Fleet
from marcnet.fleet.logs import collect
from marcnet.runtime.blocking import complete
from marcnet.topology.document import Settings, Source


def down(target: Source, set: Settings = (), *, force: bool = False) -> dict[str, Any]:
    """Stop the agents on the hosts of a topology file or a run folder, and fetch their logs.

    With `force`, another laptop's run that is in the way ends too. Its logs stay on the host.
    """
    return complete(collect(Fleet.of(runs.topology_of(target, set)), stop=True, force=force))
