"""An MCAP file of JSON messages, which Foxglove and PlotJuggler both read.

Each agent has a topic, with a message for each round. JSON has no NaN or infinity: they are null.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
import numpy as np
from mcap.writer import Writer

from marcnet import __version__
from marcnet.core.arrays import Array
from marcnet.errors import InputError
from marcnet.exports import tables
from marcnet.records.run import Run

MAX_AGENTS = 65_000  # a channel's number has sixteen bits

_BATCH_NUMBERS = 2**16
_TYPES = {"b": {"type": "boolean"}, "i": {"type": "integer"}, "f": {"type": "number"}}
_EVENT_TYPES = {"time": "number", "round": "integer"}


def write(run: Run, out: Path) -> None:
    if len(run.names) > MAX_AGENTS:
        raise InputError(f"{run.folder}: MCAP holds up to {MAX_AGENTS:,} agents; export to parquet")
    metrics = tables.metric_names(run)
    with out.open("wb") as file:
        writer = Writer(file)
        writer.start(library=f"marcnet {__version__}")
        writer.add_metadata("marcnet", {"json": tables.description(run).decode()})

        def channel(topic: str, kind: str, properties: dict[str, Any]) -> int:
            text = msgspec.json.encode(_object(properties))
            schema = writer.register_schema(f"marcnet.{kind}", "jsonschema", text)
            return writer.register_channel(topic, "json", schema)

        def send(channel: int, message: dict[str, Any]) -> None:
            stamp = round(message["time"] * 1e9)
            writer.add_message(channel, stamp, msgspec.json.encode(message), stamp)

        fields = {name: {"type": _EVENT_TYPES.get(name, "string")} for name in tables.EVENT_COLUMNS}
        events = channel("/events", "Event", fields)
        for event in run.events:
            send(events, event | {"neighbor": event["neighbor"] or ""})

        channels: dict[str, int] = {}
        for trace in tables.pieces(run, _BATCH_NUMBERS):
            own, heard = (
                tables.state_columns(run, [trace], metrics),
                tables.neighbor_columns([trace]),
            )
            measured = {name: own.pop(f"metrics.{name}") for name in metrics}
            if trace.name not in channels:
                topic, fields = f"/agents/{quote(trace.name, safe='')}", _properties(own)
                if metrics:
                    fields["metrics"] = _object(_properties(measured))
                if trace.senders:
                    each = _object(_properties(heard))
                    fields["neighbors"] = _object(dict.fromkeys(trace.senders, each))
                channels[trace.name] = channel(topic, f"Agent{len(channels)}", fields)
            scores, neighbors = _rows(measured), _rows(heard)
            for message in _rows(own):
                if metrics:
                    message["metrics"] = next(scores)
                if trace.senders:  # it takes the next few
                    message["neighbors"] = dict(zip(trace.senders, neighbors, strict=False))
                send(channels[trace.name], message)
        writer.finish()  # type: ignore[no-untyped-call]


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties}


def _properties(columns: dict[str, Array]) -> dict[str, Any]:
    return {name: _TYPES[column.dtype.kind] for name, column in tables.flat(columns).items()}


def _rows(columns: dict[str, Array]) -> Iterator[dict[str, Any]]:
    names = tables.flat_names(columns)
    for row in np.vstack(list(columns.values()), dtype=object).T.tolist():
        yield dict(zip(names, row, strict=True))
