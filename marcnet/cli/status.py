from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

import marcnet
from marcnet.cli import FAILED, hosts


def add_arguments(parser: ArgumentParser) -> None:
    hosts.add_target(parser)


def run(arguments: Namespace) -> int:
    report = hosts.show(arguments, lambda: marcnet.status(arguments.file, arguments.set), _describe)
    return FAILED if report["unreachable_links"] or report["silent_links"] else 0


def _describe(report: hosts.Report) -> Iterator[str]:
    for host, state in report["hosts"].items():
        install = f"out of date ({', '.join(state['outdated'])})" if state["outdated"] else "ready"
        install = "disk full" if state["disk_full"] else install
        notes = [install if state["installed"] else "not deployed"]
        notes += ["starts at boot"] * state["at_boot"] + ["idle"] * (
            not state["runs"] + state["other_runs"]
        )
        yield f"{host} at {state['address']}: {', '.join(notes)}"
        for run in state["runs"]:
            name = run["run"] or ("a run from boot" if run["at_boot"] else "a run")
            progress = "running" if run["running"] else "ended, and waiting for `marcnet logs`"
            yield f"  {name}: {progress}; {hosts.size(run['log_bytes'])} logged"
            yield from (f"    agent {agent}: {stage}" for agent, stage in run["agents"].items())
        for run in state["other_runs"]:
            whose = f"the run of {run['owner']}" if run["owner"] else "your run"
            yield f"  {whose}, from {run['file']}: agents {', '.join(run['agents'])}"
        yield from (f"  warning: {warning}" for warning in state["warnings"])
    for link in report["unreachable_links"]:
        sender = "the operator" if link["from"] is None else link["from"]
        caller, listener = (link[end] or "this machine" for end in ("connecting", "listening"))
        yield f"unreachable: {sender} → {link['to']} ({caller} cannot connect to {listener})"
    for link in report["silent_links"]:
        yield f"silent: {link['from']} → {link['to']} (the running agent hears nothing)"
    for route in report["udp_blocked"]:
        ends = " and ".join(route[end] or "this machine" for end in ("connecting", "listening"))
        yield f"UDP is blocked between {ends}: all goes over TCP, where a lost packet stalls a link"
    if not (report["unreachable_links"] or report["silent_links"]):
        yield "Every link between machines connects."
