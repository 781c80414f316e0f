"""Opens whichever a folder holds."""

import os
from pathlib import Path
from typing import Any

from marcnet.records.run import Run
from marcnet.records.sweeps import Sweep


def load(folder: str | Path) -> Any:
    """A stored `Run` or `Sweep`, finished or not."""
    is_sweep = os.path.exists(Path(folder, "sweep.json"))  # noqa: PTH110 (this one never raises)
    return Sweep(folder) if is_sweep else Run(folder)
