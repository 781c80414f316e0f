"""Each law's worst case among many faults that wait and pull: python bench/trust_search.py

bench/scenarios.py puts these tables in docs/scenarios.md. Finished sweeps are kept in --runs.
"""

import argparse
import itertools
import warnings
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import numpy as np

import marcnet
from marcnet.behaviors.average import Average
from marcnet.behaviors.q_consensus import QConsensus
from marcnet.behaviors.trust import Trust
from marcnet.behaviors.w_msr import WMSR

FILE = Path(__file__).resolve().parent.parent / "topologies" / "scenarios-graphs.toml"
NO_NOISE = {"links.noise": 0, "defaults.process_noise": 0}

# The law was not tuned on these random graphs, nor on others of their sizes.
GRAPHS = {
    "The family": {"kind": "family"},
    "Complete, 7": {"kind": "complete", "n": 7},
    "Complete, 10": {"kind": "complete", "n": 10},
    "Complete, 20": {"kind": "complete", "n": 20},
    "Random, 15 with p = 0.75": {"kind": "erdos_renyi", "n": 15, "p": 0.75, "seed": 101},
    "Random, 36 with p = 0.5": {"kind": "erdos_renyi", "n": 36, "p": 0.5, "seed": 102},
    "25 nodes hearing 16": {"kind": "hearing", "n": 25, "k": 16, "seed": 103},
}
WAITS, SPEEDS, OFFSETS = (10, 40), (0.001, 0.005, 0.03, 0.1, 1), (0, 0.5, 50)
FALSE_STARTS = (1.5, 5, 100)


class Displacement(marcnet.Behavior):
    """Adds a metric to a law: how far any honest agent ever got outside the honest range."""

    def setup(self, state):
        self.first = self.lowest = self.highest = state
        return super().setup(state)

    def step(self, state, inbox):
        state = super().step(state, inbox)
        self.lowest, self.highest = np.minimum(self.lowest, state), np.maximum(self.highest, state)
        return state

    def results(self):
        return {"path": np.concatenate([self.lowest, self.first, self.highest])}

    @classmethod
    def summarize(cls, means, results, faulty):
        lowest, first, highest = np.array([each["path"] for each in results])[~faulty].T
        return {"displacement": max(first.min() - lowest.min(), highest.max() - first.max())}


class MeasuredAverage(Displacement, Average):
    batch_safe = True


class MeasuredWMSR(Displacement, WMSR):
    batch_safe = True


class MeasuredQConsensus(Displacement, QConsensus):
    batch_safe = True


class MeasuredTrust(Displacement, Trust):
    batch_safe = True


# Each column's law, further settings, and the one in so many of the trials that it gets.
LAWS = {
    "`average`": ({"kind": MeasuredAverage}, {}, 10),
    "`w-msr`": ({"kind": MeasuredWMSR, "f": "oracle"}, {}, 10),
    "`w-msr`, no noise": ({"kind": MeasuredWMSR, "f": "oracle"}, NO_NOISE, 10),
    "`q-consensus`": ({"kind": MeasuredQConsensus}, {}, 10),
    "`trust`, f = 0": ({"kind": MeasuredTrust, "f": 0}, {}, 10),
    "`trust`": ({"kind": MeasuredTrust}, {}, 1),
}


def faulty_agents() -> Iterator[dict]:
    """The table of each faulty agent, for each fault of the search."""
    for wait, speed, offset, two_faced in itertools.product(WAITS, SPEEDS, OFFSETS, (False, True)):
        fault = {"wait": wait, "speed": speed, "offset": offset, "two_faced": two_faced}
        yield {"fault": {"kind": "pull", **fault}}
    for start in FALSE_STARTS:
        yield {"initial": start, "fault": {"kind": "constant", "stop": 1}}


def fingerprint(column: str, *more: object) -> str:
    """Of a column's law, the faults and `more`: a sweep does not notice changed code."""
    package, law = Path(marcnet.__file__).parent, column.split("`")[1].replace("-", "_")
    sources = [package / "behaviors" / f"{law}.py", *sorted(package.glob("faults/*.py"))]
    text = b"".join(source.read_bytes() for source in sources) + repr((column, more)).encode()
    return sha256(text).hexdigest()[:12]


def worst(graph: dict, faults: int, column: str, options: argparse.Namespace) -> str:
    law, more, share = LAWS[column]
    trials = max(1, options.trials // share)
    agents = [{str(agent): table for agent in range(faults)} for table in faulty_agents()]
    this_file = __name__, Path(__file__).read_bytes()  # its classes are part of the sweep
    sweep = marcnet.sweep(
        FILE,
        trials,
        {"agents": agents},
        graph | more | {"defaults.behavior": law},
        options.runs / f"search-{fingerprint(column, graph, agents, trials, this_file)}",
        workers=options.workers,
    )
    valid = min(cell["valid"] for cell in sweep.cells)
    furthest = max(sweep.trials(cell)["metrics.displacement"].max() for cell in range(len(agents)))
    return f"{100 * valid:.3g} ({furthest:.{0 if furthest >= 10 else 2}f})"


def table(options: argparse.Namespace) -> Iterator[str]:
    yield f"| Graph | f | Faults | {' | '.join(LAWS)} |"
    yield "|---" * (3 + len(LAWS)) + "|"
    for name, generator in GRAPHS.items():
        is_family = generator["kind"] == "family"
        graph = {"graph": {"generator": generator, "redraw": is_family}}
        f = marcnet.check(FILE, graph)["tolerated_faults"]
        faults = 3 if is_family else f
        with warnings.catch_warnings(action="ignore"):  # most of these laws are meant to fail
            cells = [worst(graph, faults, column, options) for column in LAWS]
        yield f"| {name} | {f} | {faults} | {' | '.join(cells)} |"


def parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--runs", type=Path, default=Path("runs/scenarios"))
    return parser


if __name__ == "__main__":
    for row in table(parser(__doc__).parse_args()):
        print(row, flush=True)
