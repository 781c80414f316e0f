"""The open pages that have not yet been sent the end of the run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_OPENING = ""  # stands for a page that has not given its name yet
_GONE = 5.0  # seconds without a request, after which a page is taken to be closed
_LONGEST_WAIT = 20.0


class Viewers:
    """Each page makes up a name for itself, and gives it with every request."""

    def __init__(self) -> None:
        self._heard: dict[str, float] = {}
        self._served: set[str] = set()

    def expect_one(self) -> None:
        self._heard[_OPENING] = time.monotonic()

    @contextmanager
    def answering(self, name: str) -> Iterator[None]:
        if name not in self._heard:
            self._heard.pop(_OPENING, None)
        self._heard[name] = time.monotonic()
        try:
            yield
        finally:
            self._heard[name] = time.monotonic()

    def saw_the_end(self, name: str) -> None:
        self._served.add(name)

    def wait(self) -> None:
        """Until each page that is still open has been sent the end."""
        deadline = time.monotonic() + _LONGEST_WAIT
        while (now := time.monotonic()) < deadline and any(
            name not in self._served and now - heard < _GONE
            for name, heard in self._heard.copy().items()
        ):
            time.sleep(0.05)
