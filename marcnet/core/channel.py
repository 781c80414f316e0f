"""What a link does to a message: noise, loss, delay, duplication and reordering.

Each effect is drawn from the link's key and the message's round, at the receiver.
"""

from typing import Any

import numpy as np

from marcnet.core.arrays import Array
from marcnet.core.inbox import Layout
from marcnet.core.randomness import Draws, per_component
from marcnet.core.settings import AgentConfig

Rounds = int | Array


class Channel:
    def __init__(self, config: AgentConfig, layout: Layout) -> None:
        keys, effects = config.link_keys, config.effects
        self.noisy, self.lossy, self.duplicates, self._jitters, self._reorders = (
            bool(np.any(effects[name]))
            for name in ("noise", "loss", "duplicate", "jitter", "reorder")
        )
        if self.noisy:
            bound = effects["noise"]
            bound = bound[:, None] if np.ndim(bound) else bound
            width = layout.size
            if layout.data_fields and np.any(effects["noise_on_fields"]):
                width, reach = layout.width, np.zeros((len(keys), layout.width, *keys.shape[1:]))
                reach[:, : layout.size] = 1
                for name in layout.data_fields:
                    reach[:, layout.slices[name]] = np.broadcast_to(
                        effects["noise_on_fields"], keys.shape
                    )[:, None]
                bound = bound * reach
            self._spared = layout.width - width  # numbers at the end of a payload
            self._noise = Draws(per_component(keys, width, axis=1), "noise", bound)

        # Draws lie between -1 and 1, so a probability p is the threshold 2p - 1.
        loss, burst = effects["loss"], effects["burst"]
        self._loss, self._loss_below = Draws(keys, "loss"), 2 * loss - 1
        self._bursty = bool(np.any(burst > 1))
        if self._bursty:
            # A Gilbert chain with this mean loss and burst. Heavy loss needs longer bursts.
            odds = loss / np.maximum(1 - loss, 1e-300)
            recover = 1 / np.maximum(burst, odds)
            self._stay_below = np.where(burst > 1, 1 - 2 * recover, self._loss_below)
            self._loss_below = np.where(burst > 1, 2 * odds * recover - 1, self._loss_below)
            self._in_burst = np.zeros(keys.shape, bool)
        self._copy, self._copy_below = Draws(keys, "duplicate"), 2 * effects["duplicate"] - 1
        self._hold, self._hold_below = Draws(keys, "reorder"), 2 * effects["reorder"] - 1
        self._held_for = np.ceil(2 * config.context.pace) * (effects["reorder"] > 0)

        self._rate = config.clock_rate or 0.0
        half_jitter = effects["jitter"] * self._rate / 2
        self._mean_lag = effects["delay"] * self._rate + half_jitter
        self._jitter = Draws(keys, "jitter", half_jitter)
        self._copy_jitter = Draws(keys, "duplicate jitter", half_jitter)
        self._whole = np.rint if config.run.lockstep else np.ceil
        longest = np.ceil(self._mean_lag + half_jitter) + self._held_for
        self.longest_lag = int(np.max(longest, initial=0))

    def add_noise(self, payload: Array, rounds: Rounds) -> Array:
        noise = self._noise.at(rounds if isinstance(rounds, int) else rounds[:, None])
        if not self._spared:
            noisy: Array = payload + noise
            return noisy
        noisy = payload.copy()
        noisy[:, : -self._spared] += noise
        return noisy

    def survives(self, rounds: Rounds, sent: Array | None) -> Array:
        draws = self._loss.at(rounds)
        if not self._bursty:
            kept: Array = draws >= self._loss_below
            return kept
        lost: Array = draws < np.where(self._in_burst, self._stay_below, self._loss_below)
        self._in_burst = lost if sent is None else np.where(sent, lost, self._in_burst)
        return ~lost

    def is_copied(self, rounds: Rounds) -> Array:
        copied: Array = self._copy.at(rounds) < self._copy_below
        return copied

    def lag(self, rounds: Rounds, waited: Any) -> Any:
        """The steps that each message must still wait, given the seconds since it came."""
        lag = self._mean_lag - waited * self._rate
        if self._jitters:
            jitter = self._jitter.at(rounds)
            if self.duplicates:  # the quicker copy counts
                quicker = np.minimum(jitter, self._copy_jitter.at(rounds))
                jitter = np.where(self.is_copied(rounds), quicker, jitter)
            lag = lag + jitter
        lag = np.maximum(self._whole(lag), 0)
        if self._reorders:
            lag = lag + self._held_for * (self._hold.at(rounds) < self._hold_below)
        return lag.astype(np.intp)


class DelayLine:
    """Messages in flight, in a ring with one slot for each step ahead."""

    def __init__(self, longest_lag: int, width: int, links: tuple[int, ...]) -> None:
        self._slots = longest_lag + 2  # the last to be reached takes what was lost
        self._links = links
        self._index = np.arange(np.prod(links, dtype=np.intp)).reshape(links)
        self._payloads = np.zeros((width, self._slots * self._index.size))
        self._orders = np.zeros((self._slots, *links), np.int64)  # 0 where a slot is empty
        self._newest = np.zeros(links, np.int64)
        self._now = self._put = 0

    def put(self, payload: Array, lag: Any, kept: Array | None) -> None:
        self._put += 1
        if kept is not None:
            lag = np.where(kept, lag, -1)
        cells = (lag + self._now) % self._slots * self._index.size + self._index
        if len(self._payloads) == 1:  # NumPy scatters along one axis several times faster
            self._payloads[0][cells] = payload[:, 0]
        else:
            self._payloads[:, cells] = payload.swapaxes(0, 1)
        self._orders.reshape(-1)[cells] = self._put
        self._orders[self._now - 1] = 0

    def take(self) -> tuple[Array, Array]:
        """This step's payloads, and which of them are newer than any taken before."""
        orders = self._orders[self._now]
        newer = orders > self._newest
        np.maximum(self._newest, orders, out=self._newest)
        payloads = self._payloads.reshape(len(self._payloads), self._slots, *self._links)
        payload = payloads[:, self._now].swapaxes(0, 1)
        self._now = (self._now + 1) % self._slots
        return payload, newer

    def in_flight(self) -> Array:
        waiting: Array = (self._orders > self._newest).sum(axis=0)
        return waiting
