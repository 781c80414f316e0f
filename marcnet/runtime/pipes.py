"""Lines over pipes, for the host process, which has no event loop."""

import os
import select


class LineReader:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._partial = bytearray()
        self.ended = False

    def fileno(self) -> int:
        return self._descriptor

    def read(self) -> list[bytes]:
        """The lines that one read completes."""
        data = os.read(self._descriptor, 2**16)
        self.ended = not data
        whole, newline, rest = data.rpartition(b"\n")
        if not newline:
            self._partial += rest
            return []
        lines, self._partial = bytes(self._partial + whole).split(b"\n"), bytearray(rest)
        return lines


def readable(readers: list[LineReader], seconds: float) -> list[LineReader]:
    poll = select.poll()  # `select` stops at 1,024 descriptors
    for reader in readers:
        poll.register(reader, select.POLLIN)
    ready = dict(poll.poll(seconds * 1000))
    return [reader for reader in readers if reader.fileno() in ready]
