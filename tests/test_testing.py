import numpy as np
import pytest

import marcnet
from marcnet import usercode
from marcnet.testing import check_behavior
from marcnet.topology.catalog import installed

# These need parameters or a law of their own, and are checked beside their other tests.
ELSEWHERE = {"d-ddpg", "learnable", "impaired", "corrupt"}
BUILT_IN = installed()["behavior"] | installed()["fault"]


@pytest.mark.parametrize("name", sorted(BUILT_IN.keys() - ELSEWHERE))
def test_every_built_in_passes(name):
    check_behavior(usercode.load(BUILT_IN[name]))


class Unseeded(marcnet.Behavior):
    def step(self, state, inbox):
        return state + np.random.default_rng().random()


class Sharing(marcnet.Behavior):
    seen = []

    def step(self, state, inbox):
        return state


class Sorting(marcnet.Behavior):
    def step(self, state, inbox):
        inbox.values.sort(axis=0)
        return state


class Dividing(marcnet.Behavior):
    def step(self, state, inbox):
        with np.errstate(invalid="ignore"):
            return inbox.values[inbox.usable].sum(axis=0) / inbox.count


class Leaking(marcnet.Behavior):
    batch_safe = True

    def step(self, state, inbox):
        return 0 * state + inbox.values.mean()


@pytest.mark.parametrize(
    ("cls", "complaint"),
    [
        (Unseeded, "two results for one seed"),
        (Sharing, "on the class"),
        (Sorting, "the inbox must be left unchanged"),
        (Dividing, "not usable"),
        (Leaking, "another result in a batch"),
    ],
)
def test_each_mistake_is_named(cls, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_behavior(cls)
