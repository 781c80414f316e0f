from pathlib import Path

import pytest

from tests.vehicles.robots import confirmed  # noqa: F401


@pytest.fixture(scope="session")
def recordings():
    folder = Path(__file__).parents[3] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the recorded frames and packets in ../shared/data are absent")
    return folder
