"""Graphs from tables of text: edge lists, matrices and positions."""

import re
import tempfile
import tomllib
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marcnet.errors import InputError
from marcnet.topology.readers import edges, listing, positions
from tests.commands import SHARED
from tests.topology.graph_files import arcs, both_ways, read_file, weights

PUBLIC = SHARED / "data" / "graphs"
ARCS = {("0", "1"), ("1", "2"), ("2", "3"), ("3", "0"), ("0", "2")}
MATRIX = "0,1,1,0\n0,0,1,0\n0,0,0,1\n1,0,0,0\n"


def lines(form, before="", after=""):
    return before + "".join(form.format(*arc) for arc in sorted(ARCS)) + after


@pytest.fixture
def read(tmp_path):
    def read(text, name="graph.csv", **keys):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_file(tmp_path / name, **keys)

    return read


@pytest.mark.skipif(not PUBLIC.exists(), reason="the public graphs are not in ../shared")
@pytest.mark.parametrize(
    ("name", "expected"), [("Airtel.gml", (16, 52, 11)), ("36_nodes.edges", (36, 218, 0))]
)
def test_public_files(name, expected):
    graph = read_file(PUBLIC / name)
    assert (len(graph), len(graph.senders), graph.repeated_edges) == expected


@pytest.mark.parametrize(
    "text",
    [
        lines("{} {}\n"),
        lines("{},{}\r\n", "\ufeff"),
        lines("{},{}\r"),
        lines("{}\t{}\n\n"),
        lines(" {} ; {} \n", "sep=;\n"),
        lines("{} {};\n"),
        lines("{},{}\n", "```csv\n", "```\n"),
        "0\t1\n1 2\n2\t3\n3   0\n0 2",
        lines('"{}","{}"\n', '"Source","Target"\n'),
        lines("{1},{0}\n", "to,from\n"),
        lines("{1} {0}\n", "# receiver sender\n"),
        lines("7,{},{},red\n", ",source,target,colour\n"),
        lines(",{},{},,\n", "Lab network,,,,\n,,,,\n,from,to,,\n"),
        lines("{} {}\n", "Links from car to car, May 2026\n"),
        lines("{},{}\n", "My network\n"),
        lines("{} {}\n", '# {"seed": 1}\n# graph [of May]\n'),
        lines("{} {} 1\n", "# copied from MATLAB\n# from A to B\n"),
        lines("{1},{0}\n", "Lab\n# columns: receiver, sender\n"),
        lines("{},{},2\n", "EndNodes_1,EndNodes_2,Weight\n"),
        lines("{} {} # a link\n", "% made by MATLAB\n// and edited\n"),
        lines("{} {} 0.5\n"),
        lines("{};{};0,5\n"),
        lines("{}\t{}\t0,5\n"),
        lines("{} {} 0,5\n"),
        lines("{} {} {{'weight': 3, 'kind': 'a'}}\n"),
        lines("   {}.0000000e+00   {}.0000000e+00\n"),
        lines("{}.0,{}\n"),
        lines("{} {}\n", "4\n"),
    ],
)
def test_an_edge_list_as_people_save_it(read, text):
    graph = read(text)
    assert (graph.names, arcs(graph)) == (("0", "1", "2", "3"), ARCS)


def test_numbering_from_one_adds_no_node_zero(read):
    assert read("1 2\n2 3\n3 1\n").names == read("3\n1 2\n2 3\n3 1\n").names == ("1", "2", "3")


@pytest.mark.parametrize(
    "text",
    [
        "São Paulo,car #2\ncar #2,Zoë\n",
        '"São Paulo" "car #2"\n"car #2" Zoe\u0308\n',
        "São\xa0Paulo,car #2\ncar\xa0#2,Zoë\n",
        "from\tto\nSão Paulo\tcar #2\ncar #2\tZoë\n",
        "node1;node2\nSão Paulo;car #2\ncar #2;Zoë\n",
    ],
)
def test_names_with_spaces_and_accents(read, text):
    assert arcs(read(text)) == {("São Paulo", "car #2"), ("car #2", "Zoë")}


def test_names_are_only_text(read):
    assert arcs(read("../x,a/b\na/b,=1+1\n=1+1,<b>\n")) == {
        ("../x", "a/b"),
        ("a/b", "=1+1"),
        ("=1+1", "<b>"),
    }


@pytest.mark.parametrize(
    "text",
    [
        "a b\nc d\n",
        "hub 0\nhub 1\n",
        "hub 1\n1 2\n2 hub\n",
        "source a\na target\nsource target\n",
        "v1 v2\nv3 v4\n",
    ],
)
def test_a_first_edge_is_not_taken_for_a_header(read, text):
    assert arcs(read(text)) == {tuple(line.split()) for line in text.splitlines()}


def test_loops_and_repeats_are_counted_and_isolated_nodes_kept(read):
    graph = read("0 1\n0 1\n1 0\n2 2\n7\n")
    assert (graph.names, graph.self_loops, graph.repeated_edges) == (("0", "1", "2", "7"), 1, 1)
    assert read("5\n0 1\n1 2\n2 0\n").names == ("0", "1", "2", "3", "4")
    assert arcs(read(lines("{} {}\n"), directed=False)) == both_ways(ARCS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("0 1\n1 2\n".encode("utf-16"), "UTF-8"),
        ("é,a\na,b\n".encode("cp1252"), "UTF-8"),
        ("Robot,Peer\nann,bob\nbob,cy\n", "line 1.*header = true"),
        ("u v\na b\nb c\n", "line 1.*header = true"),
        (lines("{} {}\n", "Figure 1\n"), "line 1.*before a title"),
        (lines("{},{}\n", "agent,neighbor\n"), "which column sends"),
        (lines("9,{},{}\n", "id,p,q\n"), "which column sends"),
        ("New York Boston\nBoston Chicago\n", "line 1.*quote names"),
        ("0 1 2\n1 2\n2 3\n3 4 5\n5 0\n", "line 2.*one edge a line"),
        (lines("{} -> {}\n"), "arrows"),
        (lines("({}, {})\n"), "brackets"),
        (lines("{},{}\n", after="3 1\n"), "line 6"),
        ("a,b\nb,c\nc,d\nd a\n", "line 4.*separator"),
        (lines("{},{}\n", after="Total,5\n"), "line 6.*total"),
        (lines("{},{}\n", after=",3\n"), "line 6.*both"),
        (lines("{},{},0\n"), "weight of 0"),
        (lines("{} {}\n", "4 5\n"), "count the nodes and edges"),
        ("5\n1 2\n2 3\n3 4\n", "count of nodes"),
        (lines("{},{}\n", after="#N/A,2\n"), "'#N/A' stands where"),
        (lines("{},{}\n", after="2,NaN\n"), "'NaN' stands where"),
        (",a,b,c\na,0,,1\nb,1,0,1\nc,1,1,0\n", "line 2.*not a number"),
        ("01 2\n2 3\n3 1\n", "one node or two"),
        ("0.5,1.5\n2.5,1\n3,4\n", "radius"),
        ("x,y\n0,1\n2,1\n3,4\n", "radius"),
        ('a,"b\nb,c\n', "line 1.*quotation"),
        ("0 1\n1 2\n2 3\n3 0\n".replace("\n", " 1 1\n"), "matrix or an edge list"),
        ("Links in the lab\n" + MATRIX.replace(",", " "), "line 1.*nodes' names"),
        (MATRIX[:-8], "not square"),
        (MATRIX + "0,0,0,0\n", "not square"),
        (MATRIX.replace("0,0,1,0", "0,,1,0"), "line 2.*not a number"),
        (MATRIX.replace("0,0,1,0", "0,NaN,1,0"), "line 2.*not a number"),
        ("1,-1,0,0\n-1,3,0,0\n0,0,0,0\n0,0,0,0\n", "Laplacian"),
        (MATRIX, 'not symmetric.*rows = "senders".*rows = "receivers"'),
        ("%%MatrixMarket matrix coordinate\n3 3 2\n1 2 1\n2 3 1\n", "Matrix Market"),
        ("graph [ node [ id 0 ", "not valid GML"),
        ("<graphml><graph>", "not valid GraphML"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=f"graph.csv: .*{cause}"):
        read(text)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"format": "matrx"}, "did you mean 'matrix'"),
        ({"rows": "from"}, "senders"),
        ({"format": "edges", "radius": 1}, "radius goes with"),
        ({"format": "positions"}, "radio range"),
        ({"columns": {"weight": 5}}, "no column 5"),
        ({"variable": "A"}, "variable goes with"),
        ({"radius": float("nan")}, "> 0"),
        ({"name": "graph.xlsx"}, "save it as CSV"),
    ],
)
def test_keys_that_do_not_fit(read, keys, cause):
    with pytest.raises(InputError, match=cause):
        read(MATRIX, **keys)


@pytest.mark.parametrize(
    "text",
    [
        MATRIX,
        "\ufeff" + MATRIX.replace(",", ";").replace("1", "1,0").replace("\n", "\r\n"),
        MATRIX.replace("1", "   1.0000000e+00").replace(",", "   "),
        MATRIX.replace(",", "\t").replace("1", "0.25"),
        MATRIX.replace("1", "TRUE").replace("0", "FALSE"),
        "Adjacency of May,,,\n\n# rows send\n" + MATRIX,
        "0,1,2,3\n" + MATRIX,
        ",0,1,2,3\n" + "".join(f"{i},{row}\n" for i, row in enumerate(MATRIX.split())),
    ],
)
def test_a_matrix_as_people_save_it(read, text):
    assert arcs(read(text, rows="senders")) == ARCS
    assert arcs(read(text, rows="receivers")) == {arc[::-1] for arc in ARCS}
    undirected = read(text, directed=False)
    assert (arcs(undirected), undirected.repeated_edges) == (both_ways(ARCS), 0)


@pytest.mark.parametrize(
    "text",
    [
        ",c,b,a\nc,1,0,0\nb,0,0,1\na,0,1,0\n",
        "from/to,a,b,c\nc,0,0,1\nb,1,0,0\na,0,1,0\n",
        "c b a\n1 0 0\n0 0 1\n0 1 0\n",
        "c,1,0,0\nb,0,0,1\na,0,1,0\n",
    ],
)
def test_a_symmetric_labelled_matrix_needs_no_keys(read, text):
    graph = read(text)
    assert (graph.names, arcs(graph)) == (("a", "b", "c"), {("a", "b"), ("b", "a")})
    assert graph.self_loops == 1


@pytest.mark.parametrize(
    "text",
    [
        "0.1,0\n0.4,0\n5,5\n",
        "0.1 0 1.5\n0.4 0 1.5\n0.4 0 5\n",
        "Field test 2\nid;X (m);Y (m);battery\n2;5;5;80\n0;0,1;0;\n1;0,4;0;70\n",
        "Test 3 of 2026\nx y\n0.1 0\n0.4 0\n5 5\n",
        "# x y id\n5 5 2\n0.1 0 0\n0.4 0 1\n",
    ],
)
def test_positions_link_nodes_up_to_the_range_itself(read, text):
    graph = read(text, radius=0.3)
    assert (graph.names, arcs(graph)) == (("0", "1", "2"), {("0", "1"), ("1", "0")})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 0.5 2\n2 0.7 3\n", "which columns"),
        ("name,lat,lon\na,50.1,8.2\n", "degrees"),
        ("a,0,0\na,1,1\n", "two nodes are named 'a'"),
        ("a,0,0\nb,1,1\nc,1\n", "line 3"),
        ("a,0,1\nb,1,1\nTotal,1,2\n", "line 3.*total"),
        ("a,,0\nb,1,1\n", "line 1"),
        ("x,y\nnan,0\n1,1\n", "line 2"),
        ("0,1e999\n1,1\n", "too large"),
    ],
)
def test_unclear_positions_are_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, radius=1)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_grid_finds_the_same_pairs_as_trying_them_all(dimensions, monkeypatch):
    monkeypatch.setattr(positions, "_PAIRS_AT_ONCE", 50)
    points = np.random.default_rng(1).normal(size=(300, dimensions)) ** 3
    near = np.linalg.norm(points[:, None] - points, axis=2) <= 0.4
    found = np.sort(np.transpose(positions.within_range(points, 0.4)))
    assert sorted(found.tolist()) == np.argwhere(np.triu(near, 1)).tolist()


STAR = both_ways({("2", "1"), ("3", "1"), ("4", "1")})
RING = {("1", "2"), ("2", "3"), ("3", "4"), ("4", "1")}
CHAIN = {("1", "2"), ("2", "3")}


@pytest.mark.parametrize(
    "text",
    [
        "Source,Target,Type,Weight\n2,1,Undirected,1\n3,1,Undirected,1\n4,1,Undirected,1\n",
        "from;to;directed\n2;1;FALSE\n3;1;FALSE\n4;1;FALSE\n",
        "% sym unweighted\n% 3 4 4\n2 1\n3 1\n4 1\n",
        "% sym posweighted\n2 1 5 1990\n3 1 2 1991\n4 1 1 1992\n",
        "# Undirected graph: radios\n# Nodes: 4 Edges: 3\n"
        "# FromNodeId\tToNodeId\n2\t1\n3\t1\n4\t1\n",
        "Undirected graph\nfrom,to\n2,1\n3,1\n4,1\n",
    ],
)
def test_a_file_that_says_it_is_undirected_is(read, text):
    assert arcs(read(text)) == STAR
    assert "undirected" in read(text).reading
    with pytest.raises(InputError, match="remove directed = true"):
        read(text, directed=True)


def test_each_edge_may_have_its_own_type(read):
    graph = read("Source,Target,Type,Weight\na,b,Directed,2\nb,c,Undirected,3\n")
    assert weights(graph) == {("a", "b"): 2, ("b", "c"): 3, ("c", "b"): 3}


def test_the_sides_of_a_bipartite_file_stay_apart(read):
    graph = read("% bip unweighted\n% 4 3 3\n1 2\n2 3\n3 1\n3 3\n", "out.bip")
    assert arcs(graph) == both_ways({("L1", "R2"), ("L2", "R3"), ("L3", "R1"), ("L3", "R3")})


@pytest.mark.parametrize("order", permutations(["alice,bob", "carol,dave", "dave,erin"]))
def test_the_order_of_named_edges_does_not_matter(read, order):
    assert arcs(read("\n".join(order))) == {tuple(line.split(",")) for line in order}
    for place in range(4):
        with pytest.raises(InputError, match=f"line {place + 1} .*Von.*header"):
            read("\n".join([*order[:place], "Von,Nach", *order[place:]]))


BRANCHES = "LINES OF A GRID 3 ITEMS\n1 2 1 0.02 0.06\n2 3 0 0.05 0.22\n1 3 1 0.04 0.19\n"
DIMACS = "# c a ring\n# p edge 4 4\ne 1 2\ne 2 3\ne 3 4\ne 4 1\n"
SQUARE = "0 1 0 1\n1 0 1 0\n0 1 0 1\n1 0 1 0\n"
SQUARE_ARCS = both_ways({("7", "2"), ("2", "5"), ("5", "3"), ("3", "7")})


@pytest.mark.parametrize(
    ("text", "keys", "advised", "expected"),
    [
        ("base,relay\n1,2\n2,3\n", {}, ["header"], CHAIN | {("base", "relay")}),
        ("base,relay\n1,2\n2,3\n", {}, ["columns"], CHAIN),
        ("id,p,q\n7,1,2\n8,2,3\n", {}, ["columns"], CHAIN),
        ("Robot,Peer\nann,bob\n" + "bob,ann\n", {}, ["header"], both_ways({("ann", "bob")})),
        ("from,to,source\n1,2,x\n2,3,y\n", {}, ["columns"], CHAIN),
        ("1,2,red\n2,3,blue\n", {}, ["columns"], CHAIN),
        ("from,to\na,carol\nCarol,a\n", {}, ["nodes"], {("a", "carol"), ("Carol", "a")}),
        ("from,to\n1,2\n２,3\n", {}, ["nodes"], {("1", "2"), ("２", "3")}),
        ("# not undirected\n1 2\n2 3\n", {}, ["directed"], both_ways(CHAIN)),
        ("Spare\n1,hub\nhub,2\n", {}, ["header"], {("1", "hub"), ("hub", "2")}),
        (BRANCHES, {}, ["columns"], CHAIN | {("1", "3")}),
        (DIMACS, {}, ["columns", "directed"], both_ways(RING)),
        ("7 2 5 3\n" + SQUARE, {}, ["header"], SQUARE_ARCS),
        (MATRIX, {}, ["rows"], ARCS),
        (
            "mote east north\n1 0 0\n2 3 0\n3 9 0\n",
            {"radius": 4},
            ["columns"],
            both_ways({("1", "2")}),
        ),
        ("1 0 0\n2 3 0\n3 9 0\n", {"radius": 4}, ["columns"], both_ways({("1", "2")})),
    ],
)
def test_the_keys_that_a_refusal_advises_settle_it(read, text, keys, advised, expected):
    with pytest.raises(InputError) as refusal:
        read(text, **keys)
    for key in advised:
        setting = re.search(rf'{key} = (\{{.*?\}}|\[.*?\]|"\w+"|\w+)', str(refusal.value))
        keys = keys | tomllib.loads(setting[0])
    assert arcs(read(text, **keys)) == expected


@pytest.mark.parametrize(
    ("text", "advice", "mended"),
    [
        (
            '"from" "to"\n"1" 1 2\n"2" 2 3\n',
            "row names.*'row' at the start",
            'row "from" "to"\n"1" 1 2\n"2" 2 3\n',
        ),
        ("4 3 0\n2 3 4\n1\n1\n1\n", "METIS.*one edge a line", "1 2\n2 3\n"),
        ("4 4\n2 4\n1 3\n2 4\n1 3\n", "METIS.*one edge a line", "1 2\n2 3\n"),
        ("3 2\n1 2\n2 3\n", "count the nodes.*put # before", "# 3 2\n1 2\n2 3\n"),
        ("My network\n1 2\n2 3\n", "put # before a title", "# My network\n1 2\n2 3\n"),
        (
            "1 2 0\n2 3 7\n",
            "header 'sender, receiver, cost'",
            "sender receiver cost\n1 2 0\n2 3 7\n",
        ),
    ],
)
def test_the_edit_that_a_refusal_advises_mends_the_file(read, text, advice, mended):
    with pytest.raises(InputError, match=advice):
        read(text)
    assert arcs(read(mended)) == CHAIN


def test_dimacs_is_named_with_or_without_its_opening(read):
    for text in DIMACS.replace("# ", ""), DIMACS.split("4 4\n")[1]:
        with pytest.raises(InputError, match="DIMACS"):
            read(text)


def test_a_count_declares_that_a_row_of_numbers_names_the_nodes(read):
    assert arcs(read("4\n7 2 5 3\n" + SQUARE)) == SQUARE_ARCS


def test_a_base_station_among_numbered_nodes_is_no_title(read):
    assert read("hub,0,0\n1,0,1\n2,5,5\n", radius=1).names == ("1", "2", "hub")
    assert arcs(read("hub,1,2\n0,1,0\n1,0,0\n0,0,0\n")) == both_ways({("hub", "1")})


def test_longer_titles_of_coordinates(read):
    graph = read("moteid x_location y_location\n1 0 0\n2 3 0\n3 9 0\n", radius=4)
    assert (len(graph), arcs(graph)) == (3, both_ways({("1", "2")}))


def test_columns_of_numbers_are_kept_and_the_line_says_so(read):
    graph = read("Lab\nTo;From;Weight;delay;note\nb;a;0,5;2;x\na;b;3;;y\n")
    assert weights(graph) == {("a", "b"): 0.5, ("b", "a"): 3}
    np.testing.assert_equal(weights(graph, "delay"), {("a", "b"): 2, ("b", "a"): np.nan})
    assert graph.reading == (
        "Read graph.csv as an edge list, directed; header on line 2; "
        'sender from column "From", receiver from column "To", weight from column "Weight", '
        'attributes from column "delay"; left out column "note"; left out the title on line 1; '
        "'delay' has no single value on 1 of 2 arcs."
    )


def test_an_unclear_weight_is_never_picked(read):
    assert np.isnan(weights(read("a b 1\na b 2\nb c 3\nb c 3\n"))["a", "b"])
    assert weights(read("a b 1\na b 2\nb c 3\nb c 3\n"))["b", "c"] == 3
    assert not read("a\tb\t1,234\nb\tc\t2\n").attributes
    assert "no weights, since on line 2 '1,200.5'" in read("from;to;weight\na;b;1,200.5\n").reading
    stochastic = "0.5,0.5\n0.25,0.75\n"
    assert np.isnan(read(stochastic).attributes["weight"]).all()
    assert weights(read(stochastic, rows="receivers")) == {("1", "0"): 0.5, ("0", "1"): 0.25}


def test_a_laplacian_in_text(read):
    graph = read("2 -2 0\n-2 2.5 -0.5\n0 -0.5 0.5\n")
    assert weights(graph) == {("0", "1"): 2, ("1", "0"): 2, ("1", "2"): 0.5, ("2", "1"): 0.5}
    assert ("a Laplacian" in graph.reading, graph.self_loops) == (True, 0)


def test_limits(read, monkeypatch, tmp_path):
    with pytest.raises(InputError, match="limit of 1,000,000"):
        read("999999999999\n0 1\n1 2\n2 0\n")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(listing.MAX_BYTES + 1)
    with pytest.raises(InputError, match="bytes are more than the limit"):
        read_file(tmp_path / "huge.csv")
    monkeypatch.setattr(edges, "MAX_NODES", 3)
    with pytest.raises(InputError, match="more nodes than the limit"):
        read(lines("{} {}\n"))


def read_text(text, **keys):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "graph.txt")).write_text(text, encoding="utf-8")
        return read_file(path, **keys)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(st.permutations(range(5)), min_size=1, max_size=6),
    st.sampled_from([" ", "\t", ",", ";", ", "]),
    st.sampled_from(["{}", "car{}"]),
    st.sampled_from([[], ["1"], ["0.5"]]),
)
def test_an_edge_list_is_read_rightly_or_refused(orders, separator, name, weight):
    pairs = list(dict.fromkeys((name.format(a), name.format(b)) for a, b, *_ in orders))
    text = "".join(separator.join([*pair, *weight]) + "\n" for pair in pairs)
    assert arcs(
        read_text(f"from{separator}to{separator * len(weight)}{'w' * len(weight)}\n{text}")
    ) == set(pairs)
    try:
        assert arcs(read_text(text)) == set(pairs)
    except InputError as error:
        assert "may be" in str(error) or "may count" in str(error) or "square" in str(error)


@settings(max_examples=500, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*'01127.,,;\t  \n\n\n"#-exy', "from", "to", "1e999", "²"])),
    st.sampled_from([{}, {"rows": "senders"}, {"radius": 1.0}, {"format": "edges"}]),
)
def test_any_text_gives_a_graph_or_a_message(pieces, keys):
    try:
        assert len(read_text("".join(pieces), **keys)) > 0
    except InputError as error:
        assert "graph.txt: " in str(error)
