"""States as CSV: agent, round, time, x0, x1, …, at full precision."""

import csv
from pathlib import Path

from marcnet.exports import tables
from marcnet.records.formatting import for_spreadsheet
from marcnet.records.run import Run

_BATCH_NUMBERS = 2**16


def write(run: Run, out: Path) -> None:
    with out.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["agent", "round", "time", *(f"x{i}" for i in range(run.topology.size))])
        for piece in tables.pieces(run, _BATCH_NUMBERS):
            columns = piece.round.tolist(), piece.time.tolist(), *piece.state.T.tolist()
            table.writerows(
                zip([for_spreadsheet(piece.name)] * len(piece.round), *columns, strict=True)
            )
