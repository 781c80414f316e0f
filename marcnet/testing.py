"""A check to run on your own behavior, fault or board, for instance from pytest.

def test_midpoint():
    marcnet.testing.check_behavior(Midpoint, gain=0.3)
"""

from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from marcnet import usercode
from marcnet.behaviors.average import Average
from marcnet.core.agent import Agent, AgentDied
from marcnet.core.arrays import Array
from marcnet.core.behavior import Behavior, Fault
from marcnet.core.context import Context
from marcnet.core.message import Message
from marcnet.core.overheard import Overheard
from marcnet.core.plugins import build, is_batch_safe, omniscient_faults
from marcnet.core.settings import Phase, Plugin, Role, RunSettings, Window
from marcnet.errors import InputError
from marcnet.topology.conformance import check_class
from marcnet.topology.experiment import with_added_links
from marcnet.topology.graph import Graph
from marcnet.topology.objects import plain
from marcnet.topology.population import Population
from marcnet.topology.resolved import Topology
from marcnet.vehicles.boards import Board
from marcnet.vehicles.report import simulated_report
from marcnet.vehicles.settings import Cars

_ROUNDS, _TRIALS = 40, 5
_AVERAGE = Plugin("average", "marcnet.behaviors.average:Average", {})


def check_behavior(
    cls: type[Behavior], /, *, wrapping: type[Behavior] | None = None, **parameters: Any
) -> None:
    """Raise an AssertionError that says what is wrong, unless the class:

    - gives the same result for the same seed,
    - leaves the inbox that it is given unchanged,
    - stays finite with no neighbors, and while nothing usable has come,
    - if it declares `batch_safe`, gives in a batch what it gives alone.

    A fault is checked around `wrapping`, by default plain averaging.
    """
    code = usercode.Snapshot.beside("check")
    usercode.use(code)

    def plugin(cls: type, parameters: dict[str, Any]) -> Plugin:
        try:
            check_class(cls, parameters, issubclass(cls, Fault), cls.__name__)
        except InputError as error:
            raise AssertionError(str(error)) from None
        return Plugin(cls.__name__, code.adopt(cls), parameters)

    role = Role(plugin(cls, plain(parameters)), rounds=_ROUNDS)
    if issubclass(cls, Fault):
        inner = plugin(wrapping or Average, {})
        role = Role(inner, (Phase(role.behavior, Window()),), rounds=_ROUNDS)
    fixed = [size for each in role.plugins if (size := build(each, Context()).state_size())]
    for size in fixed[:1] or (1, 2):
        for degree in (3, 0):
            situation = f"{cls.__name__}, with {degree} neighbors and states of size {size},"
            population = _star(role, degree, size)
            alone = [_play(population, np.array(trial), situation) for trial in range(_TRIALS)]
            _require(
                np.array_equal(alone[0], _play(population, np.array(0), situation), equal_nan=True),
                f"{situation} gave two results for one seed; draw from self.rng only, read no "
                "clock, and keep no state on the class",
            )
            if is_batch_safe(role):
                batched = _play(population, np.arange(_TRIALS), f"{situation} in a batch,")
                _require(
                    np.allclose(batched, np.stack(alone, axis=-1), 1e-9, 1e-12, equal_nan=True),
                    f"{situation} gives another result in a batch than alone; index from the "
                    "front and reduce over a stated axis, or remove batch_safe",
                )


def check_board(cls: type[Board], /, **parameters: Any) -> None:
    """Raise an AssertionError that says what is wrong, unless the driver, against its `firmware`:

    - is answered, with a battery unless it has `min_volts = 0`, and never waits,
    - has the motors do each velocity that it is given, and reports that where it reports any,
    - stops them with zeros, also from a second instance while the first has the robot open,
    - if it sets `stops_after`, has a robot that stops after that long a silence.
    """
    from marcnet.vehicles.emulation.board_check import check  # which Windows cannot import

    usercode.use(code := usercode.Snapshot.beside("check"))
    check({"kind": code.adopt(cls), **plain(parameters)})


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def _star(role: Role, degree: int, size: int) -> Population:
    """Agent 0 has the role; it hears, and is heard by, all the others."""
    graph = Graph.from_edges([(0, other + 1) for other in range(degree)], [0], directed=False)
    roles, role_of = (role, Role(_AVERAGE)), np.minimum(np.arange(len(graph)), 1)
    graph = with_added_links(graph, roles, role_of)
    run = RunSettings(mode="lockstep", rounds=_ROUNDS, expiry=2)
    topology = Topology.of_like_agents("check", graph, run, role, size)
    topology = replace(topology, roles=roles, role_of=role_of)
    return Population([replace(topology, trial=trial) for trial in range(_TRIALS)])


def _play(population: Population, trials: Array, situation: str) -> Array:
    """All that agent 0 shows, round by round, as one array with the batch axis last."""
    members = np.asarray(population.first_member[trials])
    shown, draws = [], np.random.default_rng(0)
    try:
        config = population.config(members)
        overhear = partial(_overheard, population, members, trials, draws)
        read = partial(_device_report, trials, np.random.default_rng(1))
        agent = Agent(config, 0, True, overhear if omniscient_faults(config.role) else None, read)
        degree, size, batch = len(agent.config.senders), len(agent.state), trials.shape
        for round in range(_ROUNDS):
            payload = np.zeros((degree, agent.layout.width, *batch))
            payload[:, :size] = draws.random((degree, size, _TRIALS))[..., trials]
            sent = (draws.random((degree, _TRIALS)) < 0.7)[..., trials]
            agent.mailbox.receive(payload, round, sent & (round % 20 > 4))
            agent.step(float(round))
            _require(
                np.isfinite(agent.state).all(),
                f"{situation} returned {agent.state} in round {round + 1}; rows of the inbox "
                "that are not usable may be all that it has",
            )
            message = agent.message
            parts = [agent.state, agent.velocity, agent.weights, *agent.metrics.values()]
            if isinstance(message, Message):
                parts += [message.value, message.to, *message.fields.values()]
            else:
                parts.append(message)
            shown += [_rows(part, batch) for part in parts if part is not None]
        agent.end("finished")
    except AgentDied as death:
        error = death.__cause__
        hint = "; the inbox must be left unchanged" if "read-only" in str(error) else ""
        raise AssertionError(f"{situation} raised {error!r}{hint}") from error
    return np.concatenate(shown)


def _device_report(trials: Array, draws: np.random.Generator) -> dict[str, Array]:
    poses, velocities = draws.uniform(-1, 1, (2, 3, _TRIALS))[..., trials]
    return simulated_report(Cars(), poses, velocities)


def _overheard(
    population: Population, members: Array, trials: Array, draws: np.random.Generator
) -> Overheard:
    honest, names, faulty = population.honest_beside(members)
    usable = draws.random((len(honest), _TRIALS)) < 0.7
    values = draws.random((len(honest), population.topologies[0].size, _TRIALS)) * usable[:, None]
    return Overheard(names, faulty, values[..., trials], usable[..., trials], {})


def _rows(part: Any, batch: tuple[int, ...]) -> Array:
    return np.reshape(np.asarray(part, float) + np.zeros(batch), (-1, *batch))
