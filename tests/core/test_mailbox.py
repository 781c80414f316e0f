import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marcnet.core.agent import Agent
from marcnet.core.mailbox import COUNTS
from marcnet.topology.experiment import Experiment
from marcnet.topology.population import Population
from tests.commands import FIG1

NEIGHBORS = 4  # of agent 4
numbers = st.one_of(st.floats(-1, 1), st.floats(), st.sampled_from([1e100, -1.1e100, 1e308]))
arrivals = st.lists(st.none() | numbers, min_size=NEIGHBORS, max_size=NEIGHBORS)


def listener(**settings):
    plain = {"run.mode": "lockstep", "run.rate": 100, "links.noise": 0}
    changes = plain | {key.replace("_", "."): value for key, value in settings.items()}
    topology = Experiment(FIG1, changes).topology()
    agent = Agent(Population([topology]).config(np.array(topology.graph.index["4"])))
    return agent.mailbox, agent.state


def rounds_heard(count, **settings):
    """Each sender sends its round number; returns what each step saw, and the counts."""
    mailbox, state = listener(**settings)
    seen = []
    for round in range(count):
        mailbox.receive(np.full((NEIGHBORS, 1), float(round)), round)
        inbox = mailbox.open(state)
        seen.append(np.where(inbox.usable, inbox.values[:, 0], np.nan))
    return np.array(seen), dict(zip(COUNTS, mailbox.counts(), strict=True))


@given(st.lists(st.lists(arrivals, max_size=3), max_size=12))
def test_the_inbox_holds_each_neighbors_newest_sound_value_until_it_expires(steps):
    mailbox, state = listener(run_expiry=2)
    newest, age, rejected = [None] * NEIGHBORS, [0] * NEIGHBORS, [0] * NEIGHBORS
    for waves in steps:
        age = [each + 1 for each in age]
        for wave in waves:
            sent = np.array([value is not None for value in wave])
            mailbox.receive(np.array([[value or 0.0] for value in wave]), 0, sent)
            for row in np.flatnonzero(sent):
                if abs(wave[row]) <= 1e100:
                    newest[row], age[row] = wave[row], 0
                else:
                    rejected[row] += 1
        inbox = mailbox.open(state)
        usable = [value is not None and old <= 2 for value, old in zip(newest, age, strict=True)]
        assert inbox.usable.tolist() == usable
        assert inbox.count == sum(usable)
        for row in range(NEIGHBORS):
            assert inbox.values[row, 0] == (newest[row] if usable[row] else state[0])
            assert not usable[row] or inbox.age[row] == age[row]
    assert mailbox.counts()[COUNTS.index("rejected")].tolist() == rejected


def test_noise_fills_its_bound_and_no_more():
    seen, _ = rounds_heard(1000, links_noise=0.01)
    noise = seen - np.arange(1000)[:, None]
    assert 0.0099 < abs(noise).max() <= 0.01 + 1e-12
    assert abs(noise.mean()) < 0.0005


@pytest.mark.parametrize("burst", [1, 5])
def test_loss_has_its_rate_and_its_burst_length(burst):
    seen, counts = rounds_heard(5000, links_loss=0.2, links_burst=burst)
    lost = seen != np.arange(5000)[:, None]
    assert counts["lost"].tolist() == lost.sum(axis=0).tolist()
    assert (counts["received"] + counts["lost"] == 5000).all()
    assert lost.mean() == pytest.approx(0.2, abs=0.02)
    bursts = (lost[1:] & ~lost[:-1]).sum()
    assert lost.sum() / bursts == pytest.approx(max(burst, 1 / 0.8), rel=0.1)


def test_a_delay_is_counted_in_rounds():
    seen, _ = rounds_heard(20, links_delay=0.03)
    assert np.isnan(seen[:3]).all()
    assert (seen[3:] == np.arange(17)[:, None]).all()


@pytest.mark.parametrize("effect", [{"links_jitter": 0.05}, {"links_reorder": 0.3}])
def test_an_overtaken_message_never_replaces_a_newer_one(effect):
    seen, counts = rounds_heard(500, **effect)
    assert (np.diff(seen[10:], axis=0) >= 0).all()
    assert (counts["superseded"] > 50).all()


def test_a_duplicate_is_rejected_and_changes_nothing():
    seen, counts = rounds_heard(1000, links_duplicate=0.1)
    assert (seen == np.arange(1000)[:, None]).all()
    assert counts["rejected"].mean() == pytest.approx(100, abs=20)


def test_a_value_that_was_held_up_starts_at_that_age_and_may_have_expired():
    mailbox, state = listener(run_expiry=2)
    ones = np.ones((NEIGHBORS, 1))
    mailbox.receive(ones, 0, late=np.array([0, 1, 2, 3]))
    inbox = mailbox.open(state)
    assert (inbox.age.tolist(), inbox.usable.tolist()) == ([0, 1, 2, 3], [True, True, True, False])
    mailbox.receive(ones, 1, sent=np.array([False, False, True, True]))
    assert mailbox.open(state).age.tolist() == [1, 2, 0, 0]
