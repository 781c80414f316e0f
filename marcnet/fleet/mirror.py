"""Copies one host's part of a run into the run folder. `onhost/runs.py` is the other half.

Each piece is written at its own offset, so one that comes twice changes nothing.
"""

import asyncio
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from marcnet.errors import RunError
from marcnet.fleet import ssh
from marcnet.fleet.onhost import runs as remote
from marcnet.fleet.paths import folder_name, runs_folder
from marcnet.records.log import writing

OnPiece = Callable[[str, bytes], None]  # gets the name of a file, and what was added to it

_HEARTBEAT = 1.0
_PIECE = msgspec.json.Decoder(tuple[str, int, int])


def replies_path(folder: Path, host: str) -> Path:
    return folder / "hosts" / f"{folder_name(host)}.jsonl"


def output_path(folder: Path, host: str) -> Path:
    return replies_path(folder, host).with_suffix(".txt")


class Mirror:
    def __init__(
        self,
        host: str,
        fleet: str,
        run: str,
        folder: Path,
        agents: Iterable[int],
    ) -> None:
        self._host, self._folder, self._agents = host, folder, set(agents)
        self._request = {"runs": runs_folder(fleet), "run": run}
        names = ("replies", "output", *(path.name for path in folder.glob("logs/*")))
        paths = {name: path for name in names if (path := self._path(name)) and path.exists()}
        self._have = {name: path.stat().st_size for name, path in paths.items()}
        self._writer: asyncio.StreamWriter | None = None
        self._unsent = b""
        self._stopping = False
        self.fetched = 0  # bytes

    def tell(self, line: bytes) -> None:
        if self._writer is None:
            self._unsent += line
        elif not self._writer.is_closing():
            self._writer.write(line)

    def stop(self) -> None:
        """Have the agents stopped, now or on the next connection."""
        self._stopping = True
        self.tell(remote.STOP)

    async def follow(
        self,
        start: list[str] | None = None,
        to_the_end: bool = True,
        on_piece: OnPiece = lambda name, data: None,
    ) -> bool:
        """One connection, which may `start` the run with that command. Returns whether it ended.

        The host drops a run that has ended once all of it is on this machine's disk.
        """
        request = self._request | {"have": self._have, "start": start}
        async with ssh.converse(self._host, "runs", request) as (reader, writer):
            writer.write(self._unsent + (remote.STOP if self._stopping else b""))
            self._writer, self._unsent = writer, b""
            heartbeat = asyncio.create_task(self._beat())
            try:
                await reader.readuntil(remote.GREETING)
                while (news := await self._take_piece(reader, on_piece)) != remote.ENDED:
                    if news == remote.RUNNING and not to_the_end:
                        return False
                await asyncio.to_thread(self._flush)
                writer.write(remote.FORGET)
                return True
            finally:
                heartbeat.cancel()
                self._writer = None

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT)
            self.tell(b"\n")

    async def _take_piece(self, reader: asyncio.StreamReader, on_piece: OnPiece) -> str:
        try:
            name, offset, size = _PIECE.decode(await reader.readuntil())
        except (msgspec.DecodeError, UnicodeDecodeError, asyncio.LimitOverrunError):
            raise RunError(f"host {self._host} sent something other than its logs") from None
        if name in (remote.RUNNING, remote.ENDED):
            return name
        path = self._path(name)
        if not path or offset != self._have.get(name, 0) or not 0 < size <= remote.CHUNK_BYTES:
            raise RunError(f"host {self._host} sent {name!r}, which is not its to send")
        data = await reader.readexactly(size)
        with writing(path):
            path.parent.mkdir(exist_ok=True)
            path.touch()
            with path.open("r+b") as file:
                file.seek(offset)
                file.write(data)
        self._have[name], self.fetched = offset + size, self.fetched + size
        on_piece(name, data)
        return name

    def _path(self, name: str) -> Path | None:
        """A host may write its own agents' logs, and nothing else."""
        if name in ("replies", "output"):
            return (replies_path if name == "replies" else output_path)(self._folder, self._host)
        log = re.fullmatch(r"([0-9]{6})-[0-9]{4}\.log", name)
        return self._folder / "logs" / name if log and int(log[1]) in self._agents else None

    def _flush(self) -> None:
        for path in filter(None, map(self._path, self._have)):
            with writing(path), path.open("rb") as file:
                os.fsync(file)
