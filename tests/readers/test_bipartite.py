import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import kneighbors_graph

from crossnet import CrossnetError, make_bipartite
from crossnet.data.matrices import side_graph
from crossnet.data.similarity import from_features
from crossnet.data.split import SplitSettings, split_study
from crossnet.readers.bipartite.folder import read_bipartite
from crossnet.readers.sets import bipartite

LINKS = "left,right\nann,x\nann,y\nbo,y\ncy,z\n"


@pytest.fixture
def read(tmp_path):
    def write_and_read(files, **settings):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text, "utf-8")
        return read_bipartite(tmp_path, **settings)

    return write_and_read


def table(study):
    return study.graphs["links"]


def spelt(study, links=None):
    """The links by their ids; with their labels or strengths, if they have any."""
    links = table(study).links if links is None else links
    names = list(map(tuple, table(study).nodes[links.pairs]))
    values = links.weight if links.label is None else links.label
    return names if values is None else dict(zip(names, values, strict=True))


def shape(study):
    return tuple(len(table(study).node_set(end).ids) for end in range(len(table(study).sides)))


def within(study, end, kind):
    """The side links of one side."""
    nodes = table(study).node_set(end).nodes
    return table(study).side_links[kind][nodes][:, nodes]


def test_a_folder_with_edges_on_one_side_and_an_asymmetric_similarity_on_the_other(read):
    data = read(
        {
            "links.csv": LINKS + "ann,x\n",
            "Left/edges.csv": "source,target,weight\nann,bo,2\nbo,di,1\n",
            "right/similarity.csv": ",z,x,y\nx,0.2,1,0.8\ny,-1,0.4,1\nz,1,0.2,-1\n",
        }
    )
    assert spelt(data) == [("ann", "x"), ("ann", "y"), ("bo", "y"), ("cy", "z")] and not table(data).directed
    assert within(data, 0, "edges").toarray().tolist() == [[0, 2, 0, 0], [2, 0, 0, 1], [0] * 4, [0, 1, 0, 0]]
    assert within(data, 1, "similarity").toarray() == pytest.approx(
        np.array([[1, 0.6, 0.2], [0.6, 1, 0], [0.2, 0, 1]])
    )
    assert any(note.endswith("repeated rows merged: 1") for note in data.notes)


@pytest.mark.parametrize(
    ("rows", "labels", "values"),
    [
        ("1 1 1", "positives", None),
        ("1 0 1", "binary", [1, 0]),
        ("5 2 4", "ratings", [4.5, 2]),
        ("1 1 3", "ratings", [2, 1]),
    ],
)
def test_the_values_decide_the_kind_of_labels(read, rows, labels, values):
    data = read(
        {"links.csv": "Value;Right;Left\n{};x;a\n{};y;a\n{};x;a\n".format(*rows.split())}, values="ratings"
    )
    assert table(data).links.feedback == labels
    assert values is None or table(data).links.label.tolist() == values


def test_wide_long_and_text_features_give_one_graph(read, tmp_path):
    forms = [
        "node,cat,dog,eel,fox,gnu\nann,2,1,0,0,0\nbo,1,0,1,0,0\ncy,0,0,1,1,0\n",
        "node,feature,value\nann,cat,2\nann,dog,1\nbo,cat,1\nbo,eel,1\ncy,eel,1\ncy,fox,1\n",
        'node,text\nann,"Cat, dog; cat."\nbo,cat eel\ncy,EEL-fox\n',
    ]
    wide, *others = (
        within(read({"links.csv": LINKS, "left/features.csv": text}), 0, "similarity").toarray()
        for text in forms
    )
    assert wide[0, 1] > 0 == wide[0, 2] and all(other == pytest.approx(wide) for other in others)


def test_neighbours_agree_with_sklearn_and_are_symmetrised_by_the_maximum():
    random = np.random.default_rng(0)
    words = csr_array((random.random((40, 200)) < 0.2) * 1.0)
    expected = kneighbors_graph(TfidfTransformer().fit_transform(words), 3, metric="cosine", mode="distance")
    expected.data = 1 - expected.data
    assert from_features(words, 3).toarray() == pytest.approx(
        expected.maximum(expected.T).toarray(), abs=1e-6
    )
    line = np.array([[1.0], [2], [np.nan], [50], [60]])
    assert np.argwhere(from_features(line, 1).toarray()).tolist() == [[0, 1], [1, 0], [3, 4], [4, 3]]


def test_the_same_tables_on_both_sides_make_one_set_whose_graph_hides_held_out_links(read):
    edges = "source,target\na,b\nb,c\nc,d\n"
    parts = {"train.csv": "left,right\na,b\na,a\n", "test.csv": "left,right\nc,b\na,b\n"}
    data = read({**parts, "left/edges.csv": edges, "right/edges.csv": edges})
    assert table(data).directed and (spelt(data), spelt(data, table(data).test)) == (
        [("a", "b")],
        [("c", "b")],
    )
    each = split_study(data, SplitSettings(valid=0)).graphs["links"]
    assert np.argwhere(side_graph(each.graph, each.train).toarray()).tolist() == [
        [0, 1],
        [1, 0],
        [2, 3],
        [3, 2],
    ]
    assert not table(read({}, one_set=False)).directed


def test_sides_are_named_by_their_folders_in_the_order_of_the_columns(read):
    files = {f"{side}/nodes.csv": f"node,name\n{side[0]},The {side}\n" for side in ("drug", "cell", "gene")}
    data = read({"links.csv": "gene,drug,cell\ng,d,c\ng,e,c\n", **files})
    assert list(table(data).sides) == ["gene", "drug", "cell"] and shape(data) == (1, 2, 1)
    assert table(data).node_set(1).names.tolist() == ["The drug", ""]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"links.csv": "left,right,rating\na,x,4\nb,x,2\n"}, "give dataset.columns.value=rating"),
        ({"links.csv": "left,right,value\na,x,1\nb,x,0\na,x,0\n"}, "row 4: '0' under 'value' contradicts"),
        ({"links.csv": "left,right,value\na,x,1\nb,x,yes\n"}, "row 3: 'yes' under 'value' is not a finite"),
        ({"links.csv": "left,right,value\na,x,0\nb,x,0\n"}, "every value is 0"),
        ({"links.csv": "user,item\na,x\nb,y\n"}, "dataset.columns.left"),
        ({"links.csv": LINKS, "test.csv": LINKS}, "found links, test"),
        ({"links.csv": "user,item\na,x\n", "item/nodes.csv": "node\nx\n"}, r"dataset.sides=\[other,item\]"),
        ({"link.csv": LINKS}, "call it links"),
        ({"links.csv": LINKS, "left/feature.csv": "node,a\nann,1\n"}, "call it features"),
        ({"links.csv": LINKS, "left/features.csv": "node,a\nx,1\n"}, "none of its nodes has a link"),
        ({"links.csv": LINKS, "right/similarity.csv": ",x,w\nx,1,0\ny,0,1\n"}, "'w' is in one of them only"),
        (
            {"train.csv": "left,right,value\na,x,1\nb,x,0\n", "test.csv": "left,right\na,y\n"},
            "no column 'value'",
        ),
    ],
)
def test_bad_input_is_named(read, files, message):
    with pytest.raises(CrossnetError, match=message):
        read(files)


def test_objects_in_memory():
    labels = np.array([[1, np.nan, 0], [np.nan, 1, np.nan]])
    similarity = np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
    for given in (similarity, pd.DataFrame(similarity)):
        data = make_bipartite(
            labels, {"right": {"similarity": given}, "left": {"features": csr_array(np.ones((2, 9)))}}
        )
        assert spelt(data) == {("0", "0"): 1, ("0", "2"): 0, ("1", "1"): 1}
        assert within(data, 1, "similarity").toarray().tolist() == similarity.tolist()
    assert shape(make_bipartite(csr_array(np.eye(3, 5)))) == (3, 5)


@pytest.mark.parametrize(
    ("load", "sizes", "links"),
    [
        (lambda: bipartite.courses("princeton"), (56, 56), 90),
        (lambda: bipartite.courses("cmu_split"), (83, 83), 114 + 35),
        (bipartite.cora, (2708, 2708), 5429),
        (lambda: bipartite.yamanishi("nr"), (54, 26), 90),
        (bipartite.yamanishi, (223, 95), 635),
    ],
)
def test_public_sets(real_data, load, sizes, links):
    data = load()
    known = table(data).known_links()
    assert shape(data) == sizes and len(known if known.label is None else known[known.label > 0]) == links
    assert all(abs(each - each.T).max() == 0 for each in table(data).side_links.values())
    assert all(within(data, end, "similarity").nnz for end in (0, 1))


def test_both_releases_of_cmu_lead_from_a_course_to_its_prerequisite(real_data):
    labelled = table(bipartite.courses("cmu_cells")).links
    assert np.isin(labelled[labelled.label > 0].keys, table(bipartite.courses("cmu")).links.keys).all()


def test_movielens_says_where_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSNET_DATA", str(tmp_path))
    with pytest.raises(CrossnetError, match=r"ml-100k\.zip and unpack it"):
        bipartite.movielens()


@pytest.mark.parametrize("new", [None, "nodes", "rows", "columns", "both"])
def test_in_one_set_no_fold_trains_on_the_reverse_of_a_held_out_pair(new):
    data = make_bipartite(csr_array(1 - np.eye(12)), one_set=True)
    each = split_study(data, SplitSettings(valid=0.3, test=0.3, new=new)).graphs["links"]
    for train, part in ((each.whole_train, "test"), (each.train, "valid")):
        trained = set(map(tuple, train.pairs))
        assert trained and not trained & set(map(tuple, each.held_out[part].links.pairs[:, ::-1]))


def test_an_own_split_that_gives_reverses_away_is_noted(read):
    data = read({"train.csv": "left,right\na,b\nb,c\n", "test.csv": "left,right\nb,a\na,c\n"}, one_set=True)
    notes = split_study(data, SplitSettings(valid=0)).notes
    assert notes == ["links: test links whose ends training links the other way, so easy: 1"]


def test_validation_rows_without_a_link_are_refused(read):
    data = read({"train.csv": "left,right,value\na,x,1\nb,x,0\n", "valid.csv": "left,right,value\na,y,0\n"})
    with pytest.raises(CrossnetError, match="no row of valid counts as a link"):
        split_study(data, SplitSettings())


def test_held_out_values_of_minus_one_are_no_links(read):
    data = read({"train.csv": LINKS, "test.csv": "left,right,value\nann,z,1\nbo,x,-1\ncy,x,0\n"})
    assert spelt(data, table(data).test) == [("ann", "z")] and table(data).test.feedback == "positives"
    assert spelt(data, table(data).non_links["test"]) == [("bo", "x"), ("cy", "x")]


@pytest.mark.parametrize(
    "text",
    [
        "Similarity of x to others\n\n,x,y,z\nx,1,.6,0\ny,.6,1,.2\nz,0,.2,1\n",
        "Books;;;\nid;x;y;z\nx;1;0,6;0\ny;0,6;1;0,2\nz;0;0,2;1\n",
        '"x" "y" "z"\n"x" 1 .6 0\n"y" .6 1 .2\n"z" 0 .2 1\n',
        "source,target,weight\nx,x,1\ny,y,1\nz,z,1\nx,y,.8\ny,x,.4\nz,y,.2\nx,z,-1\n",
        "source,target,cosine\nx,x,1\ny,y,1\nz,z,1\nx,y,.6\nx,y,.6\ny,z,.2\n",
    ],
)
def test_every_form_of_a_similarity_table_gives_one_graph(read, text):
    similarity = within(read({"links.csv": LINKS, "right/similarity.csv": text}), 1, "similarity")
    assert similarity.toarray() == pytest.approx(np.array([[1, 0.6, 0], [0.6, 1, 0.2], [0, 0.2, 1]]))


def test_features_that_say_nothing_give_no_neighbours(read):
    data = read({"links.csv": LINKS, "left/features.csv": "node,age\nann,7\nbo,7\ncy,7\n"})
    assert not within(data, 0, "similarity").nnz and data.notes[-1].endswith("so it is unused")
    data = read({"left/features.csv": "node,feature,value\nann,f,-1\ncy,f,2\n"})
    assert np.argwhere(within(data, 0, "similarity").toarray()).tolist() == [[0, 2], [2, 0]]


def test_a_named_side_may_have_another_heading(read):
    data = read({"links.csv": "who,item\na,x\n"}, sides=["user", "item"], columns={"user": "who"})
    assert spelt(data) == [("a", "x")] and table(data).node_set(0).name == "user"


@pytest.mark.parametrize("pairs", [[[0, 1], [2, 0], [3, 1]], [["a", "x"], ["b", "y"]]])
def test_an_array_of_ids_is_not_taken_for_ratings(pairs):
    with pytest.raises(CrossnetError, match="looks like a list of ids"):
        make_bipartite(np.array(pairs))


def test_one_set_pools_the_tables_of_both_sides(read):
    data = make_bipartite(csr_array(1 - np.eye(3)), {"left": {"similarity": np.ones((3, 3))}}, one_set=True)
    assert within(data, 1, "similarity").nnz == 9
    files = {f"{side}/edges.csv": "source,target\na,b\n" for side in ("left", "right")}
    data = read({"links.csv": "left,right\na,b\nb,a\n", "right/nodes.csv": "node,name\na,Ada\n", **files})
    assert table(data).directed and table(data).node_set(0).names.tolist() == ["Ada", ""]
    with pytest.raises(CrossnetError, match="have different tables"):
        read({"left/edges.csv": "source,target\na,c\n"}, one_set=True)


def test_sides_in_memory_by_name_and_by_a_list_of_three_pairs():
    links = pd.DataFrame({"user": list("abc"), "item": list("xxy")})
    assert shape(make_bipartite(links, ["item", "user"])) == (2, 3)
    pairs = pd.DataFrame({"source": list("abc"), "target": list("bca"), "weight": [1, 2, 3]})
    data = make_bipartite(links, {"user": {"similarity": pairs}, "item": None})
    assert within(data, 0, "similarity").toarray().tolist() == [[0, 1, 3], [1, 0, 2], [3, 2, 0]]
    with pytest.raises(CrossnetError, match="neighbours: expected a whole number"):
        make_bipartite(links, ["user", "item"], neighbours=0)


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        ({"left": {"features": np.ones((3, 2, 2))}}, r"left features: .* shape \(3, 2, 2\)"),
        ({"left": {"similarity": np.ones((3, 3, 3))}}, r"left similarity: .* shape \(3, 3, 3\)"),
        ({"left": {"features": [[1, 2], [1], [2, 3]]}}, "left features: its rows differ"),
        ({"left": {"features": {0: [1, 2]}}}, "left features: .* not dict"),
        ({"left": {"features": csr_array(np.eye(3) * 1j)}}, "left features: expected real numbers"),
        ({"left": {"nodes": 3}}, "left nodes: .* not int"),
        ({"left": np.eye(3)}, "tables by kind for left"),
        (np.eye(3), "the sides' names"),
    ],
)
def test_bad_objects_are_refused(sides, message):
    with pytest.raises(CrossnetError, match=message):
        make_bipartite(csr_array(np.eye(3)), sides)


@pytest.mark.parametrize(
    "features",
    [pd.Series([60, 50, 2, 1], index=[0, 3, 1, 2]), torch.tensor([60.0, 2, 1, 50], requires_grad=True)],
)
def test_series_and_tensors_give_each_node_its_own_feature(features):
    data = make_bipartite(csr_array(np.eye(4)), {"left": {"features": features, "edges": None}}, neighbours=1)
    assert np.argwhere(within(data, 0, "similarity").toarray()).tolist() == [[0, 3], [1, 2], [2, 1], [3, 0]]


def test_numpys_matrices_and_masked_arrays_as_links():
    ratings = np.array([[5.0, 1], [2, 4]])
    assert table(make_bipartite(ratings.view(np.matrix))).links.weight.tolist() == [5, 1, 2, 4]
    assert spelt(make_bipartite(np.ma.masked_less(ratings, 3))) == {("0", "0"): 5, ("1", "1"): 4}
