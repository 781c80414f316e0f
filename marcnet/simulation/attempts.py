"""Runs a simulation to its end, and over again where a batch hid which of its members raised."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager

from msgspec.structs import replace

from marcnet.core.plugins import has_hook, is_batch_safe, is_built_in
from marcnet.core.settings import Role
from marcnet.simulation.batch_check import NotBatchSafe
from marcnet.simulation.simulator import BatchRaised, OpenLog, Simulator
from marcnet.topology.population import Population
from marcnet.topology.resolved import Topology
from marcnet.usercode import isolation

TRIED_ROUNDS = 200  # for which a class is tried in a batch that it has not asked for


def attempts(
    topologies: Sequence[Topology], open_log: OpenLog | None = None
) -> Iterator[tuple[Simulator, Generator[int, None, None]]]:
    """Each attempt, with its rounds to go through. The last attempt is the one that counts."""
    raised: list[BatchRaised] = []

    def batched(role: Role) -> bool:
        return is_batch_safe(role) and all(role != each.role for each in raised)

    def rounds(simulator: Simulator) -> Generator[int, None, None]:
        unexplained = list(raised)
        try:
            with as_a_program(simulator.population), closing(simulator.run()) as steps:
                for round in steps:
                    unexplained = unexplained and _explain(unexplained, simulator)
                    yield round
            _explain(unexplained, simulator)
        except BatchRaised as failure:
            raised.append(failure)

    while True:
        before, simulator = len(raised), Simulator(Population(topologies, batched), open_log)
        yield simulator, rounds(simulator)
        if len(raised) == before:
            return


def _explain(raised: list[BatchRaised], simulator: Simulator) -> list[BatchRaised]:
    """Those for which no single agent has raised yet. Once all are past that round, none will."""
    left = []
    for each in raised:
        cohorts = [cohort for cohort in simulator.cohorts if cohort.role == each.role]
        if not any(cohort.error for cohort in cohorts):
            if all(c.ending or (c.agent and c.agent.round > each.round) for c in cohorts):
                raise NotBatchSafe.raised(each.role, each.round, each.error, "in a batch")
            left.append(each)
    return left


@contextmanager
def as_a_program(population: Population) -> Iterator[None]:
    """A user's code gets generators that follow the seed, and its files are written out."""
    if all(map(is_built_in, population.roles)):
        yield
        return
    with isolation.keeping_globals(), isolation.flushing_files():
        isolation.seed_apart(int(population.keys[0]))
        yield


def would_batch(topology: Topology, trials: int = 4) -> bool:
    """Whether classes that do not set `batch_safe` give in a batch what they give alone."""
    if any(has_hook(role, "sense") for role in topology.roles):
        return False
    copies = [replace(topology, trial=trial) for trial in range(trials)]
    simulator = Simulator(Population(copies, lambda role: True))
    try:
        with as_a_program(simulator.population), closing(simulator.run()) as steps:
            for _ in zip(range(TRIED_ROUNDS), steps, strict=False):
                pass
    except (BatchRaised, NotBatchSafe):
        return False
    return not any(cohort.error for cohort in simulator.cohorts)
