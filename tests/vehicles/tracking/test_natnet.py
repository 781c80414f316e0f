import json
import math
import socket
import time
from contextlib import closing

import natnet as oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from natnet.packet_buffer import PacketBuffer

from marcnet.errors import RunError
from marcnet.vehicles.emulation.motive import Motive
from marcnet.vehicles.tracking import natnet
from marcnet.vehicles.tracking.client import NatNetClient
from tests.vehicles.rig import wait_for

VERSIONS = [(3, 0), (3, 1), (4, 0), (4, 1), (4, 2)]
NAMES = {3: "left", 9: "right"}
POSES = [(1.0, 2.0, 3.0), (-0.5, 0.25, -1.0)]


@pytest.fixture
def recorded(recordings):
    folder = recordings / "natnet3"
    expected = json.loads((folder / "expected.json").read_text())
    return lambda name: ((folder / name).read_bytes(), expected[name])


@pytest.mark.parametrize("name", ["mocapframe_packet_v3.bin", "mocapframe_packet_occluded_v3.bin"])
def test_recorded_frames(recorded, name):
    data, expected = recorded(name)
    kind, payload = natnet.split(data)
    frame = natnet.decode_frame(payload, (3, 0))
    assert (kind, frame.number) == (natnet.FRAME, expected["frame"])
    assert frame.live
    assert [
        [b.id, list(b.position), list(b.quaternion), b.error, b.tracked] for b in frame.bodies
    ] == [list(body.values()) for body in expected["rigid_bodies"]]
    for size in range(len(data)):
        with pytest.raises(natnet.BadPacket):
            natnet.split(data[:size])


def test_recorded_handshake(recorded):
    assert natnet.connect_packet() == recorded("connect_packet_v3.bin")[0]
    kind, payload = natnet.split(recorded("serverinfo_packet_v3.bin")[0])
    assert kind == natnet.SERVER_INFO
    assert natnet.decode_server_info(payload) == natnet.ServerInfo(
        "Motive", (2, 1, 0, 0), (3, 0, 0, 0), 3312787, 1511, True, "239.255.42.99"
    )
    kind, payload = natnet.split(recorded("modeldef_packet_v3.bin")[0])
    assert (kind, natnet.decode_body_names(payload, (3, 0))) == (
        natnet.DESCRIPTIONS,
        {2: "RaceQuad"},
    )


@pytest.mark.parametrize("version", VERSIONS)
def test_an_independent_client_reads_the_same_bodies(version):
    with closing(Motive(NAMES, version=version)) as motive:
        payload = natnet.split(motive.frame(POSES, hidden={9}))[1]
    theirs = oracle.DataFrame.read_from_buffer(PacketBuffer(payload), oracle.Version(*version))
    ours = natnet.decode_frame(payload, version).bodies
    assert [b.tracked for b in ours] == [True, False]
    assert [(b.id, b.position, b.quaternion, b.tracked) for b in ours] == [
        (b.id_num, b.pos, b.rot, b.tracking_valid) for b in theirs.rigid_bodies
    ]


@settings(derandomize=True, deadline=None)
@given(st.binary(max_size=120), st.sampled_from(VERSIONS))
def test_garbage_raises_nothing_but_bad_packet(payload, version):
    try:
        assert len(natnet.decode_frame(payload, version).bodies) <= len(payload) // 38
        natnet.decode_body_names(payload, version)
    except natnet.BadPacket:
        pass


def test_y_up_is_turned_to_z_up():
    # A quarter turn about +y takes the nose from +x to -z, which on the floor is +y.
    body = natnet.Body(1, (1.0, 0.2, -3.0), (0, math.sqrt(0.5), 0, math.sqrt(0.5)), 0.0, True)
    pose = natnet.floor_pose(body, "y")
    assert (pose.x, pose.y, pose.yaw, pose.tilt) == pytest.approx((1, 3, math.pi / 2, 0))
    assert natnet.floor_pose(body, "z").tilt == pytest.approx(math.pi / 2)


@pytest.mark.parametrize(
    ("x", "w", "tracked"), [(0, 1, False), (math.nan, 1, True), (0, 0, True), (0, math.nan, True)]
)
def test_a_doubtful_body_has_no_pose(x, w, tracked):
    assert natnet.floor_pose(natnet.Body(1, (x, 0, 0), (0, 0, 0, w), 0, tracked), "y") is None


def stream(motive, tracker, until, **options):
    def step():
        motive.serve(POSES, time.monotonic(), **options)
        tracker.poll(time.monotonic())
        return until()

    wait_for(step)


@pytest.mark.parametrize("multicast", [False, True])
@pytest.mark.parametrize("up", "yz")
@pytest.mark.parametrize("version", VERSIONS)
def test_poses_arrive(version, up, multicast):
    with socket.socket(type=socket.SOCK_DGRAM) as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1] if multicast else None
    with (
        closing(Motive(NAMES, up, version, port)) as motive,
        closing(NatNetClient("127.0.0.1", motive.port, up)) as tracker,
    ):
        stream(motive, tracker, lambda: tracker.seen and tracker.names, hidden={9})
        assert tracker.names == NAMES
        assert list(tracker.seen) == [3]
        pose, _ = tracker.seen[3]
        assert (pose.x, pose.y, pose.yaw) == pytest.approx(POSES[0])


def test_early_truncated_and_repeated_packets_are_no_news():
    with socket.socket(type=socket.SOCK_DGRAM) as server, closing(Motive(NAMES)) as motive:
        server.bind(("127.0.0.1", 0))
        with closing(NatNetClient(*server.getsockname(), "y")) as tracker:
            tracker.poll(0.0)
            _, client = server.recvfrom(1000)
            early, good = motive.frame([(5, 5, 0)] * 2), motive.frame(POSES)
            repeated = good[:8] + early[8:]
            cut = [early[:1], early[:40], natnet.packet(natnet.FRAME, early[4:40])]
            for data in (early, motive.server_info(), *cut, good, repeated, early):
                server.sendto(data, client)
            server.sendto(motive.descriptions(), client)
            wait_for(lambda: tracker.poll(0.1) or tracker.names)
            assert tracker.seen[3][0].x == 1


def test_an_old_natnet_is_named():
    with (
        closing(Motive(NAMES, version=(2, 10))) as motive,
        closing(NatNetClient("127.0.0.1", motive.port, "y")) as tracker,
        pytest.raises(RunError, match=r"NatNet 2\.10"),
    ):
        stream(motive, tracker, lambda: False)
    assert len(natnet.split(motive.server_info())[1]) == 264


@pytest.mark.parametrize("version", VERSIONS)
def test_a_recording_is_not_taken_for_the_cars(version):
    with (
        closing(Motive(NAMES, version=version)) as motive,
        closing(NatNetClient("127.0.0.1", motive.port, "y")) as tracker,
    ):
        motive.playback = True
        stream(motive, tracker, lambda: tracker.playback)
        assert not tracker.seen
        if version < (4, 1):  # the other client does not know of the later time stamps
            payload = PacketBuffer(natnet.split(motive.frame(POSES))[1])
            theirs = oracle.DataFrame.read_from_buffer(payload, oracle.Version(*version))
            assert theirs.suffix.param == 0b100
        motive.playback = False
        stream(motive, tracker, lambda: tracker.seen and not tracker.playback)
