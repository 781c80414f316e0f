"""Who this laptop is, to the hosts that it shares with others."""

import getpass
import socket
from hashlib import sha256
from typing import Any

from marcnet.fleet.keys import coordinator_pair, stored_seed
from marcnet.fleet.paths import FOLDER, folder_name, laptop_folder


def request_for(fleet: str) -> dict[str, Any]:
    """What a script of `onhost` needs to find this laptop's folder of a fleet."""
    # Not from the fleet's keys, which may be replaced.
    identity = sha256(stored_seed(laptop_folder() / "owner.json")).hexdigest()[:12]
    name = f"{getpass.getuser()}@{socket.gethostname()}"
    owner = {"id": identity, "name": name, "key": coordinator_pair(fleet).public}
    return {"root": FOLDER, "fleet": folder_name(fleet), "owner": owner}
