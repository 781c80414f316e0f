import json
from argparse import ArgumentParser, Namespace
from typing import Any

from marcnet import benchmark
from marcnet.benchmark import Report, Row
from marcnet.cli import options
from marcnet.cli.progress import progress_bar
from marcnet.records.formatting import for_terminal

_TITLES = {
    "latency": "Round trip between two agents",
    "throughput": "One sender to one receiver",
    "scaling": "Lockstep averaging on a ring, three neighbors each, logging every round",
    "timer": "Lateness of ten agents' steps",
    "paths": "Round trip between hosts",
}
_HEADINGS = {
    "p50_us": "p50 µs",
    "p99_us": "p99 µs",
    "worst_us": "worst µs",
    "messages_per_second": "messages/s",
    "bytes_per_second": "bytes/s",
    "rounds_per_second": "rounds/s",
    "boot_seconds": "boot s",
    "mib_per_agent": "MiB each",
    "rate": "Hz",
    "delay": "delay s",
    "jitter": "jitter s",
}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_file(parser, "measure the links of this topology, instead of this machine")
    lists = {
        "only": (benchmark.SECTIONS, "SECTION"),
        "transports": (benchmark.TRANSPORTS, "NAME"),
        "payloads": (benchmark.PAYLOADS, "BYTES"),
        "agents": (benchmark.AGENTS, "N"),
    }
    for name, (default, word) in lists.items():
        parser.add_argument(
            f"--{name}",
            nargs="+",
            type=type(default[0]),
            default=default,
            metavar=word,
            help=f"default: {' '.join(map(str, default))}",
        )
    parser.add_argument("--seconds", type=float, default=1.0, help="of each measurement (1)")
    parser.add_argument("--plot", metavar="PATH", help="also draw a PNG, SVG or PDF file")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    with progress_bar("measurements") as progress:
        report = benchmark.bench(
            arguments.file,
            arguments.set,
            only=arguments.only,
            transports=arguments.transports,
            payloads=arguments.payloads,
            agents=arguments.agents,
            seconds=arguments.seconds,
            plot=arguments.plot,
            progress=progress,
        )
    if arguments.json:
        options.show_json(arguments, report)
    else:
        parts = [f"{_TITLES[key]}\n{_table(report[key])}" for key in _TITLES if key in report]
        options.show(arguments, "\n\n".join([*parts, *_advice(report)]))
    return 0


def _cell(value: Any) -> str:
    if isinstance(value, int | float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return for_terminal(" and ".join(value) if isinstance(value, list) else value or "-")


def _table(rows: list[Row]) -> str:
    heading = [_HEADINGS.get(key, key) for key in rows[0]]
    return options.columns([heading, *([*map(_cell, row.values())] for row in rows)])


def _advice(report: Report) -> list[str]:
    if "fleet" not in report:
        return []
    (fleet,) = report["fleet"]
    lines = [
        f"# Measured at {fleet['rate']:g} Hz. For a simulation, put this in the [links] table:",
        "override = [",
    ]
    for link in report["settings"]:
        pairs = (
            f"{key} = {json.dumps(x, ensure_ascii=False) if isinstance(x, str) else f'{x:.2g}'}"
            for key, x in link.items()
        )
        lines.append(f"    {{ {', '.join(pairs)} }},")
    return [
        f"This fleet holds {_cell(fleet['steady_rate'])} rounds/s, in 99% of its rounds. "
        f"Flat out it averages {_cell(fleet['rounds_per_second'])}.",
        "\n".join([*lines, "]"]),
    ]
