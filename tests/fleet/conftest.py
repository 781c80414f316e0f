import pytest

import marcnet
from tests.fleet.hosts import _lasting_lab, lab, laptop_folder, three  # noqa: F401
from tests.fleet.test_up import RING


@pytest.fixture
def ring(three, write):  # noqa: F811
    file = write(RING, "ring.toml")
    marcnet.deploy(file)
    return file
