"""The bytes between agents, as `docs/wire.md` specifies them. No sockets here."""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from marcnet.core.arrays import Array
from marcnet.core.inbox import Layout
from marcnet.core.message import Message

REPEAT = 1  # sent before: a keep-alive, or a copy for a new subscriber
FINAL = 2  # the sender has finished
WAITING = 4  # the sender is waiting for someone else

SUBSCRIBE, ACKNOWLEDGE = b"\x01", b"\x02"
LAST_ROUND = 2**53

Counter = Annotated[int, Meta(ge=0, le=LAST_ROUND)]
Value = bytes | dict[str, bytes] | None  # for everyone, by receiver, or nothing


class Frame(Struct, array_like=True, gc=False):
    version: Literal[1]
    epoch: Counter  # new with each life of the sender
    round: Counter
    flags: Annotated[int, Meta(ge=0, le=255)]
    value: Value
    fields: dict[str, bytes | dict[str, bytes]] | None = None  # as the value is


class PlacedFrame(Frame, array_like=True, gc=False):
    """A frame of a run with `links.range`."""

    position: bytes | None = None  # where the sender truly is, whatever its value claims


encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Frame).decode
decode_placed = msgspec.msgpack.Decoder(PlacedFrame).decode
decode_acknowledgement = msgspec.msgpack.Decoder(tuple[str, Counter]).decode

Undecodable = (ValueError, msgspec.DecodeError, RecursionError)


def frame_of(
    message: Message | None,
    epoch: int,
    round: int,
    receivers: Sequence[str],
    layout: Layout,
) -> Frame:
    """For anything but the bare state, whose frame is just its bytes."""
    if message is None:
        return Frame(1, epoch, round, 0, None)
    fields: dict[str, bytes | dict[str, bytes]] = {
        name: field.tobytes()
        if field.shape == layout.fields[name]
        else {receiver: row.tobytes() for receiver, row in zip(receivers, field, strict=True)}
        for name, field in message.fields.items()
    }
    if message.value.ndim == 1 and message.to is None:
        return Frame(1, epoch, round, 0, message.value.tobytes(), fields)
    rows = np.broadcast_to(message.value, (len(receivers), message.value.shape[-1]))
    served = range(len(receivers)) if message.to is None else message.to.nonzero()[0].tolist()
    return Frame(1, epoch, round, 0, {receivers[i]: rows[i].tobytes() for i in served}, fields)


def placed(frame: Frame, position: Array) -> PlacedFrame:
    return PlacedFrame(*msgspec.structs.astuple(frame), position.tobytes())  # type: ignore[call-arg]


def window(state_size: int) -> int:
    """How many rounds a lockstep sender may run ahead of a receiver."""
    return max(8, min(256, 2**19 // state_size))


def largest_frame(width: int, receivers: int) -> int:
    return 2**16 + receivers * (8 * width + 1024)
