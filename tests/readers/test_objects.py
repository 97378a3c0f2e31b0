import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

from crossnet.errors import CrossnetError
from crossnet.readers.graphs.objects import make_study

EDGES = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"]})
TRIANGLE = sparse.csr_array(1 - np.eye(3))


def weights(graph):
    links = graph.known_links()
    return dict(zip(map("-".join, graph.nodes[links.pairs]), links.weight.tolist(), strict=True))


def test_a_frame_and_its_file_give_the_same_graph(tmp_path):
    frame = EDGES.assign(weight=[2, 3], time=pd.to_datetime(["2020-01-02", "2021-03-04"]))
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.astype({"source": "category"}).to_parquet(tmp_path / "b.parquet")
    study = make_study({"frame": frame, "csv": tmp_path / "a.csv", "parquet": str(tmp_path / "b.parquet")})
    assert list(study.graphs) == ["csv", "frame", "parquet"]
    for graph in study.graphs.values():
        assert weights(graph) == {"a-b": 2, "b-c": 3}
        assert graph.links.time.astype("datetime64[D]").astype(str).tolist() == ["2020-01-02", "2021-03-04"]


def test_a_frame_of_members():
    frame = pd.DataFrame({"award": [1, 1, 2, 2], "member": list("abba")})
    assert weights(make_study(frame, columns={"group": "award"}).graphs["graph"]) == {"a-b": 2}


def test_a_matrix_keeps_its_weights_isolated_nodes_and_feature_rows():
    matrix = sparse.coo_array(([3, 3], ([2, 10], [10, 2])), shape=(11, 11)).tocsr()
    graph = make_study(matrix, features=np.eye(11)[:, [10]]).graphs["graph"]
    assert (graph.size, weights(graph)) == (11, {"10-2": 3})
    assert graph.nodes[graph.features.argmax()] == "10"


@pytest.mark.parametrize(
    "features",
    [
        pd.Series([9.0, 0, 0], index=[2, 1, 0]),
        pd.Series([0, 0, 9.0]),
        torch.tensor([0, 0, 9.0], dtype=torch.bfloat16),
        torch.tensor([[0], [0], [9.0]]).to_sparse(),
    ],
)
def test_series_and_tensors_give_each_node_its_own_feature(features):
    graph = make_study(TRIANGLE, features=features).graphs["graph"]
    assert graph.features[:, 0] == pytest.approx([-(0.5**0.5), -(0.5**0.5), 2**0.5])


def test_a_tensor_of_nodes_holds_their_ids():
    assert list(make_study(TRIANGLE, nodes=torch.arange(4)).graphs["graph"].nodes) == list("0123")


def test_networkx_direction_weights_and_isolated_nodes():
    source = nx.DiGraph([("b", "a", {"weight": 2.5}), ("a", 1)])
    source.add_node("lone")
    graph = make_study(source).graphs["graph"]
    assert (graph.directed, list(graph.nodes)) == (True, ["1", "a", "b", "lone"])
    assert weights(graph) == {"a-1": 1, "b-a": 2.5}
    assert not make_study(source, directed=False).graphs["graph"].directed


@pytest.mark.parametrize("directed", [np.True_, "graph", np.array(["graph"])])
def test_direction_may_be_given_by_numpy_or_by_name(directed):
    assert make_study(EDGES, directed=directed).graphs["graph"].directed


def test_a_dgl_graph(monkeypatch):
    monkeypatch.setenv("DGLBACKEND", "pytorch")
    dgl = pytest.importorskip("dgl")
    source = dgl.graph(([0, 1], [1, 0]), num_nodes=4)
    source.edata["weight"] = torch.tensor([[2.0], [2.0]])
    source.ndata["feat"] = torch.tensor([[1.0], [-1], [1], [-1]], requires_grad=True)
    graph = make_study(source).graphs["graph"]
    assert (weights(graph), graph.features.tolist()) == ({"0-1": 2}, [[1], [-1], [1], [-1]])


def test_a_mapping_of_tables_is_one_graph():
    test = pd.DataFrame([("a", "c")])
    features = pd.DataFrame({"x": [1, -1]}, index=["c", "a"])
    graph = make_study({"train": EDGES, "test": test, "features": features}, nodes=["z", "a"]).graphs["graph"]
    assert (graph.own_split, graph.test.pairs.tolist()) == (True, [[0, 2]])
    assert graph.features.tolist() == [[-1], [0], [1], [0]]


@pytest.mark.parametrize(
    "alignments",
    [
        pd.DataFrame({"h": [1], "g": ["c"]}),
        [pd.DataFrame({"g": ["c"], "h": ["1"]})],
        {("h", "g"): [(1, "c")]},
        {("h", "g"): pd.DataFrame([(1, "c")])},
    ],
)
def test_alignments(alignments):
    [alignment] = make_study({"h": nx.path_graph(3), "g": EDGES}, alignments).alignments
    assert (alignment.name, alignment.pairs.tolist()) == ("g--h", [[2, 1]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"graphs": 5}, "not int"),
        ({"graphs": {}}, "at least one graph"),
        ({"graphs": sparse.eye_array(2, 3)}, "must be square"),
        ({"graphs": nx.Graph([(1, "1")])}, "the same as text"),
        ({"graphs": EDGES.assign(weight=[1, None])}, "row 1: .* not a finite number"),
        ({"graphs": EDGES.assign(weight=pd.Timestamp("2020-01-01"))}, "row 0: .* not a finite number"),
        ({"graphs": EDGES.set_axis(["u", "v"], axis=1)}, "give columns.source"),
        ({"graphs": {"train": EDGES, "tset": EDGES}}, "Did you mean 'test'"),
        ({"graphs": EDGES, "directed": np.array(3.0)}, "^directed: .* a list of graphs, not ndarray$"),
        ({"graphs": EDGES, "features": np.ones((3, 2))}, "a data frame with a node column"),
        ({"graphs": TRIANGLE, "features": np.ones((3, 2, 2))}, r"graph features: .* shape \(3, 2, 2\)"),
        ({"graphs": TRIANGLE, "features": [[1, 2], [1], [2, 3]]}, "graph features: its rows differ"),
        ({"graphs": TRIANGLE, "features": nx.path_graph(3)}, "graph features: .* not Graph"),
        (
            {"graphs": EDGES, "features": EDGES.assign(x=1).set_index(["source", "target"])},
            "no column 'node'",
        ),
        ({"graphs": TRIANGLE, "nodes": 3}, "graph nodes: .* list of ids, not int"),
        ({"graphs": TRIANGLE, "nodes": np.ones((3, 2))}, r"graph nodes: .* shape \(3, 2\)"),
        ({"graphs": {"g": EDGES, "h": EDGES}, "alignments": {("g", "h"): None}}, "a list of pairs"),
        ({"graphs": {"g": EDGES, "h": EDGES}, "features": EDGES}, "give a mapping"),
        ({"graphs": {"g": EDGES, "h": EDGES}, "alignments": {("g", "x"): []}}, "'x' is unknown"),
        ({"graphs": {"g": EDGES, "h": EDGES}, "alignments": [("a", "b")]}, "not tuple"),
    ],
)
def test_bad_objects_are_refused(arguments, message):
    with pytest.raises(CrossnetError, match=message):
        make_study(**arguments)
