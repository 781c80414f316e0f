from __future__ import annotations

import json
import re
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from marcnet.cli import options, verdict
from marcnet.cli.progress import progress_bar
from marcnet.records import wording
from marcnet.records.formatting import for_terminal
from marcnet.topology.document import read_document, split_setting

if TYPE_CHECKING:
    from marcnet.training import Training

_LISTED = 20  # learners
_TRAINING_ONLY = ("run.rounds", "run.episode")


def add_arguments(parser: ArgumentParser) -> None:
    options.add_file(parser)
    parser.add_argument(
        "--steps", type=int, metavar="N", help="in all; default: 2,000, or run.rounds if more"
    )
    parser.add_argument("--resume", metavar="RUN", help="carry on from this training run")
    parser.add_argument(
        "--processes", action="store_true", help="run as processes, and not in the simulator"
    )
    options.add_out(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    from marcnet.training import train

    with progress_bar("steps") as progress:
        training = train(
            arguments.file,
            arguments.set,
            arguments.out,
            steps=arguments.steps,
            resume=arguments.resume,
            processes=arguments.processes,
            progress=progress,
            began=arguments.began,
        )
    command = _next_command(arguments, training) if training.policy else None
    policy = training.policy and str(training.policy)
    training.summary.update(policy=policy, steps=training.steps, next=command)
    return verdict.report(arguments, training, _describe(training, command))


def _describe(training: Training, command: list[str] | None) -> str:
    rows = [["agent", "learner", "steps", "reward at first", "at last", "distrusts"]]
    for actor in training.actors if len(training.actors) <= _LISTED else ():
        entry = actor.entry
        rows.append([for_terminal(entry.agent), entry.kind, str(entry.steps)])
        rows[-1] += _progress_of(training, entry.agent)
    lines = [options.columns(rows), ""] if len(rows) > 1 else []
    lines += wording.failures(training.outcome)
    lines.append(
        f"Trained for {training.steps:,} of {training.planned:,} steps. "
        f"Seed {training.topology.seed}. In {training.folder}"
    )
    if command:
        # Good weights do not prove consensus, so a new policy deserves a sweep.
        sweep = ["marcnet", "sweep", *command[2:], "--trials", "200"]
        finished = {"test the policy": sweep, "use it": command}
        for purpose, words in (
            {"resume": command} if training.outcome.interrupted else finished
        ).items():
            lines.append(f"To {purpose}: {for_terminal(shlex.join(words))}")
    return "\n".join(lines)


def _progress_of(training: Training, agent: str) -> list[str]:
    """Means over the first and the last tenth of this run, with exploration in them."""
    import numpy as np

    try:
        trace = training.agent(agent)
    except LookupError:
        return ["", "", ""]
    rewards = trace.metrics.get("reward", np.empty(0))
    taken = np.flatnonzero(np.isfinite(rewards))
    if not len(taken):
        return ["", "", ""]
    tenth = max(1, len(taken) // 10)
    first, last = taken[:tenth], taken[-tenth:]
    # Exploration lends a dropped neighbor some weight half of the time.
    weights = np.quantile(trace.weights[last], 0.4, axis=0).tolist()
    distrusted = wording.distrusted(dict(zip(trace.senders, weights, strict=True)))
    faulty = training.summary["agents"][agent]["faulty"]
    return [
        *(f"{rewards[rows].mean():.1f}" for rows in (first, last)),
        "" if faulty else distrusted,
    ]


def _next_command(arguments: Namespace, training: Training) -> list[str]:
    """What resumes an interrupted training, or else what runs its policy."""
    from marcnet.training import learners

    settings, folder = list(arguments.set), str(training.folder)
    if training.outcome.interrupted:
        ending = ["--resume", folder, *["--processes"] * arguments.processes]
        return ["marcnet", "train", arguments.file, *_as_options(settings), *ending]
    document = read_document(Path(arguments.file), settings)
    settings = [each for each in settings if split_setting(each)[0] not in _TRAINING_ONLY]
    if "seed" not in document.tables:  # it may have drawn the graph, or placed the faults
        settings.append(f"seed={training.topology.seed}")
    kinds = {plugin.kind for plugin in learners(training.topology)}
    tables = {name: document.tables.get(name) for name in ("defaults", "agents", "faults")}
    settings += _policy_settings(tables, [], kinds, str(training.folder.absolute()))
    return ["marcnet", "up", arguments.file, *_as_options(settings)]


def _policy_settings(value: Any, path: list[str], kinds: set[str], policy: str) -> Iterator[str]:
    """A setting for each place at which the file names a learner."""
    key = ".".join(p if re.fullmatch(r"[\w-]+", p, re.ASCII) else _quoted(p) for p in path)
    if isinstance(value, dict) and "kind" in value:
        if value["kind"] in kinds and not value.get("frozen"):
            yield f"{key}.policy={policy}"
    elif isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _policy_settings(item, [*path, str(part)], kinds, policy)
    elif value in kinds and path[-1] in ("behavior", "fault"):
        yield f"{key}.policy={policy}"
    elif value in kinds and path[-2] == "fault":  # a bare name in a list takes no keys
        yield f"{key}={{ kind = {_quoted(value)}, policy = {_quoted(policy)} }}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _as_options(settings: list[str]) -> list[str]:
    return [word for setting in settings for word in ("--set", setting)]
