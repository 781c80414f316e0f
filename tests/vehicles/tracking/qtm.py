"""Run in a network namespace of its own: the real `motioncapture` against a mock of Qualisys' QTM.

Prints what marcnet makes of that, and of a Vicon that is not there.
"""

import json
import math
import re
import socket
import struct
import subprocess
import threading
import time
from contextlib import closing

from marcnet.vehicles.tracking.plugin_feed import PluginFeed

COMMAND, XML, DATA, EVENT, EULER = 1, 2, 3, 6, 6
BODIES = {
    "red": (1500, -250, 90, 0, 0, 30),
    "hidden": (math.nan,) * 6,
    "tipped": (0, 0, 0, 45, 0, 0),
}
NAMES = "".join(f"<Body><Name>{name}</Name><RGBColor>255</RGBColor></Body>" for name in BODIES)
ROOT = "QTM_Parameters_Ver_1.19"
SETTINGS = f"<{ROOT}><The_6D><Bodies>3</Bodies>{NAMES}</The_6D></{ROOT}>"


def packet(kind, payload):
    return struct.pack("<II", len(payload) + 8, kind) + payload


def stream(port):
    """Millimetres and degrees."""
    bodies = b"".join(struct.pack("<6f", *body) for body in BODIES.values())
    component = packet(EULER, struct.pack("<IHH", len(BODIES), 0, 0) + bodies)
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        for number in range(6000):
            frame = packet(DATA, struct.pack("<QII", number, number, 1) + component)
            link.sendto(frame, ("127.0.0.1", port))
            time.sleep(0.01)


def serve(listener):
    client, _ = listener.accept()
    client.sendall(packet(COMMAND, b"QTM RT Interface connected\0"))
    while header := client.recv(8, socket.MSG_WAITALL):
        words = client.recv(struct.unpack("<II", header)[0] - 8, socket.MSG_WAITALL).rstrip(b"\0")
        if words.startswith(b"Version"):
            client.sendall(packet(COMMAND, b"Version set to 1.19\0"))
        elif words.startswith(b"GetState"):
            client.sendall(packet(EVENT, b"\1"))
        elif words.startswith(b"GetParameters"):
            client.sendall(packet(XML, SETTINGS.encode() + b"\0"))
        elif words.startswith(b"QTMVersion"):
            client.sendall(packet(COMMAND, b"QTM Version is 2.0\0"))
        elif port := re.search(rb"UDP:(\d+)", words):
            threading.Timer(0.1, stream, [int(port[1])]).start()


def main():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    listener = socket.create_server(("127.0.0.1", 30001))
    threading.Thread(target=serve, args=[listener], daemon=True).start()
    with (
        closing(PluginFeed({"kind": "qualisys", "host": "127.0.0.1", "port": 30000})) as qualisys,
        closing(PluginFeed({"kind": "vicon", "host": "127.0.0.1"})) as vicon,
    ):
        deadline = time.monotonic() + 30
        while not qualisys.seen and time.monotonic() < deadline:
            for feed in (qualisys, vicon):
                feed.poll(time.monotonic())
            time.sleep(0.01)
    poses = {name: [p.x, p.y, p.yaw, p.tilt] for name, (p, _) in qualisys.seen.items()}
    print(json.dumps([poses, vicon.problem()]))


if __name__ == "__main__":
    main()
