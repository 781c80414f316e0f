"""A differential robot that takes commands over UDP, and a ceiling camera that sees it."""

import json
import socket
import struct

from marcnet.vehicles.boards import Board, Firmware, Telemetry
from marcnet.vehicles.tracking import Tracker


def udp(address, blocking=False):
    link = socket.socket(type=socket.SOCK_DGRAM)
    link.bind(address)
    link.setblocking(blocking)
    return link


class RoverFirmware(Firmware):  # for emulated runs and for check_board
    def open(self):
        self.link = udp(("127.0.0.1", 0))
        return {"address": self.link.getsockname()}

    def receive(self):
        packet, self.driver = self.link.recvfrom(64)
        speed, turn = struct.unpack("<2f", packet)
        return [(speed, 0.0, turn)]

    def send(self, odometry):
        self.link.sendto(struct.pack("<3f", 12.0, odometry[0], odometry[2]), self.driver)


class Rover(Board):
    address: tuple[str, int]
    sideways = False
    shareable = True  # it obeys whoever sent last
    firmware = RoverFirmware

    def open(self):
        self.link = udp(("", 0))

    def send(self, vx, vy, wz):
        self.link.sendto(struct.pack("<2f", vx, wz), self.address)

    def receive(self):
        volts, speed, turn = struct.unpack("<3f", self.link.recv(64))
        return [Telemetry(volts=volts, velocity=(speed, 0.0, turn))]


class Camera(Tracker):
    address: tuple[str, int]  # of this machine, to which it sends {"name": [x, y, yaw], …}

    def open(self):
        self.link = udp(self.address, blocking=True)

    def read(self):
        return json.loads(self.link.recv(65535))
