"""The graph that a `[graph]` table describes."""

from msgspec.structs import astuple

from marcnet.errors import InputError
from marcnet.topology.catalog import as_table
from marcnet.topology.document import Document
from marcnet.topology.graph import Graph
from marcnet.topology.schema import GraphTable


def read_source(table: GraphTable, document: Document, seed: int) -> Graph:
    given = [key for key in ("edges", "file", "generator") if getattr(table, key) is not None]
    if len(given) > 1 or not (given or table.nodes):
        found = f", not {' and '.join(given)}" if given else ""
        raise InputError(f"graph: needs one of `edges`, `file` and `generator`{found}")
    source = given[0] if given else "edges"
    for key in "format", "rows", "radius", "columns", "header", "variable":
        if getattr(table, key) is not None and source != "file":
            raise InputError(f"graph.{key}: goes only with graph.file; remove it")
    if table.nodes and source == "generator":
        raise InputError("graph.nodes: goes only with graph.edges or graph.file; remove it")
    try:
        graph = _read(table, document, seed)
    except InputError as error:
        raise InputError(f"graph.{source}: {error}") from None
    if not len(graph):
        raise InputError(f"graph.{source}: has no agents")
    return graph


def _read(table: GraphTable, document: Document, seed: int) -> Graph:
    if table.file is not None:
        from marcnet.topology.readers import read_graph

        return read_graph(document.locate(table.file), table)
    if table.generator is not None:
        from marcnet.topology.generators import generate

        parameters = as_table(table.generator)
        kind = parameters.pop("kind", None)
        if not isinstance(kind, str):
            raise InputError('needs a kind, as in { kind = "ring", n = 10 }')
        return generate(kind, parameters, seed, table.directed)
    edges = map(astuple, table.edges or [])
    return Graph.from_edges(edges, table.nodes, table.directed is not False)
