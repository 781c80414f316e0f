"""Lockstep's window and the rules of liveness, in memory and on a clock that the test turns."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marcnet.core.inbox import Layout
from marcnet.transport.frames import FINAL, REPEAT, WAITING, Frame, encode
from marcnet.transport.liveness import Liveness
from marcnet.transport.neighbor import Neighbor
from marcnet.transport.timing import Timing
from marcnet.transport.window import Window


def frame(round, flags=0, epoch=1):
    return encode(Frame(1, epoch, round, flags, struct.pack("<d", round)))


class Link:
    """An agent in round 1, whose one neighbor has sent round 0. Time is in pulses of 1/8 s."""

    def __init__(self, lockstep=True):
        self.neighbor = Neighbor("me", Layout(1, {}), None if lockstep else 100, lockstep)
        self.pulses = 8
        self.liveness = Liveness([self.neighbor], Timing(1 / 8, 1.0), lockstep, 1.0)
        self.neighbor.accept(frame(0), 1.0, 0)

    def wait(self, pulses, hearing=None, under_way=True):
        """The findings, each with the count of pulses after which it came."""
        found = []
        for count in range(1, pulses + 1):
            self.pulses += 1
            if hearing:
                self.neighbor.accept(hearing, self.pulses / 8, 1)
            found += [
                (count, what) for what, _ in self.liveness.pulse(self.pulses / 8, 1, under_way)
            ]
        return found


def test_a_silent_neighbor_is_redialed_and_then_given_up_once():
    assert Link().wait(30) == [(5, "redial"), (9, "silent"), (9, "deadline"), (26, "redial")]


def test_in_async_mode_nobody_is_waited_for():
    assert Link(lockstep=False).wait(12) == [(5, "redial"), (9, "silent")]


def test_a_neighbor_that_sends_a_new_round_is_back_and_awaited_again():
    link = Link()
    link.wait(9)
    assert not link.neighbor.is_awaited(2)
    assert link.wait(1, frame(1)) == [(1, "back")]
    assert link.neighbor.is_awaited(2)


@pytest.mark.parametrize(("flags", "seconds"), [(REPEAT, 10), (REPEAT | WAITING, 30)])
def test_keep_alives_buy_ten_deadlines_or_thirty_for_one_that_waits_itself(flags, seconds):
    assert Link().wait(300, frame(0, flags)) == [(8 * seconds + 2, "deadline")]


def test_silence_counts_neither_before_the_start_nor_after_a_final_frame():
    link = Link()
    assert link.wait(50, under_way=False) == link.wait(4) == []
    assert link.wait(1, frame(0, REPEAT | FINAL)) == link.wait(50) == []


def test_an_agent_that_was_paused_itself_blames_nobody():
    link = Link()
    link.pulses += 800
    assert link.wait(10) == [(6, "redial"), (10, "silent"), (10, "deadline")]


def test_a_receiver_that_lags_keeps_the_rounds_of_its_senders_last_life():
    neighbor = Link().neighbor
    for round, epoch in ((1, 1), (2, 1), (2, 2), (3, 2)):
        neighbor.accept(frame(round, epoch=epoch), 1.0, 0)
    assert [round for round, _, _ in neighbor.pending] == [0, 1, 2, 3]


def test_a_restarted_receiver_waits_for_the_rounds_that_a_live_frame_overtook():
    neighbor = Neighbor("me", Layout(1, {}), None, in_step=False)
    for data in (frame(8), frame(7, REPEAT), frame(8, REPEAT)):
        neighbor.accept(data, 1.0, own_round=7)
    assert neighbor.take(7) == struct.pack("<d", 7)


def test_a_window_is_full_for_a_live_receiver_only():
    window = Window(8, ["me"])
    window.acknowledge("stranger", 0, 1.0)
    window.acknowledge("me", 2, 1.0)
    assert window.is_full(9, heard_since=1.0) and not window.is_full(8, heard_since=1.0)
    assert not window.is_full(9, heard_since=1.5)
    assert not window.is_full(10, heard_since=1.0)  # it has fallen out already


@given(st.lists(st.sampled_from(["send", "send", "ann", "bob"]), max_size=200))
def test_a_sender_always_keeps_what_its_receivers_need(turns):
    window, sent, reached = Window(8, ["ann", "bob"]), 0, {"ann": 0, "bob": 0}
    for name in reached:
        window.acknowledge(name, 0, 0.0)
    for turn in turns:
        if turn != "send":
            reached[turn] = min(sent, reached[turn] + 3)
            window.acknowledge(turn, reached[turn], 0.0)
        elif sent < window.limit or not window.is_full(sent, 0.0):
            sent += 1
        else:
            assert sent == min(reached.values()) + 7
        assert sent - 7 <= min(reached.values()) == window.oldest_needed
