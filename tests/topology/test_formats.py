"""The formats with a syntax of their own, and what all formats have in common."""

import json
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

from dflnet.errors import InputError, SettingError
from dflnet.topology.base import Topology
from dflnet.topology.files import read_graph
from dflnet.topology.limits import MAX_FILE_BYTES, MAX_LINKS, MAX_NODES

BANNER = "%%MatrixMarket matrix coordinate"
WRITERS = {
    "g.graphml": nx.write_graphml,
    "g.gml": nx.write_gml,
    "g.json": lambda graph, path: path.write_text(
        json.dumps(nx.node_link_data(graph, edges="links"), indent=1)
    ),
    "g.txt": nx.write_edgelist,
    "g.adjlist": nx.write_adjlist,
    "g.csv": lambda graph, path: np.savetxt(path, nx.to_numpy_array(graph), "%g", ","),
    "g.mtx": lambda graph, path: scipy.io.mmwrite(path, nx.to_scipy_sparse_array(graph)),
    "dense.mtx": lambda graph, path: scipy.io.mmwrite(path, nx.to_numpy_array(graph)),
}


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_graph(tmp_path / name, **options)

    return read


def same(graph, expected):
    kinds = graph.is_directed() == expected.is_directed()
    return kinds and list(graph) == list(expected) and graph.edges == expected.edges


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("nodes", [3, 4, 5, 12, 130])
def test_what_networkx_numpy_and_scipy_write_reads_back(tmp_path, name, directed, nodes):
    graph = nx.gnp_random_graph(nodes, 0.2, seed=nodes, directed=directed)
    nx.add_cycle(graph, range(nodes))
    WRITERS[name](graph, tmp_path / name)
    silent_on_direction = name in ("g.txt", "g.adjlist")
    found = read_graph(tmp_path / name, directed if silent_on_direction else None)
    assert same(found, nx.convert_node_labels_to_integers(graph, 1 if name.endswith(".mtx") else 0))


def test_an_adjacency_list_from_networkx_with_spaces_in_names_is_not_misread(tmp_path):
    graph, path = nx.path_graph(["Boston", "New Haven", "New York"]), tmp_path / "g.adjlist"
    nx.write_adjlist(graph, path)
    with pytest.raises(InputError, match=r"g.adjlist:4: .* 'New' begins 2.* delimiter=','"):
        read_graph(path)
    nx.write_adjlist(graph, path, delimiter=",")
    assert same(read_graph(path), graph)


@pytest.mark.parametrize("name", ["g.graphml", "g.gml", "g.json", "g.mtx"])
def test_a_format_is_known_by_its_content_with_a_byte_order_mark_and_crlf(tmp_path, read, name):
    WRITERS[name](nx.petersen_graph(), tmp_path / name)
    resaved = "\ufeff" + (tmp_path / name).read_text().replace("\n", " \r\n")
    assert same(read("saved.txt", resaved), read_graph(tmp_path / name))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.integers(-9, 999), min_size=1, unique=True) | st.lists(st.text(), unique=True), st.booleans()
)
def test_a_run_folders_graph_reads_back_with_its_ids_and_order(tmp_path_factory, ids, directed):
    ids = ids if ids and isinstance(ids[0], int) else [*(name for name in ids if name != "007"), "007"]
    graph = nx.path_graph(ids, nx.DiGraph if directed else nx.Graph)
    graph.add_nodes_from(ids, role="honest", x=0.1, y=1 / 3)
    path = tmp_path_factory.getbasetemp() / "graph.graphml"
    nx.write_graphml_xml(graph, path)
    found = read_graph(path)
    assert same(found, graph)
    assert found.nodes[ids[0]] == {"role": "honest", "x": 0.1, "y": 1 / 3}


def test_gml_may_repeat_labels_and_edges_without_saying_so(read):
    nodes = 'node [ id 5 label "Köln" ] node [ id 2 label "Köln" ]\nnode [ id 9 ]'
    edges = "edge [ source 5 target 2 ] edge [ source 5 target 2 value 2.5 ] edge [ source 9 target 9 ]"
    graph = read("zoo.gml", f"# a graph [ with a comment ]\ngraph\n[\n{nodes}\n{edges}\n]")
    assert (list(graph), list(graph.edges)) == ([5, 2, 9], [(5, 2)])
    assert graph.graph["notes"] == [
        "zoo.gml: merged 1 parallel link; dropped 1 self-loop; dropped the weights."
    ]


def test_gml_goes_by_id_unless_networkx_put_the_ids_in_the_labels(read):
    text = "\n".join(nx.generate_gml(nx.path_graph([7, 1, 0])))
    assert list(read("g.gml", text)) == [7, 1, 0]
    assert list(read("g.gml", 'Creator "an editor"\n' + text)) == [0, 1, 2]


def test_graphml_may_mix_directions_nest_groups_and_lack_values(read):
    text = """<?xml version="1.0" encoding="ISO-8859-1"?>
    <graphml><key id="k" for="node" attr.name="x" attr.type="double"/><graph edgedefault="undirected">
      <edge source="é" target="b" directed="true"/>
      <node id="frame"><graph><node id="é"><data key="k"/></node><node id="b"/></graph></node>
      <node id="c"/><edge source="b" target="c"/>
    </graph></graphml>"""
    graph = read("g.graphml", text.encode("latin-1"))
    assert list(graph) == ["é", "b", "c"]
    assert set(graph.edges) == {("é", "b"), ("b", "c"), ("c", "b")}


@pytest.mark.parametrize(
    "document",
    [
        {"nodes": [{"id": "b"}, {"id": "a"}], "edges": [{"source": "a", "target": "b"}]},
        {"nodes": [{"name": "b"}, {"name": "a"}], "links": [{"source": 1, "target": 0}]},
        {"nodes": [{"id": "b"}, {"id": "a"}], "links": [{"source": 1, "target": 0}]},
        {"nodes": [{"id": "b"}, {"id": "a"}], "links": [{"source": {"id": "a"}, "target": {"id": "b"}}]},
        {"nodes": [{"key": "b"}, {"key": "a"}], "edges": [{"source": "a", "target": "b"}]},
        {"Nodes": ["b", "a"], "Edges": [["a", "b"]]},
        {"graph": {"nodes": [{"id": "b"}, {"id": "a"}], "edges": [{"from": "a", "to": "b"}]}},
        nx.cytoscape_data(nx.path_graph("ba")),
    ],
)
def test_the_dialects_of_node_link_json_give_the_same_graph(read, document):
    assert same(read("g.json", json.dumps(document)), nx.path_graph("ba"))


def test_matrix_market_counts_from_one_and_keeps_isolated_nodes(read):
    graph = read("g.mtx", "%MatrixMarket Matrix Coordinate Real Symmetric\n\n% c\n4 4 2\n2 1 0.5\n% c\n3 2 0")
    assert (list(graph), list(graph.edges)) == ([1, 2, 3, 4], [(1, 2)])


def test_the_user_overrules_the_direction_of_a_file(read):
    text = f"{BANNER} pattern symmetric\n2 2 1\n2 1\n"
    assert set(read("g.mtx", text, directed=True).edges) == {(1, 2), (2, 1)}
    graph = read("g.mtx", text.replace("symmetric", "general"), directed=False)
    assert not graph.is_directed()
    assert "dropped the directions" in graph.graph["notes"][0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.csv", " \n", "empty"),
        ("g.csv", "Köln,Bonn".encode("cp1252"), "save it as UTF-8"),
        ("g.json", '{"nodes": [1],\n"links": [,]}', "g.json:2: broken JSON"),
        ("g.json", '{"nodes": [1, "1"], "links": []}', "listed twice"),
        ("g.json", '{"nodes": [1, 2], "links": [[1, 3]]}', "'3', which is not among the nodes"),
        ("g.json", '{"directed": "no", "links": [[1, 3]]}', "true or false"),
        ("g.json", '{"links": [["\\ud800", 3]]}', "cannot be a node's id"),
        ("g.json", "[[0, 1], [1, 0]]", "not a node-link graph"),
        ("g.gml", "graph [\nnode [ id 0 ]\nnode [ id ? ]\n]", "g.gml:3: broken GML"),
        ("g.graphml", '<graphml><graph>\n<edge source="a"/>', "g.graphml:2: this <edge> has no target"),
        ("g.graphml", "<graphml><graph/><graph/></graphml>", "more than one graph"),
        ("g.gexf", '<?xml version="1.0"?><gexf/>', "not GraphML"),
        ("g.mtx", f"{BANNER} pattern general\n2 3 1\n1 3\n", "square"),
        ("g.mtx", f"{BANNER} pattern general\n2 2 2\n1 2\n", "broken Matrix Market"),
        ("g.mtx", f"{BANNER} real general\n2 2 1\n1 2 0,5\n", "g.mtx:3: ',' is no part of a number"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


PAST_A_LIMIT = {
    "size.csv": lambda: b"0" * (MAX_FILE_BYTES + 1),
    "lines.csv": lambda: "0 1\n" * (2 * MAX_LINKS),
    "nodes.csv": lambda: "".join(f"{2 * i} {2 * i + 1}\n" for i in range(MAX_NODES)),
    "count.csv": lambda: "999999999999\n0 1\n",
    "columns.csv": lambda: "0," * 20_000,
    "nodes.gml": lambda: "graph [" + "node [ id 0 ]" * (MAX_NODES + 1),
    "nesting.gml": lambda: "graph [" + "a [" * 200 + "]" * 201,
    "nesting.json": lambda: "[" * 500_000,
    "objects.json": lambda: "[" + "{}," * 2_000_000,
    "nesting.graphml": lambda: "<graphml>" + "<a>" * 200,
    "nodes.mtx": lambda: f"{BANNER} pattern general\n999999999999 999999999999 1\n1 2\n",
    "links.mtx": lambda: f"{BANNER} pattern general\n9 9 999999999999\n1 2\n",
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(read, name):
    with pytest.raises(InputError, match=r"the limit\b"):
        read(name, PAST_A_LIMIT[name]())


def test_nothing_is_made_room_for_on_a_files_word_alone(read):
    with pytest.raises(InputError, match="too short"):
        read("g.mtx", "%%MatrixMarket matrix array real general\n90000 90000\n1\n")
    with pytest.raises(InputError, match="XML entities"):
        read("g.graphml", '<!DOCTYPE g [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><graphml>&b;</graphml>')


def garbled(data, rng):
    pieces = [
        *(bytes([byte]) for byte in b'\n\n ,,;\t"[]{}<>#%-.e019\0\xff'),
        b"",
        b"",
        b"9" * 30,
        "é²".encode(),
    ]
    for _ in range(rng.integers(4)):
        start = rng.integers(len(data) + 1)
        piece = (
            pieces[rng.integers(len(pieces))]
            if rng.random() < 0.8
            else data[rng.integers(len(data) + 1) :][:20]
        )
        data = data[:start] + piece + data[start + rng.choice([0, 1, 1, 8]) :]
    return data[: rng.integers(len(data) + 1)] if rng.random() < 0.3 else data


@pytest.mark.parametrize("name", [*WRITERS, "labelled.csv", "header.csv", "count.txt"])
def test_cut_and_garbled_files_give_a_simple_graph_or_a_message(tmp_path, read, name, trials=250):
    typed = {
        "labelled.csv": "Title\n,a,b,c\na,0,1,1\nb,1,0,0\nc,1,0,0\n",
        "header.csv": "# directed\nSource,Target,Type\na,b,Directed\nb,c,Undirected\nTotal,,2\n",
        "count.txt": "4\n0 1\n1 2\n2 0\n",
    }
    if name not in typed:
        WRITERS[name](nx.cycle_graph(4), tmp_path / name)
    clean = typed[name].encode() if name in typed else (tmp_path / name).read_bytes()
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(trials):
        try:
            graph = read(name, garbled(clean, rng))
        except InputError as error:
            assert name in str(error)
            assert str(error).isprintable()
            outcomes.add("message")
        else:
            assert len(graph) > 0
            assert nx.number_of_selfloops(graph) == 0
            outcomes.add("graph")
    assert outcomes == {"graph", "message"}


def test_the_file_kind_passes_on_its_settings_and_blames_its_path(tmp_path):
    (tmp_path / "g.csv").write_text("Office,Peer\na,b\nb,c\n")
    config = {"kind": "file", "path": str(tmp_path / "g.csv"), "directed": True, "header": True}
    assert list(Topology.model_validate(config).build(None).edges) == [("a", "b"), ("b", "c")]
    with pytest.raises(SettingError, match=r"^path: .*gone\.csv: cannot be read"):
        Topology.model_validate({"kind": "file", "path": str(tmp_path / "gone.csv")}).build(None)


def test_listing_the_kinds_imports_no_graph_library_and_reading_a_table_no_scipy(tmp_path):
    (tmp_path / "g.csv").write_text("0,1,1\n1,0,0\n1,0,0\n")
    script = """
import sys
from dflnet.topology.base import Topology
Topology.built_in()
assert not {"networkx", "scipy", "torch"} & set(sys.modules)
from dflnet.topology.files import read_graph
assert len(read_graph("g.csv")) == 3
assert not {"scipy", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
