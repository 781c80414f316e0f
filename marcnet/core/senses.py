"""What an agent reads of the world: the result of its `sense`, and what its device reports.

Both pass through here, so that a log can hold them and replay can hand them back.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from marcnet.core.arrays import Array, frozen
from marcnet.core.behavior import Behavior
from marcnet.core.plugins import overrides
from marcnet.core.randomness import Generator
from marcnet.core.settings import AgentConfig

ReadDevice = Callable[[], Mapping[str, Array]]

_ARRAY = 1  # the msgpack extension that holds one


class Senses:
    """An agent has these only if it has a `sense` or a `drive`, or a user's class on a device."""

    def __init__(self, config: AgentConfig, round: int, read_device: ReadDevice | None) -> None:
        self.read_device = read_device
        self.device: Mapping[str, Array] | None = None  # nothing is read until a law first asks
        self.sensed: bytes | None = None  # in this round
        self.ahead: bytes | BaseException | None = None  # a driver has sensed for the next step
        self._round = round
        # Replay does not call `sense`, so what that draws must not shift the other draws.
        self._rng = Generator(config.key, f"sense {round}")
        self._shared_rng = Generator(config.trial_key, "shared sense")

    def begin(self, round: int) -> None:
        """All hooks of one round see the same report of the device."""
        if round != self._round:
            self._round = round
            if self.device is not None:
                self.device = None
                self.from_device()

    def from_device(self) -> Mapping[str, Array]:
        if self.device is None:
            assert self.read_device
            self.device = {k: frozen(np.asarray(v)) for k, v in self.read_device().items()}
        return self.device

    def sense(self, behaviors: Sequence[Behavior]) -> bytes:
        """Call the first `sense` that these have."""
        sensor = first_with("sense", behaviors)
        if sensor is None:
            return encode(None)
        usual = [(each, each.rng, each.shared_rng) for each in behaviors]
        for each in behaviors:
            each.rng, each.shared_rng = self._rng, self._shared_rng
        try:
            result = sensor.sense()
        finally:
            for each, rng, shared_rng in usual:
                each.rng, each.shared_rng = rng, shared_rng
        try:
            return encode(result)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise TypeError(
                f"{type(sensor).__name__}.sense returned what cannot be logged ({error}); return "
                "numbers, arrays, text, bytes or None, or lists and dicts of them"
            ) from None

    def take(self, behaviors: Sequence[Behavior]) -> Any:
        """The result for this step. It is read back from its bytes, as it will be in replay."""
        ahead, self.ahead = self.ahead, None
        if isinstance(ahead, BaseException):
            raise ahead
        self.sensed = ahead or self.sense(behaviors)
        return decode(self.sensed)


def first_with(hook: str, behaviors: Sequence[Behavior]) -> Behavior | None:
    return next((each for each in behaviors if overrides(each, hook)), None)


def encode(value: Any) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_encode_array)


def decode(data: bytes) -> Any:
    return msgspec.msgpack.decode(data, ext_hook=_decode_array)


def _encode_array(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in "biufSU":
        raise TypeError(f"a {getattr(value, 'dtype', type(value).__name__)}")
    if isinstance(value, np.generic):
        return value.item()
    return msgspec.msgpack.Ext(_ARRAY, encode((value.dtype.str, value.shape, value.tobytes())))


def _decode_array(_: int, data: memoryview) -> Array:
    dtype, shape, content = msgspec.msgpack.decode(data)
    return np.frombuffer(content, dtype).reshape(shape).copy()
