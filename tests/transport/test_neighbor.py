"""What one link believes, without sockets."""

import struct

import msgpack
from hypothesis import given
from hypothesis import strategies as st

from marcnet.core.inbox import Layout
from marcnet.transport.frames import FINAL, REPEAT
from marcnet.transport.neighbor import Neighbor

VALUE = struct.pack("<2d", 1, 2)


def frame(round, epoch=1, flags=0, value=VALUE, fields=None):
    return msgpack.packb([1, epoch, round, flags, value, fields])


def link(rate=None, fields=()):
    return Neighbor("me", Layout(2, dict(fields)), rate, in_step=rate is None)


atoms = st.none() | st.integers(-2, 2**63) | st.floats() | st.binary(max_size=17) | st.text("mev")
anything = st.recursive(
    atoms, lambda x: st.lists(x) | st.dictionaries(st.text("mev"), x), max_leaves=6
)
nearly_frames = st.builds(
    frame,
    st.integers(0, 700) | anything,
    st.integers(0, 3),
    st.integers(0, 7) | anything,
    st.just(VALUE) | anything,
    anything,
)
frames = st.binary() | anything.map(msgpack.packb) | nearly_frames


@given(st.lists(frames, max_size=20), st.sampled_from([None, 100.0]))
def test_whatever_arrives_only_whole_payloads_are_queued_in_order(arrivals, rate):
    neighbor = link(rate, {"v": ()})
    accepted = sum(neighbor.accept(data, 0.0, 0) for data in arrivals)
    assert all(payload is None or len(payload) == 24 for _, payload, *_ in neighbor.pending)
    rounds = [round for round, *_ in neighbor.pending]
    assert rounds == sorted(set(rounds))
    assert accepted + neighbor.rejected <= len(arrivals)


@given(st.lists(st.integers(0, 500), min_size=1))
def test_every_round_is_received_or_lost_and_every_replay_rejected(rounds):
    neighbor = link()
    accepted = sum(neighbor.accept(frame(round), 0.0, 0) for round in [0, *rounds])
    assert accepted + neighbor.lost == max(rounds) + 1
    assert accepted + neighbor.rejected == len(rounds) + 1


def test_memory_is_bounded_however_much_is_unread():
    neighbor = link(rate=1e6)
    for round in range(5000):
        assert neighbor.accept(frame(round), 0.0, 0)
    assert len(neighbor.pending) + neighbor.skipped == 5000
    assert len(neighbor.pending) <= 513


def test_a_keep_alive_is_a_sign_of_life_but_no_news():
    neighbor = link()
    neighbor.accept(frame(0), 1.0, 0)
    assert not neighbor.accept(frame(0, flags=REPEAT), 2.0, 0)
    assert (neighbor.heard_at, neighbor.rejected, len(neighbor.pending)) == (2.0, 0, 1)
    assert neighbor.is_awaited(1)
    neighbor.accept(frame(0, flags=REPEAT | FINAL), 3.0, 0)
    assert not neighbor.is_awaited(1)


def test_a_restarted_sender_is_heard_and_its_old_life_is_not():
    neighbor = link()
    assert neighbor.accept(frame(400), 0.0, 400)
    assert neighbor.accept(frame(0, epoch=2), 0.0, 400)
    assert not neighbor.accept(frame(401), 0.0, 400)
    assert not neighbor.is_awaited(400)
    assert neighbor.take(400) == VALUE


def test_a_round_far_ahead_is_believed_only_on_a_new_connection():
    neighbor = link()
    assert not neighbor.accept(frame(9000), 0.0, 0)
    neighbor.believe_any_round()
    assert neighbor.accept(frame(9000), 0.0, 0)
    assert neighbor.take(0) is None
