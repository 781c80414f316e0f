"""Graphs in the formats of other programs, as NetworkX, SciPy, NumPy and Octave write them."""

import json
import pickle
import shutil
import subprocess
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import io, sparse

import marcnet
from marcnet.errors import InputError
from marcnet.topology.readers import arrays
from tests.topology.graph_files import arcs, both_ways, read_file, weights

NAMES = ["Zoë", "car 2", "7", "<b>", "a&b", "hub"]
PATH = np.array([[0, 2, 0], [2, 0, 0.5], [0, 0.5, 0]])
PATH_WEIGHTS = {("0", "1"): 2, ("1", "0"): 2, ("1", "2"): 0.5, ("2", "1"): 0.5}


def write_json(key):
    return lambda network, path: path.write_text(json.dumps(nx.node_link_data(network, edges=key)))


MARKUP = {
    "g.graphml": nx.write_graphml,
    "g.gml": nx.write_gml,
    "g.gexf": nx.write_gexf,
    "g.net": nx.write_pajek,
    "edges.json": write_json("edges"),
    "links.json": write_json("links"),
}
MATRICES = {
    "dense.mat": lambda path, matrix: io.savemat(path, {"A": matrix, "n": 3}),
    "sparse.mat": lambda path, matrix: io.savemat(
        path, {"A": sparse.csc_array(matrix)}, do_compression=True
    ),
    "g.npy": np.save,
    "dense.npz": np.savez_compressed,
    "sparse.npz": lambda path, matrix: sparse.save_npz(path, sparse.csr_array(matrix)),
    "dense.mtx": io.mmwrite,
    "sparse.mtx": lambda path, matrix: io.mmwrite(path, sparse.coo_array(matrix)),
    "g.csv": lambda path, matrix: np.savetxt(path, matrix, delimiter=","),
}


@st.composite
def networks(draw):
    network = nx.empty_graph(draw(st.integers(2, 6)), draw(st.sampled_from([nx.Graph, nx.DiGraph])))
    for a, b, *_ in draw(st.lists(st.permutations(list(network)), min_size=1, max_size=10)):
        network.add_edge(a, b, weight=draw(st.floats(1e-6, 1e6)))
    return network


def check_equal(graph, network):
    assert set(graph.names) == set(map(str, network))
    listed = network.to_directed().edges(data="weight")
    assert weights(graph) == {(str(a), str(b)): weight for a, b, weight in listed}


@pytest.fixture
def read(tmp_path):
    def read(text, name="graph.txt", **keys):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_file(tmp_path / name, **keys)

    return read


@pytest.mark.parametrize("name", MARKUP)
@settings(max_examples=30)
@given(networks(), st.booleans())
def test_what_networkx_writes_comes_back_equal(tmp_path_factory, name, network, by_content):
    network = nx.relabel_nodes(network, dict(enumerate(NAMES)))
    path = tmp_path_factory.mktemp("graph") / ("graph.txt" if by_content else name)
    MARKUP[name](network, path)
    check_equal(graph := read_file(path), network)
    assert (", directed" if network.is_directed() else ", undirected") in graph.reading


@settings(max_examples=30)
@given(networks())
def test_an_edge_list_from_networkx_comes_back_equal(tmp_path_factory, network):
    network.remove_nodes_from(list(nx.isolates(network)))
    nx.write_weighted_edgelist(network, path := tmp_path_factory.mktemp("graph") / "g.edgelist")
    check_equal(read_file(path, directed=network.is_directed()), network)


@pytest.mark.parametrize("name", MATRICES)
@settings(max_examples=30)
@given(networks(), st.booleans())
def test_a_matrix_or_laplacian_comes_back_equal(tmp_path_factory, name, network, laplacian):
    matrix = nx.laplacian_matrix(network).toarray() if laplacian else nx.to_numpy_array(network)
    MATRICES[name](path := tmp_path_factory.mktemp("graph") / name, matrix)
    keys = {"format": "matrix"} if name == "g.csv" else {}
    if network.is_directed():
        check_equal(read_file(path, rows="receivers"), network.reverse())
        keys["rows"] = "senders"
    check_equal(graph := read_file(path, **keys), network)
    assert ("Laplacian" in graph.reading, graph.repeated_edges) == (laplacian, 0)


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.triu(PATH), "not symmetric.*rows ="),
        (nx.normalized_laplacian_matrix(nx.path_graph(4)).toarray(), "no Laplacian"),
        (PATH - np.diag(PATH.sum(axis=1)), "no Laplacian"),
        (np.where(PATH, PATH, np.inf), "not finite|not a number|plain real entries"),
        (np.ones((5, 2)), "square"),
        (PATH * 1j, "real numbers|not a number"),
    ],
)
def test_a_matrix_that_is_no_graph_is_refused(tmp_path, name, matrix, cause):
    MATRICES[name](tmp_path / name, matrix)
    with pytest.raises(InputError, match=cause):
        read_file(tmp_path / name, **({"format": "matrix"} if name == "g.csv" else {}))


@pytest.mark.parametrize("name", [*MARKUP, *MATRICES][:-1])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    path = tmp_path / name
    MARKUP[name](nx.path_graph(3), path) if name in MARKUP else MATRICES[name](path, PATH)
    whole = path.read_bytes()
    for size in 0, 5, *([] if name == "g.net" else [len(whole) // 2]):  # Pajek marks no end
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=name):
            read_file(path)


@pytest.mark.parametrize("name", ["g.mat", "g.npz"])
def test_one_of_several_matrices_must_be_named(tmp_path, name):
    path, variables = tmp_path / name, {"A": PATH, "K": np.eye(2)}
    io.savemat(path, variables) if name == "g.mat" else np.savez(path, **variables)
    with pytest.raises(InputError, match='variable = "A"'):
        read_file(path)
    assert weights(read_file(path, variable="A")) == PATH_WEIGHTS


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="needs Octave: apt-get install octave")
def test_what_octave_saves(workdir):
    script = """A = [0 2 0; 2 0 .5; 0 .5 0]; L = sparse(diag(sum(A)) - A); B = A > 0;
        save -v7 a.mat A; save -v6 l.mat L; save -v7 b.mat B; save text.mat A"""
    subprocess.run(["octave-cli", "--eval", script], capture_output=True, check=True)
    assert weights(read_file(Path("a.mat"))) == weights(read_file(Path("l.mat"))) == PATH_WEIGHTS
    assert arcs(read_file(Path("b.mat"))) == set(PATH_WEIGHTS)
    with pytest.raises(InputError, match="'-v7'"):
        read_file(Path("text.mat"))


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_nothing_is_unpickled(workdir):
    np.save("a.npy", np.array([[Trap()]]))
    np.savez("b.npz", A=np.array([[Trap()]]))
    Path("c.npy").write_bytes(pickle.dumps(Trap()))
    for name in "a.npy", "b.npz", "c.npy":
        with pytest.raises(InputError, match="without Python objects"):
            read_file(Path(name))
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("name", ["sparse.mat", "dense.npz", "sparse.npz"])
def test_the_limit_holds_for_what_a_file_unpacks_to(tmp_path, monkeypatch, name):
    monkeypatch.setattr(arrays, "MAX_BYTES", 50_000)
    MATRICES[name](tmp_path / name, np.ones((100, 100)))
    assert (tmp_path / name).stat().st_size < 50_000
    with pytest.raises(InputError, match="unpacks to"):
        read_file(tmp_path / name)


MARKET = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MARKET + "2000000 2000000 1\n1 2 1\n", "limit of 1,000,000"),
        (MARKET + "9 9 30000000\n1 2 1\n", "limit of 20,000,000"),
        (MARKET + "2 2 1\n1 2 0,5\n", "'1 2 0,5' is not"),
        (MARKET.replace("real", "integer") + "2 2 1\n1 2 0.5\n", "plain integer"),
        ("*Vertices 2000000\n*Edges\n1 2\n", "limit of 1,000,000"),
        ("*Vertices 2\n*Edges\n1 3\n", "'3', which is not declared"),
        ("*Vertices 2\n*Edges\n1,2\n", "'1,2' is not an edge"),
        ('{"nodes": [{"id": 1}, {"id": 2}], "links": []}', "set directed"),
        (
            '{"directed": true, "nodes": [{"id": "a"}], "links": [{"source": 0, "target": 1}]}',
            "declares 1",
        ),
        ('{"a": ["b"]}', 'needs "nodes"'),
    ],
)
def test_refusals(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_pajek_with_arcs_edges_lists_and_no_labels(read):
    graph = read("% a note\n*Vertices 5\n*Edges\n1 2\n\n*Arcs\n2 3\n*Arcslist\n4 1 2\n")
    assert arcs(graph) == {("1", "2"), ("2", "1"), ("2", "3"), ("4", "1"), ("4", "2")}
    assert len(graph) == 5


def test_json_for_d3_links_nodes_by_position(read):
    text = '{"nodes": [{"name":"a"}, {"name":"b"}], "links": [{"source":0,"target":1,"value": 3}]}'
    assert weights(read(text, directed=False), "value") == {("a", "b"): 3, ("b", "a"): 3}


@pytest.mark.parametrize("name", MARKUP)
@pytest.mark.parametrize("kind", [nx.MultiGraph, nx.MultiDiGraph])
def test_markup_carries_its_own_direction(tmp_path, name, kind):
    pairs = [("São Paulo", "<b>"), ("<b>", "c")]
    network = kind([*pairs, pairs[0], ("c", "c")])
    network.add_node("alone")
    MARKUP[name](network, path := tmp_path / "graph.txt")
    graph = read_file(path)
    assert arcs(graph) == (set(pairs) if network.is_directed() else both_ways(pairs))
    assert (len(graph), graph.self_loops, graph.repeated_edges) == (4, 1, 1)
    assert arcs(read_file(path, directed=False)) == both_ways(pairs)
    if not network.is_directed():
        with pytest.raises(InputError, match="remove directed = true"):
            read_file(path, directed=True)


def test_attributes_survive_added_links_and_the_run_folder(write, cli):
    write("from,to,weight\na,b,0.5\nb,c,2\nc,c,1\n", "lab.csv")
    topology = write("""
        run = { mode = "lockstep", rounds = 2 }
        graph.file = "lab.csv"
        agents.a.fault = "echo"  # it must hear b
    """)
    graph = marcnet.load(marcnet.sim(topology).folder).topology.graph
    np.testing.assert_equal(weights(graph), {("a", "b"): 0.5, ("b", "c"): 2, ("b", "a"): np.nan})
    assert graph.self_loops == 1
    assert graph.reading.startswith("Read lab.csv as an edge list, directed")
    assert cli("check", topology).stdout.startswith(graph.reading)
    assert cli("check", topology, "--json").json["reading"] == graph.reading


def test_graphml_defaults_fill_in_and_text_is_left_out(read):
    graph = read("""<graphml><key id="w" for="edge" attr.name="weight" attr.type="double">
        <default>4</default></key><key id="c" for="edge" attr.name="color" attr.type="string"/>
        <graph edgedefault="directed"><node id="a"/><node id="b"/><edge source="a" target="b"/>
        <edge source="b" target="a"><data key="w">2</data><data key="c">red</data></edge>
        </graph></graphml>""")
    assert weights(graph) == {("a", "b"): 4, ("b", "a"): 2}
    assert "left out the edges' 'color'" in graph.reading


def test_gml_falls_back_to_ids_when_labels_repeat(read):
    text = 'graph [ node [ id 1 label "é" ] node [ id 2 label "é" ] edge [ source 1 target 2 ] ]'
    assert arcs(read("\ufeff" + text, "g.gml")) == {("1", "2"), ("2", "1")}


def test_graphml_with_both_kinds_of_edge_and_an_editors_ids(read):
    nodes = "".join(f'<node id="n{i}"><data key="k">{x}</data></node>' for i, x in enumerate("abc"))
    text = f"""<graphml><key id="k" attr.name="name"/><graph edgedefault="directed">{nodes}
        <edge source="n0" target="n1"/><edge source="n1" target="n2" directed="false"/>
        </graph></graphml>"""
    assert arcs(read(text)) == {("a", "b"), ("b", "c"), ("c", "b")}
    with pytest.raises(InputError, match="'n9', which is not declared"):
        read(text.replace('target="n1"', 'target="n9"'))
