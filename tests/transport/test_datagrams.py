"""Sealed datagrams, in memory, between two machines whose clocks differ by a day."""

import math

from hypothesis import given
from hypothesis import strategies as st

from marcnet.transport.datagrams import MAX_DATAGRAM, MAX_PAYLOAD, SealedChannel, claimed_sender
from marcnet.transport.keys import passing_keys

KEYS, DAY, MAX_AGE = passing_keys(["ann", "bob", "eve"]), 86400.0, 0.25


def end(own, peer, purpose="test"):
    return SealedChannel(KEYS.pair(own), KEYS.public[peer], purpose, MAX_AGE)


def acquainted():
    """Ann's clock is the true time, and she has heard Bob at time 0."""
    ann, bob = end("ann", "bob"), end("bob", "ann")
    assert ann.open(bob.seal(b"", DAY), 0.0) == (b"", math.inf, False)
    return ann, bob


def test_the_largest_payload_fits_and_is_hidden():
    ann, bob = acquainted()
    datagram = ann.seal(payload := b"secret".ljust(MAX_PAYLOAD), 0.0)
    assert len(datagram) == MAX_DATAGRAM and b"secret" not in datagram
    assert claimed_sender(datagram) == KEYS.public["ann"]
    assert bob.open(datagram, DAY) == (payload, 0.0, True)


@given(st.binary(max_size=300))
def test_junk_opens_as_nothing(junk):
    assert acquainted()[1].open(junk, DAY) is None
    assert len(claimed_sender(junk)) == 40


@given(st.data())
def test_a_datagram_that_is_changed_or_cut_anywhere_opens_as_nothing(data):
    ann, bob = acquainted()
    datagram = bytearray(ann.seal(b"drive", 0.0))
    place = data.draw(st.integers(32, len(datagram) - 1))
    assert bob.open(bytes(datagram[:place]), DAY) is None
    datagram[place] ^= data.draw(st.integers(1, 255))
    assert bob.open(bytes(datagram), DAY) is None


def test_another_key_another_purpose_and_a_reflection_open_as_nothing():
    ann, bob = acquainted()
    for sender in (end("eve", "bob"), end("ann", "bob", "other"), bob):
        assert bob.open(sender.seal(b"drive", 0.0), DAY) is None
    assert ann.open(ann.seal(b"drive", 0.0), 0.0) is None


def test_a_recording_of_an_earlier_run_is_never_fresh_and_disturbs_nothing():
    recorded = acquainted()[0].seal(b"drive", 0.0)
    ann, bob = acquainted()
    assert bob.open(ann.seal(b"", 0.0), DAY).fresh
    assert not bob.open(recorded, DAY).fresh
    assert ann.open(bob.seal(b"", DAY), 0.0).fresh


def test_a_peer_that_has_restarted_is_heard_again():
    _, bob = acquainted()
    ann = end("ann", "bob")
    assert not bob.open(ann.seal(b"", 1.0), DAY + 1).fresh
    assert ann.open(bob.seal(b"", DAY + 1), 1.0).fresh
    assert bob.open(ann.seal(b"", 1.0), DAY + 1).fresh


@given(st.lists(st.tuples(st.booleans(), st.floats(0, 0.2), st.none() | st.integers(0, 99))))
def test_whatever_the_network_does_nothing_late_or_repeated_is_fresh(moves):
    """Each move lets time pass, and then sends one way or delivers any datagram ever sent."""
    ends, offsets, sent, used, now = acquainted(), (0.0, DAY), ([], []), (set(), set()), 0.0
    for side, pause, chosen in moves:
        now += pause
        if chosen is None or not sent[side]:
            payload = len(sent[side]).to_bytes(2)
            sent[side].append((now, ends[side].seal(payload, now + offsets[side])))
            continue
        sent_at, datagram = sent[side][-1 - chosen % len(sent[side])]
        if opened := ends[not side].open(datagram, now + offsets[not side]):
            assert opened.age >= now - sent_at - 1e-9
            if opened.fresh:
                assert now - sent_at <= MAX_AGE + 1e-9
                assert all(opened.payload > earlier for earlier in used[side])
                used[side].add(opened.payload)
