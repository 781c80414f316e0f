"""marcnet side by side with other runtimes: .venv/bin/python bench/against_peers.py

One process per agent; each hears the three before it on a ring, waits for their round and averages
one float. Two more processes time a round trip. Runs are interleaved, and states are checked
against NumPy. Everything runs in a loopback-only network namespace, so this needs Linux.
bench/peers/requirements.txt says how to install the peers; any that are absent are skipped.
Exits 1 if a row failed.
"""

import argparse
import json
import os
import signal
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from peers import measure, report
from peers.contenders import CONTENDERS, Marcnet, Peer
from peers.isolation import enter_namespace
from peers.process import RunFailed
from peers.report import Row, Rows
from peers.workload import DEGREE, Ring

# The last three come from output that is not what the benchmark expects.
FAILURES = (RunFailed, OSError, psutil.Error, KeyError, TypeError, ValueError)


def parse_arguments() -> argparse.Namespace:
    names = [contender.name for contender in CONTENDERS]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names)
    )
    parser.add_argument(
        "--agents",
        nargs="+",
        type=lambda text: Ring(*map(int, text.split("x"))),
        default=[Ring(10), Ring(10, 1000), Ring(50), Ring(200), Ring(1000)],
        metavar="N[xCOMPONENTS]",
        help="default: 10 10x1000 50 200 1000",
    )
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="default: 5")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    arguments = parser.parse_args()
    if min(arguments.agents).agents <= DEGREE:
        parser.error(f"--agents must be over {DEGREE}, since each agent hears {DEGREE} others")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


def run_once(contender: Marcnet | Peer, ring: Ring | None) -> dict[str, measure.Figures]:
    with TemporaryDirectory(prefix="peers-") as scratch:
        folder = Path(scratch)
        if isinstance(contender, Marcnet):
            if ring is None:
                return measure.marcnet_round_trip(folder)
            return {contender.name: measure.marcnet_ring(contender, ring, folder)}
        if ring is None:
            return measure.peer_round_trip(contender, folder)
        return {contender.name: measure.peer_ring(contender, ring, folder)}


def add_run(rows: dict[str, Row], contender: Marcnet | Peer, ring: Ring | None) -> None:
    if not contender.runs(ring):
        return
    row = rows.setdefault(contender.name, Row())
    if isinstance(contender, Peer):
        if missing := contender.missing():
            row.status, row.reason = "skipped", f"{missing} is not installed"
        if row.runs and ring and ring.agents > contender.most_repeated_agents:
            return
    if row.status != "ok":
        return
    started = time.monotonic()
    try:
        for name, figures in run_once(contender, ring).items():
            rows.setdefault(name, Row()).runs.append(figures)
    except FAILURES as error:
        row.status = "failed"
        row.reason = str(error) if isinstance(error, RunFailed | OSError) else repr(error)
    seconds = time.monotonic() - started
    print(
        f"  {contender.name}, {ring or 'round trip'}: {row.status}, {seconds:.1f} s",
        file=sys.stderr,
    )


def main() -> int:
    arguments = parse_arguments()
    enter_namespace()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))  # Unwind and clean up.

    chosen = [contender for contender in CONTENDERS if contender.name in arguments.only]
    rows: Rows = {ring: {} for ring in [*sorted(arguments.agents), None]}
    for repeat in range(arguments.repeats):
        print(f"Repeat {repeat + 1} of {arguments.repeats}", file=sys.stderr)
        for ring in rows:
            for contender in chosen:
                add_run(rows[ring], contender, ring)

    summary = report.summarize(rows)
    if arguments.json:
        document = {
            "cores": len(os.sched_getaffinity(0)),
            "versions": {peer.package: peer.version() for peer in chosen if isinstance(peer, Peer)},
            "rows": summary,
        }
        print(json.dumps(document, indent=2))
    else:
        print(report.tables(summary))
    return int(any(row["status"] == "failed" for row in summary))


if __name__ == "__main__":
    sys.exit(main())
