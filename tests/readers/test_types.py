"""Node types, as given and as inferred."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from crossnet import CrossnetError, make_study
from crossnet.readers.graphs.folder import read_graphs, read_knowledge_graphs

LINKS = pd.DataFrame({"source": list("abcd"), "target": list("bcde")})


def types(study, name=None):
    graph = study.graphs[name or next(iter(study.graphs))]
    return dict(zip(graph.nodes, np.array(graph.type_names)[graph.node_types].tolist(), strict=True))


def modes(study):
    """The first letters of the ids in each type."""
    found = types(study)
    return sorted(
        "".join(sorted({node[0] for node in found if found[node] == it})) for it in {*found.values()}
    )


def user_items(count=200, users=40, items=30):
    pairs = np.random.default_rng(0).integers([users, items], size=(count, 2))
    return pd.DataFrame([(f"u{user}", f"i{item}") for user, item in pairs], columns=["source", "target"])


@pytest.mark.parametrize("triples", [False, True])
def test_case_and_spacing_do_not_count_and_blanks_are_a_type(tmp_path, triples):
    links = LINKS.set_axis(["head", "tail"], axis=1).assign(relation="r") if triples else LINKS
    links.to_csv(tmp_path / "edges.csv", index=False)
    (tmp_path / "nodes.csv").write_text("node,Type\na,Drug\nb, drug \nc,GENE\nd,\n")
    read = read_knowledge_graphs if triples else read_graphs
    assert types(study := read(tmp_path)) == {"a": "drug", "b": "drug", "c": "gene", "d": "", "e": ""}
    assert any(note.endswith("nodes without a type: 2") for note in study.notes)
    assert set(types(read(tmp_path, columns={"type": False})).values()) == {""}


def test_types_under_another_heading():
    nodes = pd.DataFrame({"node": list("abcde"), "type": "x", "kind": list("ppqqq")})
    assert list(types(make_study(LINKS, nodes=nodes, columns={"type": "kind"})).values()) == list("ppqqq")
    with pytest.raises(CrossnetError, match=r"columns\.type: no table has a column 'sort'"):
        make_study(LINKS, nodes=nodes.drop(columns="type"), columns={"type": "sort"})


def test_too_many_types_and_two_for_one_node_are_refused(ring):
    nodes = pd.DataFrame({"node": [f"n{i}" for i in range(101)], "type": range(101)})
    with pytest.raises(CrossnetError, match=r"101 node types are over the limit .* columns\.type=false"):
        make_study(ring(101), nodes=nodes)
    assert len(set(types(make_study(ring(100), nodes=nodes[:100])).values())) == 100
    with pytest.raises(CrossnetError, match="listed above with other values"):
        make_study(LINKS, nodes=pd.DataFrame({"node": ["a", "a"], "type": ["x", "y"]}))


def test_networkx_nodes_have_their_type_attribute():
    graph = nx.path_graph("abc")
    nx.set_node_attributes(graph, {"a": "User", "b": 7}, "type")
    assert types(make_study(graph)) == {"a": "user", "b": "7", "c": ""}
    assert set(types(make_study(graph, columns={"type": False})).values()) == {""}


@pytest.mark.parametrize("form", ["as is", "swapped", "mixed", "directed", "small components", "own split"])
def test_users_and_items_are_two_modes(form):
    links = user_items()
    swapped = links.set_axis(["target", "source"], axis=1)
    apart = pd.DataFrame([("u90", "i90"), ("u91", "i91"), ("u91", "i92")], columns=links.columns)
    new = pd.DataFrame([("u90", "i0"), ("i91", "u0"), ("u92", "i92")], columns=links.columns)
    given = {
        "swapped": swapped,
        "mixed": pd.concat([links[:100], swapped[100:]]),
        "small components": pd.concat([links, apart]),
        "own split": {"train": links, "test": new},
    }.get(form, links)
    study = make_study(given, directed=form == "directed")
    assert modes(study) == ["i", "u"] and any("columns.type=false allows any" in it for it in study.notes)
    assert modes(make_study(given, columns={"type": False})) == ["iu"]


def test_a_sparse_table_without_cycles_has_two_modes_if_nodes_keep_to_their_columns():
    assert modes(make_study(user_items(300, 500, 500))) == ["i", "u"]


def test_a_blank_column_of_types_does_not_stop_the_inference():
    links = user_items()
    assert modes(make_study(links, nodes=pd.DataFrame({"node": np.unique(links), "type": ""}))) == ["i", "u"]
    assert modes(make_study(links, nodes=pd.DataFrame({"node": np.unique(links), "type": "x"}))) == ["iu"]


@pytest.mark.parametrize("seed", range(5))
def test_graphs_that_only_happen_to_have_two_colours_have_one_mode(seed):
    graphs = [nx.gnm_random_graph(1000, count, seed) for count in (30, 100, 200, 400, 500)]
    graphs += [nx.random_labeled_tree(200, seed=seed), nx.balanced_tree(seed + 2, 2), nx.star_graph(50)]
    graphs += [nx.barabasi_albert_graph(200, 1, seed), nx.disjoint_union_all([nx.star_graph(20)] * 5)]
    for graph in [*graphs, nx.cycle_graph(40)]:
        assert make_study(graph).graphs["graph"].types is None


def test_a_node_without_type_or_link_takes_the_type_of_its_counterpart():
    links = user_items()
    more = pd.concat([links, pd.DataFrame({"source": ["u0", "u90"], "target": ["i90", "i0"]})])
    found = types(make_study({"a": links, "b": more}, nodes={"a": ["u0", "u90", "i90"]}, align="names"), "a")
    assert found["u90"] == found["u0"] != found["i0"] == found["i90"]


@pytest.mark.parametrize("described", ["ui", "i"])
def test_a_node_with_features_alone_takes_the_type_that_they_resemble(described, train):
    links = user_items()
    nodes = pd.Series([*np.unique(links), "u90", "i90"])
    features = pd.DataFrame({"node": nodes, "x": 5 * (nodes.str[0] == "u") + nodes.index % 3})
    study = make_study(links, features=features[nodes.str[0].isin(list(described))], nodes=["u0", "z"])
    found = types(study)
    assert found["i90"] == found["i0"] != found["u0"] and found["z"] == ""
    assert train(study, model="separated").predict(node="i90", top=3).target.str[0].tolist() == ["u"] * 3


@pytest.mark.parametrize(("people", "anchored"), [("user", ["ann"]), ("viewer", ["Dune", "ann"])])
def test_equal_names_keep_to_their_type_where_graphs_name_types_alike(people, anchored):
    links = pd.DataFrame({"source": ["ann"], "target": ["Dune"]})
    kinds = {"a": ["user", "book"], "b": [people, "film"]}
    nodes = {name: pd.DataFrame({"node": ["ann", "Dune"], "type": it}) for name, it in kinds.items()}
    study = make_study({"a": links, "b": links}, nodes=nodes, align="names")
    assert study.graphs["a"].nodes[study.alignments[0].pairs[:, 0]].tolist() == anchored
