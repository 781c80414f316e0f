"""How loading and checking a graph grow with its size: python bench/graphs.py

Each cell is the best of a few timings. Linear growth keeps the last column near 1.
"""

import argparse
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import networkx as nx
import numpy as np

from marcnet.analysis import check_graph
from marcnet.errors import InputError
from marcnet.topology.generators import generate
from marcnet.topology.graph import MAX_NODES
from marcnet.topology.readers import read_graph
from marcnet.topology.roots import is_rooted
from marcnet.topology.schema import GraphTable


def seconds(job: Callable[[], object]) -> float:
    first = timeit.timeit(job, number=1)
    return first if first > 1 else min(first, *timeit.repeat(job, number=1, repeat=2))


def jobs(size: int, folder: Path) -> dict[str, Callable[[], object]]:
    graph = generate("hearing", {"n": size, "k": 8}, 1, None)
    ring = generate("ring", {"n": size}, 1, None)
    faulty = np.arange(size) % 10 == 0
    np.savetxt(folder / "edges.csv", np.c_[graph.senders, graph.receivers], "%d", ",")
    np.savetxt(folder / "places.csv", np.random.default_rng(1).random((size, 2)) * size**0.5)
    cycle = nx.cycle_graph(size, nx.DiGraph)
    nx.write_graphml(cycle, folder / "ring.graphml")
    nx.write_gml(cycle, folder / "ring.gml")
    return {
        "generate hearing, k = 8": lambda: generate("hearing", {"n": size, "k": 8}, 1, None),
        "read its edge list": lambda: read_graph(folder / "edges.csv"),
        "read positions, 8 in range": lambda: read_graph(
            folder / "places.csv", GraphTable(radius=1.6)
        ),
        "read a ring as GraphML": lambda: read_graph(folder / "ring.graphml"),
        "read a ring as GML": lambda: read_graph(folder / "ring.gml"),
        "rooted? hearing 8": lambda: is_rooted(graph, ~faulty),
        "rooted? ring": lambda: is_rooted(ring, np.ones(size, bool)),
        "whole check, hearing 8": lambda: check_graph(graph, faulty),
    }


def refusal(path: Path) -> float:
    def job() -> None:
        try:
            read_graph(path)
        except InputError:
            return
        raise AssertionError("the oversized file was accepted")

    path.write_text("".join(f"{i} {i + 1}\n" for i in range(2 * MAX_NODES)))
    return seconds(job)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 100_000])
    small, large = parser.parse_args().sizes
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        before, after = (
            {title: seconds(job) for title, job in jobs(size, folder).items()}
            for size in (small, large)
        )
        print(f"{'seconds at this many nodes':<30}{small:>10,}{large:>10,}  growth per node")
        for title in before:
            growth = after[title] / before[title] * small / large
            print(f"{title:<30}{before[title]:>10.3f}{after[title]:>10.3f}{growth:>10.1f}")
        print(
            f"refuse an edge list of {2 * MAX_NODES:,} nodes: {refusal(folder / 'big.txt'):.2f} s"
        )
    draws = seconds(lambda: [generate("family", {}, seed, None) for seed in range(1000)])
    print(f"draw a graph of the family: {draws:.2f} ms")
    for size, k in (20, 12), (22, 12), (30, 8), (60, 8):
        graph = generate("hearing", {"n": size, "k": k}, 1, None)
        start = timeit.default_timer()
        report = check_graph(graph, np.zeros(size, bool))
        print(
            f"whole check, {size} nodes hearing {k}: {timeit.default_timer() - start:.2f} s, "
            f"r in {report['robustness_bounds']} ({report['robustness_method']})"
        )


if __name__ == "__main__":
    main()
