"""Sealed datagrams between two holders of CURVE keys. No socket or clock here.

A datagram is its sender's public key, and then a NaCl box around a header and the payload. The
clocks of two machines do not agree, so the header echoes the receiver's own clock, as the sender
last heard it and moved on by the time since. That bounds the datagram's age from above, whoever
held it back or recorded it. Both ends must therefore send now and then.
"""

import math
import secrets
import struct
from hashlib import blake2b
from typing import NamedTuple

from nacl.exceptions import CryptoError
from nacl.public import Box, PrivateKey, PublicKey
from zmq.utils import z85

from marcnet.transport.keys import KeyPair

# What it is for and who sent it; the sender's session, count and clock; the receiver's, echoed.
_HEADER = struct.Struct("<8sQQdQd")
_KEY_BYTES = 32
_DRIFT = 2e-4  # by which two clocks may differ in rate
_SESSIONS = 16  # of the peer, whose counts are remembered

MAX_DATAGRAM = 1400  # bytes; a larger one might be split on the way
MAX_PAYLOAD = MAX_DATAGRAM - _KEY_BYTES - Box.NONCE_SIZE - 16 - _HEADER.size


class Opened(NamedTuple):
    payload: bytes
    age: float  # at most this many seconds; infinite if it echoes no clock of ours
    fresh: bool  # within the channel's `max_age`. Act on no other, unless that is always safe


def claimed_sender(datagram: bytes) -> str:
    """The public key whose channel should try to open it. This proves nothing."""
    return z85.encode(datagram[:_KEY_BYTES].ljust(_KEY_BYTES)).decode()


class SealedChannel:
    """One end. A datagram for one `purpose` opens for no other, nor at the end that sealed it."""

    def __init__(self, own: KeyPair, peer: str, purpose: str, max_age: float) -> None:
        self._own, theirs = z85.decode(own.public), z85.decode(peer)
        self._box = Box(PrivateKey(z85.decode(own.secret)), PublicKey(theirs))
        self._sending, self._receiving = (
            blake2b(key + purpose.encode(), digest_size=8).digest() for key in (self._own, theirs)
        )
        self._max_age = max_age
        self._session, self._count = secrets.randbits(63) + 1, 0
        self._counts: dict[int, int] = {}
        self._echo = (0, 0.0)  # the peer's session, and its clock less ours
        self._echo_heard_at = self.fresh_at = -math.inf  # when the last fresh datagram came

    def seal(self, payload: bytes, now: float) -> bytes:
        self._count += 1
        session, offset = self._echo
        echo = now + offset - _DRIFT * (now - self._echo_heard_at) if session else 0.0
        header = _HEADER.pack(self._sending, self._session, self._count, now, session, echo)
        return self._own + self._box.encrypt(header + payload)

    def open(self, datagram: bytes, now: float) -> Opened | None:
        """None for one that is forged, damaged, repeated or overtaken."""
        try:
            plain = self._box.decrypt(datagram[_KEY_BYTES:])
            mark, session, count, clock, echoed_session, echo = _HEADER.unpack_from(plain)
        except (CryptoError, ValueError, struct.error):
            return None
        if mark != self._receiving or count <= self._counts.get(session, 0):
            return None
        age = max(0.0, now - echo) if echoed_session == self._session else math.inf
        fresh = age <= self._max_age
        if fresh:
            self.fresh_at = now
            self._counts.pop(session, None)
            self._counts[session] = count
            if len(self._counts) > _SESSIONS:
                del self._counts[next(iter(self._counts))]
        # A recording must not displace the echo that a live peer needs.
        if fresh or now - self.fresh_at > self._max_age:
            self._echo, self._echo_heard_at = (session, clock - now), now
        return Opened(plain[_HEADER.size :], age, fresh)
