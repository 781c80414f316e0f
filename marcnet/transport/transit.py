"""How long a frame from another machine was under way, though the two clocks do not agree."""

import math
import struct

FIELD = "@time"  # a named field, which a receiver that does not know it ignores
STAMP = struct.Struct("<dd")  # the sender's clock when it made the value, and when it sent this

_DRIFT = 2e-4  # by which two clocks may differ in rate


class Transit:
    """The quickest frame so far shows the difference of the clocks; what others add is delay."""

    def __init__(self) -> None:
        self._least, self._seen_at = math.inf, 0.0

    def age(self, stamp: object, now: float) -> float:
        """The seconds since the value was made, less the quickest frame's time; 0 if unknown."""
        if not (isinstance(stamp, bytes) and len(stamp) == STAMP.size):
            return 0.0
        made, sent = STAMP.unpack(stamp)
        if not (math.isfinite(made) and made <= sent < math.inf):
            return 0.0
        self._least = min(now - sent, self._least + _DRIFT * (now - self._seen_at))
        self._seen_at = now
        return max(0.0, now - made - self._least)
