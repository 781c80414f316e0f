"""Reads a graph file with the keys of `[graph]`, and gives its arcs by name."""

from marcnet.topology.readers import read_graph
from marcnet.topology.schema import GraphTable, validate


def read_file(path, **keys):
    return read_graph(path, validate(keys, GraphTable, "graph"))


def ends(graph):
    pairs = zip(graph.senders, graph.receivers, strict=True)
    return [(graph.names[sender], graph.names[receiver]) for sender, receiver in pairs]


def arcs(graph):
    return set(ends(graph))


def weights(graph, name="weight"):
    return dict(zip(ends(graph), graph.attributes.get(name, ()), strict=True))


def both_ways(pairs):
    return {*pairs, *(pair[::-1] for pair in pairs)}
