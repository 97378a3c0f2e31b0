import networkx as nx
import numpy as np
import pandas as pd
import pytest

import crossnet
from crossnet.answers.names import Directory
from crossnet.answers.reading import read_links
from crossnet.data.split import SplitSettings, split_study
from crossnet.errors import CrossnetError
from crossnet.readers.graphs.folder import read_graphs, read_knowledge_graphs

LABELLED = "source,target,label\n"


@pytest.fixture
def read(tmp_path_factory):
    """Reads graph g from its tables, each given under its name."""

    def read(reader=read_graphs, settings=None, **tables):
        folder = tmp_path_factory.mktemp("study") / "g"
        folder.mkdir()
        for name, content in tables.items():
            (folder / f"{name}.csv").write_text(content)
        return reader(folder, **settings or {})

    return read


def spelt(graph, links):
    source, target = graph.nodes[links.pairs].T
    return list(source + ("" if links.relation is None else graph.relations[links.relation]) + target)


def verdicts(study):
    (graph,) = study.graphs.values()
    return spelt(graph, graph.known_links()), {part: spelt(graph, it) for part, it in graph.non_links.items()}


@pytest.mark.parametrize(
    ("yes", "no"), [("1", "0"), ("+1", "-1"), ("1.0", " 0.0"), ("TRUE", "False"), ("yes", "no")]
)
def test_a_row_labelled_0_is_a_non_link(read, yes, no):
    rows = f"a,b,{yes},2\nd,a,{no},\nb,c,{yes},3\na,d,{no},\nc,c,{no},\n"
    study = read(edges="Source,Target,Label,Weight\n" + rows)
    assert verdicts(study) == (["ab", "bc"], {"train": ["ad"]})
    assert study.graphs["g"].links.weight.tolist() == [2, 3]
    assert crossnet.inspect(study).graphs[["nodes", "links", "non-links"]].to_numpy().tolist() == [[4, 2, 1]]


def test_a_link_in_any_part_is_no_non_link(read):
    study = read(
        train=LABELLED + "a,b,1\na,c,0\na,d,0\n",
        valid=LABELLED + "b,c,1\nb,a,0\n",
        test=LABELLED + "c,a,1\nd,a,0\nd,b,0\n",
    )
    assert verdicts(study) == (["ab", "ac", "bc"], {"train": ["ad"], "test": ["bd"]})
    assert "g: train non-links left out, as they are links elsewhere or at another time: 1" in study.notes


def test_direction_and_time_reconcile_two_labels(read):
    directed = read(edges=LABELLED + "a,b,1\nb,a,0\n", settings={"directed": True})
    assert verdicts(directed) == (["ab"], {"train": ["ba"]})
    timed = read(edges="source,target,label,year\na,b,0,2001\na,b,1,2005\n")
    assert verdicts(timed) == (["ab"], {})
    assert timed.graphs["g"].links.time.tolist() == [2005]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,b,1\nb,c,1\nb,a,0\n", "row 4: '0' .* contradicts"),
        ("a,b,1\nb,c,2\n", "row 3: '2' .*dataset.columns.label=false"),
        ("a,b,1\nb,c,\n", "row 3: '' "),
        ("a,b,1\nb,c,1\nc,d,maybe\n", "row 4: 'maybe'"),
        ("a,b,0\nb,c,likely\nc,d,likely\n", "row 3: 'likely'"),
        ("a,b,0\n", "no row is labelled 1.*dataset.columns.label=false"),
    ],
)
def test_bad_labels_are_refused_unless_ignored(read, rows, message):
    with pytest.raises(CrossnetError, match=f"edges.csv.*{message}"):
        read(edges=LABELLED + rows)
    assert not read(edges=LABELLED + rows, settings={"columns": {"label": False}}).graphs["g"].non_links


@pytest.mark.parametrize("captions", [("", "", ""), ("met at work", "", "1984")])
def test_gephis_captions_and_blank_timestamps_are_ignored(read, captions):
    study = read(edges="Source,Target,Label,timestamp\na,b,{},\nb,c,{},\nc,d,{},\n".format(*captions))
    assert verdicts(study) == (["ab", "bc", "cd"], {})
    assert study.notes[0].endswith("columns ignored: 'Label', 'timestamp'")


def test_a_column_that_a_setting_claims_has_no_second_role(read):
    study = read(
        edges="source,year,label\na,b,3\n", settings={"columns": {"target": "year", "weight": "label"}}
    )
    assert (study.graphs["g"].links.weight.tolist(), study.graphs["g"].links.time) == ([3], None)


@pytest.mark.parametrize(("anchors", "label"), [("g,h,label\n1,1,1\n2,2,0\n", False), ("1,1,1\n2,2,0\n", 4)])
def test_a_setting_for_links_makes_no_anchor_of_a_non_anchor(tmp_path, anchors, label):
    (tmp_path / "g--h.csv").write_text(anchors)
    links = pd.DataFrame([[1, 2, 1, 1]])
    with pytest.raises(CrossnetError, match=r"'0' .* marks a non-anchor"):
        crossnet.make_study({"g": links, "h": links}, tmp_path / "g--h.csv", columns={"label": label})


@pytest.mark.parametrize("header", ["", "head,relation,tail,label\n"])
def test_labelled_triples(read, header):
    study = read(read_knowledge_graphs, triples=header + "a,r,b,1\nb,r,a,-1\nb,s,c,1\na,s,b,0\nc,r,c,0\n")
    assert verdicts(study) == (["arb", "bsc"], {"train": ["asb", "bra", "crc"]})


def test_positions_keep_their_meaning(read):
    signed = "1 2 1\n2 3 -1\n"
    assert verdicts(read(edges=signed)) == (["12"], {})
    assert verdicts(read(edges=signed, settings={"columns": {"weight": False}})) == (["12", "23"], {})
    assert verdicts(read(edges=signed, settings={"columns": {"label": 3}})) == (["12"], {"train": ["23"]})
    scored = read(read_knowledge_graphs, triples="a,label,b,0.5\nb,date,a,1\n")
    assert (verdicts(scored), scored.graphs["g"].links.time) == ((["alabelb", "bdatea"], {}), None)


def test_networkx_attributes():
    network = nx.Graph([("a", "b", {"label": True, "year": 2001}), ("b", "c", {"label": False})])
    study = crossnet.make_study(network)
    assert verdicts(study) == (["ab"], {"train": ["bc"]})
    assert study.graphs["graph"].links.time.tolist() == [2001]


def test_the_labels_of_questions_are_read_only_on_request(read, tmp_path):
    plain = read(edges="source,target\na,b\nb,c\n").graphs["g"]
    triples = read(read_knowledge_graphs, triples="head,relation,tail\na,r,b\nb,r,c\n").graphs["g"]

    def labelled(source, columns=None, graph=plain):
        directories = [Directory(graph.node_set(end)) for end in range(len(graph.roles))]
        parts = read_links(graph, source, columns, None).labelled(graph, directories)
        return [["".join(pair) for pair in graph.nodes[part.pairs]] for part in parts]

    frame = pd.DataFrame({"source": "a", "target": ["b", "c"], "y": [0, 1]})
    assert labelled(frame) == [["ab", "ac"], []]
    assert labelled(frame, {"label": "y"}) == [["ac"], ["ab"]]
    with pytest.raises(CrossnetError):
        labelled(frame[:0].assign(label=1))
    with pytest.raises(CrossnetError, match="no column 'z'"):
        labelled(frame, {"label": "z"})
    assert read_links(plain, frame.assign(label=[1, 7]), None, None).frame["label"].tolist() == [1, 7]
    with pytest.raises(CrossnetError, match=r"row 1: '7' .* give columns\.label=false"):
        labelled(frame.assign(label=[1, 7]))
    for graph, content in ((plain, "a b 1\nb c 0\n"), (triples, "a r b 1\nb r c -1\n")):
        (tmp_path / "t.txt").write_text(content)
        assert labelled(tmp_path / "t.txt", graph=graph) == [["ab"], ["bc"]]


@pytest.mark.parametrize(
    ("reader", "header", "row"),
    [
        (read_graphs, "Source,Target,Timestamp\n", "n{0},n{1},17000000{0:02}\n"),
        (read_graphs, "source,target,year,Date\n", "n{0},n{1},2020,2020-01-{1:02}\n"),
        (read_knowledge_graphs, "head,relation,tail,Year\n", "n{0},r,n{1},20{0:02}\n"),
        (read_knowledge_graphs, "", "n{0},r,n{1},2020-01-{1:02}\n"),
    ],
)
def test_dated_links_are_split_by_time(read, reader, header, row):
    content = header + "".join(row.format(i, i + 1) for i in np.random.default_rng(0).permutation(20))
    (split,) = split_study(read(reader, edges=content), SplitSettings()).graphs.values()
    ends = {part: set(split.graph.nodes[held.links.pairs].flat) for part, held in split.held_out.items()}
    assert ends == {"valid": {"n16", "n17", "n18"}, "test": {"n18", "n19", "n20"}}
    assert read(reader, {"columns": {"time": False}}, edges=content).graphs["g"].links.time is None


def test_a_triple_has_a_row_for_each_time(read):
    rows = "head,relation,tail,time\nb,r,a,3\na,r,b,9\na,r,b,2\na,r,b,9\n"
    graph = read(read_knowledge_graphs, triples=rows).graphs["g"]
    assert (spelt(graph, graph.links), graph.links.time.tolist()) == (["arb", "arb", "bra"], [2, 9, 3])


def test_a_bad_date_names_the_setting_that_ignores_it(read):
    with pytest.raises(CrossnetError, match=r"row 2: 'spring' under 'date' .*dataset\.columns\.time=false"):
        read(edges="source,target,date\na,b,spring\n")


def test_a_misspelt_setting_is_not_hidden_by_a_synonym(read):
    with pytest.raises(CrossnetError, match="no table has a column 'yeer'"):
        read(edges="source,target,year,date\na,b,2001,2024-01-31\n", settings={"columns": {"time": "yeer"}})
