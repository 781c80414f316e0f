"""What an agent sends, and the check that turns a behavior's answer into that."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from marcnet.core.arrays import Array
from marcnet.core.inbox import Layout


class Message:
    """What an agent sends, where the bare state is not enough.

    `value` has the state's shape, or one row for each of `self.receivers`. `to` masks those
    receivers: the others get nothing. Keywords become named fields, numbers or arrays, which
    keep the names and shapes that they have in the behavior's first message.
    """

    __slots__ = ("fields", "to", "value")

    def __init__(self, value: Array, to: Array | None = None, **fields: Any) -> None:
        self.value = value
        self.to = to
        self.fields = fields


class Forgery(Message):
    """A fault's message whose value also fills the fields that are not bookkeeping."""

    __slots__ = ()


def layout_of(first: Any, shape: tuple[int, ...], bookkeeping: Collection[str]) -> Layout:
    """The layout that a behavior's first message sets, for states of this shape and batch."""
    fields = first.fields if isinstance(first, Message) else {}
    batch = len(shape) - 1
    shapes = {name: np.shape(value)[: np.ndim(value) - batch] for name, value in fields.items()}
    return Layout(shape[0], shapes, bookkeeping)


def checked(
    message: Array | Message, layout: Layout, shape: tuple[int, ...], receivers: int, sender: str
) -> Message | None:
    """The message in float64, or a ValueError that names the class `sender` and its mistake."""
    if not isinstance(message, Message):
        message = Message(message)
    value, batch = np.array(message.value, np.float64, ndmin=1), shape[1:]
    if not receivers and not value.size:
        return None
    if value.shape not in (shape, (receivers, *shape)):
        raise ValueError(
            f"{sender}.message has shape {value.shape}; it needs the state's shape, "
            f"{shape}, or one such row for each of the {receivers} receivers"
        )
    sound = Message(value)
    for name, given in message.fields.items():
        sound.fields[name] = field = np.asarray(given, np.float64)
        if name not in layout.fields or field.shape != layout.fields[name] + batch:
            raise ValueError(
                f"{sender}.message has a field {name!r} of shape {field.shape}; the behavior's "
                "first message must have it too, in the same shape (`to=False` sends it to nobody)"
            )
    if isinstance(message, Forgery):
        rows = value.shape[: -len(shape)]  # (receivers,) where each is told a lie of its own
        for name in layout.data_fields:
            components = np.arange(math.prod(layout.fields[name])) % layout.size
            lie = value.take(components, axis=len(rows))
            sound.fields[name] = lie.reshape(rows + layout.fields[name] + batch)
    if message.to is not None:
        sound.to = np.broadcast_to(np.asarray(message.to, bool), (receivers, *batch))
    return sound
