"""Training is an ordinary lockstep run, from whose results a policy and a checkpoint are made."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from marcnet import api, usercode
from marcnet.core.arrays import Array
from marcnet.core.context import Context
from marcnet.core.plugins import build
from marcnet.core.settings import Plugin, Role
from marcnet.errors import InputError, require
from marcnet.learning import policy as policies
from marcnet.learning.behavior import Learning
from marcnet.learning.policy import CHECKPOINT, POLICY, Entry, Trained
from marcnet.records.log import writing
from marcnet.records.run import Run
from marcnet.simulation.single import Progress
from marcnet.topology.document import Settings, Source, as_mapping, path_of
from marcnet.topology.experiment import Experiment
from marcnet.topology.resolved import Topology

STEPS, EPISODE = 2000, 100


class Training(Run):
    """A training run. Its log has each learner's weights, and its reward among the metrics."""

    @property
    def policy(self) -> Path | None:
        """None if the run ended before anyone took a step."""
        path = self.folder / POLICY
        return path if path.exists() else None

    @cached_property
    def actors(self) -> list[Trained]:
        """All that each learner knew when it ended, in this run or else in the one it resumed."""
        topology, actors = self.topology, dict[tuple[str, str], Trained]()
        for path in {plugin.parameters.get("checkpoint") for plugin in learners(topology)}:
            actors |= policies.read(Path(path)) if path else {}
        for agent in sorted(agent for logs in self.lives for agent in logs[0].header.agents):
            for each in learned(topology, agent, self.results(self.names[agent])):
                actors[each.entry.kind, each.entry.agent] = each
        return list(actors.values())

    def store(self) -> None:
        bare = [each.bare() for each in self.actors]
        for name, actors in ((POLICY, bare), (CHECKPOINT, self.actors)) if bare else ():
            with writing(self.folder / name):
                partial = self.folder / f".{name}.partial"
                partial.write_bytes(policies.encode(actors))
                partial.replace(self.folder / name)

    @property
    def _steps_before(self) -> int:
        if self.manifest.format == 1:  # it kept them as the number of the trial
            return self.topology.trial
        return self.topology.run.trained_steps

    @property
    def steps(self) -> int:
        """Rounds of training so far, with those of the runs that this one resumed."""
        taken = [agent["rounds"] for agent in self.summary["agents"].values()]
        return self._steps_before + int(np.median(taken))

    @property
    def planned(self) -> int:
        return self._steps_before + (self.topology.run.rounds or 0)


def train(
    file: Source,
    set: Settings = (),
    out: api.Location | None = None,
    *,
    steps: int | None = None,
    resume: api.Location | None = None,
    processes: bool = False,
    progress: Progress | None = None,
    began: float | None = None,
) -> Training:
    """Train until `steps` in all. An interrupt returns the training so far, ready to `resume`."""
    require("training", "learn", "torch")
    settings = as_mapping(set)
    if settings.get("run.mode", "lockstep") != "lockstep":
        raise InputError("--set run.mode: training is always in lockstep; leave this setting out")
    if steps is not None and not 1 <= steps <= 2**40:
        raise InputError("--steps must be from 1 to 2^40")
    earlier = _resumable(Path(resume)) if resume else None
    seed = {"seed": earlier.topology.seed} if earlier else {}
    topology = Experiment(file, seed | settings | {"run.training": True}).topology()
    if not learners(topology):
        raise InputError(
            f"{path_of(file)}: no agent learns; add `--set defaults.behavior=d-ddpg`, or give "
            'an agent fault = "learnable"'
        )
    usual = earlier.planned if earlier else max(STEPS, topology.run.rounds or 0)
    topology = for_training(topology, steps or settings.get("run.rounds") or usual, earlier)
    if processes:

        def watch(news: Any) -> None:
            if progress:
                progress(news.round, topology.run.rounds or 0)

        run = api.up(topology, out=out, watch=watch, began=began)
    else:
        with _one_thread():
            run = api.sim(topology, out=out, progress=progress, began=began)
    training = Training(run.folder, topology)
    training.store()
    return training


def learned(topology: Topology, agent: int, results: Mapping[str, Array]) -> Iterator[Trained]:
    """What one agent's `results` hold: its behavior may have learned, and its fault too."""
    name, span = topology.names[agent], topology.run.span
    senders = tuple(topology.names[sender] for sender in topology.graph.senders_of(agent))
    for kind in [key.removesuffix("/widths") for key in results if key.endswith("/widths")]:
        arrays = {
            key.removeprefix(f"{kind}/"): array
            for key, array in results.items()
            if key.startswith(f"{kind}/")
        }
        widths, steps = tuple(arrays.pop("widths").tolist()), int(arrays.pop("steps"))
        yield Trained(Entry(kind, name, senders, topology.size, span, widths, steps), arrays)


def learners(topology: Topology) -> list[Plugin]:
    return [plugin for role in topology.roles for plugin in role.plugins if _learns(plugin)]


def _learns(plugin: Plugin) -> bool:
    if not issubclass(usercode.load(plugin.reference), Learning):
        return False
    behavior: Any = build(plugin, Context(training=True))
    return bool(behavior.learns)


def _resumable(folder: Path) -> Training:
    earlier = Training(folder)
    if not earlier.topology.run.training:
        raise InputError(f"--resume: {folder} is not a run of `marcnet train`")
    if not (folder / CHECKPOINT).exists():
        earlier.store()  # a second interrupt may have come before it was written
    if not (folder / CHECKPOINT).exists():
        raise InputError(f"--resume: {folder} ended with no checkpoint; train without --resume")
    return earlier


def for_training(topology: Topology, steps: int, earlier: Training | None = None) -> Topology:
    """In lockstep, flat out and in episodes.

    On this machine and with no device, too: a host has no torch, and exploration must not drive.
    """
    done = earlier.steps if earlier else 0
    checkpoint = {"checkpoint": str(earlier.folder.absolute() / CHECKPOINT)} if earlier else {}
    if earlier:
        _check_same_learners(topology, earlier)
        if steps <= done:
            raise InputError(
                f"--resume: {earlier.folder} has taken {done:,} steps; ask for more with --steps"
            )

    def resumed(plugin: Plugin) -> Plugin:
        more = checkpoint if _learns(plugin) else {}
        return replace(plugin, parameters=plugin.parameters | more)

    def recast(role: Role) -> Role:
        phases = tuple(replace(phase, fault=resumed(phase.fault)) for phase in role.phases)
        behavior = resumed(role.behavior)
        return replace(role, behavior=behavior, phases=phases, rate=None, rounds=steps - done)

    run, episode = topology.run, topology.run.episode or EPISODE
    return replace(
        topology,
        trial=done,  # a resumed run must not meet the same draws again
        run=replace(
            run,
            mode="lockstep",
            rounds=steps - done,
            duration=None,
            episode=episode,
            trained_steps=done,
        ),
        roles=tuple(map(recast, topology.roles)),
        sites={name: site for name, site in topology.sites.items() if not site.host},
        devices=None,
        files=(*topology.files, *checkpoint.values()),
    )


def _check_same_learners(topology: Topology, earlier: Training) -> None:
    def cast(each: Topology) -> dict[str, list[str]]:
        kinds = [[plugin.kind for plugin in role.plugins if _learns(plugin)] for role in each.roles]
        return {name: kinds[role] for name, role in zip(each.names, each.role_of, strict=True)}

    now, before = cast(topology), cast(earlier.topology)
    for name in now | before:
        if now.get(name) != before.get(name):
            raise InputError(
                f"--resume: agent {name} does not learn as it did in {earlier.folder}; "
                "resume with the file and the settings that began the training"
            )


@contextmanager
def _one_thread() -> Iterator[None]:
    """These products are too small to share out; more threads only wait for each other."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
