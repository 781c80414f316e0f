"""GraphML, GML, GEXF, Pajek and node-link JSON, which declare their nodes and their direction."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from marcnet.errors import InputError, parsing
from marcnet.topology.graph import Floats, check_size
from marcnet.topology.readers.listing import Listing, check_distinct
from marcnet.topology.schema import GraphTable

Items = Iterable[tuple[str, Any]]
Edge = tuple[Any, Any, bool, Items]  # source, target, is it undirected, attributes

_LABELS = ("name", "label")  # of a node
_BOOKKEEPING = ("id", "key", "networkx_key", "label")  # of an edge; not its attributes


def read_gml(path: Path, _: GraphTable) -> Listing:
    import networkx as nx

    text = path.read_text(encoding="utf-8-sig")
    check_size(*(len(re.findall(rf"{word}\s*\[", text)) for word in ("node", "edge")))
    # NetworkX refuses repeated edges unless told to expect them; published files seldom tell it.
    opening = re.compile(r'"[^"]*"|#.*|(\bgraph\s*\[)')
    if end := next((found.end() for found in opening.finditer(text) if found[1]), None):
        text = f"{text[:end]} multigraph 1 {text[end:]}"
    with parsing("GML"):
        network = nx.parse_gml(text, label=None)
    return _listing("GML", _labels(network), _edges(network))


def read_gexf(path: Path, _: GraphTable) -> Listing:
    import networkx as nx

    data = path.read_bytes()
    nodes = _count_tags(data)
    if len(set(re.findall(rb"""type=["']((?:un)?directed)""", data))) > 1:
        raise InputError(
            "GEXF with both directed and undirected edges is not read; save as GraphML"
        )
    with parsing("GEXF"):
        network = nx.read_gexf(path)
    _check_declared(len(network), nodes)
    notes = ["left out when nodes and edges exist"] * (network.graph.get("mode") == "dynamic")
    return _listing("GEXF", _labels(network), _edges(network), notes)


def read_node_link(path: Path, keys: GraphTable) -> Listing:
    import networkx as nx

    text = path.read_text(encoding="utf-8-sig")
    check_size(0, text.count('"source"'))
    with parsing("JSON"):
        data = json.loads(text)
    lists = [key for key in ("edges", "links") if isinstance(data, dict) and key in data]
    if len(lists) != 1 or not isinstance(data.get("nodes"), list):
        raise InputError('node-link JSON needs "nodes", and "edges" or "links"; see node_link_data')
    check_size(len(data["nodes"]))
    if not isinstance(directed := data.get("directed", keys.directed), bool):
        raise InputError(
            "it does not say if it is directed; set directed = true or false in [graph]"
        )
    with parsing("node-link JSON"):
        network = nx.node_link_graph(data | {"multigraph": True}, directed, edges=lists[0])
    _check_declared(len(network), len(data["nodes"]))
    named = all("id" in node for node in data["nodes"])
    labels = {node: node for node in network} if named else _labels(network)
    return _listing("node-link JSON", labels, _edges(network))


def read_pajek(path: Path, _: GraphTable) -> Listing:
    """Section by section, since NetworkX takes all after the first for more of that one."""
    import networkx as nx

    text = re.sub(r"(?m)^\s*%.*", "", path.read_text(encoding="utf-8-sig"))
    sections = [part.strip().splitlines() for part in re.split(r"(?m)^[ \t]*\*", text)[1:]]
    sections = [lines for lines in sections if lines and not re.match("(?i)network", lines[0])]
    if not (opening := sections and re.match(r"(?i)vertices\s+(\d{1,18})", sections[0][0])):
        raise InputError("a Pajek file opens with *Vertices and their number")
    check_size(size := int(opening[1]), sum(map(len, sections[1:])))
    labels = {str(i + 1): str(i + 1) for i in range(size)}
    for line in filter(str.strip, sections[0][1:]):
        if vertex := re.match(r'\s*(\d+)\s+(?:"(.*?)"(?!\S)|(\S+))', line):
            labels[vertex[1]] = vertex[2] or vertex[3] or ""
    edges: list[Edge] = []
    for title, *lines in sections[1:]:
        if not (kind := re.match(r"(?i)(arcs|edges)(list)?\b", title)):
            raise InputError(f"the section {'*' + title!r} is not read; keep only *Arcs and *Edges")
        if stray := [line for line in lines if len(line.split()) == 1 and not kind[2]]:
            raise InputError(
                f"{stray[0]!r} is not an edge; write its two ends with a space between"
            )
        if kind[2]:
            lines = [f"{ends[0]} {end}" for ends in map(str.split, lines) for end in ends[1:]]
        with parsing("Pajek"):
            edges += _edges(nx.parse_pajek(["*vertices 0", f"*{kind[1]}", *lines]))
    _check_declared(len(labels), size)
    return _listing("Pajek", labels, edges)


def read_graphml(path: Path, keys: GraphTable) -> Listing:
    """With the standard library, since NetworkX refuses graphs that mix both kinds of edge."""
    nodes: list[tuple[str, str]] = []
    edges: list[Edge] = []
    kinds: dict[Any, tuple[str, Callable[[str], Any]]] = {}  # each key's name and type
    defaults, data, default, graphs = dict[str, Any](), dict[str, Any](), None, 0
    _count_tags(path.read_bytes())
    with parsing("GraphML"):
        for event, element in ElementTree.iterparse(path, events=("start", "end")):
            tag, get = element.tag.rpartition("}")[2], element.get
            if event == "start":
                if tag in ("node", "edge"):
                    data = dict(defaults) if tag == "edge" else {}
                elif tag == "graph":
                    graphs, default = graphs + 1, get("edgedefault")
                if graphs > 1 or tag == "hyperedge":
                    raise InputError(
                        "it holds groups, hyperedges or several graphs; save one flat graph"
                    )
            elif tag == "key" and (name := get("attr.name")):
                numeric = get("attr.type") in ("int", "long", "float", "double")
                kinds[get("id")] = name, _number if numeric and name.lower() not in _LABELS else str
                value = element.findtext("{*}default")
                if value and get("for", "all") in ("edge", "all"):
                    defaults[name] = kinds[get("id")][1](value)
            elif tag == "data" and element.text and get("key") in kinds:
                name, kind = kinds[get("key")]
                data[name] = kind(element.text)
            elif tag == "node":
                nodes.append((get("id", ""), _label(element, data) if len(element) else ""))
                element.clear()
            elif tag == "edge":
                undirected = _is_undirected(get("directed", default), keys.directed)
                edges.append((get("source"), get("target"), undirected, tuple(data.items())))
                data = {}  # what follows may be the graph's own
                element.clear()
    check_distinct(ids := [node for node, _ in nodes])
    made_up = all(re.fullmatch("n[0-9]+", node) for node in ids)  # by an editor
    return _listing("GraphML", dict(nodes) if made_up else {node: node for node in ids}, edges)


def _count_tags(xml: bytes) -> int:
    """The number of nodes. Counting refuses too large a graph far sooner than parsing would."""
    nodes, edges = (len(re.findall(rb"<%b\s" % tag, xml)) for tag in (b"node", b"edge"))
    check_size(nodes, edges)
    return nodes


def _number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _label(node: ElementTree.Element, data: Mapping[str, Any]) -> str:
    labels = [value for name, value in data.items() if name.lower() in _LABELS]
    return str(labels[0]) if labels else node.findtext(".//{*}NodeLabel", "")  # as yEd saves it


def _is_undirected(stated: str | None, directed: bool | None) -> bool:
    word = str(directed if stated is None else stated).strip().lower()
    if word not in ("directed", "true", "1", "undirected", "false", "0"):
        raise InputError(
            "it does not say if it is directed; set directed = true or false in [graph]"
        )
    return word in ("undirected", "false", "0")


def _check_declared(found: int, declared: int) -> None:
    if found != declared:
        raise InputError(f"it declares {declared:,} nodes but names {found:,}; list each node once")


def _labels(network: Any) -> dict[Any, Any]:
    return {node: data.get("label") or data.get("name", "") for node, data in network.nodes.items()}


def _edges(network: Any) -> list[Edge]:
    undirected = not network.is_directed()
    return [(a, b, undirected, data.items()) for a, b, data in network.edges(data=True)]


def _listing(
    format: str, labels: Mapping[Any, Any], edges: Sequence[Edge], notes: Sequence[str] = ()
) -> Listing:
    """Labels name the nodes if each has one of its own; otherwise ids do."""
    names = [unicodedata.normalize("NFC", str(label).strip()) for label in labels.values()]
    if not all(names) or len(set(names)) < len(names):
        check_distinct(names := list(map(str, labels)))
    place = {node: i for i, node in enumerate(labels)}
    try:
        senders, receivers = ([place[edge[end]] for edge in edges] for end in (0, 1))
    except KeyError as error:
        raise InputError(f"an edge names the node {error}, which is not declared") from None
    attributes, others = _attributes((edge[3] for edge in edges), len(edges))
    said = ["nodes named by their " + ("ids" if names == list(map(str, labels)) else "labels")]
    said += ["kept the edges' " + ", ".join(map(repr, attributes))] if attributes else []
    said += ["left out the edges' " + ", ".join(map(repr, others))] if others else []
    undirected = [edge[2] for edge in edges]
    return Listing(format, names, senders, receivers, undirected, attributes, [*said, *notes])


def _attributes(edges: Iterable[Items], count: int) -> tuple[dict[str, Floats], list[str]]:
    """The attributes that are numbers wherever an edge has them, and the names of the others."""
    columns: dict[str, Floats] = defaultdict(lambda: np.full(count, np.nan))
    others = set()
    for i, items in enumerate(edges):
        for name, value in items:
            if name in _BOOKKEEPING or value is None:
                continue
            if isinstance(value, float):
                columns[name][i] = value
            elif type(value) is int or (
                name == "weight" and re.fullmatch(r"-?\d+(\.\d*)?", str(value))
            ):
                columns[name][i] = float(str(value))
            else:
                others.add(name)
    return {name: values for name, values in columns.items() if name not in others}, sorted(others)
